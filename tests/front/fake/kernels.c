/* What the fake driver does of a kernel's work: the guard's tasks, and if the client asks for it,
 * the stores of an unchecked `fill` and the report of a checked one. Work in the held stream waits
 * until that is let go. */
#include "fake.h"

#include "gpuvet/abi.h"
#include "tools/guard_device.h"

enum { MOST_WAITING = 256 };

typedef struct {
    GvJob job;
    float *out;
    unsigned tasks; /* 0 for a fill */
    int count;
} Work;

static Work waiting[MOST_WAITING];
static size_t waiting_count;

static uint8_t canary_at(const GvTask *task, uint64_t address) {
    return guard_canary(task->key, ((uint32_t)address - task->anchor) / 4) >> address % 4 * 8;
}

static void run_task(const GvJob *job, const GvTask *task) {
    GvChannel *channel = (GvChannel *)job->channel;
    GvDamage damage = {.launch = task->launch, .key = task->key, .kind = task->kind};
    if (task->size && !memory_holds(task->start, task->size))
        misuse("the guard touches memory that has gone back to the driver");
    if (task->gate.flag && (int32_t)(channel->flags[task->gate.flag] - task->gate.serial) < 0)
        return;
    for (uint64_t at = task->start; at < task->start + task->size; at++) {
        if (*(uint8_t *)at == canary_at(task, at))
            continue;
        damage.first = damage.first ? damage.first : at;
        damage.end = at + 1;
        if (task->kind != GV_TASK_PEEK)
            *(uint8_t *)at = canary_at(task, at);
    }
    if (!damage.end || task->kind == GV_TASK_FILL)
        return;
    uint64_t number = ((GvState *)job->state)->damage_count++;
    channel->damages[number % GV_DAMAGES] = damage;
    __atomic_store_n(&channel->damages[number % GV_DAMAGES].number, number + 1, __ATOMIC_RELEASE);
    __atomic_store_n(&channel->news, 1, __ATOMIC_SEQ_CST);
}

static void run(const Work *work) {
    for (int i = 0; i < work->count; i++)
        work->out[i] = 1;
    uint32_t *flags = work->tasks ? ((GvChannel *)work->job.channel)->flags : NULL;
    for (unsigned i = 0; i < work->tasks; i++) {
        run_task(&work->job, &work->job.tasks[i]);
        __atomic_store_n(&flags[work->job.done.flag + i], work->job.done.serial, __ATOMIC_RELEASE);
    }
}

void kernels_catch_up(void) {
    for (size_t i = 0; !fake.held && i < waiting_count; i++)
        run(&waiting[i]);
    waiting_count = fake.held ? waiting_count : 0;
}

static void submit(const Work *work, CUstream stream) {
    kernels_catch_up();
    bool must_wait = fake.held && (stream == fake.held || fake.holds_all);
    fake.held_back += must_wait;
    if (!must_wait)
        run(work);
    else if (waiting_count < MOST_WAITING)
        waiting[waiting_count++] = *work;
    else
        misuse("too much work waits in the held stream");
}

void kernels_guard(const void *job, unsigned tasks, CUstream stream) {
    if (capture_of(stream))
        misuse("the guard's kernel is added to a capture");
    fake.jobs += stream == fake.counted;
    fake.tasks += stream == fake.counted ? tasks : 0;
    submit(&(Work){*(const GvJob *)job, .tasks = tasks}, stream);
}

void kernels_fill(CUdeviceptr out, int count, CUstream stream) {
    if (fake.stores)
        submit(&(Work){.out = (float *)out, .count = count}, stream);
}

/* It counts one fault for the launch. */
void kernels_check(CUdeviceptr out, int count, uint64_t site, const void *hidden) {
    const GvHidden *head = hidden;
    const GvBounds *bounds = (const GvBounds *)(head + 1);
    if (!fake.stores || !site || out + (size_t)count * sizeof(float) <= bounds->hi)
        return;
    GvChannel *channel = (GvChannel *)((const GvState *)head->state)->channel;
    GvReport *report = channel->reports;
    if (!report->count) {
        report->site = site;
        report->stamp = head->stamp;
        report->address = bounds->hi;
        report->bounds = *bounds;
        report->fault = GV_FAULT_BOUNDS;
    }
    __atomic_fetch_add(&report->count, 1, __ATOMIC_RELEASE);
    __atomic_store_n(&channel->news, 1, __ATOMIC_SEQ_CST);
}
