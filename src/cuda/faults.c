/* Makes a finding of a context that the device has ended, and looks for the launch to blame. */
#include "cuda/reports.h"

#include "cuda/arguments.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LISTED = 6 };

static bool is_host_memory(uint64_t address) {
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    Buffer freed;
    return !model_buffer_recall(address, &freed) &&
           !msync((void *)(address / page * page), page, MS_ASYNC);
}

/* The latest access outside all buffers that can have ended the context. */
static const GvReport *suspect_in(const Context *context) {
    const GvReport *latest = NULL;
    for (const GvReport *report = context->channel->reports;
         report < context->channel->reports + GV_REPORTS; report++)
        if (report->count && report->fault == GV_FAULT_UNTRACKED && channel_is_sound(report) &&
            !(context->pageable && is_host_memory(report->address)) &&
            (!latest || channel_launch(report) > channel_launch(latest)))
            latest = report;
    return latest;
}

static RecordFinding blame_access(const GvReport *suspect) {
    RecordFinding finding = reports_finding(suspect);
    Buffer freed;
    if (model_buffer_recall(suspect->address, &freed) && freed.freed) {
        finding.kind = FINDING_USE_AFTER_FREE;
        model_buffer_describe(&freed, &finding);
    }
    return finding;
}

/* In a graph, the guard's nodes have told how far it got. */
static uint64_t first_unchecked(const Context *context, InFlight launches) {
    uint64_t progress = context->channel->progress;
    Recent recent;
    uint64_t index =
        progress >= launches.first && progress < launches.last ? progress + 1 : launches.first;
    while (index < launches.last && arguments_recall(index, &recent) &&
           recent.level == LEVEL_INLINE)
        index++;
    return index;
}

static void list_launches(Text *out, uint64_t first, uint64_t last, size_t *room) {
    for (uint64_t index = first; index <= last && *room; index++) {
        Recent recent;
        if (arguments_recall(index, &recent))
            text_printf(out, "%s %" PRIu64 " (%.60s)",
                        (*room)-- == LISTED ? "; in flight were launches" : ",", index,
                        model_kernel_name(recent.model));
    }
}

/* The guard's checks tell which launches had ended. Without them, only the latest is known. */
static RecordFinding blame_launch(Context *context, Text *detail) {
    InFlight heads[LISTED];
    size_t count = guard_in_flight(context, heads, COUNT_OF(heads));
    size_t room = LISTED;
    for (size_t i = 0; i < count; i++)
        list_launches(detail, first_unchecked(context, heads[i]), heads[i].last, &room);
    if (!count && context->awaited_launch + 1 != context->latest_launch)
        text_puts(detail, ", for this launch or an earlier one; --sync tells which");
    Recent blamed;
    uint64_t index = count ? first_unchecked(context, heads[0]) : context->latest_launch;
    if (!arguments_recall(index, &blamed) && context->latest_kernel)
        blamed = (Recent){index, .model = context->latest_kernel};
    return (RecordFinding){.kind = FINDING_DEVICE_FAULT,
                           .launch = blamed.index,
                           .kernel = model_kernel_id(blamed.model),
                           .stack = blamed.stack};
}

/* The deep level cannot skip an access, so it has reported the very one that was fatal. */
static bool is_explained(const Context *context) {
    for (const GvReport *report = context->channel->reports;
         report < context->channel->reports + GV_REPORTS; report++)
        if (report->count && (report->flags & GV_REPORT_DEEP) &&
            (report->fault == GV_FAULT_NULL || report->fault == GV_FAULT_MISALIGNED))
            return true;
    return false;
}

static bool was_stopped(const Context *context) {
    for (size_t i = 0; i < GV_REPORTS; i++)
        if (context->channel->reports[i].flags & GV_REPORT_STOPPED)
            return true;
    return false;
}

static void report_memory_fault(Context *context, CUresult result) {
    const GvReport *suspect = result == CUDA_ERROR_ILLEGAL_ADDRESS ? suspect_in(context) : NULL;
    Text detail = {0};
    text_printf(&detail, "the driver reported %s", driver_error_name(result));
    RecordFinding finding = suspect ? blame_access(suspect) : blame_launch(context, &detail);
    if (!finding.detail && !detail.failed)
        finding.detail = model_string(detail.data);
    text_free(&detail);
    model_finding(&finding);
}

bool reports_fault(Context *context, const char *call, CUresult result) {
    bool of_memory = result == CUDA_ERROR_ILLEGAL_ADDRESS ||
                     (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_INVALID_PC);
    if (!of_memory && result != CUDA_ERROR_ASSERT && result != CUDA_ERROR_LAUNCH_FAILED)
        return false;
    context = context ? context : context_known(NULL);
    if (!context || atomic_exchange(&context->faulted, true))
        return context != NULL;
    if (was_stopped(context))
        model_note(
            NOTE_INFO, 1,
            "a launch was stopped, since it went on making faulty accesses that had to be skipped");
    else if (of_memory && !is_explained(context))
        report_memory_fault(context, result);
    else
        model_note(NOTE_INFO, 1, "a kernel ended its context: %s gave %s",
                   call ? call : "the driver", driver_error_name(result));
    return true;
}
