/* Splits PTX text into tokens, and steps through them. */
#include "ptx/parser.h"

#include <errno.h>

enum { LARGEST_TEXT = 1 << 30, MOST_TOKENS = 1 << 27, LONGEST_NAME = 1 << 20 };

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_word(char c) {
    return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '$';
}

void parser_fail_at(PtxModule *module, const char *where, const char *problem) {
    size_t line = 1;
    for (const char *at = module->source.data; at < where; at++)
        line += *at == '\n';
    arena_fail(&module->arena, "line %zu of the PTX: %s", line, problem);
}

typedef struct {
    PtxModule *module;
    const char *end;
} Lexer;

static char peek(const Lexer *lexer, const char *at) {
    return at < lexer->end ? *at : (char)'\0';
}

static const char *after(const Lexer *lexer, const char *at, const char *wanted,
                         const char *problem) {
    const char *found = memmem(at, (size_t)(lexer->end - at), wanted, strlen(wanted));
    if (!found && problem)
        parser_fail_at(lexer->module, at, problem);
    return found ? found + strlen(wanted) : lexer->end;
}

static const char *skip_blanks(const Lexer *lexer, const char *at) {
    for (;;) {
        char c = peek(lexer, at);
        if (c == ' ' || (c >= '\t' && c <= '\r'))
            at++;
        else if (c == '/' && peek(lexer, at + 1) == '/')
            at = after(lexer, at, "\n", NULL);
        else if (c == '/' && peek(lexer, at + 1) == '*')
            at = after(lexer, at + 2, "*/", "a comment is not closed");
        else
            return at;
    }
}

static const char *skip_word(const Lexer *lexer, const char *at, bool dotted) {
    for (at++;; at++) {
        if (dotted && peek(lexer, at) == ':' && peek(lexer, at + 1) == ':')
            at++;
        else if (!is_word(peek(lexer, at)))
            return at;
    }
}

static const char *skip_number(const Lexer *lexer, const char *at) {
    bool decimal = true;
    for (;; at++) {
        char c = peek(lexer, at);
        bool exponent_sign = decimal && (c == '+' || c == '-') && (at[-1] | 0x20) == 'e';
        if (!is_word(c) && c != '.' && !exponent_sign)
            return at;
        decimal &= !is_word(c) || is_digit(c) || (c | 0x20) == 'e';
    }
}

static const char *skip_string(const Lexer *lexer, const char *start) {
    for (const char *at = start + 1; at < lexer->end && *at != '\n'; at++) {
        if (*at == '"')
            return at + 1;
        at += *at == '\\' && at + 1 < lexer->end;
    }
    parser_fail_at(lexer->module, start, "a string is not closed");
}

/* Its comments may quote the program's names, braces and all. */
static const char *skip_section(const Lexer *lexer, const char *start) {
    size_t depth = 0;
    for (const char *at = start; at < lexer->end;) {
        depth += (*at == '{') - (*at == '}');
        if (!depth)
            return at + 1;
        at = skip_blanks(lexer, *at == '"' ? skip_string(lexer, at) : at + 1);
    }
    parser_fail_at(lexer->module, start, "a section is not closed");
}

static const char *scan(const Lexer *lexer, const char *at, PtxTokenKind *kind) {
    const PtxModule *module = lexer->module;
    char c = *at;
    bool word_follows = is_word(peek(lexer, at + 1));
    if (is_digit(c)) {
        *kind = TOKEN_NUMBER;
        return skip_number(lexer, at);
    }
    if (is_word(c) || ((c == '%' || c == '.') && word_follows)) {
        *kind = c == '.' ? TOKEN_DOTTED : TOKEN_NAME;
        return skip_word(lexer, at, c == '.');
    }
    if (c == '"') {
        *kind = TOKEN_STRING;
        return skip_string(lexer, at);
    }
    if (c == '{' && module->tokens.count >= 2 &&
        (ptx_is(&module->tokens.items[module->tokens.count - 2], ".section") ||
         ptx_is(&module->tokens.items[module->tokens.count - 1], ".metadata_section"))) {
        *kind = TOKEN_SECTION;
        return skip_section(lexer, at);
    }
    if (!c || !strchr("{}()[]<>,;:@!|&^~+-*/%=?", c))
        parser_fail_at(lexer->module, at, "a character that PTX does not have");
    *kind = TOKEN_PUNCT;
    return at + 1;
}

void parser_lex(PtxModule *module) {
    Lexer lexer = {module, module->source.data + module->source.size};
    if (module->source.size > LARGEST_TEXT)
        arena_fail(&module->arena, "the PTX is larger than 1 GiB");
    for (const char *at = module->source.data;;) {
        PtxToken token = {.text = skip_blanks(&lexer, at)};
        at = token.text == lexer.end ? lexer.end : scan(&lexer, token.text, &token.kind);
        token.size = (uint32_t)(at - token.text);
        if (token.size > LONGEST_NAME && token.kind != TOKEN_SECTION)
            parser_fail_at(module, token.text, "a name or a string is longer than 1 MiB");
        if (module->tokens.count == MOST_TOKENS)
            arena_fail(&module->arena, "the PTX has more than %d tokens", MOST_TOKENS);
        if (!vec_push(&module->tokens, token))
            arena_fail(&module->arena, "out of memory");
        if (token.kind == TOKEN_END)
            return;
    }
}

void parser_expected(Parser *parser, const char *wanted) {
    const PtxToken *at = parser->at;
    const char *found =
        at->kind == TOKEN_END      ? "the end"
        : at->kind == TOKEN_STRING ? "a string"
        : at->kind == TOKEN_SECTION
            ? "a section"
            : arena_printf(parser->arena, "`%.*s`", (int)MIN(at->size, 40), at->text);
    parser_fail_at(parser->module, at->text,
                   arena_printf(parser->arena, "expected %s, found %s", wanted, found));
}

PtxToken *parser_next(Parser *parser) {
    if (parser->at->kind == TOKEN_END)
        parser_expected(parser, "more text");
    return parser->at++;
}

bool parser_accept(Parser *parser, const char *text) {
    bool found = ptx_is(parser->at, text);
    parser->at += found;
    return found;
}

void parser_expect(Parser *parser, const char *text) {
    if (!parser_accept(parser, text))
        parser_expected(parser, arena_printf(parser->arena, "`%s`", text));
}

typedef enum { INTEGER_NONE, INTEGER_FITS, INTEGER_TOO_LARGE } Integer;

static Integer read_integer(const PtxToken *token, int64_t *value) {
    char digits[72] = {0};
    if (token->kind != TOKEN_NUMBER)
        return INTEGER_NONE;
    if (token->size >= sizeof digits)
        return memchr(token->text, '.', token->size) ? INTEGER_NONE : INTEGER_TOO_LARGE;
    memcpy(digits, token->text, token->size - (token->text[token->size - 1] == 'U'));
    bool binary = digits[0] == '0' && (digits[1] | 0x20) == 'b';
    char *end;
    errno = 0;
    *value = (int64_t)strtoull(digits + (binary ? 2 : 0), &end, binary ? 2 : 0);
    return *end ? INTEGER_NONE : errno ? INTEGER_TOO_LARGE : INTEGER_FITS;
}

bool parser_integer_at(const PtxToken *token, int64_t *value) {
    return read_integer(token, value) == INTEGER_FITS;
}

bool parser_overflows(const PtxToken *token) {
    int64_t value;
    return read_integer(token, &value) == INTEGER_TOO_LARGE;
}

uint64_t parser_integer(Parser *parser) {
    int64_t value;
    if (!parser_integer_at(parser->at, &value))
        parser_expected(parser, "an integer");
    parser->at++;
    return (uint64_t)value;
}
