/* Works out, in a memory trace, which lanes of a warp are at one point of the code together. The
 * hardware cannot be asked: it lets lanes run on when others yield, and a probe does yield, since
 * it has atomics and may wait for the host. So a register has the lanes that are *present*. They
 * vote at each branch, and go on as two groups.
 *
 * A *region* is the code between a head and a join that it dominates. The lanes that leave the head
 * together vote once more, at the join or where they leave by another way, and those at the join
 * are one group again. Regions nest, and none has code that waits for another thread, so this
 * cannot deadlock. After such code, the lanes that the hardware has together are a group. */
#include "ptx/passes/routine.h"

enum { STEPS_PER_BLOCK = 64 }; /* so that no shape of code takes quadratic time */

typedef struct Region {
    PtxBlock *head, *join;
    struct Region *outer;
    Operand lanes;
    bool is_quiet; /* it has no probe and no other way out, so its lanes need not vote */
} Region;

/* What is known of one block. */
struct Junction {
    PtxBlock *loop;       /* the head of its innermost one, which may be itself */
    PtxBlock *outer_loop; /* of a loop's head */
    Region *region;       /* the innermost that has its tail */
    Region *ended;        /* that it is the join of */
    const Region *visitor;
    bool has_probes, blocks, polls;
    bool is_quiet, has_quiet_tail;
};

/* Each walk over the blocks comes through here. */
static struct Junction *at(const Routine *routine, const PtxBlock *block) {
    spend(routine, 1);
    return &routine->junctions[block->rank];
}

/* Whether a loop could wait on it for another thread. */
static bool polls(const PtxStatement *statement) {
    if (ptx_does(statement, OP_ATOM)) {
        const PtxValue *result = ptx_value(statement->operands);
        return !(statement->opcode->flags & OPCODE_NO_RESULT) && (!result || result->uses);
    }
    static const char *const strong[] = {".volatile", ".relaxed", ".acquire", ".cv", ".cg"};
    for (size_t i = 0; i < COUNT_OF(strong) && ptx_does(statement, OP_LD); i++)
        if (ptx_has(statement, strong[i]))
            return true;
    return ptx_does(statement, OP_FENCE) || ptx_is(statement->name, "nanosleep") ||
           ptx_is(statement->name, "suld");
}

bool joins_may_spin(const PtxFunction *function) {
    bool has_polls = false, loops = !function->is_kernel;
    VEC_EACH (block, &function->order) {
        for (const PtxStatement *each = (*block)->first; each < (*block)->end; each++)
            has_polls |= each->kind == STATEMENT_INSTRUCTION && polls(each);
        VEC_EACH (next, &(*block)->successors)
            loops |= (*next)->rank <= (*block)->rank;
    }
    return has_polls && loops;
}

bool joins_may_wait(const PtxStatement *statement) {
    return !(statement->opcode->flags & OPCODE_PLAIN);
}

static bool at_switch(const PtxBlock *block) {
    return block->tail < block->end && ptx_does(block->tail, OP_BRX);
}

static void survey_block(const Routine *routine, const PtxBlock *block) {
    struct Junction *own = at(routine, block);
    for (const PtxStatement *each = block->first; each < block->end; each++) {
        if (each->kind != STATEMENT_INSTRUCTION)
            continue;
        own->has_probes |= note_of(routine, each)->probe_count > 0;
        own->polls |= polls(each);
        own->blocks |= each < block->tail ? joins_may_wait(each) : ptx_does(each, OP_BRX);
    }
}

/* Inner loops are found first. */
static void find_loop(const Routine *routine, PtxBlock *head, PtxBlocks *open) {
    VEC_EACH (from, &head->predecessors)
        if (ptx_dominates(head, *from))
            arena_push(routine->arena, open, *from);
    if (open->count)
        at(routine, head)->loop = head;
    while (open->count) {
        PtxBlock *block = open->items[--open->count], *inner = at(routine, block)->loop;
        while (inner && at(routine, inner)->outer_loop)
            inner = at(routine, inner)->outer_loop;
        if (inner == head)
            continue;
        *(inner ? &at(routine, inner)->outer_loop : &at(routine, block)->loop) = head;
        VEC_EACH (from, &(inner ? inner : block)->predecessors)
            arena_push(routine->arena, open, *from);
    }
}

/* Whether `block` is in the innermost loop of `other`. */
static bool shares_loop(const Routine *routine, const PtxBlock *block, const PtxBlock *other) {
    const PtxBlock *loop = at(routine, block)->loop, *wanted = at(routine, other)->loop;
    while (loop && loop != wanted)
        loop = at(routine, loop)->outer_loop;
    return loop == wanted;
}

static size_t ways_into(const PtxBlock *block) {
    size_t ways = 0;
    ptx_spend(block->module, block->predecessors.count);
    VEC_EACH (from, &block->predecessors)
        ways += !ptx_dominates(block, *from);
    return ways;
}

static bool ends_thread(const PtxBlock *block) {
    for (const PtxStatement *each = block->first; each < block->tail; each++) {
        ptx_spend(block->module, 1);
        if (each->kind == STATEMENT_INSTRUCTION)
            return false;
    }
    return !block->successors.count;
}

/* NULL if no lanes can meet there. */
static PtxBlock *head_for(const Routine *routine, const PtxBlock *join) {
    if (routine->function->is_kernel && ends_thread(join))
        return NULL;
    PtxBlock *head = join->dominator;
    while (!shares_loop(routine, join, head))
        head = head->dominator;
    return ways_into(join) > 1 || head != join->dominator ? head : NULL;
}

/* Lists the head, and then the blocks between it and the join. False if they must be left alone. */
static bool gather(const Routine *routine, const Region *region, PtxBlocks *members) {
    bool has_polls = false, loops = false;
    members->count = 0;
    arena_push(routine->arena, members, region->head);
    at(routine, region->head)->visitor = region;
    for (size_t i = 0; i < members->count; i++) {
        PtxBlock *block = i ? members->items[i] : region->join;
        VEC_EACH (from, &block->predecessors) {
            struct Junction *own = at(routine, *from);
            loops |= i && (*from)->rank >= block->rank;
            if (own->visitor == region || (!i && ptx_dominates(block, *from)))
                continue;
            if (own->blocks || *from == region->join)
                return false;

            has_polls |= own->polls;
            own->visitor = region;
            arena_push(routine->arena, members, *from);
        }
    }
    return !(has_polls && loops) && !at_switch(region->head);
}

static Region *outermost(Region *region) {
    for (; region && region->outer; region = region->outer)
        ptx_spend(region->head->module, 1);
    return region;
}

/* Each region that it overlaps must lie within it. Code that only one of a loop's exits leads to
 * runs as soon as lanes come there. */
static bool fits(const Routine *routine, const Region *region, const PtxBlocks *members) {
    VEC_EACH (block, members) {
        const Region *inner = outermost(at(routine, *block)->region);
        if (inner && (inner->join == region->head || at(routine, inner->head)->visitor != region ||
                      at(routine, inner->join)->visitor != region))
            return false;
        VEC_EACH (next, &(*block)->successors)
            if (ways_into(region->join) == 1 && block > members->items && *next != region->join &&
                at(routine, *next)->visitor != region && !ends_thread(*next))
                return false;
    }
    return true;
}

static bool is_quiet(const Routine *routine, const Region *region, const PtxBlocks *members) {
    VEC_EACH (block, members) {
        if (block > members->items && at(routine, *block)->has_probes)
            return false;
        for (const PtxStatement *jump = (*block)->tail; jump < (*block)->end; jump++)
            if (!ptx_does(jump, OP_BRA))
                return false;
        VEC_EACH (next, &(*block)->successors)
            if (*next == region->head ||
                (*next != region->join && at(routine, *next)->visitor != region))
                return false;
    }
    return true;
}

static void adopt(Routine *routine, Region *region, const PtxBlocks *members) {
    region->is_quiet = is_quiet(routine, region, members);
    region->lanes = emit_register(routine, 32);
    at(routine, region->join)->ended = region;
    VEC_EACH (block, members) {
        at(routine, *block)->has_quiet_tail |= region->is_quiet;
        at(routine, *block)->is_quiet |= region->is_quiet && block > members->items;
        Region *inner = outermost(at(routine, *block)->region);
        if (inner != region)
            *(inner ? &inner->outer : &at(routine, *block)->region) = region;
    }
}

static int inner_first(const void *a, const void *b) {
    const Region *first = a, *second = b;
    if (first->head != second->head)
        return first->head->rank > second->head->rank ? -1 : 1;
    return first->join->rank < second->join->rank ? -1 : 1;
}

void joins_plan(Routine *routine) {
    routine->present = emit_register(routine, 32);
    routine->may_be_apart = true;
    joins_present(routine);
    PtxBlock **order = routine->function->order.items;
    size_t count = routine->function->order.count, found = 0;
    Region *regions = arena_new(routine->arena, Region, count);
    PtxBlocks members = {0};
    routine->junctions = arena_new(routine->arena, struct Junction, count);
    for (size_t i = count; i--;) {
        survey_block(routine, order[i]);
        find_loop(routine, order[i], &members);
    }
    for (size_t i = 1; i < count; i++) {
        regions[found] = (Region){head_for(routine, order[i]), .join = order[i]};
        found += regions[found].head != NULL;
    }
    qsort(regions, found, sizeof *regions, inner_first);
    for (size_t i = 0, steps = 0; i < found && steps < count * STEPS_PER_BLOCK; i++) {
        if (gather(routine, &regions[i], &members) && fits(routine, &regions[i], &members))
            adopt(routine, &regions[i], &members);
        steps += members.count;
    }
}

/* Adding a lane's own bit changes nothing, but ptxas then allows for masks that differ between
 * lanes. They do when two groups run into each other, and its quick test of a mask would pass
 * wrongly. */
Operand joins_present(Routine *routine) {
    Operand present = routine->present;
    if (routine->may_be_apart)
        emit(routine, "activemask.b32 %s; or.b32 %s, %s, %s;", present, present, present,
             emit_value(routine, 32, "mov.u32", "%%lanemask_eq"));
    routine->may_be_apart = false;
    return present;
}

/* The hardware also counts other groups that happen to be at the same vote. */
static void vote(Routine *routine, Operand guard, Operand result, Operand says, Operand lanes) {
    Operand all = emit_register(routine, 32),
            start = guard ? arena_printf(routine->arena, "@%s ", guard) : "";
    emit(routine, "%svote.sync.ballot.b32 %s, %s, %s;", start, all, says, lanes);
    emit(routine, "%sand.b32 %s, %s, %s;", start, result, all, lanes);
}

static bool follows_switch(const PtxBlock *block) {
    VEC_EACH (from, &block->predecessors)
        if (at_switch(*from))
            return true;
    return false;
}

void joins_enter(Routine *routine, const PtxBlock *block) {
    if (!routine->junctions || at(routine, block)->is_quiet)
        return;
    const Region *region = at(routine, block)->ended;
    bool loops = at(routine, block)->loop == block;
    if (!region)
        routine->may_be_apart = follows_switch(block) || (!loops && head_for(routine, block));
    if (!region || region->is_quiet)
        return;
    /* A loop's head is a join only on the way in. */
    vote(routine, loops ? emit_or_if(routine, NULL, "ne", "u32", region->lanes, "0") : NULL,
         routine->present, emit_value(routine, 1, "mov.pred", "1"), region->lanes);
    if (loops)
        emit(routine, "mov.b32 %s, 0;", region->lanes);
}

void joins_branch(Routine *routine, const PtxBlock *block) {
    if (!routine->junctions)
        return;
    Operand present = joins_present(routine);
    for (const Region *region = at(routine, block)->region; region && region->head == block;
         region = region->outer)
        if (!region->is_quiet)
            emit(routine, "mov.b32 %s, %s;", region->lanes, present);
}

static bool stays_in(const Routine *routine, const Region *region, const PtxBlock *target) {
    if (!target || target == region->join || target == region->head)
        return target == region->join;
    const Region *holder = at(routine, target)->region;
    for (; holder && holder != region; holder = holder->outer)
        spend(routine, 1);
    return holder;
}

/* NULL where the function ends. */
static const PtxBlock *target_of(const Routine *routine, const PtxBlock *block,
                                 const PtxStatement *jump) {
    if (jump)
        return ptx_does(jump, OP_BRA) ? jump->operands->first->symbol->at->block : NULL;
    const PtxFunction *function = routine->function;
    return block->end < function->statements.items + function->statements.count ? block->end->block
                                                                                : NULL;
}

void joins_leave(Routine *routine, const PtxBlock *block, const PtxStatement *jump) {
    if (!routine->junctions || at(routine, block)->has_quiet_tail ||
        (!jump && block->tail < block->end && !block->end[-1].guard))
        return;
    Operand goes = jump ? emit_runs(routine, jump) : NULL;
    if (goes) {
        Operand going = emit_register(routine, 32);
        vote(routine, NULL, going, goes, routine->present);
        emit(routine, "selp.b32 %s, %s, %s, %s;", routine->present, going,
             emit_value(routine, 32, "xor.b32", "%s, %s", routine->present, going), goes);
    }
    for (const Region *region = at(routine, block)->region;
         region && !stays_in(routine, region, target_of(routine, block, jump));
         region = region->outer)
        vote(routine, goes, emit_register(routine, 32), emit_value(routine, 1, "mov.pred", "0"),
             region->lanes);
}
