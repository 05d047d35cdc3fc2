/* Writes a function's loops, blocks and edges as the prover's steps, with a claim for each check
 * whose bounds are known by the time of the launch. */
#include "ptx/passes/outline.h"

static const PtxType word = {.bits = 64};

typedef struct {
    Outline *outline;
    uint32_t *block_inboxes, *phi_inboxes; /* by rank, and by id */
} Builder;

static uint32_t inbox(Outline *outline, uint32_t *known) {
    return *known = *known ? *known : terms_add(outline, (ProofStep){.op = PROOF_INBOX});
}

/* Where an access must lie. There is none if `start` is 0. */
typedef struct {
    uint32_t start, length;
} Region;

static Region slot_region(Outline *outline, const PtxOrigin *origin) {
    if (!shadow_has_slot(origin))
        return (Region){0};
    unsigned slot = (unsigned)((const Shadow *)origin->pass)->slot;
    terms_slot(outline, slot);
    return (Region){
        terms_apply(outline, PROOF_SUB, word, outline->addresses[slot], outline->befores[slot]),
        outline->lengths[slot]};
}

/* As shadow_bounds, it takes the first part if that has a buffer. */
static Region chosen_region(Outline *outline, const PtxOrigin *origin) {
    Region a = slot_region(outline, origin->parts[0]);
    Region b = slot_region(outline, origin->parts[1]);
    if (!a.start || !b.start)
        return (Region){0};
    uint32_t is_empty = terms_apply(outline, PROOF_EQUAL, word, a.length, terms_number(outline, 0));
    ProofStep start = {PROOF_SELECT, 64, .in = {b.start, a.start, is_empty}};
    ProofStep length = {PROOF_SELECT, 64, .in = {b.length, a.length, is_empty}};
    uint32_t first = terms_add(outline, start);
    return (Region){first, terms_add(outline, length)};
}

static Region variable_region(Outline *outline, const PtxOrigin *origin, PtxSpace space) {
    PtxSpace own = origin->symbol->space;
    if ((space != own && space != PTX_GENERIC) || own >= PTX_PARAM || origin->size > INT64_MAX)
        return (Region){0};
    uint32_t start = terms_variable(outline, origin->symbol);
    start = terms_apply(outline, PROOF_ADD, word, start, terms_number(outline, origin->offset));
    if (space != own)
        start = terms_apply(outline, PROOF_ADD, word, start, terms_window(outline, own));
    return (Region){start, origin->size ? terms_number(outline, (int64_t)origin->size)
                                        : terms_shared_size(outline)};
}

static Region region_of(Outline *outline, const Check *check, unsigned bits) {
    const PtxOrigin *origin = check->origin;
    PtxSpace space = check->access.space;
    bool is_large = space == PTX_GENERIC || space == PTX_GLOBAL;
    /* A variable's name stands for its address in its own space. */
    if (!origin || (is_large && bits < 64) || (space == PTX_GENERIC && !check->base))
        return (Region){0};
    if (origin->kind == ORIGIN_VARIABLE)
        return variable_region(outline, origin, space);
    if (!is_large || !outline->routine->function->is_kernel)
        return (Region){0};
    return origin->kind == ORIGIN_CHOICE ? chosen_region(outline, origin)
                                         : slot_region(outline, origin);
}

/* A condition that holds at least where a step is not 0. Masked copies select their amount. */
static uint32_t may_be_nonzero(Outline *outline, uint32_t amount) {
    enum { MOST_MASKS = 4 };
    uint32_t condition = 0;
    for (unsigned i = 0; i < MOST_MASKS; i++) {
        ProofStep step = outline->steps.items[amount];
        const ProofStep *other = &outline->steps.items[step.in[1]];
        if (step.op != PROOF_SELECT || other->op != PROOF_NUMBER || other->number)
            break;
        condition = terms_both(outline, condition, step.in[2]);
        amount = step.in[0];
    }
    return condition;
}

static uint32_t happens(Outline *outline, const Check *check) {
    uint32_t runs = terms_guard(outline, check->statement);
    const PtxValue *amount = check->access.amount ? ptx_value(check->access.amount) : NULL;
    if (!amount)
        return runs;
    uint32_t step = terms_value(outline, amount, amount->reg->bits);
    return terms_both(outline, runs,
                      amount->reg->bits == 1 ? terms_not(outline, step)
                                             : may_be_nonzero(outline, step));
}

static void add_claim(Outline *outline, Check *check) {
    const PtxValue *base = ptx_value(check->access.address);
    unsigned bits = base ? base->reg->bits : 64;
    Region region = region_of(outline, check, bits);
    if (!region.start)
        return;
    uint32_t address = terms_operand(outline, check->access.address, bits);
    uint32_t offset =
        terms_apply(outline, PROOF_SUB, (PtxType){.bits = bits}, address, region.start);
    terms_add(outline, (ProofStep){PROOF_CLAIM, .align = (uint8_t)check->access.align,
                                   .detail = check->access.size,
                                   .in = {address, offset, region.length, happens(outline, check)},
                                   .number = (int64_t)outline->claims.count});
    arena_push(outline->routine->arena, &outline->claims, check);
}

static unsigned loops_left(const PtxNest *nest, const PtxBlock *from, const PtxBlock *to) {
    const PtxLoop *left = nest->innermost[from->rank];
    const PtxLoop *common = left;
    for (const PtxLoop *entered = nest->innermost[to->rank]; common != entered;) {
        if (common->depth > entered->depth)
            common = common->parent;
        else
            entered = entered->parent;
    }
    return left->depth - common->depth;
}

static unsigned phi_bits(const PtxValue *phi) {
    return MAX(MIN(phi->reg->bits, 64), 1);
}

static void add_edge(Builder *builder, const PtxBlock *from, const PtxBlock *to, uint32_t when) {
    Outline *outline = builder->outline;
    size_t edge = ptx_edge(from, to);
    ProofStep *moves = arena_new(outline->routine->arena, ProofStep, to->phis.count);
    for (size_t i = 0; i < to->phis.count; i++) {
        const PtxValue *phi = to->phis.items[i];
        moves[i] = (ProofStep){PROOF_MOVE, .in = {inbox(outline, &builder->phi_inboxes[phi->id])}};
        moves[i].in[1] = terms_value(outline, phi->incoming[edge], phi_bits(phi));
    }
    terms_add(outline, (ProofStep){PROOF_EDGE,
                                   .in = {inbox(outline, &builder->block_inboxes[to->rank]), when},
                                   .number = loops_left(&outline->nest, from, to)});
    for (size_t i = 0; i < to->phis.count; i++)
        terms_add(outline, moves[i]);
}

/* A guarded jump's target is its block's first successor. Other edges may always be taken. */
static void add_edges(Builder *builder, const PtxBlock *block) {
    Outline *outline = builder->outline;
    const PtxStatement *jump = block->tail < block->end ? block->tail : NULL;
    bool is_branch = ptx_does(jump, OP_BRA) && block->successors.count == 2;
    bool may_end = jump && jump->guard && (ptx_does(jump, OP_RET) || ptx_does(jump, OP_STOP));
    uint32_t taken = is_branch || may_end ? terms_guard(outline, jump) : 0;
    VEC_EACH (next, &block->successors) {
        bool is_target = is_branch && next == block->successors.items;
        add_edge(builder, block, *next, taken && !is_target ? terms_not(outline, taken) : taken);
    }
}

static void add_block(Builder *builder, const PtxBlock *block) {
    Outline *outline = builder->outline;
    if (block->rank)
        terms_add(
            outline,
            (ProofStep){PROOF_BLOCK, .in = {inbox(outline, &builder->block_inboxes[block->rank])}});
    VEC_EACH (phi, &block->phis) {
        uint32_t from = inbox(outline, &builder->phi_inboxes[(*phi)->id]);
        outline->values[(*phi)->id] =
            terms_add(outline, (ProofStep){PROOF_PHI, (uint8_t)phi_bits(*phi), .in = {from}});
    }
    for (const PtxStatement *statement = block->first; statement < block->tail; statement++) {
        EACH_CHECK(check, note_of(outline->routine, statement), COPY_ONLY) {
            add_claim(outline, check);
        }
        if (statement->kind == STATEMENT_INSTRUCTION)
            terms_define(outline, statement);
    }
    add_edges(builder, block);
}

bool outline_build(Outline *outline, Routine *routine) {
    const PtxFunction *function = routine->function;
    Arena *arena = routine->arena;
    *outline = (Outline){routine, .values = arena_new(arena, uint32_t, function->values.count)};
    Builder builder = {.outline = outline};
    if (!ptx_nest(&routine->pass->module, function, &outline->nest) ||
        outline->nest.deepest > PROOF_DEEPEST_LOOP)
        return false;
    builder.block_inboxes = arena_new(arena, uint32_t, function->order.count);
    builder.phi_inboxes = arena_new(arena, uint32_t, function->values.count);
    terms_add(outline, (ProofStep){.op = PROOF_TRUE});
    for (uint32_t i = 0; i < function->order.count; i++) {
        const PtxBlock *block = outline->nest.order[i];
        const PtxLoop *loop = outline->nest.innermost[block->rank];
        if (loop->depth && loop->head == block)
            terms_add(outline, (ProofStep){.op = PROOF_LOOP});
        add_block(&builder, block);
        for (; loop->depth && loop->first + loop->count == i + 1; loop = loop->parent)
            terms_add(outline, (ProofStep){.op = PROOF_REPEAT});
    }
    return true;
}
