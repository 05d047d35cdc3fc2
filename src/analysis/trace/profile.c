/* Adds up a trace: times by kernel, and memory by device and by stack. */
#include "analysis/trace/state.h"

enum { MOST_HOLDERS = 50 }; /* of one process; naming a stack's frames takes time */
enum { MOST_CALLS = 4096, MOST_DEVICES = 4096 };

const char *profile_direction_name(Direction direction) {
    static const char *const names[DIRECTION_COUNT] = {
        "host to device", "device to host", "device to device", "host to host", "fill", "map"};
    return names[direction];
}

KernelTimes *profile_kernel(Analysis *analysis, const char *name) {
    KernelTimes *times = map_get(&analysis->kernel_times, (uintptr_t)name);
    if (times ||
        !(times = store_entry(analysis, &analysis->kernel_times, (uintptr_t)name, sizeof *times)))
        return times;
    times->kernel = name;
    store_check(analysis, vec_push(&analysis->result.profile.kernels, times));
    return times;
}

CallCount *profile_call(Analysis *analysis, const char *name) {
    Profile *profile = &analysis->result.profile;
    VEC_EACH (call, &profile->calls)
        if ((*call)->name == name)
            return *call;
    if (profile->calls.count == MOST_CALLS) {
        analysis_lose(analysis, "the trace has calls of more than 4096 functions");
        return NULL;
    }
    CallCount *call = store_block(analysis, sizeof *call);
    if (!call || !store_check(analysis, vec_push(&profile->calls, call)))
        return NULL;
    call->name = name;
    return call;
}

/* A stack's share of a peak is copied only when it is about to change, so a new peak costs nothing.
 */
static void catch_up(const Trace *trace, Holder *holder) {
    if (holder->peak == trace->peaks)
        return;
    holder->peak = trace->peaks;
    holder->peak_bytes = holder->bytes;
    holder->peak_count = holder->count;
}

bool profile_is_device_memory(ObjectKind kind) {
    return kind != OBJECT_PINNED && kind != OBJECT_REGISTERED && kind != OBJECT_VARIABLE &&
           kind != OBJECT_IMPORTED;
}

void profile_hold(Process *process, LiveBuffer *buffer) {
    Trace *trace = process->trace;
    if (buffer->holder || buffer->parent || !profile_is_device_memory(buffer->created.kind))
        return;
    uint64_t key = (uint64_t)(buffer->created.kind + 1) << 32 | buffer->created.stack;
    Holder *holder = map_get(&trace->holders, key);
    if (!holder && !(holder = store_entry(process->analysis, &trace->holders, key, sizeof *holder)))
        return;
    catch_up(trace, holder);
    holder->stack = buffer->created.stack;
    holder->kind = buffer->created.kind;
    holder->bytes += buffer->created.size;
    holder->count++;
    buffer->holder = holder;
    trace->live += buffer->created.size;
    trace->peaks += trace->live > trace->peak;
    trace->peak = MAX(trace->peak, trace->live);
}

void profile_release(Trace *trace, LiveBuffer *buffer) {
    Holder *holder = buffer->holder;
    if (!holder)
        return;
    catch_up(trace, holder);
    holder->bytes -= buffer->created.size;
    holder->count--;
    trace->live -= buffer->created.size;
    buffer->holder = NULL;
}

void trace_memory(Process *process, const Record *record) {
    Analysis *analysis = process->analysis;
    const RecordMemory *facts = &record->memory;
    const char *name = map_get(&process->strings, facts->name);
    name = name ? name : "";
    DeviceMemory wanted = {name,         facts->api,   facts->device,
                           facts->total, facts->total, facts->flags & MEMORY_FREE_UNKNOWN};
    DeviceMemory *device = NULL;
    VEC_EACH (each, &analysis->result.profile.devices)
        if ((*each)->name == name && (*each)->api == wanted.api && (*each)->number == wanted.number)
            device = *each;
    if (!device && analysis->result.profile.devices.count == MOST_DEVICES) {
        analysis_lose(analysis, "the trace has more than 4096 devices");
        return;
    }
    if (!device) {
        device = store_block(analysis, sizeof *device);
        if (!device || !store_check(analysis, vec_push(&analysis->result.profile.devices, device)))
            return;
        *device = wanted;
    }
    device->unused = MIN(device->unused, facts->unused);
    if (wanted.is_estimate && trace_of(process) && !process->trace->estimated)
        process->trace->estimated = device;
}

static int by_peak(const void *a, const void *b) {
    const Holder *first = *(Holder *const *)a, *second = *(Holder *const *)b;
    if (first->peak_bytes != second->peak_bytes)
        return first->peak_bytes < second->peak_bytes ? 1 : -1;
    return (first->stack > second->stack) - (first->stack < second->stack);
}

static void add_holder(Process *process, const Holder *holder) {
    Analysis *analysis = process->analysis;
    Stack stack = stacks_get(process, holder->stack);
    const uint64_t same[] = {holder->kind, stacks_key(&stack)};
    Leak *entry = map_get(&analysis->holders, STORE_KEY(same));
    if (!entry) {
        entry = store_entry(analysis, &analysis->holders, STORE_KEY(same), sizeof *entry);
        if (!entry || !store_check(analysis, vec_push(&analysis->result.profile.at_peak, entry)))
            return;
        *entry = (Leak){.kind = holder->kind, .pid = process->pid, .stack = stack};
    }
    entry->count += holder->peak_count;
    entry->bytes += holder->peak_bytes;
}

void profile_end(Process *process) {
    Trace *trace = process->trace;
    VEC(Holder *) holders = {0};
    size_t cursor = 0;
    for (MapEntry *entry; (entry = map_next(&trace->holders, &cursor));) {
        catch_up(trace, entry->value);
        if (((Holder *)entry->value)->peak_count)
            store_check(process->analysis, vec_push(&holders, entry->value));
    }
    if (holders.count)
        qsort((void *)holders.items, holders.count, sizeof(Holder *), by_peak);
    for (size_t i = 0; i < MIN(holders.count, MOST_HOLDERS); i++)
        add_holder(process, holders.items[i]);
    vec_free(&holders);
    map_free(&trace->holders);
    process->analysis->result.profile.peak += trace->peak;
    if (trace->estimated)
        trace->estimated->unused -= MIN(trace->estimated->unused, trace->peak);
}

static int by_time(const void *a, const void *b) {
    const KernelTimes *first = *(KernelTimes *const *)a, *second = *(KernelTimes *const *)b;
    if (profile_total(first) != profile_total(second))
        return profile_total(first) < profile_total(second) ? 1 : -1;
    return strcmp(first->kernel, second->kernel);
}

static int by_bytes(const void *a, const void *b) {
    const Leak *first = *(Leak *const *)a, *second = *(Leak *const *)b;
    return (first->bytes < second->bytes) - (first->bytes > second->bytes);
}

void trace_conclude(Result *result) {
    Profile *profile = &result->profile;
    size_t kept = 0;
    VEC_EACH (times, &profile->kernels)
        if ((*times)->launches)
            profile->kernels.items[kept++] = *times;
    profile->kernels.count = kept;
    if (kept)
        qsort((void *)profile->kernels.items, kept, sizeof(KernelTimes *), by_time);
    if (profile->at_peak.count)
        qsort((void *)profile->at_peak.items, profile->at_peak.count, sizeof(Leak *), by_bytes);
    if (result->leaks.count)
        qsort((void *)result->leaks.items, result->leaks.count, sizeof(Leak *), by_bytes);
}

void trace_free(Analysis *analysis) {
    Profile *profile = &analysis->result.profile;
    vec_free(&profile->kernels);
    vec_free(&profile->devices);
    vec_free(&profile->at_peak);
    vec_free(&profile->calls);
    vec_free(&profile->unwritten);
    vec_free(&analysis->listeners);
    vec_free(&analysis->captured);
    map_free(&analysis->kernel_times);
    map_free(&analysis->holders);
    map_free(&analysis->unwritten);
}
