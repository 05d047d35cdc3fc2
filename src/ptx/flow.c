/* Builds the control flow graph and its dominator tree. Nothing here recurses, since it runs on the
 * program's own threads, whose stacks may be small. */
#include "ptx/flow.h"
#include "ptx/parser.h"

static bool leaves(const PtxStatement *statement) {
    return ptx_does(statement, OP_BRA) || ptx_does(statement, OP_BRX) ||
           ptx_does(statement, OP_RET) || ptx_does(statement, OP_STOP);
}

static bool is_target(const PtxStatement *statement) {
    return statement->kind == STATEMENT_LABEL && statement->first->symbol->jumped_to;
}

static PtxBlock *add_block(PtxModule *module, PtxFunction *function, PtxStatement *first) {
    PtxBlock *block = arena_new(&module->arena, PtxBlock, 1);
    block->module = module;
    block->first = block->tail = block->end = first;
    arena_push(&module->arena, &function->blocks, block);
    return block;
}

static void split_blocks(PtxModule *module, PtxFunction *function) {
    PtxStatement *at = function->statements.items;
    PtxStatement *end = at ? at + function->statements.count : NULL;
    add_block(module, function, at);
    while (at != end) {
        PtxBlock *block = add_block(module, function, at);
        while (at != end && !leaves(at) && (at == block->first || !is_target(at)))
            at++;
        block->tail = at;
        if (at != end && leaves(at)) {
            bool conditional = ptx_does(at, OP_BRA) && at->guard;
            at++;
            at += conditional && at != end && ptx_does(at, OP_BRA) && !at->guard;
        }
        block->end = at;
        for (PtxStatement *statement = block->first; statement < at; statement++)
            statement->block = block;
    }
}

static const PtxStatement *labelled(PtxModule *module, const PtxToken *name,
                                    PtxStatementKind kind) {
    if (!name->symbol || !name->symbol->at || name->symbol->at->kind != kind)
        parser_fail_at(module, name->text, "a branch to a label that does not exist");
    return name->symbol->at;
}

static void add_edge(Arena *arena, PtxBlock *from, PtxBlock *to) {
    ptx_spend(from->module, PTX_VISIT + from->successors.count);
    VEC_EACH (known, &from->successors) {
        if (*known == to)
            return;
    }
    arena_push(arena, &from->successors, to);
}

static void link_block(PtxModule *module, PtxBlock *block, PtxBlock *next) {
    Arena *arena = &module->arena;
    for (const PtxStatement *jump = block->tail; jump < block->end; jump++) {
        if (ptx_does(jump, OP_BRA))
            add_edge(arena, block, labelled(module, jump->operands->first, STATEMENT_LABEL)->block);
        if (!ptx_does(jump, OP_BRX))
            continue;
        const PtxStatement *list = labelled(module, jump->operands[1].first, STATEMENT_TARGETS);
        ptx_spend(module, (uint64_t)(list->end - list->first));
        for (const PtxToken *name = list->first + 1; name < list->end; name++)
            if (name->kind == TOKEN_NAME)
                add_edge(arena, block, labelled(module, name, STATEMENT_LABEL)->block);
    }
    if (next && (block->tail == block->end || block->end[-1].guard))
        add_edge(arena, block, next);
}

typedef struct {
    PtxBlock *block;
    size_t next;
} Visit;

static void order_blocks(Arena *arena, PtxFunction *function) {
    size_t most = function->blocks.count;
    Visit *stack = arena_new(arena, Visit, most);
    PtxBlock **order = arena_new(arena, PtxBlock *, most) + most;
    size_t depth = 0;
    size_t count = 0;
    stack[depth++] = (Visit){function->blocks.items[0], 0};
    stack->block->reachable = true;
    while (depth) {
        Visit *top = &stack[depth - 1];
        if (top->next == top->block->successors.count) {
            *--order = stack[--depth].block;
            count++;
            continue;
        }
        PtxBlock *successor = top->block->successors.items[top->next++];
        arena_push(arena, &successor->predecessors, top->block);
        if (!successor->reachable)
            stack[depth++] = (Visit){successor, 0};
        successor->reachable = true;
    }
    function->order.items = order;
    function->order.count = function->order.capacity = count;
    for (size_t i = 0; i < count; i++)
        order[i]->rank = (uint32_t)i;
}

static PtxBlock *common_dominator(PtxBlock *a, PtxBlock *b) {
    while (a != b) {
        ptx_spend(a->module, 1);
        if (a->rank > b->rank)
            a = a->dominator;
        else
            b = b->dominator;
    }
    return a;
}

/* The iterative method of Cooper, Harvey and Kennedy. */
static void find_dominators(PtxFunction *function) {
    PtxBlock *entry = function->order.items[0];
    entry->dominator = entry;
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 1; i < function->order.count; i++) {
            PtxBlock *block = function->order.items[i];
            PtxBlock *found = NULL;
            ptx_spend(block->module, block->predecessors.count);
            VEC_EACH (before, &block->predecessors) {
                if ((*before)->dominator)
                    found = found ? common_dominator(found, *before) : *before;
            }
            changed |= found != block->dominator;
            block->dominator = found;
        }
    }
}

/* A block's dominator comes before it in the order, so two sweeps number the tree. */
static void number_tree(Arena *arena, PtxFunction *function) {
    PtxBlock **order = function->order.items;
    for (size_t i = function->order.count - 1; i > 0; i--) {
        order[i]->dominator->leave += order[i]->leave + 1;
        arena_push(arena, &order[i]->dominator->dominated, order[i]);
    }
    for (size_t i = 0; i < function->order.count; i++) {
        uint32_t next = order[i]->enter + 1;
        order[i]->leave += order[i]->enter;
        VEC_EACH (child, &order[i]->dominated) {
            (*child)->enter = next;
            next += (*child)->leave + 1;
        }
    }
}

static void find_frontiers(Arena *arena, PtxFunction *function) {
    VEC_EACH (join, &function->order) {
        VEC_EACH (before, &(*join)->predecessors) {
            for (PtxBlock *at = *before; at != (*join)->dominator; at = at->dominator) {
                if (at->frontier.count && at->frontier.items[at->frontier.count - 1] == *join)
                    break;
                ptx_spend(at->module, 2 * PTX_VISIT);
                arena_push(arena, &at->frontier, *join);
            }
        }
    }
}

size_t ptx_edge(const PtxBlock *from, const PtxBlock *to) {
    size_t edge = 0;
    while (to->predecessors.items[edge] != from)
        edge++;
    ptx_spend(to->module, edge);
    return edge;
}

void ptx_flow(PtxModule *module, PtxFunction *function) {
    module->task = "following its control flow";
    split_blocks(module, function);
    for (size_t i = 0; i < function->blocks.count; i++)
        link_block(module, function->blocks.items[i],
                   i + 1 < function->blocks.count ? function->blocks.items[i + 1] : NULL);
    order_blocks(&module->arena, function);
    find_dominators(function);
    number_tree(&module->arena, function);
    find_frontiers(&module->arena, function);
}
