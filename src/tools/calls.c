/* Writes the records of calls, buffers and copies. */
#include "tools/calls.h"

#include "base/map.h"
#include "base/settings.h"
#include "device/digest.h"
#include "record/writer.h"

#include <pthread.h>
#include <stdlib.h>

enum { LONGEST_TEXT = 1024, GROWTH = 16, NEAR_SHIFT = 32 };

_Thread_local CallingThread calls_self;

uint32_t calls_number_thread(void) {
    static _Atomic uint32_t count;
    return calls_self.number = ++count;
}

uint64_t calls_entry_time(void) {
    return calls_self.entered;
}

HOT const TracedCall *calls_current(void) {
    return calls_self.call;
}

uint64_t calls_text(uint64_t address) {
    char *start = address ? strndup((const char *)address, LONGEST_TEXT) : NULL;
    uint32_t id = model_string(start);
    free(start);
    return id;
}

/* The model's lock covers the writers of these. */
static _Atomic uint64_t live_bytes, sampled_bytes;
static struct { _Atomic uint64_t start, end; } ranges[DIGEST_RANGES];

static void cover(uint64_t start, uint64_t end) {
    size_t best = 0;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        uint64_t gap =
            MAX(start, ranges[i].start) - MIN(MAX(start, ranges[i].start), MIN(end, ranges[i].end));
        gap = ranges[i].end ? gap : UINT64_C(1) << NEAR_SHIFT;
        best = gap < least ? i : best;
        least = MIN(least, gap);
    }
    ranges[best].start = ranges[best].end ? MIN(ranges[best].start, start) : start;
    ranges[best].end = MAX(ranges[best].end, end);
}

void calls_address_ranges(unsigned long *starts, unsigned long *lengths) {
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        starts[i] = ranges[i].start;
        lengths[i] = ranges[i].end - starts[i];
    }
}

void calls_buffer(RecordBuffer record) {
    record.thread = calls_thread();
    model_record(RECORD_BUFFER, &record, sizeof record, (Span){0});
}

static void listen(BufferEvent event, const Buffer *buffer) {
    if (event == BUFFER_FORGOTTEN && buffer->freed)
        return;
    bool ends = event != BUFFER_ADDED;
    live_bytes += ends ? -buffer->size : buffer->size;
    if (!ends && buffer->base)
        cover(buffer->base, buffer->base + buffer->size + 1);
    if (ends || buffer->kind < OBJECT_CL_BUFFER)
        calls_buffer((RecordBuffer){
            .id = buffer->id, .flags = ends ? BUFFER_ENDS : 0, .name = buffer->name});
}

static void start(void) {
    model_record_rank();
    model_buffer_listen(listen);
}

static COLD void define(CallSite *site) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *name = site->prototype;
    pthread_once(&once, start);
    if (strstr(name, "GetProcAddress") || strstr(name, "GetExtensionFunctionAddress"))
        site->manner = CALL_SILENT;
    else if (strstr(name, "Query") || starts_with(name, "clGetEventInfo"))
        site->manner = CALL_POLLS;
    else if (strstr(name, "Synchronize") || starts_with(name, "clFinish") ||
             starts_with(name, "clWait"))
        site->manner = CALL_WAITS;
    else if (starts_with(name, "cuLaunchKernel") || starts_with(name, "clEnqueueNDRange"))
        site->manner = CALL_LAUNCHES;
    site->id = model_string(name);
}

static HOT __attribute__((noinline)) void record_entry(TracedCall *call) {
    call->entry = ENTRY_WRITTEN;
    calls_self.entered = ticks_ns(&calls_self.ticker);
    RecordCall *record =
        model_reserve(RECORD_CALL, sizeof *record, call->count * sizeof *call->words);
    if (UNLIKELY(!record))
        return;
    *record = (RecordCall){calls_self.entered, calls_thread(), call->site->id};
    for (size_t i = 0; i < call->count; i++)
        ((uint64_t *)(record + 1))[i] = call->words[i];
    writer_publish();
}

HOT void calls_enter(TracedCall *call, CallSite *site) {
    if (!site->id)
        define(site);
    call->site = site;
    call->outer = calls_self.call;
    calls_self.call = call;
    call->entry = ENTRY_DUE;
    if (site->manner == CALL_PLAIN || site->manner == CALL_WAITS)
        record_entry(call);
}

void calls_launch(RecordTraced *launch, bool is_plain) {
    TracedCall *call = calls_self.call;
    if (call && call->entry == ENTRY_DUE && is_plain) {
        call->entry = ENTRY_IN_LAUNCH;
        launch->prototype = call->site->id;
        calls_self.entered = ticks_ns(&calls_self.ticker);
    } else if (call && call->entry == ENTRY_DUE) {
        record_entry(call);
    }
    launch->time = calls_self.entered;
    launch->thread = calls_thread();
}

static inline __attribute__((always_inline)) void record_return(const CallSite *site, uint64_t time,
                                                                int status, const char *failure,
                                                                uint64_t value) {
    uint32_t name = UNLIKELY(failure) ? model_string(failure) : 0;
    RecordReturn *record = writer_reserve(RECORD_RETURN, sizeof *record, 0);
    if (UNLIKELY(!record))
        return;
    *record = (RecordReturn){time, value, calls_thread(), site->id, status, name};
    writer_publish();
}

HOT void calls_leave(TracedCall *call, int status, const char *failure, uint64_t value) {
    calls_self.call = call->outer;
    uint64_t earlier = calls_self.poll;
    calls_self.poll = call->site->manner == CALL_POLLS
                          ? hash_bytes(call->words, call->count * sizeof *call->words,
                                       (uint64_t)call->site->id << 32 | (uint32_t)status)
                          : 0;
    if (call->site->manner == CALL_SILENT || (calls_self.poll && calls_self.poll == earlier))
        return;
    if (call->entry == ENTRY_DUE)
        record_entry(call);
    record_return(call->site, call->entry == ENTRY_IN_LAUNCH ? 0 : ticks_ns(&calls_self.ticker),
                  status, failure, value);
}

HOT void calls_leave_launch(const CallSite *site, int status, const char *failure) {
    calls_self.poll = 0;
    record_return(site, 0, status, failure, 0);
}

bool calls_memory_grew(void) {
    uint64_t live = live_bytes, sampled = sampled_bytes;
    return live > sampled + sampled / GROWTH &&
           atomic_compare_exchange_strong(&sampled_bytes, &sampled, live);
}

HOT uint64_t calls_values(void) {
    return settings.values && (!settings.value_ranks ||
                               rank_list_has(settings.value_ranks, model_rank().number))
               ? settings.values
               : 0;
}

static COLD void record_values(const RecordCopy *copy, size_t size, CopyReader *read, void *data) {
    char *values = malloc(size);
    model_record(RECORD_COPY, copy, sizeof *copy,
                 (Span){values, values && read(data, values, size) ? size : 0});
    free(values);
}

HOT void calls_copy(RecordCopy copy, CopyReader *read, void *data) {
    size_t size = read ? MIN(copy.size, calls_values()) : 0;
    copy.thread = calls_thread();
    if (UNLIKELY(size)) {
        record_values(&copy, size, read, data);
        return;
    }
    RecordCopy *record = model_reserve(RECORD_COPY, sizeof copy, 0);
    if (UNLIKELY(!record))
        return;
    *record = copy;
    writer_publish();
}
