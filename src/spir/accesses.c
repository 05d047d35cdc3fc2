/* Says what memory an instruction or a built-in function reads and writes. */
#include "spir/spir.h"

#include <ctype.h>

typedef struct {
    Routine *routine;
    const Unit *unit;
    Value instruction;
    Span name; /* of the function that it calls */
    Accesses found;
} Survey;

static Value operand(const Survey *survey, unsigned nth) {
    return LLVMGetOperand(survey->instruction, nth);
}

static Value widened(const Survey *survey, unsigned nth) {
    return LLVMBuildIntCast2(survey->unit->builder, operand(survey, nth), survey->unit->i64, false,
                             "");
}

static Value times(const Survey *survey, Value value, uint64_t factor) {
    return LLVMBuildMul(survey->unit->builder, value, value_number(survey->unit, factor), "");
}

static uint64_t element_size(const Survey *survey, unsigned nth) {
    return value_type_size(survey->unit, LLVMGetElementType(LLVMTypeOf(operand(survey, nth))));
}

static Access *add(Survey *survey, unsigned nth, enum GvAccess kind, Value size) {
    Access *access = &survey->found.accesses[survey->found.count++];
    *access = (Access){operand(survey, nth), NULL, size, kind};
    return access;
}

static void add_element(Survey *survey, unsigned nth, enum GvAccess kind) {
    add(survey, nth, kind, value_number(survey->unit, element_size(survey, nth)));
}

static unsigned last_argument(const Survey *survey) {
    return LLVMGetNumArgOperands(survey->instruction) - 1;
}

static bool name_has(const Survey *survey, const char *text) {
    return memmem(survey->name.data, survey->name.size, text, strlen(text));
}

/* vloadN, vstoreN and their forms for halves end in an offset and a pointer. */
static void of_vector(Survey *survey) {
    size_t at = 0;
    while (at < survey->name.size && !isdigit((unsigned char)survey->name.data[at]))
        at++;
    uint64_t lanes = 0;
    for (; at < survey->name.size && isdigit((unsigned char)survey->name.data[at]); at++)
        lanes = lanes * 10 + (uint64_t)(survey->name.data[at] - '0');
    lanes = MAX(lanes, 1);
    unsigned pointer = last_argument(survey);
    uint64_t size = element_size(survey, pointer);
    uint64_t stride = lanes == 3 && name_has(survey, "a_half") ? 4 : lanes;
    add(survey, pointer, name_has(survey, "load") ? GV_READ : GV_WRITE,
        value_number(survey->unit, lanes * size))
        ->extra = times(survey, widened(survey, pointer - 1), stride * size);
}

static void of_atomic(Survey *survey) {
    if (!value_is_pointer(operand(survey, 0)))
        return;
    add_element(survey, 0, GV_ATOMIC);
    if (name_has(survey, "compare_exchange"))
        add_element(survey, 1, GV_READ);
}

static void of_second_result(Survey *survey) {
    add_element(survey, last_argument(survey), GV_WRITE);
}

/* The stride is that of the side in global memory. */
static Value copied_span(const Survey *survey, unsigned nth) {
    LLVMBuilderRef builder = survey->unit->builder;
    Value count = widened(survey, 2), one = value_number(survey->unit, 1);
    if (name_has(survey, "strided") && value_space(operand(survey, nth)) == SPIR_GLOBAL) {
        Value last =
            LLVMBuildMul(builder, LLVMBuildSub(builder, count, one, ""), widened(survey, 3), "");
        Value span = LLVMBuildAdd(builder, last, one, "");
        count = LLVMBuildSelect(builder, LLVMBuildIsNull(builder, count, ""), count, span, "");
    }
    return times(survey, count, element_size(survey, nth));
}

static void of_group_copy(Survey *survey) {
    add(survey, 1, GV_READ, copied_span(survey, 1));
    add(survey, 0, GV_WRITE, copied_span(survey, 0));
    survey->found.amount = operand(survey, 2);
}

static void of_copy(Survey *survey) {
    add(survey, 1, GV_READ, widened(survey, 2));
    add(survey, 0, GV_WRITE, widened(survey, 2));
}

static void of_fill(Survey *survey) {
    add(survey, 0, GV_WRITE, widened(survey, 2));
}

/* The first row with a prefix of the name counts. Without a function there is nothing to check. */
static const struct {
    const char *prefix;
    unsigned least_arguments;
    void (*describe)(Survey *);
} built_ins[] = {
    {"llvm.memcpy", 3, of_copy},
    {"llvm.memmove", 3, of_copy},
    {"llvm.memset", 3, of_fill},
    {"llvm.", 0, NULL},
    {"vload", 2, of_vector},
    {"vstore", 3, of_vector},
    {"atom", 1, of_atomic},
    {"async_work_group_copy_", ~0U, NULL},
    {"async_work_group_", 4, of_group_copy},
    {"fract", 2, of_second_result},
    {"frexp", 2, of_second_result},
    {"lgamma_r", 2, of_second_result},
    {"modf", 2, of_second_result},
    {"remquo", 3, of_second_result},
    {"sincos", 2, of_second_result},
    {"wait_group_events", 0, NULL},
    {"prefetch", 0, NULL},
    {"printf", 0, NULL},
    {"get_fence", 0, NULL},
    {"__to_", 0, NULL},
};

static void of_call(Survey *survey, Value callee) {
    unsigned count = LLVMGetNumArgOperands(survey->instruction);
    bool takes_pointer = false;
    for (unsigned i = 0; i < count; i++)
        takes_pointer |= value_is_pointer(operand(survey, i));
    if (!takes_pointer)
        return;
    survey->name = value_plain_name(callee);
    size_t row = 0;
    while (row < COUNT_OF(built_ins) && !span_starts(survey->name, built_ins[row].prefix))
        row++;
    Text *uncovered = &survey->routine->uncovered;
    if (row < COUNT_OF(built_ins) && count >= built_ins[row].least_arguments) {
        if (built_ins[row].describe)
            built_ins[row].describe(survey);
    } else if (!uncovered->size ||
               !memmem(uncovered->data, uncovered->size, survey->name.data, survey->name.size)) {
        text_printf(uncovered, "%s%.*s", uncovered->size ? ", " : "", SPAN_ARGS(survey->name));
    }
}

static Value stored_size(const Unit *unit, Value value) {
    return value_number(unit, LLVMStoreSizeOfType(unit->layout, LLVMTypeOf(value)));
}

Accesses accesses_of(Routine *routine, Value instruction) {
    Survey survey = {routine, routine->unit, .instruction = instruction};
    LLVMPositionBuilderBefore(routine->unit->builder, instruction);
    if (LLVMIsALoadInst(instruction))
        add(&survey, 0, GV_READ, stored_size(survey.unit, instruction));
    else if (LLVMIsAStoreInst(instruction))
        add(&survey, 1, GV_WRITE, stored_size(survey.unit, operand(&survey, 0)));
    else if (LLVMIsAAtomicRMWInst(instruction) || LLVMIsAAtomicCmpXchgInst(instruction))
        add_element(&survey, 0, GV_ATOMIC);
    else if (value_callee(instruction))
        of_call(&survey, value_callee(instruction));
    return survey.found;
}
