/* Decides which launch changed a canary, and makes a finding of it. */
#include "cuda/guard/state.h"

#include "cuda/arguments.h"

typedef struct {
    Buffer buffer;
    int part;
    uint64_t launch;
    const char *doubt; /* about the launch; or NULL */
} Blame;

static bool is_pending(Context *context, uint64_t launch) {
    jobs_retire(context, true);
    EACH_PENDING(job, context->guarding) {
        if (launch >= job->launches.first && launch <= job->launches.last)
            return true;
    }
    return false;
}

/* Under the lock. False if some other check reports it, or has done so. */
static bool settle(Context *context, const GvDamage *damage, Blame *blame) {
    if (damage->kind == GV_TASK_PEEK && !is_pending(context, damage->launch))
        return false;
    Block *block = blocks_of(&blame->buffer);
    if (damage->kind == GV_TASK_LATE)
        blame->doubt = "the damage was found after this launch, and an earlier one may have done "
                       "it, such as through a pointer in memory";
    if (damage->kind == GV_TASK_SHARED)
        blame->doubt =
            "the damage was found after the whole graph, and a later launch in it may have done it";
    if (!block)
        return true;
    /* On a busy device a launch can overtake a sweep that was begun before it. */
    if (damage->kind == GV_TASK_LATE)
        blame->launch = MAX(blame->launch, block->last_launch);
    if (blame->part == GUARD_POISON && block->raced_launch && damage->kind != GV_TASK_CHECK) {
        blame->launch = block->raced_launch;
        blame->doubt = "a free on another stream has overtaken this launch";
    }
    bool is_new = block->reported[blame->part] != blame->launch;
    block->reported[blame->part] = blame->launch;
    return is_new;
}

static void report(const GvDamage *damage, const Blame *blame) {
    Recent recent;
    arguments_recall(blame->launch, &recent);
    if (recent.is_left_out)
        return;
    const Buffer *buffer = &blame->buffer;
    uint64_t end = buffer->base + buffer->size;
    GuardSuspect suspect = {*buffer,
                            .argument = arguments_holder(&recent.held, buffer->base - buffer->front,
                                                         end + buffer->back)};
    GuardBreach breach = {(int64_t)(damage->first - buffer->base), damage->end - damage->first,
                          .side = blame->part, .doubt = blame->doubt};
    breach.reaches_edge =
        damage->first < buffer->base
            ? damage->first < buffer->base - blocks_canary_bytes(buffer, GUARD_FRONT) + 4
            : damage->end + 4 > end + blocks_canary_bytes(buffer, GUARD_BACK);
    guard_report(&breach, &suspect,
                 &(Launch){recent.model, .stack = recent.stack, .index = blame->launch});
}

/* The buffer may have left the quarantine since, and another may have its address. */
static bool find_buffer(const GvDamage *damage, Buffer *out) {
    bool is_there = model_buffer_find(damage->first, out);
    latch_hold(&guard_lock);
    const Block *block = is_there ? blocks_of(out) : NULL;
    is_there = block && block->key == damage->key;
    latch_give(&guard_lock);
    return is_there || model_buffer_recall(damage->first, out);
}

static void judge(Context *context, const GvDamage *damage) {
    Blame blame = {.launch = damage->launch};
    const Buffer *buffer = &blame.buffer;
    bool is_known = find_buffer(damage, &blame.buffer);
    latch_hold(&guard_lock);
    is_known &= context->guarding != NULL;
    blame.part = damage->first < buffer->base                  ? GUARD_FRONT
                 : damage->first < buffer->base + buffer->size ? GUARD_POISON
                                                               : GUARD_BACK;
    bool is_new = is_known && settle(context, damage, &blame);
    latch_give(&guard_lock);
    if (is_new)
        report(damage, &blame);
    else if (!is_known)
        model_note(NOTE_LOSS, 1, "a red zone was damaged, but its buffer is no longer known");
}

void guard_collect(Context *context) {
    for (;; context->damage_count++) {
        const GvDamage *next = &context->channel->damages[context->damage_count % GV_DAMAGES];
        uint64_t number = __atomic_load_n(&next->number, __ATOMIC_ACQUIRE);
        if (number <= context->damage_count)
            return;
        GvDamage damage = *next;
        if (number == context->damage_count + 1)
            judge(context, &damage);
        else
            model_note(NOTE_LOSS, 1, "red zones were damaged faster than that could be reported");
    }
}
