/* Parses the statements of a function. */
#include "ptx/parser.h"

enum { DEEPEST_SCOPE = 256, MOST_MODIFIERS = 64, LOCATION_SCOPE = 0x40000000 };

static PtxLocation *parse_position(Parser *parser, uint64_t *key) {
    uint32_t position[3];
    for (size_t i = 0; i < COUNT_OF(position); i++)
        position[i] = (uint32_t)parser_integer(parser);
    *key = parser_key(parser, LOCATION_SCOPE, position, sizeof position);
    PtxLocation *location = arena_new(parser->arena, PtxLocation, 1);
    *location = (PtxLocation){position[0], position[1], NULL};
    return location;
}

/* ".loc" position ("," "function_name" label ("+" N)? "," "inlined_at" position)? */
void parser_location(Parser *parser) {
    uint64_t key;
    PtxLocation *location = parse_position(parser, &key);
    if (parser_accept(parser, ",")) {
        parser_expect(parser, "function_name");
        while (!parser_accept(parser, "inlined_at"))
            parser_next(parser);
        /* The caller's own chain is that of the latest .loc with its position. */
        uint64_t caller_key;
        const PtxLocation *caller = parse_position(parser, &caller_key);
        const PtxLocation *earlier = map_get(&parser->module->names, caller_key);
        location->inlined_at = earlier ? earlier : caller;
    }
    parser_remember(parser, key, location);
    parser->location = location;
}

/* Sums terms such as "+ 8" and "+-4". False if there is anything else before `end`. */
static bool constant_sum(const PtxToken *at, const PtxToken *end, int64_t *sum) {
    uint64_t total = 0;
    while (at < end) {
        bool negative = false;
        for (; at < end && (ptx_is(at, "+") || ptx_is(at, "-")); at++)
            negative ^= ptx_is(at, "-");
        int64_t term;
        if (at == end || !parser_integer_at(at++, &term))
            return false;
        total += negative ? -(uint64_t)term : (uint64_t)term;
    }
    *sum = (int64_t)total;
    return true;
}

/* Reads "name + constant" or "constant". */
static bool base_and_offset(PtxOperand *operand, PtxToken *at, const PtxToken *end) {
    operand->base = at < end && at->kind == TOKEN_NAME ? at++ : NULL;
    return constant_sum(at, end, &operand->offset);
}

static PtxOperandKind classify(PtxOperand *operand) {
    PtxToken *first = operand->first;
    size_t length = (size_t)(operand->end - first);
    if (ptx_is(first, "["))
        return base_and_offset(operand, first + 1, operand->end - 1) &&
                       (!operand->base || operand->base->symbol)
                   ? OPERAND_ADDRESS
                   : OPERAND_OTHER;
    if (ptx_is(first, "{") || ptx_is(first, "(") || (length == 3 && ptx_is(first + 1, "|")))
        return OPERAND_LIST;
    if (first->kind == TOKEN_NAME && !first->symbol && first->text[0] == '%') {
        operand->base = first;
        return OPERAND_SPECIAL;
    }
    if (!base_and_offset(operand, first, operand->end))
        return OPERAND_OTHER;
    if (!operand->base)
        return OPERAND_NUMBER;
    if (ptx_is_register(first))
        return length == 1 ? OPERAND_REGISTER : OPERAND_OTHER;
    return OPERAND_SYMBOL;
}

/* operand = tokens, up to a comma or a semicolon outside brackets */
static PtxOperand parse_operand(Parser *parser) {
    PtxOperand operand = {.first = parser->at};
    for (int depth = 0; depth || !(ptx_is(parser->at, ",") || ptx_is(parser->at, ";"));) {
        const PtxToken *token = parser->at;
        if (token->kind == TOKEN_PUNCT)
            depth += !!strchr("([{", token->text[0]) - !!strchr(")]}", token->text[0]);
        if (depth < 0 || ptx_is(token, ";") ||
            (token > operand.first && token->kind == TOKEN_NAME && token[-1].kind != TOKEN_PUNCT))
            parser_expected(parser, depth > 0 ? "a closing bracket" : "`,` or `;`");
        if (parser_overflows(token))
            parser_fail_at(parser->module, token->text, "a number is too large");
        parser_resolve(parser, parser_next(parser));
    }
    operand.end = parser->at;
    if (operand.first == operand.end)
        parser_expected(parser, "an operand");
    operand.kind = classify(&operand);
    return operand;
}

/* instruction = ("@" "!"? predicate)? name modifier* (operand ("," operand)*)? ";" */
static void parse_instruction(Parser *parser, PtxStatement *statement) {
    if (parser_accept(parser, "@")) {
        statement->guard_negated = parser_accept(parser, "!");
        if (!parser_resolve(parser, parser->at) || !ptx_is_register(parser->at))
            parser_expected(parser, "a declared predicate");
        statement->guard = parser->at++;
    }
    if (parser->at->kind != TOKEN_NAME)
        parser_expected(parser, "an instruction");
    statement->name = parser->at++;
    statement->opcode = ptx_opcode(ptx_text(statement->name));
    while (parser->at->kind == TOKEN_DOTTED)
        parser->at++;
    statement->modifiers_end = parser->at;
    if (parser->at - statement->name > MOST_MODIFIERS + 1)
        parser_fail_at(parser->module, statement->name->text,
                       "an instruction has more than 64 modifiers");
    VEC(PtxOperand) operands = {0};
    while (!parser_accept(parser, ";")) {
        if (operands.count)
            parser_expect(parser, ",");
        PtxOperand operand = parse_operand(parser);
        arena_push(parser->arena, &operands, operand);
    }
    statement->operands = operands.items;
    statement->operand_count = (uint32_t)operands.count;
}

/* prototype = ".callprototype" signature ";" */
static void parse_prototype(Parser *parser, PtxStatement *statement) {
    statement->signature = arena_new(parser->arena, PtxFunction, 1);
    /* Its parameters are all named "_", and belong to no scope that code can see. */
    uint32_t scope = parser->scope;
    parser->scope = (uint32_t)parser->function->scopes.count;
    arena_push(parser->arena, &parser->function->scopes, (PtxScope){.parent = scope});
    parser_signature(parser, statement->signature);
    parser->scope = scope;
    parser_expect(parser, ";");
}

/* labelled = name ":" (prototype | (".branchtargets" | ".calltargets") ... ";")? */
static PtxStatementKind parse_labelled(Parser *parser, PtxStatement *statement) {
    parser_declare(parser, parser->at, &(PtxSymbol){.kind = SYMBOL_LABEL, .parameter = -1});
    parser->at += 2;
    if (parser_accept(parser, ".callprototype")) {
        parse_prototype(parser, statement);
        return STATEMENT_PROTOTYPE;
    }
    if (!parser_accept(parser, ".branchtargets") && !parser_accept(parser, ".calltargets"))
        return STATEMENT_LABEL;
    parser_skip_statement(parser);
    return STATEMENT_TARGETS;
}

static PtxStatementKind parse_brace(Parser *parser, PtxStatement *statement, unsigned *depth) {
    PtxFunction *function = parser->function;
    if (parser_accept(parser, "}")) {
        --*depth;
        parser->scope = function->scopes.items[parser->scope].parent;
        return STATEMENT_CLOSE;
    }
    if (++*depth > DEEPEST_SCOPE)
        parser_fail_at(parser->module, parser->at->text,
                       "braces are nested too deeply: the limit is 256");
    parser->at++;
    arena_push(parser->arena, &function->scopes, (PtxScope){.parent = parser->scope});
    statement->scope = parser->scope = (uint32_t)function->scopes.count - 1;
    return STATEMENT_OPEN;
}

/* statement = brace | labelled | location | pragma | declaration | instruction */
static PtxStatementKind parse_statement(Parser *parser, PtxStatement *statement, unsigned *depth) {
    if (ptx_is(parser->at, "{") || ptx_is(parser->at, "}"))
        return parse_brace(parser, statement, depth);
    if (parser->at->kind == TOKEN_NAME && ptx_is(parser->at + 1, ":"))
        return parse_labelled(parser, statement);
    if (parser_accept(parser, ".loc")) {
        parser_location(parser);
        return STATEMENT_LOCATION;
    }
    /* Inline assembly often leaves an empty statement behind. */
    if (ptx_is(parser->at, ";") || parser_accept(parser, ".pragma")) {
        parser_skip_statement(parser);
        return STATEMENT_PRAGMA;
    }
    if (parser->at->kind == TOKEN_DOTTED) {
        parser_declaration(parser);
        return ptx_is(statement->first, ".reg") ? STATEMENT_REGISTERS : STATEMENT_VARIABLES;
    }
    parse_instruction(parser, statement);
    return STATEMENT_INSTRUCTION;
}

/* The operands without which the analyses could not read an instruction. */
static uint32_t fewest_operands(const PtxStatement *statement) {
    static const uint8_t fewest[OP_COUNT] = {
        [OP_SHR] = 3, [OP_ADD] = 3,  [OP_AND] = 3,  [OP_ATOM] = 2, [OP_BRA] = 1,
        [OP_BRX] = 2, [OP_CALL] = 1, [OP_CVT] = 2,  [OP_CVTA] = 2, [OP_DIV] = 3,
        [OP_LD] = 2,  [OP_MAD] = 4,  [OP_MOV] = 2,  [OP_MUL] = 3,  [OP_NEG] = 2,
        [OP_OR] = 3,  [OP_REM] = 3,  [OP_SELP] = 4, [OP_SETP] = 2, [OP_SHFL] = 2,
        [OP_SHL] = 3, [OP_ST] = 2,   [OP_SUB] = 3,  [OP_XOR] = 3,  [OP_NOT] = 2};
    bool has_results = statement->operand_count && statement->operands->kind == OPERAND_LIST;
    return fewest[statement->opcode->operation] + (ptx_does(statement, OP_CALL) && has_results);
}

/* Labels may be used before their place, so they are resolved once the body has been read. */
static void link_names(Parser *parser, PtxStatement *statement) {
    parser->scope = statement->scope;
    bool is_instruction = statement->kind == STATEMENT_INSTRUCTION;
    if (is_instruction && statement->operand_count < fewest_operands(statement))
        parser_fail_at(parser->module, statement->first->text, "an operand is missing");
    PtxToken *first = is_instruction ? statement->modifiers_end : statement->first + 1;
    for (PtxToken *token = first; token < statement->end; token++) {
        PtxSymbol *symbol = token->symbol;
        if (!symbol || symbol->kind == SYMBOL_LABEL) {
            symbol = parser_resolve(parser, token);
            token->symbol = symbol = symbol && symbol->kind == SYMBOL_LABEL ? symbol : NULL;
        }
        if (symbol && symbol->kind == SYMBOL_LABEL)
            symbol->jumped_to = true;
        if (symbol && symbol->kind == SYMBOL_FUNCTION &&
            !(ptx_does(statement, OP_CALL) && token == ptx_callee(statement)->first))
            symbol->address_taken = true;
        if (symbol && is_instruction)
            symbol->writes += ptx_writes(statement, token);
    }
}

/* body = "{" statement* "}" */
void parser_body(Parser *parser) {
    PtxFunction *function = parser->function;
    parser_expect(parser, "{");
    parser->scope = 1;
    parser->location = NULL;
    for (unsigned depth = 0; depth || !parser_accept(parser, "}");) {
        PtxStatement statement = {.first = parser->at, .scope = parser->scope};
        statement.kind = parse_statement(parser, &statement, &depth);
        statement.end = parser->at;
        statement.location = parser->location;
        function->scopes.items[statement.scope].declares |= statement.kind == STATEMENT_VARIABLES ||
                                                            statement.kind == STATEMENT_PROTOTYPE ||
                                                            statement.kind == STATEMENT_TARGETS;
        arena_push(parser->arena, &function->statements, statement);
    }
    VEC_EACH (statement, &function->statements) {
        PtxSymbol *label = statement->first->symbol;
        if (label && label->kind == SYMBOL_LABEL)
            label->at = statement;
        if (statement->kind == STATEMENT_INSTRUCTION || statement->kind == STATEMENT_TARGETS)
            link_names(parser, statement);
    }
    parser->scope = 0;
}
