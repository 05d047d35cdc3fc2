/* Solves the forms of a function's values. A phi or a selp is first taken to have the form of its
 * first input; when another input disagrees it becomes a root of its own, and all is redone. */
#include "ptx/trace.h"

static bool is_merge(const PtxValue *value) {
    if (value->reg->bits != 32 && value->reg->bits != 64)
        return false;
    return value->incoming || ptx_does(ptx_definition(value), OP_SELP);
}

size_t ptx_merge_count(const PtxValue *merge) {
    return merge->incoming ? merge->block->predecessors.count : 2;
}

PtxValue *ptx_merge_input(const PtxValue *merge, size_t nth) {
    return merge->incoming ? merge->incoming[nth] : ptx_value(&merge->statement->operands[1 + nth]);
}

static bool is_undefined(const PtxValue *merge, size_t nth) {
    return merge->incoming && !merge->incoming[nth];
}

static bool is_constant(const PtxValue *value) {
    const PtxStatement *move = ptx_definition(value);
    int64_t number;
    return !value || (ptx_does(move, OP_MOV) && ptx_constant(&move->operands[1], &number));
}

static Form input_form(const PtxTrace *trace, const PtxValue *merge, size_t nth) {
    const PtxValue *input = ptx_merge_input(merge, nth);
    return input ? trace->facts[input->id].form : (Form){0};
}

/* Whether the root's bounds are in place, and stay so, whenever the merge is reached. */
static bool outlives(const PtxOrigin *root, const PtxValue *merge) {
    if (!root->value || !merge->incoming)
        return true;
    return root->value->block != merge->block && ptx_dominates(root->value->block, merge->block);
}

static Form merge_form(PtxTrace *trace, PtxValue *merge) {
    const Fact *fact = &trace->facts[merge->id];
    if (fact->doubtful)
        return (Form){.kind = FORM_TAINTED};
    if (fact->differs)
        return form_of(trace_root(trace, merge, ORIGIN_MERGE));
    for (size_t i = 0; i < ptx_merge_count(merge); i++) {
        const PtxValue *input = ptx_merge_input(merge, i);
        if (!is_undefined(merge, i) && (!input || input->id < merge->id))
            return input_form(trace, merge, i);
    }
    return (Form){0};
}

static bool agrees(const PtxTrace *trace, const PtxValue *merge) {
    const Form *form = &trace->facts[merge->id].form;
    for (size_t i = 0; i < ptx_merge_count(merge); i++) {
        Form input = input_form(trace, merge, i);
        if (!is_undefined(merge, i) && !form_equal(&input, form))
            return false;
    }
    for (unsigned i = 0; i < form->count; i++)
        if (!outlives(form->roots[i], merge))
            return false;
    return true;
}

static void review_merge(PtxTrace *trace, PtxValue *merge) {
    Fact *fact = &trace->facts[merge->id];
    ptx_spend(trace->module, ptx_merge_count(merge) * PTX_VISIT);
    if (!fact->differs) {
        fact->differs = !agrees(trace, merge);
        trace->changed |= fact->differs;
        return;
    }
    for (size_t i = 0; i < ptx_merge_count(merge) && !fact->doubtful; i++) {
        Form input = input_form(trace, merge, i);
        if (form_is_doubtful(&input))
            trace->changed = fact->doubtful = true;
        if (form_pointer(&input))
            trace_used_as_pointer(trace, &fact->form);
        if (fact->root->sure)
            trace_used_as_pointer(trace, &input);
    }
}

static void review_accesses(PtxTrace *trace, const PtxBlock *block) {
    for (const PtxStatement *statement = block->first; statement < block->end; statement++) {
        PtxAccess accesses[PTX_MOST_ACCESSES];
        for (unsigned i = ptx_accesses(statement, accesses); i-- > 0;) {
            Form form = trace_operand(trace, accesses[i].address);
            if (accesses[i].space == PTX_GENERIC || accesses[i].space == PTX_GLOBAL)
                trace_used_as_pointer(trace, &form);
        }
    }
}

static void solve_forms(PtxTrace *trace) {
    const PtxFunction *function = trace->function;
    do {
        trace->changed = false;
        ptx_spend(trace->module, function->values.count * PTX_VISIT);
        for (size_t i = 1; i < function->values.count; i++) {
            PtxValue *value = function->values.items[i];
            if (is_merge(value))
                trace->facts[i].form = merge_form(trace, value);
            else if (value->statement)
                trace->facts[i].form = trace_statement(trace, value);
        }
        for (size_t i = 1; i < function->values.count; i++)
            if (is_merge(function->values.items[i]))
                review_merge(trace, function->values.items[i]);
        /* Only once the merges hold still does a lone root in an address mean anything. */
        if (trace->changed)
            continue;
        ptx_spend(trace->module, (uint64_t)(function->end - function->body) * 2);
        for (size_t i = 0; i < function->order.count; i++)
            review_accesses(trace, function->order.items[i]);
    } while (trace->changed);
}

/* A pointer that is stepped by a variable is a root, but keeps the bounds that it began with. */
static void simplify_merge(PtxTrace *trace, PtxOrigin *root) {
    PtxOrigin *only = NULL;
    bool several = false;
    for (size_t i = 0; i < ptx_merge_count(root->value); i++) {
        const PtxValue *input = ptx_merge_input(root->value, i);
        PtxOrigin *origin = input ? ptx_value_origin(trace->function, input) : NULL;
        if (!origin && !is_constant(input)) {
            trace->changed = root->incomplete = true;
            return;
        }
        if (origin == root || is_undefined(root->value, i))
            continue;
        several |= !origin || origin->kind == ORIGIN_CHOICE || origin->kind == ORIGIN_HIDDEN ||
                   (only && origin != only);
        only = origin;
    }
    if (only && !several && outlives(only, root->value)) {
        root->same = only;
        trace->changed = true;
    }
}

static void simplify_merges(PtxTrace *trace) {
    do {
        trace->changed = false;
        ptx_spend(trace->module, trace->function->values.count);
        for (size_t i = 1; i < trace->function->values.count; i++) {
            PtxOrigin *root = trace->facts[i].root;
            if (root && root->kind == ORIGIN_MERGE && !root->same && !root->incomplete)
                simplify_merge(trace, root);
        }
    } while (trace->changed);
}

void ptx_origins(PtxModule *module, PtxFunction *function) {
    PtxTrace *trace = function->trace = arena_new(&module->arena, PtxTrace, 1);
    module->task = "following its pointers";
    trace->module = module;
    trace->arena = &module->arena;
    trace->function = function;
    trace->is_opencl = module->is_opencl;
    trace->facts = arena_new(trace->arena, Fact, function->values.count);
    VEC_EACH (statement, &function->statements) {
        int64_t start;
        if (trace_frame_start(statement, &start))
            arena_push(trace->arena, &trace->frame_starts, start);
    }
    for (size_t i = 1; i < function->values.count; i++)
        trace->facts[i].zeros = (uint8_t)trace_zeros(trace, function->values.items[i]);
    solve_forms(trace);
    simplify_merges(trace);
}

PtxOrigin *ptx_origin(const PtxFunction *function, const PtxOperand *operand) {
    Form form = trace_operand(function->trace, operand);
    return form_origin(function->trace->arena, &form);
}

PtxOrigin *ptx_value_origin(const PtxFunction *function, const PtxValue *value) {
    ptx_spend(function->trace->module, sizeof(PtxOrigin));
    return form_origin(function->trace->arena, &function->trace->facts[value->id].form);
}

bool ptx_is_integer(const PtxFunction *function, const PtxValue *value) {
    return form_is_integer(&function->trace->facts[value->id].form);
}

PtxOrigin *ptx_root(const PtxFunction *function, const PtxValue *value) {
    return function->trace->facts[value->id].root;
}

unsigned ptx_low_zeros(const PtxFunction *function, const PtxValue *value) {
    return function->trace->facts[value->id].zeros;
}
