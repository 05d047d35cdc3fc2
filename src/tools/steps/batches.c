/* Numbers the batches, chooses what to record of each, and sizes its channel. */
#include "base/map.h"
#include "base/settings.h"
#include "model/process.h"
#include "record/steps.h"
#include "tools/steps/drain.h"

#include <pthread.h>
#include <stdlib.h>

/* Steps from one chunk to the next. A warp sends for all of its lanes at once. */
enum { WARP_PERIOD = 64, THREAD_PERIOD = 1024, LANES = 32 };
/* In words. */
enum {
    LEAST_HALF = 32,
    MODEST_HALF = 128,
    STREAM_HALF = 512,
    ROOM_FOR_STATE = 8192,
    MOST_HALF = 1 << 20
};
enum { LEAST_RING = 1 << 15, MOST_RING = 1 << 22, WORDS_PER_STEP = GPUVET__RUN_ROOM + 1 };
enum { SHARE_OF_MEMORY = 8, MOST_NAMES = 1 << 16, LONGEST_NAME = 64 };

typedef struct {
    const StepsDevice *device;
    StepsMemory memory;
    Drain *drain;
} Batch;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map open_batches; /* by their channels */
static uint64_t instance_count;
static uint32_t batch_count;
static atomic_bool has_recorded;

static uint32_t names_string(const char *const *names, size_t count) {
    Text lines = {0};
    for (size_t i = 0; names && i < MIN(count, MOST_NAMES); i++) {
        const char *name = names[i] ? names[i] : "";
        text_append(&lines, name, MIN(strcspn(name, "\n"), LONGEST_NAME));
        text_puts(&lines, "\n");
    }
    uint32_t id = lines.failed ? 0 : model_string(lines.data);
    text_free(&lines);
    return id;
}

/* A batch stands for a launch in the user's filters. Left out, it still takes its numbers. */
static RecordBatch choose(const GpuvetVm *vm, uint32_t count) {
    const char *name = vm->name ? vm->name : "vm";
    RecordBatch batch = {.count = count,
                         .last = settings.last,
                         .name = model_string(name),
                         .opcodes = names_string(vm->opcodes, vm->opcode_count),
                         .errors = names_string(vm->errors, vm->error_count)};
    Launch launch = {.kernel = model_kernel(0, name, NULL)};
    pthread_mutex_lock(&lock);
    batch.id = ++batch_count;
    batch.first = instance_count;
    instance_count += count;
    bool is_wanted = model_launch_select(&launch);
    pthread_mutex_unlock(&lock);

    uint64_t first = MAX(batch.first, interval_first(settings.instances)),
             end = batch.first + count;
    end = settings.instances ? MIN(end, interval_last(settings.instances) + UINT64_C(1)) : end;
    batch.first_recorded = first;
    batch.recorded = is_wanted && first < end ? end - first : 0;
    batch.reason = launch.reason;
    /* Even without -o, the summary shows the steps of a run's only instance. */
    bool is_kept = settings.keeps_bulk || (batch.recorded == 1 && !has_recorded);
    has_recorded |= batch.recorded != 0;
    batch.flags = (settings.is_short ? BATCH_IS_SHORT : 0) | (is_kept ? BATCH_IS_KEPT : 0);
    return batch;
}

/* The ring must hold the largest parcel, or that would wait for ever. */
static void plan(StepsMemory *memory, const RecordBatch *batch) {
    uint64_t last = settings.sync ? 0 : batch->last, halves = last ? 2 : 1;
    uint64_t slots = round_up(batch->recorded, LANES),
             lanes = memory->has_warps ? MIN(batch->recorded, LANES) : 1;
    uint64_t half = last ? ROOM_FOR_STATE + last * WORDS_PER_STEP : STREAM_HALF;
    half = MIN(half, MAX(memory->unused / SHARE_OF_MEMORY / slots / halves / sizeof(uint64_t),
                         MODEST_HALF));
    half = settings.buffer_bytes ? settings.buffer_bytes / halves / sizeof(uint64_t) : half;
    half = MAX(MIN(half, MIN(MOST_HALF, MOST_RING / 2 / lanes)), LEAST_HALF);
    uint64_t ring = LEAST_RING;
    while (ring < MOST_RING && ring < MAX(2 * lanes * half, 4 * batch->recorded * STREAM_HALF))
        ring *= 2;
    memory->head = (GpuvetChannel){
        .level = settings.is_short ? GPUVET__SHORT : GPUVET__FULL,
        .first = (uint32_t)(batch->first_recorded - batch->first),
        .count = (uint32_t)batch->recorded,
        .room = (uint32_t)half,
        .last = (uint32_t)last,
        .period = settings.sync               ? 1
                  : memory->has_warps || last ? WARP_PERIOD
                                              : THREAD_PERIOD,
        .ring_units = (uint32_t)(ring / GPUVET__UNIT),
        .is_sync = (uint32_t)settings.sync,
    };
    memory->size = (GPUVET__CHANNEL + slots * (GPUVET__COLD + halves * half)) * sizeof(uint64_t);
    memory->port_size = drain_port_size(memory->head.ring_units);
}

static void end_batch(Batch *batch) {
    if (!batch->drain || drain_end(batch->drain))
        batch->device->release(&batch->memory);
    free(batch);
}

static void *start(const StepsDevice *device, void *queue, const RecordBatch *facts, Error *error) {
    Batch *batch = malloc(sizeof *batch);
    if (!batch)
        return NULL;
    *batch = (Batch){device, {.queue = queue}, NULL};
    if (!device->measure(&batch->memory, error)) {
        free(batch);
        return NULL;
    }
    plan(&batch->memory, facts);
    bool is_open = device->allocate(&batch->memory, error) &&
                   (batch->drain = drain_start(facts, &batch->memory));
    void *channel = batch->memory.channel;
    pthread_mutex_lock(&lock);
    is_open = is_open && map_put(&open_batches, (uintptr_t)channel, batch);
    pthread_mutex_unlock(&lock);
    if (!is_open)
        end_batch(batch);
    return is_open ? channel : NULL;
}

void *steps_open(const StepsDevice *device, void *queue, const GpuvetVm *vm, uint32_t instances) {
    if (!model_recording() || settings.mode != MODE_STEPS)
        return NULL;
    model_record_rank();
    RecordBatch batch = choose(vm ? vm : &(GpuvetVm){0}, instances);
    Error error;
    error_describe(&error, device ? "out of memory" : "this gpuvet was built without its API");
    void *channel = device && batch.recorded ? start(device, queue, &batch, &error) : NULL;
    if (batch.recorded && !channel) {
        model_note(NOTE_LOSS, 1, "a batch cannot be recorded: %s", error.text);
        batch.recorded = 0;
        batch.reason = model_string(error.text);
    }
    model_record(RECORD_BATCH, &batch, sizeof batch, (Span){0});
    return channel;
}

void steps_close(const void *channel) {
    pthread_mutex_lock(&lock);
    Batch *batch = map_remove(&open_batches, (uintptr_t)channel);
    pthread_mutex_unlock(&lock);
    if (!batch)
        return;
    batch->device->await(&batch->memory);
    end_batch(batch);
}

/* The lock is taken if a signal handler has called exit. */
void steps_finish(void) {
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    size_t cursor = 0;
    for (const MapEntry *entry; (entry = map_next(&open_batches, &cursor));)
        drain_catch_up(((Batch *)entry->value)->drain);
    pthread_mutex_unlock(&lock);
}

/* Nothing drains the child's copy of a channel on the host, so its instances must not wait. */
void steps_forked(void) {
    size_t cursor = 0;
    for (const MapEntry *entry; (entry = map_next(&open_batches, &cursor));)
        if (((const Batch *)entry->value)->device == &steps_host)
            ((GpuvetChannel *)entry->key)->is_stopped = true;
    open_batches = (Map){0};
    pthread_mutex_init(&lock, NULL);
    instance_count = batch_count = 0;
    has_recorded = false;
    drain_forked();
}
