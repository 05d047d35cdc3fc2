/* Sets the arguments of a twin's kernel: the program's own, and then the bounds of its pointers. */
#include "opencl/inline/flights.h"
#include "opencl/settings.h"
#include "opencl/svm.h"

/* Memory of unknown size reaches this far on each side of its pointer. */
#define BOUNDLESS (1ULL << 45)

typedef struct {
    const Flight *flight;
    cl_kernel handle;
    const Setting *settings;
} Target;

static bool set_own(const Target *target, cl_uint index) {
    const Setting *setting = &target->settings[index];
    uint64_t word = ocl_setting_word(setting);
    if (!setting->is_set)
        return false;
    if (setting->is_svm)
        return !ocl.clSetKernelArgSVMPointer(target->handle, index, (void *)word);
    if (setting->kind == PARAMETER_BUFFER)
        return !ocl.clSetKernelArg(target->handle, index, sizeof(cl_mem),
                                   (const void *)&setting->handle);
    if (setting->kind == PARAMETER_LOCAL)
        return !ocl.clSetKernelArg(target->handle, index, word, NULL);
    return !ocl.clSetKernelArg(target->handle, index, setting->bytes.size, setting->bytes.data);
}

static GvSpirBounds bounds_in(const Memory *memory, uint64_t pointer) {
    return (GvSpirBounds){memory->svm ? pointer - memory->buffer.base : 0, memory->buffer.size,
                          .near =
                              memory->whole || memory->svm || memory->parent ? GV_NEAR_BUFFER : 0};
}

/* With the size 0 for a null pointer, and for what is no pointer at all. */
static GvSpirBounds bounds_of(const Target *target, cl_uint index, bool is_local) {
    const Setting *setting = &target->settings[index];
    const Argument *argument = ocl_arguments_find(&target->flight->arguments, index + 1);
    uint64_t word = ocl_setting_word(setting);
    if (argument && argument->memory)
        return bounds_in(argument->memory, word);
    if (setting->kind == PARAMETER_LOCAL)
        return (GvSpirBounds){.size = is_local ? word : 0};
    bool is_null = setting->kind == PARAMETER_BUFFER ? !setting->handle : !word;
    if (is_null)
        return (GvSpirBounds){0};
    if (!argument)
        model_note(NOTE_UNCHECKED, 1, OCL_UNKNOWN_MEMORY);
    return (GvSpirBounds){BOUNDLESS, .size = 2 * BOUNDLESS};
}

static const ManifestParameter *parameters_of(const Flight *flight) {
    return flight->twin->manifest.parameters.items + flight->described->first_parameter;
}

static bool set_for_spir(const Target *target) {
    const Flight *flight = target->flight;
    GvSpirHead head = {(uintptr_t)flight->station->channel.address, flight->launch.index,
                       .table = flight->table ? (uintptr_t)flight->table->shared.address : 0};
    if (flight->ticket)
        head.channel = (uintptr_t)flight->station->metered.address;
    cl_uint next = flight->kernel->count;
    bool done = !ocl.clSetKernelArg(target->handle, next++, sizeof head, &head);
    for (cl_uint i = 0; done && i < flight->kernel->count; i++) {
        ManifestPointer pointer = parameters_of(flight)[i].pointer;
        if (!pointer)
            continue;
        GvSpirBounds bounds = bounds_of(target, i, pointer == POINTER_TO_GROUP);
        done = !ocl.clSetKernelArg(target->handle, next++, sizeof bounds, &bounds);
    }
    return done;
}

/* A struct or an integer may hold the address of SVM. */
static GvSpirBounds bounds_in_value(const Setting *setting, uint32_t offset) {
    uint64_t pointer = 0;
    if (setting->kind == PARAMETER_BYTES && offset + sizeof pointer <= setting->bytes.size)
        memcpy(&pointer, setting->bytes.data + offset, sizeof pointer);
    Memory *memory = pointer ? ocl_svm_find((void *)pointer) : NULL;
    bool is_alive = memory && !ocl_object_retired(&memory->object);
    GvSpirBounds bounds = is_alive ? bounds_in(memory, pointer) : (GvSpirBounds){0};
    ocl_object_drop(memory);
    return bounds;
}

/* Each launch has its own salt for the bounds that it caches, since no buffer's address is known to
 * stay. The cache is emptied before the salts come round again. */
static uint64_t next_salt(Station *station, const Call *call) {
    static const uint64_t zero;
    uint64_t salt = station->salts++ % (GV_STAMP_SALT_MASK >> GV_STAMP_SALT_SHIFT) + 1;
    if (salt == GV_STAMP_SALT_MASK >> GV_STAMP_SALT_SHIFT)
        ocl.clEnqueueSVMMemFill(call->queue->object.handle, station->state->front, &zero,
                                sizeof zero, sizeof station->state->front, 0, NULL, NULL);
    return salt << GV_STAMP_SALT_SHIFT;
}

static bool set_for_ptx(const Target *target, const Call *call) {
    const Flight *flight = target->flight;
    const ManifestKernel *described = flight->described;
    struct {
        GvHidden head;
        GvBounds slots[GV_MOST_SLOTS];
    } hidden = {.head = {(uintptr_t)flight->station->state,
                         flight->launch.index << GV_STAMP_INDEX_SHIFT,
                         flight->table ? (uintptr_t)flight->table->shared.address : 0}};
    if (flight->ticket)
        hidden.head.link = meter_watch(flight->ticket, 0) | 1;
    if (described->looks_up)
        hidden.head.stamp |= GV_STAMP_LISTED | next_salt(flight->station, call);
    for (uint32_t i = 0; i < described->slot_count; i++) {
        ManifestSlot slot = described->slots[i];
        ManifestPointer pointer = parameters_of(flight)[slot.parameter].pointer;
        GvSpirBounds bounds = pointer
                                  ? bounds_of(target, slot.parameter, pointer == POINTER_TO_GROUP)
                                  : bounds_in_value(&target->settings[slot.parameter], slot.offset);
        hidden.slots[i] = (GvBounds){-bounds.offset, bounds.size - bounds.offset};
    }
    return !ocl.clSetKernelArg(target->handle, flight->kernel->count,
                               sizeof(GvHidden) + described->slot_count * sizeof(GvBounds),
                               &hidden);
}

/* The SVM that the kernel reaches without an argument: the program's, and the agent's. */
static bool list_svm(const Target *target) {
    const Flight *flight = target->flight;
    VEC(const void *) blocks = {0};
    bool done = true;
    if (!flight->station->channel.pinned) {
        done &= vec_push(&blocks, flight->station->channel.address);
        done &= !flight->ticket || vec_push(&blocks, flight->station->metered.address);
        done &= !flight->table || vec_push(&blocks, flight->table->shared.address);
    }
    VEC_EACH (argument, &flight->arguments)
        if (!argument->number && argument->memory)
            done &= vec_push(&blocks, argument->memory->object.handle);
    if (done && blocks.count)
        done = !ocl.clSetKernelExecInfo(target->handle, CL_KERNEL_EXEC_INFO_SVM_PTRS,
                                        blocks.count * sizeof(void *), (const void *)blocks.items);
    vec_free(&blocks);
    return done;
}

bool ocl_flight_set_arguments(const Flight *flight, const Call *call, cl_kernel handle) {
    Setting *settings = ocl_settings_copy(flight->kernel);
    Target target = {flight, handle, settings};
    bool done = settings;
    for (cl_uint i = 0; done && i < flight->kernel->count; i++)
        done = set_own(&target, i);
    done = done && list_svm(&target) &&
           (flight->station->state ? set_for_ptx(&target, call) : set_for_spir(&target));
    free(settings);
    return done;
}
