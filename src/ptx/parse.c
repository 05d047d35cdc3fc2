/* Parses a module's directives, declarations and function headers. */
#include "ptx/parser.h"

/* Beyond any device's memory, and low enough that sums of sizes cannot wrap. */
#define LARGEST_ARRAY (1ULL << 48)

/* The limit on work, for ptx_spend. */
enum { STEPS_FOR_ANY = 1 << 28, STEPS_PER_TOKEN = 1 << 10 };

PtxSpace parser_space_named(const PtxToken *token) {
    static const struct {
        const char *name;
        PtxSpace space;
    } spaces[] = {
        {".global", PTX_GLOBAL},      {".param", PTX_PARAM},
        {".shared", PTX_SHARED},      {".local", PTX_LOCAL},
        {".const", PTX_CONST},        {".shared::cta", PTX_SHARED},
        {".param::entry", PTX_PARAM}, {".shared::cluster", PTX_SHARED},
        {".param::func", PTX_PARAM},  {".tex", PTX_OPAQUE},
    };
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (ptx_is(token, spaces[i].name))
            return spaces[i].space;
    return PTX_GENERIC;
}

void parser_skip_statement(Parser *parser) {
    while (!parser_accept(parser, ";")) {
        PtxSymbol *named = parser_resolve(parser, parser_next(parser));
        if (named && named->kind == SYMBOL_FUNCTION)
            named->address_taken = true;
    }
}

static void skip_parentheses(Parser *parser) {
    parser_expect(parser, "(");
    for (size_t depth = 1; depth;) {
        const PtxToken *token = parser_next(parser);
        depth += ptx_is(token, "(");
        depth -= ptx_is(token, ")");
    }
}

/* qualifiers = (linkage | space | ".align" N | ".attribute" "(" ... ")" | vector | type | ".ptr")+
 */
static PtxSymbol parse_qualifiers(Parser *parser) {
    PtxSymbol model = {.kind = SYMBOL_VARIABLE, .first = parser->at, .parameter = -1};
    uint64_t lanes = 1;
    while (parser->at->kind == TOKEN_DOTTED) {
        const PtxToken *token = parser->at++;
        if (ptx_is(token, ".align")) {
            uint64_t align = parser_integer(parser);
            /* After .ptr, the space and the alignment are those of what is pointed to. */
            model.align = model.is_pointer ? model.align : align;
        } else if (ptx_is(token, ".attribute")) {
            skip_parentheses(parser);
        } else if (ptx_is(token, ".v2") || ptx_is(token, ".v4") || ptx_is(token, ".v8")) {
            lanes = (uint64_t)(token->text[2] - '0');
        } else if (ptx_is(token, ".texref") || ptx_is(token, ".surfref") ||
                   ptx_is(token, ".samplerref")) {
            model.space = PTX_OPAQUE;
        } else if (model.is_pointer) {
            model.target = model.target ? model.target : parser_space_named(token);
        } else if (model.space == PTX_GENERIC) {
            model.space = parser_space_named(token);
        }
        model.kind = ptx_is(token, ".reg") ? SYMBOL_REGISTER : model.kind;
        model.is_extern |= ptx_is(token, ".extern");
        model.is_pointer |= ptx_is(token, ".ptr");
        model.bits = MAX(model.bits, ptx_type_named(ptx_text(token)).bits);
    }
    if (model.kind == SYMBOL_VARIABLE && model.space == PTX_GENERIC)
        parser_expected(parser, "a declaration with a state space");
    if (model.kind == SYMBOL_REGISTER && !parser->scope)
        parser_fail_at(parser->module, model.first->text, "a register outside any function");
    model.name_at = parser->at;
    model.is_vector = lanes > 1;
    model.size = lanes * model.bits / 8;
    model.align = model.align ? model.align : MAX(model.size, 1);
    return model;
}

/* declarator = name ("<" N ">" | ("[" N? "]")*) */
static PtxSymbol *parse_declarator(Parser *parser, PtxSymbol model) {
    if (parser->at->kind != TOKEN_NAME)
        parser_expected(parser, "a name");
    PtxToken *name = parser->at++;
    if (parser_accept(parser, "<")) {
        model.range = parser_integer(parser);
        parser_expect(parser, ">");
    }
    while (parser_accept(parser, "[")) {
        uint64_t count = ptx_is(parser->at, "]") ? 0 : parser_integer(parser);
        if (__builtin_mul_overflow(model.size, count, &model.size) || model.size > LARGEST_ARRAY)
            parser_fail_at(parser->module, name->text, "an array is too large");
        parser_expect(parser, "]");
    }
    PtxSymbol *symbol = parser_declare(parser, name, &model);
    if (!parser->scope && symbol->kind == SYMBOL_VARIABLE)
        arena_push(parser->arena, &parser->module->variables, symbol);
    return symbol;
}

/* declaration = qualifiers declarator ("," declarator)* ("=" ...)? ";" */
void parser_declaration(Parser *parser) {
    PtxSymbol model = parse_qualifiers(parser);
    do
        parse_declarator(parser, model);
    while (parser_accept(parser, ","));
    if (ptx_is(parser->at, "="))
        parser_skip_statement(parser);
    else
        parser_expect(parser, ";");
}

/* parameters = "(" (qualifiers declarator ("," qualifiers declarator)*)? ")" */
static PtxToken *parse_parameters(Parser *parser, PtxSymbols *list) {
    parser_expect(parser, "(");
    while (!ptx_is(parser->at, ")")) {
        if (list->count)
            parser_expect(parser, ",");
        PtxSymbol *symbol = parse_declarator(parser, parse_qualifiers(parser));
        arena_push(parser->arena, list, symbol);
    }
    return parser->at++;
}

/* signature = attribute? parameters? name parameters? directive* */
void parser_signature(Parser *parser, PtxFunction *function) {
    if (parser_accept(parser, ".attribute"))
        skip_parentheses(parser);
    if (ptx_is(parser->at, "(")) {
        function->results_open = parser->at;
        function->results_close = parse_parameters(parser, &function->results);
    }
    if (parser->at->kind != TOKEN_NAME)
        parser_expected(parser, "a function's name");
    parser->at++;
    if (ptx_is(parser->at, "("))
        function->parameters_close = parse_parameters(parser, &function->parameters);
    for (size_t i = 0; i < function->parameters.count; i++)
        function->parameters.items[i]->parameter = (int)i;
    function->directives = parser->at;
    while (!ptx_is(parser->at, "{") && !ptx_is(parser->at, ";")) {
        if (parser_accept(parser, ".pragma"))
            parser_skip_statement(parser);
        else
            parser_next(parser);
    }
    function->body = parser->at;
}

static PtxToken *function_name(const PtxFunction *function, PtxToken *keyword) {
    if (function->results_close)
        return function->results_close + 1;
    PtxToken *name = keyword + 1;
    while (name->kind != TOKEN_NAME)
        name++;
    return name;
}

/* function = linkage* (".entry" | ".func") signature (";" | body) */
static PtxFunction *parse_function(Parser *parser, PtxToken *keyword) {
    PtxFunction *function = arena_new(parser->arena, PtxFunction, 1);
    function->first = parser->at;
    function->is_kernel = ptx_is(keyword, ".entry");
    arena_push(parser->arena, &function->scopes, (PtxScope){0});
    arena_push(parser->arena, &function->scopes, (PtxScope){0});
    parser->function = function;
    parser->scope = 1;
    parser->at = keyword + 1;
    parser_signature(parser, function);

    parser->scope = 0;
    PtxToken *name = function_name(function, keyword);
    function->symbol = parser_resolve(parser, name);
    if (!function->symbol || function->symbol->kind != SYMBOL_FUNCTION)
        function->symbol = parser_declare(parser, name, &(PtxSymbol){.kind = SYMBOL_FUNCTION});
    if (!parser_accept(parser, ";")) {
        if (function->symbol->function)
            parser_fail_at(parser->module, name->text, "a function is defined twice");
        function->has_body = true;
        function->symbol->function = function;
        arena_push(parser->arena, &parser->module->functions, function);
        parser_body(parser);
    }
    function->end = parser->at;
    parser->function = NULL;
    return function;
}

static unsigned leading_number(const char *text, const char *end) {
    unsigned number = 0;
    for (; text < end && *text >= '0' && *text <= '9'; text++)
        number = number * 10 + (unsigned)(*text - '0');
    return number;
}

/* ".version" major "." minor */
static void parse_version(Parser *parser) {
    const PtxToken *number = parser->at;
    const char *dot = memchr(number->text, '.', number->size);
    if (number->kind != TOKEN_NUMBER || !dot)
        parser_expected(parser, "a version");
    parser->module->version = leading_number(number->text, dot) * 10 +
                              leading_number(dot + 1, number->text + number->size);
    parser->at++;
}

/* ".target" name ("," name)* */
static void parse_target(Parser *parser) {
    do {
        const PtxToken *name = parser_next(parser);
        const char *bar = memchr(name->text, '_', name->size);
        unsigned number = bar ? leading_number(bar + 1, name->text + name->size) : 0;
        parser->module->target = MAX(parser->module->target, number);
        parser->module->debug |= ptx_is(name, "debug");
    } while (parser_accept(parser, ","));
}

static void parse_address_size(Parser *parser) {
    parser->module->is_64_bit = parser_integer(parser) == 64;
}

/* nvcc writes each byte beyond ASCII as an octal escape. */
static Span unescape(Arena *arena, Span text) {
    char *plain = arena_new(arena, char, text.size + 1);
    size_t size = 0;
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        uint8_t byte = *at == '\\' ? span_octal((Span){at + 1, (size_t)(end - at - 1)}) : 0;
        at += *at == '\\' && (at[1] == '\\' || at[1] == '"');
        plain[size++] = (char)(byte ? byte : *at);
        at += byte ? 4 : 1;
    }
    return (Span){plain, size};
}

/* ".file" N string ("," N)* */
static void parse_file(Parser *parser) {
    PtxFile file = {.number = (uint32_t)parser_integer(parser)};
    if (parser->at->kind != TOKEN_STRING)
        parser_expected(parser, "a file's name");
    file.path = unescape(parser->arena, (Span){parser->at->text + 1, parser->at->size - 2});
    parser->at++;
    while (parser_accept(parser, ","))
        parser_integer(parser);
    arena_push(parser->arena, &parser->module->files, file);
}

/* ".metadata_section" "{" ... "}" */
static void parse_metadata(Parser *parser) {
    if (parser->at->kind != TOKEN_SECTION)
        parser_expected(parser, "a section's body");
    parser->at++;
}

/* ".section" name "{" ... "}" */
static void parse_section(Parser *parser) {
    parser_next(parser);
    parse_metadata(parser);
}

static const struct {
    const char *name;
    void (*parse)(Parser *);
} directives[] = {
    {".version", parse_version},           {".target", parse_target},
    {".address_size", parse_address_size}, {".file", parse_file},
    {".section", parse_section},           {".pragma", parser_skip_statement},
    {".alias", parser_skip_statement},     {".metadata_section", parse_metadata},
};

/* item = directive | function | declaration */
static PtxFunction *parse_item(Parser *parser) {
    for (size_t i = 0; i < COUNT_OF(directives); i++) {
        if (parser_accept(parser, directives[i].name)) {
            directives[i].parse(parser);
            return NULL;
        }
    }
    for (PtxToken *token = parser->at; token->kind == TOKEN_DOTTED; token++)
        if (ptx_is(token, ".entry") || ptx_is(token, ".func"))
            return parse_function(parser, token);
    parser_declaration(parser);
    return NULL;
}

/* module = ".version" ... item* */
static void parse_module(void *data) {
    PtxModule *module = data;
    parser_lex(module);
    module->steps_left = STEPS_FOR_ANY + (uint64_t)module->tokens.count * STEPS_PER_TOKEN;
    module->task = "reading it";
    Parser parser = {.module = module, .arena = &module->arena, .at = module->tokens.items};
    if (!ptx_is(parser.at, ".version"))
        parser_expected(&parser, "`.version`");
    while (parser.at->kind != TOKEN_END) {
        PtxItem item = {.first = parser.at};
        item.function = parse_item(&parser);
        item.end = parser.at;
        arena_push(parser.arena, &module->items, item);
    }
    if (!module->target)
        parser_expected(&parser, "`.target`");
}

bool ptx_parse(PtxModule *module, Span source, Error *error) {
    module->source = source;
    return arena_try(&module->arena, parse_module, module, error);
}
