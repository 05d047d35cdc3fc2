/* Drops the checks that hold for every launch, and gives a kernel a second copy without those that
 * the agent is likely to prove for one launch. */
#include "ptx/passes/outline.h"

enum {
    FUNCTION_WORK = 1 << 16, /* for each proof, beside what its size allows */
    MODULE_WORK = 1 << 22,
    WORK_PER_STEP = 16,
    LOOP_WEIGHT = 4,
    WORTHWHILE_SHARE = 5, /* a second copy must spare one check in this many */
    SAMPLE_ARGUMENT = 64,
    SAMPLE_GRID = 4,
};

/* The numbers after a directive such as .reqntid. False, with `out` as it was, if there is none. */
static bool directive(const PtxFunction *kernel, const char *name, uint32_t out[3]) {
    const PtxToken *at = kernel->directives;
    while (at < kernel->body && !ptx_is(at, name))
        at++;
    if (at == kernel->body)
        return false;
    for (size_t i = 0; i < 3; i++) {
        bool is_given = at + 1 < kernel->body && (!i || ptx_is(at, ","));
        out[i] = is_given ? (uint32_t)strtoul(at[1].text, NULL, 0) : 1;
        at += is_given ? 2 : 0;
    }
    return true;
}

static int64_t sample_of(const Routine *routine, const ProofStep *input, const uint32_t block[3]) {
    if (input->op == PROOF_BLOCK_SIZE || input->op == PROOF_GRID_SIZE)
        return input->op == PROOF_BLOCK_SIZE ? block[input->number] : SAMPLE_GRID;
    if (input->op < PROOF_ADDRESS)
        return SAMPLE_ARGUMENT;
    /* A word that is only ever added to a pointer is taken for an integer. */
    bool is_pointer = routine->slots.items[input->detail]->origin->sure;
    if (input->op == PROOF_ADDRESS)
        return is_pointer ? PROOF_LOWEST_POINTER : SAMPLE_ARGUMENT;
    return input->op == PROOF_LENGTH && is_pointer ? SAMPLE_ARGUMENT : 0;
}

static const int64_t *sample_inputs(const Routine *routine, const ProofSteps *steps,
                                    ProofKnowledge knowledge) {
    uint32_t block[3] = {16, 2, 1};
    if (!directive(routine->function, ".reqntid", block) && knowledge == KNOWS_BLOCK)
        directive(routine->function, ".maxntid", block);
    int64_t *inputs = arena_new(routine->arena, int64_t, steps->count);
    for (size_t i = 1; i < steps->count && proof_is_input(steps->items[i].op); i++)
        inputs[i] = sample_of(routine, &steps->items[i], block);
    return inputs;
}

/* Only an array with a size in the code can be proven without a launch's arguments. */
static bool is_open(const Check *check, ProofKnowledge knowledge) {
    return !check->is_proven && !check->is_claimed &&
           (knowledge == KNOWS_SAMPLES ||
            (check->origin->kind == ORIGIN_VARIABLE && check->origin->size));
}

/* Marks the open claims that hold: as proven if nothing was assumed, or else as claimed. */
static void sift(const Outline *outline, ProofKnowledge knowledge) {
    Routine *routine = outline->routine;
    size_t count = outline->claims.count;
    bool *open = arena_new(routine->arena, bool, count);
    for (size_t i = 0; i < count; i++)
        open[i] = is_open(outline->claims.items[i], knowledge);
    if (!memchr(open, true, count))
        return;
    ProofSteps steps = slice_outline(outline, open);
    uint64_t *used = &routine->pass->proof_work;
    uint64_t extra = MIN(FUNCTION_WORK, MODULE_WORK - MIN(*used, MODULE_WORK));
    Proof proof = {steps.items,
                   steps.count,
                   sample_inputs(routine, &steps, knowledge),
                   knowledge,
                   arena_new(routine->arena, bool, count),
                   WORK_PER_STEP * steps.count + extra};
    bool is_done = proof_follow(&proof);
    *used += extra - MIN(extra, proof.budget);
    for (size_t i = 0; i < count && is_done; i++) {
        Check *check = outline->claims.items[i];
        *(knowledge == KNOWS_NOTHING ? &check->is_proven : &check->is_claimed) |=
            open[i] && !proof.doubted[i];
    }
}

/* Whether the kernel's body can stand twice, and it has room to be told which one to run. */
static bool may_have_copy(const Routine *routine) {
    const PtxFunction *function = routine->function;
    uint32_t ignored[3];
    if (!function->is_kernel || routine->pass->module.is_opencl ||
        routine->slots.count == routine->room || directive(function, ".blocksareclusters", ignored))
        return false;
    VEC_EACH (statement, &function->statements) {
        if (statement->scope > 1
                ? statement->kind == STATEMENT_VARIABLES && !ptx_is(statement->first, ".param")
                : statement->kind == STATEMENT_PROTOTYPE)
            return false;
    }
    return true;
}

static bool is_worthwhile(const Outline *outline) {
    uint64_t all = 0;
    uint64_t spared = 0;
    VEC_EACH (statement, &outline->routine->function->statements) {
        EACH_CHECK(check, note_of(outline->routine, statement), COPY_ONLY) {
            uint64_t weight =
                outline->nest.innermost[statement->block->rank]->depth ? LOOP_WEIGHT : 1;
            all += weight;
            spared += check->is_claimed ? weight : 0;
        }
    }
    return spared && spared >= all / WORTHWHILE_SHARE;
}

static void plan_copy(const Outline *outline) {
    Routine *routine = outline->routine;
    bool *claims = arena_new(routine->arena, bool, outline->claims.count);
    for (size_t i = 0; i < outline->claims.count; i++)
        claims[i] = outline->claims.items[i]->is_claimed;
    Manifest *manifest = routine->pass->manifest;
    ProofSteps steps = slice_outline(outline, claims);
    if (steps.count > PROOF_MOST_INPUTS && proof_is_input(steps.items[PROOF_MOST_INPUTS].op))
        return;
    routine->outline =
        (ManifestOutline){(uint32_t)manifest->steps.count, .count = (uint32_t)steps.count};
    directive(routine->function, ".reqntid", routine->outline.block);
    VEC_EACH (step, &steps) {
        if (!vec_push(&manifest->steps, *step))
            arena_fail(routine->arena, "out of memory");
    }
}

static bool has_claims(const Routine *routine, bool at_launch) {
    VEC_EACH (statement, &routine->function->statements) {
        EACH_CHECK(check, note_of(routine, statement), COPY_ONLY) {
            if (check->origin && (at_launch || check->origin->kind == ORIGIN_VARIABLE))
                return true;
        }
    }
    return false;
}

void proofs_plan(Routine *routine) {
    const Pass *pass = routine->pass;
    bool at_launch = may_have_copy(routine);
    Outline outline;
    if (pass->module.debug || pass->options->no_shortcuts || routine->refusal ||
        !has_claims(routine, at_launch) || !outline_build(&outline, routine))
        return;
    sift(&outline, KNOWS_NOTHING);
    if (!at_launch)
        return;
    sift(&outline, KNOWS_BLOCK);
    sift(&outline, KNOWS_SAMPLES);
    if (is_worthwhile(&outline))
        plan_copy(&outline);
}
