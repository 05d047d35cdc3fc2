/* NVIDIA's OpenCL compiler leaves it to ptxas to rotate and unroll loops, which ptxas no longer
 * does once they have checks. So this does it first, on the text. Registers may be written many
 * times, so a copy of a block's statements needs no new names. */
#include "ptx/passes/reshape.h"

#include "ptx/flow.h"

#include <inttypes.h>

enum { LONGEST_TEST = 12, LONGEST_BODY = 40, COPIES = 4, LARGEST_STEP = 1 << 20 };

typedef struct Reshaping Reshaping;
typedef void Change(Reshaping *reshaping, const PtxBlock *block);

struct Reshaping {
    PtxModule module;
    const PtxFunction *function;
    Change *change;
    const char *prefix; /* of new labels */
    Text *before;       /* by statement: what goes in front of it */
    bool *is_dropped;
    Text *out;
    const char *copied; /* the source up to here is in `out` */
    unsigned names;
};

static Text *before(const Reshaping *reshaping, const PtxStatement *statement) {
    return &reshaping->before[statement - reshaping->function->statements.items];
}

static void put_location(Text *out, const PtxStatement *statement) {
    if (statement->location)
        text_printf(out, "\t.loc %u %u 0\n", statement->location->file, statement->location->line);
}

static void put_body(Text *out, const PtxBlock *block) {
    for (const PtxStatement *at = block->first; at < block->tail; at++) {
        if (at->kind != STATEMENT_INSTRUCTION)
            continue;
        put_location(out, at);
        text_printf(out, "\t%.*s\n", SPAN_ARGS(ptx_span(at->first, at->end)));
    }
}

/* Whether it has at most so many instructions, all of which can be copied, and is not the last. */
static bool is_plain(const Reshaping *reshaping, const PtxBlock *block, unsigned most) {
    const PtxFunction *function = reshaping->function;
    for (const PtxStatement *at = block->first; at < block->tail; at++) {
        bool is_instruction = at->kind == STATEMENT_INSTRUCTION;
        if (at->scope != 1 ||
            (is_instruction && (!most-- || !(at->opcode->flags & OPCODE_PLAIN))) ||
            (!is_instruction && at->kind != STATEMENT_LABEL && at->kind != STATEMENT_LOCATION))
            return false;
    }
    return block->end < function->statements.items + function->statements.count &&
           block->end->scope == 1;
}

static bool ends_in_a_choice(const PtxBlock *block) {
    return block->tail < block->end && ptx_does(block->tail, OP_BRA) && block->tail->guard &&
           block->successors.count == 2;
}

/* A copy of the block's branches, with one more in place of falling through. Returns the number of
 * the label that the block's end then needs, or 0. */
static unsigned put_tail(Reshaping *reshaping, Text *out, const PtxBlock *block) {
    for (const PtxStatement *jump = block->tail; jump < block->end; jump++)
        text_printf(out, "\t%.*s\n", SPAN_ARGS(ptx_span(jump->first, jump->end)));
    if (!block->end[-1].guard)
        return 0;
    text_printf(out, "\tbra %s%u;\n", reshaping->prefix, ++reshaping->names);
    return reshaping->names;
}

static void label_end(const Reshaping *reshaping, const PtxBlock *block, unsigned number) {
    if (!number)
        return;
    Text *place = before(reshaping, block->end), text = {0};
    text_printf(&text, "%s%u:\n%.*s", reshaping->prefix, number, SPAN_ARGS(text_span(place)));
    text_free(place);
    *place = text;
}

/* A loop of a test and a body becomes the test, and a loop of the body and the test. */
static void rotate(Reshaping *reshaping, const PtxBlock *body) {
    const PtxBlock *test = body->successors.count == 1 ? body->successors.items[0] : NULL;
    if (!test || test == body || body->predecessors.count != 1 ||
        body->predecessors.items[0] != test || !ends_in_a_choice(test) ||
        (body->tail < body->end && (!ptx_does(body->tail, OP_BRA) || body->tail->guard)) ||
        !is_plain(reshaping, test, LONGEST_TEST) || !is_plain(reshaping, body, UINT32_MAX))
        return;
    Text *out = before(reshaping, body->tail);
    put_body(out, test);
    label_end(reshaping, test, put_tail(reshaping, out, test));
    if (body->tail < body->end)
        reshaping->is_dropped[body->tail - reshaping->function->statements.items] = true;
}

/* The only statement of the block that writes a register. NULL if there are none or several, which
 * `count` tells apart. */
static const PtxStatement *writer_of(const PtxBlock *block, const PtxSymbol *reg, unsigned *count) {
    const PtxStatement *writer = NULL;
    *count = 0;
    for (const PtxStatement *at = block->first; at < block->tail; at++)
        for (const PtxToken *token = at->first; at->opcode && token < at->end; token++)
            if (token->symbol == reg && ptx_writes(at, token)) {
                writer = at;
                ++*count;
            }
    return *count == 1 && !writer->guard ? writer : NULL;
}

/* A loop that goes on at least while `low` is below `high`, and brings them `step` nearer each
 * time. */
typedef struct {
    Span low, high;
    uint64_t step;
    unsigned bits;
    char sign; /* of the comparison: 's' or 'u', or 0 where only equality ends the loop */
} Count;

static int64_t step_of(const PtxBlock *block, const PtxOperand *operand, bool *is_steady) {
    unsigned writes = 0;
    const PtxStatement *add =
        operand->kind == OPERAND_REGISTER ? writer_of(block, operand->base->symbol, &writes) : NULL;
    *is_steady = operand->kind == OPERAND_NUMBER || (operand->kind == OPERAND_REGISTER && !writes);
    bool counts = ptx_does(add, OP_ADD) && add->modifiers_end == add->name + 2 &&
                  add->operands[1].kind == OPERAND_REGISTER &&
                  add->operands[1].base->symbol == operand->base->symbol &&
                  add->operands[2].kind == OPERAND_NUMBER &&
                  add->operands[2].offset > -LARGEST_STEP && add->operands[2].offset < LARGEST_STEP;
    return counts ? add->operands[2].offset : 0;
}

static bool find_count(const PtxBlock *block, Count *out) {
    unsigned writes;
    const PtxStatement *branch = block->tail;
    const PtxStatement *test = writer_of(block, branch->guard->symbol, &writes);
    if (!test || !ptx_is(test->name, "setp") || test->operand_count != 3 ||
        test->operands->kind != OPERAND_REGISTER || ptx_type(test, 0).is_float ||
        ptx_type(test, 0).bits < 32)
        return false;
    bool steady[2];
    int64_t closing = step_of(block, &test->operands[1], &steady[0]) -
                      step_of(block, &test->operands[2], &steady[1]);
    bool goes_on = (branch->operands->first->symbol->at->block == block) != branch->guard_negated;
    bool is_less = ptx_has(test, ".lt") || ptx_has(test, ".le");
    bool is_greater = ptx_has(test, ".gt") || ptx_has(test, ".ge");
    bool until_equal = ptx_has(test, goes_on ? ".ne" : ".eq");
    if (!closing || steady[0] == steady[1] ||
        (!until_equal && !(goes_on == (closing > 0) ? is_less : is_greater)))
        return false;
    const PtxOperand *low = &test->operands[closing > 0 ? 1 : 2];
    const PtxOperand *high = &test->operands[closing > 0 ? 2 : 1];
    *out = (Count){ptx_span(low->first, low->end), ptx_span(high->first, high->end),
                   (uint64_t)llabs(closing), ptx_type(test, 0).bits,
                   (char)(until_equal                   ? 0
                          : ptx_type(test, 0).is_signed ? 's'
                                                        : 'u')};
    return true;
}

/* ptxas may fuse a product that has no rounding with a sum in the next copy. */
static bool gains_by_copies(const PtxBlock *block) {
    bool loads = false;
    for (const PtxStatement *at = block->first; at < block->tail; at++) {
        if (ptx_does(at, OP_MUL) && ptx_type(at, 0).is_float && !ptx_has(at, ".rn"))
            return false;
        loads |= ptx_does(at, OP_LD);
    }
    return loads;
}

/* Copies of the body run for as many rounds as are sure, and the loop itself does the rest. */
static void unroll(Reshaping *reshaping, const PtxBlock *block) {
    Count count;
    if (!ends_in_a_choice(block) ||
        (block->successors.items[0] != block && block->successors.items[1] != block) ||
        !is_plain(reshaping, block, LONGEST_BODY) || !gains_by_copies(block) ||
        block->first->kind != STATEMENT_LABEL || !find_count(block, &count))
        return;
    unsigned name = ++reshaping->names, bits = count.bits;
    const char *label = reshaping->prefix;
    Text *out = before(reshaping, block->first + 1);
    text_printf(out, "\t.reg .b%u %%rounds%u;\n\t.reg .pred %%more%u;\n", bits, name, name);
    text_printf(out, "\tsub.s%u %%rounds%u, %.*s, %.*s;\n", bits, name, SPAN_ARGS(count.high),
                SPAN_ARGS(count.low));
    text_printf(out, "\tdiv.u%u %%rounds%u, %%rounds%u, %" PRIu64 ";\n", bits, name, name,
                COPIES * count.step);
    text_printf(out, "\tsetp.ne.u%u %%more%u, %%rounds%u, 0;\n", bits, name, name);
    if (count.sign)
        text_printf(out, "\tsetp.lt.and.%c%u %%more%u, %.*s, %.*s, %%more%u;\n", count.sign, bits,
                    name, SPAN_ARGS(count.low), SPAN_ARGS(count.high), name);
    text_printf(out, "\t@!%%more%u bra %s_rest%u;\n%s%u:\n", name, label, name, label, name);
    for (int i = 0; i < COPIES; i++)
        put_body(out, block);
    text_printf(out, "\tadd.s%u %%rounds%u, %%rounds%u, -1;\n", bits, name, name);
    text_printf(out, "\tsetp.ne.s%u %%more%u, %%rounds%u, 0;\n", bits, name, name);
    text_printf(out, "\t@%%more%u bra %s%u;\n\tbra %s_test%u;\n", name, label, name, label, name);
    text_printf(out, "%s_rest%u:\n\t.pragma \"nounroll\";\n", label, name);
    put_body(out, block);
    text_printf(out, "%s_test%u:\n", label, name);
    for (const PtxStatement *at = block->first + 1; at < block->tail; at++)
        reshaping->is_dropped[at - reshaping->function->statements.items] =
            at->kind == STATEMENT_INSTRUCTION;
}

static void write_function(Reshaping *reshaping) {
    const PtxFunction *function = reshaping->function;
    bool is_misplaced = false;
    for (size_t i = 0; i < function->statements.count; i++) {
        const PtxStatement *statement = &function->statements.items[i];
        Span own = ptx_span(statement->first, statement->end);
        Text *added = &reshaping->before[i];
        text_append(reshaping->out, reshaping->copied, (size_t)(own.data - reshaping->copied));
        text_append(reshaping->out, added->data, added->size);
        reshaping->out->failed |= added->failed;
        is_misplaced |= added->size;
        text_free(added);
        reshaping->copied = own.data + (reshaping->is_dropped[i] ? own.size : 0);
        if (is_misplaced && statement->opcode && statement < statement->block->tail) {
            put_location(reshaping->out, statement);
            is_misplaced = false;
        }
    }
}

static void change_all(void *data) {
    Reshaping *reshaping = data;
    PtxModule *module = &reshaping->module;
    VEC_EACH (each, &module->functions) {
        PtxFunction *function = *each;
        ptx_flow(module, function);
        reshaping->function = function;
        reshaping->before = arena_new(&module->arena, Text, function->statements.count);
        reshaping->is_dropped = arena_new(&module->arena, bool, function->statements.count);
        VEC_EACH (block, &function->blocks)
            if ((*block)->reachable)
                reshaping->change(reshaping, *block);
        write_function(reshaping);
    }
    text_append(reshaping->out, reshaping->copied,
                (size_t)(module->source.data + module->source.size - reshaping->copied));
    if (reshaping->out->failed)
        arena_fail(&module->arena, "out of memory");
}

static bool change(Span ptx, Change *how, const char *prefix, Text *out, Error *error) {
    Reshaping reshaping = {.change = how, .prefix = prefix, .out = out, .copied = ptx.data};
    bool done = ptx_parse(&reshaping.module, ptx, error) &&
                arena_try(&reshaping.module.arena, change_all, &reshaping, error);
    ptx_free(&reshaping.module);
    return done;
}

bool reshape_loops(Span ptx, Text *out, Error *error) {
    Text rotated = {0};
    bool done = change(ptx, rotate, "$rotated", &rotated, error) &&
                change(text_span(&rotated), unroll, "$unrolled", out, error);
    text_free(&rotated);
    return done;
}
