/* Declares names in nested scopes, and finds what a name means. */
#include "ptx/parser.h"

/* Ranges of registers, as in "%r<100>", are filed under their prefix, apart from other names. */
#define RANGE_SCOPE 0x80000000U

uint64_t parser_key(const Parser *parser, uint32_t scope, const void *name, size_t size) {
    uint64_t owner = scope & ~RANGE_SCOPE
                         ? (uint64_t)(parser->function->first - parser->module->tokens.items)
                         : 0;
    uint64_t parts[] = {hash_bytes(name, size, 0), owner, scope};
    return hash_bytes(parts, sizeof parts, 0);
}

void parser_remember(Parser *parser, uint64_t key, void *value) {
    if (!map_put(&parser->module->names, key, value))
        arena_fail(parser->arena, "out of memory");
}

static PtxSymbol *add(Parser *parser, Span name, const PtxSymbol *model, uint32_t scope) {
    PtxSymbol *symbol = arena_new(parser->arena, PtxSymbol, 1);
    *symbol = *model;
    symbol->name = name;
    symbol->scope = scope;
    if (scope) {
        symbol->id = (uint32_t)parser->function->symbols.count;
        arena_push(parser->arena, &parser->function->symbols, symbol);
    }
    uint32_t filed = symbol->range ? scope | RANGE_SCOPE : scope;
    parser_remember(parser, parser_key(parser, filed, name.data, name.size), symbol);
    return symbol;
}

PtxSymbol *parser_declare(Parser *parser, PtxToken *token, const PtxSymbol *model) {
    token->symbol = add(parser, ptx_text(token), model, parser->scope);
    return token->symbol;
}

static PtxSymbol *find(const Parser *parser, uint32_t scope, Span name) {
    ptx_spend(parser->module, PTX_VISIT + name.size / 16);
    return map_get(&parser->module->names, parser_key(parser, scope, name.data, name.size));
}

/* A register of a range becomes a symbol of its own when it is first used. */
static PtxSymbol *find_in_range(Parser *parser, uint32_t scope, Span name) {
    uint64_t number = 0;
    uint64_t weight = 1;
    for (size_t prefix = name.size - 1; prefix > 0 && weight < UINT32_MAX; prefix--, weight *= 10) {
        char digit = name.data[prefix];
        if (digit < '0' || digit > '9')
            break;
        number += (uint64_t)(digit - '0') * weight;
        const PtxSymbol *range = find(parser, scope | RANGE_SCOPE, (Span){name.data, prefix});
        if (range && number < range->range) {
            PtxSymbol model = *range;
            model.range = 0;
            return add(parser, name, &model, scope);
        }
    }
    return NULL;
}

PtxSymbol *parser_resolve(Parser *parser, PtxToken *token) {
    if (token->kind != TOKEN_NAME)
        return NULL;
    for (uint32_t scope = parser->scope;; scope = parser->function->scopes.items[scope].parent) {
        token->symbol = find(parser, scope, ptx_text(token));
        if (!token->symbol && scope)
            token->symbol = find_in_range(parser, scope, ptx_text(token));
        if (token->symbol || !scope)
            return token->symbol;
    }
}
