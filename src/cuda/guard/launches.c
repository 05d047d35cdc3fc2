/* Finds the blocks that a launch is given, and puts their jobs before and after it. The work grows
 * with the launch's arguments and with the buffers that are new, not with those that are there. */
#include "cuda/guard/state.h"

enum {
    FEW_BLOCKS = 12, /* so few that one job checks them all, even those reached through memory */
    WINDOW_BYTES = 16 << 20,
    WINDOW_TASK_BYTES = 512 << 10,
};

static const char *why_no_zones(const Buffer *buffer, const Context *context) {
    switch (buffer->kind) {
    case OBJECT_MAPPED:
        return "mapped virtual memory cannot have red zones";
    case OBJECT_REGISTERED:
        return "registered memory cannot have red zones";
    case OBJECT_VARIABLE:
        return "a module's variable cannot have red zones";
    case OBJECT_GRAPH:
        return "a graph's own allocations have no red zones";
    case OBJECT_IMPORTED:
        return "imported memory has no red zones";
    default:
        if (!buffer->back)
            return "there was no room for a buffer's red zones";
        return buffer->handle != context ? "a buffer is of another context"
                                         : "a buffer's red zones cannot be written from its stream";
    }
}

typedef struct {
    Use *uses;
    const Context *context;
} Resolving;

static void resolve_one(size_t nth, const Buffer *buffer, void *data) {
    const Resolving *resolving = data;
    Use *use = &resolving->uses[nth];
    use->buffer = buffer->id;
    use->block = buffer->attachment;
    use->unguarded = why_no_zones(buffer, resolving->context);
    fetch_ahead(use->block, offsetof(Block, is_managed));
}

/* Leaves a reason in each use of a buffer, for the guard to clear. */
static void resolve(Uses *uses, const Context *context) {
    VEC_EACH (use, uses) {
        use->buffer = 0;
        use->is_watched = false;
        use->unguarded = NULL;
    }
    if (uses->count)
        model_buffer_find_each(&uses->items->pointer, sizeof(Use), uses->count, resolve_one,
                               &(Resolving){uses->items, context});
}

static Block *block_of(const Use *use, const Context *context) {
    Block *block = blocks_get(use->block, use->buffer);
    return block && block->context == context && !block->is_gone ? block : NULL;
}

/* A second stream writes the canaries again, rather than wait for the first. But stream-ordered
 * memory may still be another buffer's until its own stream has got that far. */
static void arm_if_needed(Batch *before, Block *block) {
    if (blocks_is_armed_for(block, before->stream))
        return;
    if (!block->home || block->home == before->stream)
        blocks_arm(before, block);
}

/* Stale pointers to freed blocks are common in large structs, and a job before the launch costs as
 * much as the one after it. */
static bool has_poison_up_to(const Block *block, uint64_t end, uint64_t stream) {
    return block->is_poisoned && block->freed_in == stream && !block->unsubmitted &&
           !block->raced_launch && end <= block->base + POISON_BYTES;
}

/* Poisons a freed block from the pointer on. Its last users may still be running, unless the free
 * lies ahead in this stream. */
static bool watch_freed(Batch *before, Batch *after, Block *block, const Use *use,
                        enum GvTaskKind kind) {
    if (!block->is_past_free)
        return false;
    if (block->freed_in && block->freed_in != before->stream) {
        if (block->is_poisoned)
            blocks_check(after, block, GV_TASK_LATE, use->launch);
        return block->is_poisoned;
    }
    uint64_t end = block->base + block->size;
    uint64_t start = block->size <= POISON_BYTES ? block->base : MAX(use->pointer, block->base);
    end = MIN(end, start + (use->may_be_junk ? POISON_BYTES : WINDOW_BYTES));
    if (start < end && has_poison_up_to(block, end, before->stream)) {
        jobs_add(after, block, (Stretch){start, end - start}, kind, use->launch, NO_GATE);
        return true;
    }
    for (; start < end && jobs_reserve(before, 1); start += WINDOW_TASK_BYTES) {
        Stretch part = {start, MIN(end - start, WINDOW_TASK_BYTES)};
        jobs_add(after, block, part, kind, use->launch, jobs_add_fill(before, block, part));
    }
    return true;
}

/* In a graph, damage to a buffer that several launches have is laid at the door of the first. */
static void note_users(const Uses *uses, const Context *context, uint64_t first) {
    VEC_EACH (use, uses) {
        Block *block = block_of(use, context);
        if (!block)
            continue;
        bool is_first = block->first_user < first || block->first_user > use->launch;
        block->is_shared = !is_first && (block->is_shared || block->first_user != use->launch);
        block->first_user = is_first ? use->launch : block->first_user;
    }
}

static void watch(Batch *before, Batch *after, Use *use, InFlight launches) {
    uint64_t last = launches.last;
    Block *block = block_of(use, before->context);
    if (!block)
        return;
    enum GvTaskKind kind =
        launches.first != last && block->is_shared ? GV_TASK_SHARED : GV_TASK_CHECK;
    use->is_watched = !block->is_freed;
    if (block->is_freed) {
        bool is_watched =
            block->last_launch == last || watch_freed(before, after, block, use, kind);
        use->unguarded =
            is_watched || use->may_be_junk ? NULL : "a buffer was freed on another stream";
    } else {
        arm_if_needed(before, block);
        if (block->last_launch != last)
            blocks_check(after, block, kind, use->launch);
        use->unguarded = block->is_armed ? NULL : use->unguarded;
    }
    block->last_launch = last;
    block->used_in = after->stream;
}

static void watch_bystanders(Batch *after, uint64_t last) {
    Link *list = &after->context->guarding->armed;
    for (Block *block = link_block(list, list->next); block;
         block = link_block(list, block->link.next)) {
        if (block->last_launch == last || block->is_managed ||
            (block->pins && block->pinned_in != after->stream) ||
            after->last->count + PARTS > GV_TASKS)
            continue;
        blocks_check(after, block, GV_TASK_LATE, last);
    }
}

static void plan(Batch *before, Batch *after, Uses *uses, InFlight launches) {
    Guarding *guarding = before->context->guarding;
    jobs_retire(before->context, false);
    /* The check comes first among the pending jobs, so that it always has a place. */
    if (!jobs_reserve(after, 1))
        return;
    if (launches.first != launches.last)
        note_users(uses, before->context, launches.first);
    VEC_EACH (use, uses) {
        watch(before, after, use, launches);
    }
    for (unsigned room = GV_JOBS / 8 * GV_TASKS / GUARD_SIDES;
         room && !before->failed && guarding->fresh.next != &guarding->fresh; room--)
        blocks_arm(before, (Block *)guarding->fresh.next);
    /* Poison is worth a launch of its own only where this launch's check would look at it. */
    bool are_few = guarding->block_count <= FEW_BLOCKS;
    blocks_poison_some(before, are_few || before->first ? before : after, launches.last);
    if (are_few)
        watch_bystanders(after, launches.last);
    if (!after->first->count)
        jobs_add_idle(after);
    for (Job *job = after->first; job; job = job->next)
        job->launches = launches;
    guarding->latest_launch = MAX(guarding->latest_launch, launches.last);
}

const char *guard_before(Batch *after, Context *context, CUstream stream, Uses *uses,
                         uint64_t first, uint64_t last) {
    *after = (Batch){0};
    if (!context || !context->guarding)
        return "the guard cannot be set up in its context";
    guard_expect();
    resolve(uses, context);
    Batch before = *after = (Batch){context, guard_stream_id(context, stream), .failed = false};
    latch_hold(&guard_lock);
    plan(&before, after, uses, (InFlight){first, last});
    latch_give(&guard_lock);
    jobs_submit(&before, stream, false);
    return before.failed || after->failed ? "the guard's kernel could not be launched" : NULL;
}

void guard_after(Batch *after, CUstream stream) {
    jobs_submit(after, stream, true);
}

static bool has_task_for(const GvJob *job, unsigned count, const Block *block) {
    for (unsigned i = 0; i < count; i++)
        if (job->tasks[i].key == block->key)
            return true;
    return false;
}

unsigned guard_plan_node(Context *context, Uses *uses, GvJob *out) {
    *out = (GvJob){context->state, context->channel_on_device, .word = 0};
    unsigned count = 0;
    resolve(uses, context);
    latch_hold(&guard_lock);
    VEC_EACH (use, uses) {
        const Block *block = block_of(use, context);
        use->is_watched = block && !block->is_freed;
        if (use->is_watched && count + GUARD_SIDES <= GV_SOME_TASKS &&
            !has_task_for(out, count, block)) {
            for (int side = !block->canary_bytes[GUARD_FRONT]; side < GUARD_SIDES; side++)
                blocks_describe(&out->tasks[count++], block, blocks_zone(block, side),
                                GV_TASK_CHECK, use->launch);
        }
    }
    latch_give(&guard_lock);
    return count;
}

bool guard_is_armed(const Batch *batch, const Use *use) {
    latch_hold(&guard_lock);
    Block *block = blocks_get(use->block, use->buffer);
    bool is_armed = block && block->pins && blocks_is_armed_for(block, batch->stream);
    latch_give(&guard_lock);
    return is_armed;
}
