/* Decides how far a launch can be checked, records it, and puts its check around it. */
#include "opencl/launch.h"

#include "base/settings.h"
#include "opencl/aliases.h"
#include "opencl/events.h"
#include "opencl/inline/flights.h"
#include "opencl/results.h"
#include "opencl/svm.h"
#include "opencl/trace/tracing.h"
#include "tools/hold.h"

#define GUARD_ONLY "--mode guard leaves OpenCL kernels as they are"
#define NO_CHECK "the driver could not run the red-zone check"

typedef struct {
    Call *call;
    KernelObject *kernel;
    Arguments arguments;
    size_t used; /* arguments that are kept from being retired */
    Launch launch;
    Job *job;
} Plan;

cl_int ocl_launch_forward(const Call *call, const LaunchRequest *request, cl_event *event) {
    const LaunchRequest *r = request;
    cl_int status;
    do
        status = r->task ? ocl.clEnqueueTask(r->queue, r->kernel, call->waits, call->after, event)
                         : ocl.clEnqueueNDRangeKernel(r->queue, r->kernel, r->dimensions, r->offset,
                                                      r->global, r->local, call->waits, call->after,
                                                      event);
    while (ocl_retry(status));
    return status;
}

void ocl_launch_measure(Launch *launch, const LaunchRequest *request) {
    for (cl_uint axis = 0; axis < COUNT_OF(launch->grid); axis++) {
        bool given = request->global && axis < request->dimensions;
        size_t group = given && request->local ? MAX(request->local[axis], 1) : 1;
        launch->block[axis] = (uint32_t)group;
        launch->grid[axis] = given ? (uint32_t)(round_up(request->global[axis], group) / group) : 1;
    }
}

static void lower(Plan *plan, const char *reason) {
    if (plan->launch.level == LEVEL_NONE)
        return;
    plan->launch.level = LEVEL_NONE;
    plan->launch.reason = model_string(reason);
}

/* Reports each released argument, and refuses the call if there is one. */
static void use_arguments(Plan *plan) {
    VEC_EACH (argument, &plan->arguments) {
        Memory *memory = argument->memory;
        bool gone = memory && memory->svm && ocl_svm_gone(plan->call, memory);
        if (!gone && !plan->call->refused && (!memory || ocl_object_use(memory)))
            plan->used++;
        else if (argument->reported)
            ocl_refuse(plan->call, CL_INVALID_MEM_OBJECT);
        else if (gone || (memory && ocl_object_retired(&memory->object)))
            ocl_argument_report(plan->call, plan->kernel, argument, plan->launch.index);
    }
}

static void note_argument(const Plan *plan, const Argument *argument, const char *why) {
    const char *name = ocl_kernel_parameter(plan->kernel, argument)->name;
    if (name)
        model_note(NOTE_UNCHECKED, 1, "`%s` of %s %s", name, plan->kernel->name, why);
    else
        model_note(NOTE_UNCHECKED, 1, "arg%u of %s %s", argument->number - 1, plan->kernel->name,
                   why);
}

static void target_buffer(Plan *plan, const Argument *argument) {
    Memory *memory = argument->memory;
    const Memory *root = ocl_memory_root(memory);
    const Parameter *parameter = ocl_kernel_parameter(plan->kernel, argument);
    GuardSuspect suspect = {
        .buffer = memory->buffer,
        .origin = memory->origin,
        .argument = argument->number,
        .name = parameter->name_id,
        .read_only = parameter->read_only || memory->flags & CL_MEM_READ_ONLY,
    };
    /* To the driver a check writes the whole block, which must not move while another device with
     * memory of its own is using it. */
    const Context *context = plan->job->queue->context;
    bool movable = context->devices > 1 && !context->on_host;
    if (movable && (root != memory || suspect.read_only)) {
        note_argument(plan, argument, "is not checked, since another device may be using it");
        ocl_memory_disarm(memory);
        return;
    }
    if (memory->buffer.size < root->buffer.size)
        note_argument(plan, argument, "is a sub-buffer, and only its parent has red zones");
    if (root->context != context || !ocl_job_target(plan->job, memory, suspect))
        lower(plan, NO_CHECK);
}

/* The buffers that have zones are checked, even if others lower the launch's level. */
static void choose_targets(Plan *plan) {
    VEC_EACH (argument, &plan->arguments) {
        const Memory *memory = argument->memory;
        if (!memory)
            lower(plan, OCL_UNKNOWN_MEMORY);
        else if (memory->buffer.kind == OBJECT_CL_IMAGE)
            note_argument(plan, argument, "is an image, which cannot have red zones");
        else if (memory->unguarded)
            lower(plan, memory->unguarded);
        else
            target_buffer(plan, argument);
    }
}

/* Leaves a job in the plan if there is something to check. */
static void prepare(Plan *plan, bool selected) {
    Queue *queue = plan->call->queue;
    if (selected && queue && (plan->job = ocl_job_new(queue))) {
        choose_targets(plan);
        bool wanted = plan->job->targets.count > 0;
        if (wanted && ocl_job_arm(plan->job, plan->call))
            return;
        ocl_job_abandon(plan->job);
        plan->job = NULL;
        if (!wanted)
            return;
    }
    lower(plan, queue ? NO_CHECK : "the queue was made by a function that gpuvet does not know");
    VEC_EACH (argument, &plan->arguments)
        ocl_memory_disarm(argument->memory);
}

static void start_check(Plan *plan, cl_event launched, cl_event *wanted) {
    Event *event = NULL;
    if (wanted) {
        *wanted = launched;
        ocl.clRetainEvent(launched);
        ocl_event_add(launched);
        event = ocl_object_find(CLASS_EVENT, launched);
    }
    plan->job->launch = plan->launch;
    ocl_job_start(plan->job, plan->call, launched, event);
    ocl_object_drop(event);
}

/* The check follows its launch in the queue, and a marker without a list follows both. */
static void finish(const Call *call) {
    ocl_queue_await_turn(&(Call){.queue = call->queue});
    ocl_results_gather();
}

static void note_unbounded(const Plan *plan) {
    VEC_EACH (argument, &plan->arguments) {
        if (!argument->memory)
            model_note(NOTE_UNCHECKED, 1, OCL_UNKNOWN_MEMORY);
        else if (argument->memory->buffer.kind == OBJECT_CL_IMAGE)
            note_argument(plan, argument,
                          settings_check() ? "is an image, whose coordinates are not checked"
                                           : "is an image, which is not traced");
    }
}

/* If the driver rejects the twin's launch, the program gets the answer for its own kernel. */
static bool run_inline(Plan *plan, const LaunchRequest *request, cl_event *event) {
    Job *job = ocl_job_new(plan->call->queue);
    if (job && ocl_job_arm(job, plan->call))
        job->flight = ocl_flight_prepare(plan->call, plan->kernel, request, &plan->launch);
    if (job && job->flight) {
        Launch launch = job->flight->launch;
        cl_event launched;
        model_launch(&launch);
        if (ocl_flight_launch(job->flight, plan->call, *request, &launched) == CL_SUCCESS) {
            note_unbounded(plan);
            plan->job = job;
            plan->launch = launch;
            start_check(plan, launched, event);
            return true;
        }
        model_launch_refused(&launch);
        plan->launch.reason = model_string("the driver refused to launch the checked kernel");
    }
    ocl_job_abandon(job);
    return false;
}

static cl_int run_guarded(Plan *plan, const LaunchRequest *request, cl_event *event,
                          bool selected) {
    if (settings_check())
        prepare(plan, selected);
    else
        plan->launch.level = LEVEL_NONE;
    model_launch(&plan->launch);
    cl_event launched = NULL;
    cl_int status = ocl_launch_forward(plan->call, request, plan->job ? &launched : event);
    if (status != CL_SUCCESS) {
        model_launch_refused(&plan->launch);
        ocl_job_abandon(plan->job);
    } else if (plan->job) {
        start_check(plan, launched, event);
    }
    return status;
}

static void tell_arguments(const Plan *plan) {
    VEC(HoldArgument) all = {0};
    VEC_EACH (argument, &plan->arguments) {
        const Parameter *parameter = ocl_kernel_parameter(plan->kernel, argument);
        if (argument->memory && argument->number)
            (void)vec_push(&all, (HoldArgument){(uintptr_t)argument->memory->object.handle,
                                                argument->number - 1, 0,
                                                parameter ? parameter->name : NULL});
    }
    hold_arguments(&plan->launch, all.items, all.count);
    vec_free(&all);
}

static cl_int run(Plan *plan, const LaunchRequest *request, cl_event *event) {
    if (settings_trace())
        return ocl_trace_launch(plan->call, plan->kernel, request, event);
    if (hold_wants_arguments())
        tell_arguments(plan);
    bool selected = model_launch_select(&plan->launch);
    bool is_inline = plan->launch.level != LEVEL_NONE && plan->call->queue && ocl_twins_wanted() &&
                     run_inline(plan, request, event);
    cl_int status = is_inline ? CL_SUCCESS : run_guarded(plan, request, event, selected);
    if (status == CL_SUCCESS && (settings.sync || hold_is_due()))
        finish(plan->call);
    return status;
}

static cl_int launch(Call *call, const LaunchRequest *request, cl_event *event) {
    KernelObject *kernel = ocl_object_find(CLASS_KERNEL, request->kernel);
    if (!ocl_object_usable(call, kernel)) {
        ocl_object_drop(kernel);
        return call->status;
    }
    if (call->queue)
        ocl_results_advance(call->queue);
    Plan plan = {.call = call, .kernel = kernel};
    if (!settings_trace()) {
        plan.launch = (Launch){
            .kernel = kernel ? kernel->model : NULL,
            .stack = model_stack(),
            .level = LEVEL_GUARD,
            .reason = model_string(
                ocl_twins_wanted() ? "gpuvet could not prepare the checked kernel" : GUARD_ONLY),
            .index = model_launch_reserve(1)};
        ocl_launch_measure(&plan.launch, request);
    }
    if (!kernel || !ocl_kernel_arguments(kernel, &plan.arguments))
        lower(&plan, "gpuvet has no record of the kernel");
    use_arguments(&plan);
    cl_int status = call->refused ? call->status : run(&plan, request, event);
    for (size_t i = 0; i < plan.used; i++)
        ocl_object_unuse(plan.arguments.items[i].memory);
    ocl_arguments_free(&plan.arguments);
    ocl_object_drop(kernel);
    return status;
}

cl_int ocl_launch(Call *call, cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                  const size_t *offset, const size_t *global, const size_t *local,
                  cl_event *event) {
    return launch(call, &(LaunchRequest){queue, kernel, false, dimensions, offset, global, local},
                  event);
}

cl_int ocl_launch_task(Call *call, cl_command_queue queue, cl_kernel kernel, cl_event *event) {
    return launch(call, &(LaunchRequest){.queue = queue, .kernel = kernel, .task = true}, event);
}

cl_int ocl_launch_native(Call *call, cl_command_queue queue, NativeKernel function, void *arguments,
                         size_t size, cl_uint count, const cl_mem *objects, const void **places,
                         cl_event *event) {
    if (!ocl_memory_list(call, count, objects, true))
        return call->status;
    model_note(NOTE_UNCHECKED, 1, "native kernels are not checked");
    cl_mem *copies = objects && count ? calloc(count, sizeof(cl_mem)) : NULL;
    for (cl_uint i = 0; copies && i < count; i++) {
        copies[i] = objects[i];
        ocl_stand_in(call, &copies[i], POCL_NATIVE_KERNELS);
    }
    if (objects && count && !copies)
        call->status = CL_OUT_OF_HOST_MEMORY;
    if (call->status == CL_SUCCESS)
        call->status = ocl.clEnqueueNativeKernel(queue, function, arguments, size, count,
                                                 copies ? copies : objects, places, call->waits,
                                                 call->after, event);
    free(copies);
    return call->status;
}
