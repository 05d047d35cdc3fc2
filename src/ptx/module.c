/* Prints a module, and answers questions about its instructions. */
#include "ptx/module.h"
#include "ptx/parser.h"

void ptx_free(PtxModule *module) {
    arena_free(&module->arena);
    vec_free(&module->tokens);
    map_free(&module->names);
}

void ptx_give_up(PtxModule *module) {
    arena_fail(&module->arena, "the PTX is too complex: %s exceeds the limit on work",
               module->task);
}

/* Prints tokens, with the spaces and comments that precede each. */
static void print_tokens(const PtxModule *module, const PtxToken *first, const PtxToken *end,
                         Text *out) {
    for (const PtxToken *token = first; token < end; token++) {
        const char *from =
            token == module->tokens.items ? module->source.data : token[-1].text + token[-1].size;
        text_append(out, from, (size_t)(token->text - from) + token->size);
    }
}

void ptx_print(const PtxModule *module, Text *out) {
    VEC_EACH (item, &module->items) {
        const PtxFunction *function = item->function;
        if (!function || !function->has_body) {
            print_tokens(module, item->first, item->end, out);
            continue;
        }
        print_tokens(module, item->first, function->body + 1, out);
        VEC_EACH (statement, &function->statements) {
            print_tokens(module, statement->first, statement->end, out);
        }
        print_tokens(module, item->end - 1, item->end, out);
    }
    const PtxToken *last = module->tokens.items + module->tokens.count;
    print_tokens(module, last - 1, last, out);
}

bool ptx_has(const PtxStatement *statement, const char *modifier) {
    for (const PtxToken *token = statement->name + 1; token < statement->modifiers_end; token++)
        if (ptx_is(token, modifier))
            return true;
    return false;
}

PtxSpace ptx_space(const PtxStatement *statement, unsigned nth) {
    for (const PtxToken *token = statement->name + 1; token < statement->modifiers_end; token++) {
        PtxSpace space = parser_space_named(token);
        if (space != PTX_GENERIC && nth-- == 0)
            return space;
    }
    return PTX_GENERIC;
}

PtxType ptx_type(const PtxStatement *statement, unsigned nth) {
    for (const PtxToken *token = statement->name + 1; token < statement->modifiers_end; token++) {
        PtxType type = ptx_type_named(ptx_text(token));
        if (type.bits && nth-- == 0)
            return type;
    }
    return (PtxType){0};
}

bool ptx_writes(const PtxStatement *statement, const PtxToken *token) {
    const PtxOperand *result = statement->operands;
    if (!statement->operand_count || token < result->first || token >= result->end ||
        !ptx_is_register(token) || result->kind == OPERAND_ADDRESS)
        return false;
    if (ptx_does(statement, OP_CALL))
        return result != ptx_callee(statement);
    if (ptx_does(statement, OP_BAR))
        return ptx_has(statement, ".red");
    return !(statement->opcode->flags & OPCODE_NO_RESULT);
}

const PtxOperand *ptx_callee(const PtxStatement *call) {
    return &call->operands[call->operands[0].kind == OPERAND_LIST];
}

const PtxToken *ptx_argument(const PtxStatement *call, size_t nth) {
    const PtxOperand *list = ptx_callee(call) + 1;
    if (list == call->operands + call->operand_count || list->kind != OPERAND_LIST)
        return NULL;
    for (const PtxToken *token = list->first + 1; token < list->end - 1; token++) {
        if (nth == 0)
            return token;
        nth -= ptx_is(token, ",");
    }
    return NULL;
}

const char *ptx_heap_call(const PtxSymbol *symbol) {
    static const char *const names[][2] = {
        {"malloc", "__gpuvet_malloc"},
        {"__cuda_syscall_aligned_malloc", "__gpuvet_aligned_malloc"},
        {"free", "__gpuvet_free"}};
    for (size_t i = 0; symbol->kind == SYMBOL_FUNCTION && !symbol->function && i < COUNT_OF(names);
         i++)
        if (span_is(symbol->name, names[i][0]))
            return names[i][1];
    return NULL;
}
