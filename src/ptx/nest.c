/* Finds loops from the inside out, by going backwards from the jumps to each head. */
#include "ptx/nest.h"

static PtxLoop *outermost(PtxLoop *loop) {
    for (; loop->parent; loop = loop->parent)
        ptx_spend(loop->head->module, 1);
    return loop;
}

static void gather(Arena *arena, PtxNest *nest, PtxLoop *loop, PtxBlocks *work) {
    while (work->count) {
        PtxBlock *block = work->items[--work->count];
        PtxLoop **own = &nest->innermost[block->rank];
        PtxLoop *inner = *own ? outermost(*own) : NULL;
        if (inner == loop)
            continue;
        *(inner ? &inner->parent : own) = loop;
        loop->count += inner ? inner->count : 1;
        VEC_EACH (before, &(inner ? inner->head : block)->predecessors) {
            ptx_spend(block->module, PTX_VISIT);
            arena_push(arena, work, *before);
        }
    }
}

static bool find_loop(Arena *arena, PtxNest *nest, PtxBlock *head, PtxBlocks *work) {
    VEC_EACH (before, &head->predecessors) {
        if ((*before)->rank < head->rank)
            continue;
        if (!ptx_dominates(head, *before))
            return false;
        arena_push(arena, work, *before);
    }
    if (work->count) {
        PtxLoop *loop = nest->innermost[head->rank] = arena_new(arena, PtxLoop, 1);
        *loop = (PtxLoop){head, .count = 1};
        gather(arena, nest, loop, work);
    }
    return true;
}

/* A loop takes its whole stretch where its head comes in reverse postorder. */
static void arrange(Arena *arena, const PtxFunction *function, PtxNest *nest) {
    PtxLoop *whole = arena_new(arena, PtxLoop, 1);
    *whole = (PtxLoop){function->order.items[0], .count = (uint32_t)function->order.count};
    nest->innermost[0] = whole;
    uint32_t *taken = arena_new(arena, uint32_t, function->order.count); /* by a head's rank */
    VEC_EACH (each, &function->order) {
        PtxLoop **own = &nest->innermost[(*each)->rank];
        PtxLoop *loop = *own = *own ? *own : whole;
        if (loop != whole && loop->head == *each) {
            PtxLoop *parent = loop->parent = loop->parent ? loop->parent : whole;
            loop->first = parent->first + taken[parent->head->rank];
            loop->depth = parent->depth + 1;
            taken[parent->head->rank] += loop->count;
            nest->deepest = MAX(nest->deepest, loop->depth);
        }
        nest->order[loop->first + taken[loop->head->rank]++] = *each;
    }
}

bool ptx_nest(PtxModule *module, const PtxFunction *function, PtxNest *out) {
    Arena *arena = &module->arena;
    size_t count = function->order.count;
    *out = (PtxNest){arena_new(arena, PtxBlock *, count), arena_new(arena, PtxLoop *, count), 0};
    PtxBlocks work = {0};
    for (size_t i = count; i-- > 0;)
        if (!find_loop(arena, out, function->order.items[i], &work))
            return false;
    arrange(arena, function, out);
    return true;
}
