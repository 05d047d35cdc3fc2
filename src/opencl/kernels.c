/* Tracks kernels and their arguments. */
#include "opencl/kernels.h"

#include "opencl/inline/flights.h"
#include "opencl/settings.h"
#include "opencl/svm.h"

enum { LONGEST_NAME = 1024 };

void ocl_arguments_free(Arguments *arguments) {
    VEC_EACH (argument, arguments)
        ocl_object_drop(argument->memory);
    vec_free(arguments);
}

const Argument *ocl_arguments_find(const Arguments *arguments, uint32_t number) {
    VEC_EACH (argument, arguments)
        if (argument->number == number)
            return argument;
    return NULL;
}

static void retire(Object *object) {
    KernelObject *kernel = (KernelObject *)object;
    ocl_flights_forget(kernel);
    ocl_object_unuse(kernel->program);
    kernel->program = NULL;
}

static void destroy(Object *object) {
    KernelObject *kernel = (KernelObject *)object;
    ocl_arguments_free(&kernel->arguments);
    ocl_settings_forget(kernel);
    for (cl_uint i = 0; i < kernel->count; i++)
        free(kernel->parameters[i].name);
    free(kernel->parameters);
    free(kernel->name);
}

static const ObjectType kernel_type = {
    .class = CLASS_KERNEL,
    .kind = OBJECT_CL_KERNEL,
    .noun = "kernel",
    .invalid = CL_INVALID_KERNEL,
    .size = sizeof(KernelObject),
    .retire = retire,
    .destroy = destroy,
};

static Parameter describe_parameter(cl_kernel handle, cl_uint index) {
    cl_kernel_arg_address_qualifier space;
    if (ocl.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space,
                               NULL) != CL_SUCCESS)
        return (Parameter){.kind = TAKES_UNKNOWN};
    bool is_memory =
        space == CL_KERNEL_ARG_ADDRESS_GLOBAL || space == CL_KERNEL_ARG_ADDRESS_CONSTANT;
    cl_kernel_arg_type_qualifier qualifiers = 0;
    char name[LONGEST_NAME] = "";
    ocl.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifiers,
                           &qualifiers, NULL);
    ocl.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_NAME, sizeof name - 1, name, NULL);
    return (Parameter){
        .kind = is_memory ? TAKES_MEMORY : TAKES_OTHER,
        .read_only =
            space == CL_KERNEL_ARG_ADDRESS_CONSTANT || qualifiers & CL_KERNEL_ARG_TYPE_CONST,
        .name = *name ? strdup(name) : NULL,
        .name_id = *name ? model_string(name) : 0,
    };
}

static bool describe(KernelObject *kernel) {
    cl_kernel handle = kernel->object.handle;
    cl_uint count = 0;
    size_t length = 0;
    ocl.clGetKernelInfo(handle, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    ocl.clGetKernelInfo(handle, CL_KERNEL_FUNCTION_NAME, 0, NULL, &length);
    kernel->name = calloc(1, length + 1);
    kernel->parameters = calloc(count + 1, sizeof(Parameter));
    if (!kernel->name || !kernel->parameters || !vec_reserve(&kernel->arguments, count))
        return false;
    ocl.clGetKernelInfo(handle, CL_KERNEL_FUNCTION_NAME, length, kernel->name, NULL);
    kernel->model = model_kernel(API_OPENCL, kernel->name, NULL);
    kernel->count = kernel->arguments.count = count;
    for (cl_uint i = 0; i < count; i++) {
        kernel->parameters[i] = describe_parameter(handle, i);
        kernel->arguments.items[i] = (Argument){0};
    }
    return true;
}

static void add(cl_kernel handle, Program *program, const Twins *twins) {
    KernelObject *kernel = handle ? ocl_object_new(&kernel_type, handle) : NULL;
    if (!kernel)
        return;
    if (describe(kernel)) {
        kernel->program = ocl_object_use(program);
        kernel->twins = twins ? ocl_twins_share(twins) : (Twins){0};
        ocl_object_add(&kernel->object);
    } else {
        ocl_objects_distrust(CLASS_KERNEL);
        ocl_object_drop(kernel);
    }
}

static void add_all(const cl_kernel *kernels, cl_uint count, cl_program handle) {
    Program *program = ocl_object_find(CLASS_PROGRAM, handle);
    for (cl_uint i = 0; i < count; i++)
        add(kernels[i], program, program ? &program->twins : NULL);
    ocl_object_drop(program);
}

cl_kernel ocl_kernel_create(Call *call, cl_program program, const char *name) {
    if (!ocl_usable(call, CLASS_PROGRAM, program))
        return NULL;
    cl_kernel handle = ocl.clCreateKernel(program, name, &call->status);
    add_all(&handle, 1, program);
    return handle;
}

cl_int ocl_kernel_create_all(Call *call, cl_program program, cl_uint room, cl_kernel *kernels,
                             cl_uint *count) {
    if (!ocl_usable(call, CLASS_PROGRAM, program))
        return call->status;
    cl_uint made = 0;
    count = count || !kernels ? count : &made;
    cl_int status = ocl.clCreateKernelsInProgram(program, room, kernels, count);
    if (status == CL_SUCCESS && kernels)
        add_all(kernels, MIN(*count, room), program);
    return status;
}

bool ocl_kernel_arguments(const KernelObject *kernel, Arguments *out) {
    *out = (Arguments){0};
    ocl_lock();
    bool room = vec_reserve(out, kernel->arguments.count);
    VEC_EACH (argument, &kernel->arguments) {
        if (room && (argument->memory || argument->unknown)) {
            ocl_object_hold(argument->memory);
            out->items[out->count++] = *argument;
        }
    }
    ocl_unlock();
    return room;
}

const Parameter *ocl_kernel_parameter(const KernelObject *kernel, const Argument *argument) {
    static const Parameter none;
    return argument->number ? &kernel->parameters[argument->number - 1] : &none;
}

/* Takes over the hold on the argument's memory. */
static void store(KernelObject *kernel, Argument argument) {
    Memory *unheld = NULL;
    ocl_lock();
    if (argument.number) {
        unheld = kernel->arguments.items[argument.number - 1].memory;
        kernel->arguments.items[argument.number - 1] = argument;
    } else if (!vec_push(&kernel->arguments, argument)) {
        unheld = argument.memory;
    }
    ocl_unlock();
    ocl_object_drop(unheld);
}

cl_kernel ocl_kernel_clone(Call *call, cl_kernel handle) {
    if (!ocl_usable(call, CLASS_KERNEL, handle))
        return NULL;
    KernelObject *source = ocl_object_find(CLASS_KERNEL, handle);
    cl_kernel made = ocl.clCloneKernel(handle, &call->status);
    add(made, source ? source->program : NULL, source ? &source->twins : NULL);
    KernelObject *clone = ocl_object_find(CLASS_KERNEL, made);
    Arguments arguments;
    if (source && clone && clone->count == source->count &&
        ocl_kernel_arguments(source, &arguments)) {
        VEC_EACH (argument, &arguments)
            store(clone, *argument);
        vec_free(&arguments);
        ocl_settings_clone(clone, source);
    }
    ocl_object_drop(clone);
    ocl_object_drop(source);
    return made;
}

cl_int ocl_kernel_argument_info(Call *call, cl_kernel handle, cl_uint index,
                                cl_kernel_arg_info name, size_t room, void *value, size_t *size) {
    if (!ocl_usable(call, CLASS_KERNEL, handle))
        return call->status;
    KernelObject *kernel = ocl_object_find(CLASS_KERNEL, handle);
    bool hidden = kernel && index < kernel->count && ocl_program_hides_arguments(kernel->program);
    ocl_object_drop(kernel);
    return hidden ? CL_KERNEL_ARG_INFO_NOT_AVAILABLE
                  : ocl.clGetKernelArgInfo(handle, index, name, room, value, size);
}

void ocl_argument_report(Call *call, const KernelObject *kernel, const Argument *argument,
                         uint64_t launch) {
    RecordFinding finding = {
        .kind = FINDING_USE_AFTER_FREE,
        .launch = launch,
        .kernel = model_kernel_id(kernel->model),
        .argument = argument->number,
        .buffer_name = ocl_kernel_parameter(kernel, argument)->name_id,
    };
    ocl_object_report(call, &argument->memory->object, finding);
}

/* Without argument information, the value may be a number or a sampler that happens to equal a
 * handle which the driver has since given up. */
static Argument find_object(const Parameter *parameter, size_t size, const void *value) {
    cl_mem handle = NULL;
    if (parameter->kind != TAKES_OTHER && value && size == sizeof handle)
        memcpy(&handle, value, size);
    Memory *memory = ocl_object_find(CLASS_MEMORY, handle);
    if (parameter->kind == TAKES_MEMORY)
        return (Argument){.memory = memory, .unknown = handle && !memory};
    ocl_lock();
    bool certain = memory && memory->object.reserved;
    ocl_unlock();
    if (!certain)
        ocl_object_drop(memory);
    return (Argument){.memory = certain ? memory : NULL};
}

/* A block that has left the quarantine is known by its start, unless host memory will do. */
static Argument find_block(const void *address) {
    Memory *memory = ocl_svm_find(address);
    if (!memory && (memory = ocl_object_find(CLASS_SVM, address)) && memory->context->system_svm) {
        ocl_object_drop(memory);
        memory = NULL;
    }
    return (Argument){.memory = memory, .unknown = address && !memory};
}

/* The kernel, held, if it is known and has this argument. Refuses the call if it is released. */
static KernelObject *find_kernel(Call *call, cl_kernel handle, cl_uint index) {
    KernelObject *kernel = ocl_object_find(CLASS_KERNEL, handle);
    if (ocl_object_usable(call, kernel) && kernel && index < kernel->count)
        return kernel;
    ocl_object_drop(kernel);
    return NULL;
}

/* The driver could crash on a released object, so it does not get one. */
static bool admit(Call *call, const KernelObject *kernel, Argument *argument, cl_uint index) {
    argument->number = index + 1;
    argument->reported = argument->memory && ocl_object_retired(&argument->memory->object);
    if (argument->reported)
        ocl_argument_report(call, kernel, argument, 0);
    return !argument->reported;
}

/* Takes over the holds on the kernel and on the argument's memory. */
static cl_int settle(const Call *call, KernelObject *kernel, Argument argument) {
    if (kernel && (call->status == CL_SUCCESS || argument.reported))
        store(kernel, argument);
    else
        ocl_object_drop(argument.memory);
    ocl_object_drop(kernel);
    return call->status;
}

static void keep_value(KernelObject *kernel, const Argument *argument, size_t size,
                       const void *value) {
    cl_uint index = argument->number - 1;
    bool is_buffer = argument->memory || kernel->parameters[index].kind == TAKES_MEMORY;
    uint64_t word = !is_buffer ? size : argument->memory ? argument->memory->buffer.id : 0;
    Setting setting = {is_buffer ? PARAMETER_BUFFER : PARAMETER_LOCAL,
                       .bytes = {(char *)&word, .size = sizeof word}};
    if (is_buffer && value && size == sizeof(cl_mem))
        memcpy((void *)&setting.handle, value, size);
    if (!is_buffer && value)
        setting = (Setting){PARAMETER_BYTES, .bytes = {(char *)value, .size = size}};
    ocl_settings_put(kernel, index, setting);
}

cl_int ocl_kernel_set(Call *call, cl_kernel handle, cl_uint index, size_t size, const void *value) {
    KernelObject *kernel = find_kernel(call, handle, index);
    Argument argument =
        kernel ? find_object(&kernel->parameters[index], size, value) : (Argument){0};
    if (!call->refused && admit(call, kernel, &argument, index))
        call->status = ocl.clSetKernelArg(handle, index, size, value);
    if (kernel && call->status == CL_SUCCESS && ocl_settings_wanted())
        keep_value(kernel, &argument, size, value);
    return settle(call, kernel, argument);
}

cl_int ocl_kernel_set_svm(Call *call, cl_kernel handle, cl_uint index, const void *address) {
    KernelObject *kernel = find_kernel(call, handle, index);
    Argument argument = kernel ? find_block(address) : (Argument){0};
    if (!call->refused && admit(call, kernel, &argument, index))
        call->status = ocl.clSetKernelArgSVMPointer(handle, index, address);
    if (kernel && call->status == CL_SUCCESS && ocl_settings_wanted())
        ocl_settings_put(kernel, index,
                         (Setting){PARAMETER_BYTES, .is_svm = true,
                                   .bytes = {(char *)&address, .size = sizeof address}});
    return settle(call, kernel, argument);
}

static void replace_indirect(KernelObject *kernel, const void *const *addresses, size_t count) {
    ocl_lock();
    while (kernel->arguments.count > kernel->count) {
        Memory *memory = kernel->arguments.items[--kernel->arguments.count].memory;
        ocl_unlock();
        ocl_object_drop(memory);
        ocl_lock();
    }
    ocl_unlock();
    for (size_t i = 0; i < count; i++)
        store(kernel, find_block(addresses[i]));
}

cl_int ocl_kernel_set_indirect(Call *call, cl_kernel handle, cl_kernel_exec_info name, size_t size,
                               const void *value) {
    if (!ocl_usable(call, CLASS_KERNEL, handle))
        return call->status;
    cl_int status = ocl.clSetKernelExecInfo(handle, name, size, value);
    KernelObject *kernel = ocl_object_find(CLASS_KERNEL, handle);
    if (kernel && status == CL_SUCCESS && name == CL_KERNEL_EXEC_INFO_SVM_PTRS)
        replace_indirect(kernel, value, value ? size / sizeof(void *) : 0);
    ocl_object_drop(kernel);
    return status;
}
