/* Runs the guard's kernel, and keeps the blocks of its tasks from going away until they end. */
#include "cuda/guard/state.h"

#include "base/slab.h"

enum { WARP = 32, MOST_THREADS = 1024, BYTES_PER_THREAD = 32, SWEEP_THREADS = 64, IDLE_JOBS = 32 };

extern const char zones_image[];

/* One kernel, with parameters of several sizes. */
static const struct {
    const char *name;
    unsigned tasks;
} sizes[JOB_SIZES] = {[JOB_SMALL] = {"gpuvet_few_zones", GV_FEW_TASKS},
                      [JOB_MEDIUM] = {"gpuvet_some_zones", GV_SOME_TASKS},
                      [JOB_LARGE] = {"gpuvet_zones", GV_TASKS}};

static Slab jobs;

static bool load_kernel(CUlibrary library, const char *name, CUkernel *out) {
    CUfunction function;
    return !driver.cuLibraryGetKernel(out, library, name) &&
           !driver.cuKernelGetFunction(&function, *out);
}

/* The kernels are loaded at once, since loading them later could wait for the program's work. */
bool jobs_load(Guarding *guarding) {
    static _Atomic(CUlibrary) shared;
    CUlibrary library = shared;
    if (!library && driver.cuLibraryLoadData(&library, zones_image, NULL, NULL, 0, NULL, NULL, 0))
        return false;
    shared = library;
    for (size_t i = 0; i < JOB_SIZES; i++)
        if (!load_kernel(library, sizes[i].name, &guarding->kernels[i]))
            return false;
    return load_kernel(library, "gpuvet_heap_zones", &guarding->heap_kernel);
}

void jobs_forget(Guarding *guarding) {
    for (Job *job; (job = link_job(&guarding->pending, guarding->pending.next));) {
        link_remove(&job->link);
        slab_give(&jobs, job);
    }
    for (Job *job; (job = guarding->spare);) {
        guarding->spare = job->next;
        slab_give(&jobs, job);
    }
}

static uint32_t *flags_of(const Context *context, const Job *job) {
    return &context->channel->flags[job->given.done.flag];
}

bool jobs_is_open(const Context *context, GvGate *gate) {
    uint32_t reached = __atomic_load_n(&context->channel->flags[gate->flag], __ATOMIC_ACQUIRE);
    if (gate->flag && (int32_t)(reached - gate->serial) >= 0)
        gate->flag = 0;
    return !gate->flag;
}

static bool has_ended(const Context *context, const Job *job) {
    for (unsigned i = 0; job->is_submitted && i < job->count; i++)
        if (__atomic_load_n(flags_of(context, job) + i, __ATOMIC_ACQUIRE) != job->given.done.serial)
            return false;
    return job->is_submitted;
}

/* Jobs are used again in turn, so that the gates of one that never ran stay shut for long. */
static void retire(Guarding *guarding, Job *job) {
    for (unsigned i = 0; i < job->count; i++) {
        Block *block = job->blocks[i];
        if (block && !--block->pins && block->is_gone)
            blocks_drop(block);
    }
    if (job->launches.first) {
        guarding->unswept = guarding->block_count;
        guarding->is_heap_unswept = true;
    }
    link_remove(&job->link);
    guarding->taken--;
    job->next = NULL;
    *(guarding->spare ? &guarding->last_spare->next : &guarding->spare) = job;
    guarding->last_spare = job;
}

void jobs_retire(Context *context, bool all) {
    Guarding *guarding = context->guarding;
    Link *list = &guarding->pending;
    all |= guarding->taken > GV_JOBS / 2;
    for (Job *job = link_job(list, list->next), *next; job; job = next) {
        next = link_job(list, job->link.next);
        if (has_ended(context, job))
            retire(guarding, job);
        else if (!all)
            return;
    }
}

/* No job has the first flags, since 0 stands for no gate. */
static Job *take(Guarding *guarding) {
    bool wants_more = guarding->made + 1 < GV_JOBS && guarding->made < guarding->taken + IDLE_JOBS;
    Job *job = wants_more ? slab_take(&jobs, sizeof *job) : NULL;
    if (job) {
        memset(job, 0, sizeof *job);
        job->given.done.flag = ++guarding->made * GV_TASKS;
    } else if ((job = guarding->spare)) {
        guarding->spare = job->next;
    }
    return job;
}

/* Serials wrap, so a flag that has long been unused could pass for a later one. */
static void renew_flags(const Context *context, Job *job) {
    uint32_t serial = job->given.done.serial;
    if (serial - job->renewed_at < UINT32_MAX / 4)
        return;
    job->renewed_at = serial;
    for (unsigned i = 0; i < GV_TASKS; i++)
        flags_of(context, job)[i] = serial - 1;
}

bool jobs_extend(Batch *batch) {
    Context *context = batch->context;
    Guarding *guarding = context->guarding;
    Job *job = take(guarding);
    if (!job) {
        batch->failed = true;
        return false;
    }
    guarding->taken++;
    job->next = NULL;
    job->count = 0;
    job->stream = batch->stream;
    job->launches = (InFlight){0};
    job->is_submitted = job->is_sweep = job->is_old = false;
    job->given.state = context->state;
    job->given.channel = context->channel_on_device;
    job->given.done.serial = ++guarding->serial;
    renew_flags(context, job);
    if (guarding->spare) {
        fetch_ahead(guarding->spare, offsetof(Job, blocks[GV_FEW_TASKS]));
        fetch_ahead(&guarding->spare->given, offsetof(GvJob, tasks[GV_FEW_TASKS]));
    }
    link_clear(&job->link);
    link_append(&guarding->pending, &job->link);
    *(batch->last ? &batch->last->next : &batch->first) = job;
    batch->last = job;
    return true;
}

static unsigned threads_for(const GvJob *job, unsigned tasks) {
    uint64_t largest = 1;
    for (unsigned i = 0; i < tasks; i++)
        largest = MAX(largest, job->tasks[i].size);
    return (unsigned)MIN(round_up((largest - 1) / BYTES_PER_THREAD + 1, WARP), MOST_THREADS);
}

CUDA_KERNEL_NODE_PARAMS guard_node(const Context *context, const GvJob *job, unsigned tasks) {
    return (CUDA_KERNEL_NODE_PARAMS){NULL,
                                     tasks,
                                     1,
                                     1,
                                     threads_for(job, tasks),
                                     1,
                                     1,
                                     .kern = context->guarding->kernels[JOB_MEDIUM],
                                     .ctx = context->handle};
}

/* A sweep's blocks of threads are small, so that they fit beside the program's. */
static CUresult launch(const Guarding *guarding, Job *job, CUstream stream, bool overlaps) {
    job->given.overlaps = overlaps && guarding->can_overlap;
    CUlaunchAttribute early = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                               .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {
        job->count, 1,
        1,          job->is_sweep ? SWEEP_THREADS : threads_for(&job->given, job->count),
        1,          1,
        0,          stream,
        &early,     job->given.overlaps};
    size_t size = 0;
    while (sizes[size].tasks < job->count)
        size++;
    return driver.cuLaunchKernelEx(&config, (CUfunction)guarding->kernels[size],
                                   (void *[]){&job->given}, NULL);
}

static void undo(Guarding *guarding, Job *job) {
    for (unsigned i = 0; i < job->count; i++) {
        Block *block = job->blocks[i];
        if (block && block->armed.flag && block->armed.serial == job->given.done.serial)
            block->is_armed = false;
        if (block && block->poisoned.flag && block->poisoned.serial == job->given.done.serial)
            block->is_poisoned = false;
    }
    retire(guarding, job);
}

void jobs_submit(Batch *batch, CUstream stream, bool overlaps) {
    for (Job *job = batch->first, *next; job; job = next) {
        Guarding *guarding = batch->context->guarding;
        next = job->next;
        bool failed = !job->count || launch(guarding, job, stream, overlaps);
        latch_hold(&guard_lock);
        for (unsigned i = 0; i < job->count; i++)
            if (job->blocks[i])
                job->blocks[i]->unsubmitted--;
        job->is_submitted = true;
        batch->failed |= failed && job->count;
        if (failed)
            undo(guarding, job);
        latch_give(&guard_lock);
    }
    batch->first = batch->last = NULL;
}
