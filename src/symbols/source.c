/* Reads lines and kernels' parameter lists from source files. */
#include "symbols/source.h"

#include "base/file.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_FILE = 64 << 20, LONGEST_LINE = 240 };

static bool is_regular(const char *path, struct stat *info) {
    return stat(path, info) == 0 && S_ISREG(info->st_mode) && info->st_size > 0;
}

int source_open_regular(const char *path) {
    struct stat info;
    return is_regular(path, &info) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

static bool load(const char *path, Text *text) {
    struct stat info;
    return is_regular(path, &info) && info.st_size <= LARGEST_FILE && file_read(path, text, NULL);
}

char *source_first_line(const char *text) {
    size_t size = strcspn(text, "\n");
    size = MIN(size, LONGEST_LINE);
    while (size && ((text[size] & 0xc0) == 0x80 || isspace((unsigned char)text[size - 1])))
        size--;
    return strndup(text, size);
}

char *source_line(const char *path, uint32_t line) {
    Text text = {0};
    const char *at = line && load(path, &text) ? text.data : NULL;
    for (; at && line > 1; line--) {
        at = strchr(at, '\n');
        at = at ? at + 1 : NULL;
    }
    char *result = at && *at ? source_first_line(at) : NULL;
    text_free(&text);
    return result;
}

typedef struct {
    const char *at;
    uint32_t line;
} Lexer;

static bool is_word(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (c & 0x80);
}

/* The length of the comment, literal, word or single character at `at`. */
static size_t token_size(const char *at) {
    size_t size = 1;
    if (starts_with(at, "//"))
        return strcspn(at, "\n");
    if (starts_with(at, "/*")) {
        const char *end = strstr(at + 2, "*/");
        return end ? (size_t)(end + 2 - at) : strlen(at);
    }
    if (*at == '"' || *at == '\'') {
        while (at[size] && at[size] != *at && at[size] != '\n')
            size += at[size] == '\\' && at[size + 1] ? 2 : 1;
        return size + (at[size] == *at);
    }
    while (is_word(*at) && is_word(at[size]))
        size++;
    return size;
}

/* An empty token ends the file. */
static Span next_token(Lexer *lexer) {
    while (*lexer->at) {
        Span token = {lexer->at, token_size(lexer->at)};
        for (size_t i = 0; i < token.size; i++)
            lexer->line += *lexer->at++ == '\n';
        bool comment = span_starts(token, "//") || span_starts(token, "/*");
        if (!comment && !isspace((unsigned char)*token.data) && *token.data != '\\')
            return token;
    }
    return (Span){"", 0};
}

static bool is_qualifier(Span token) {
    return span_is(token, "const") || span_is(token, "volatile") || span_is(token, "struct") ||
           span_starts(token, "__restrict") || span_is(token, "__grid_constant__");
}

static bool is_builtin_type(Span token) {
    static const char *const types[] = {"char", "short", "int", "long", "double", "unsigned"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (span_is(token, types[i]))
            return true;
    return false;
}

/* parameters: parameter (',' parameter)* ')'
 * parameter:  type... name ('[' ... ']')* ('=' ...)?
 * Where macros, conditionals or packs could shift the count, there is no answer. */
static Span parameter_name(Lexer *lexer, size_t index) {
    Span name = {0}, none = {0}, previous = {"", 0};
    size_t words = 0;
    int depth = 0;
    bool defaulted = false;
    for (Span token; (token = next_token(lexer)).size; previous = token) {
        char c = *token.data;
        if (c == '#' || starts_with(token.data, "...") || (c == '(' && !depth && words < 2))
            return none;
        if (!depth && (c == ',' || c == ')')) {
            if (index-- == 0 || words < 2 || c == ')')
                return index == SIZE_MAX && words >= 2 ? name : none;
            words = 0;
            defaulted = false;
        } else if (strchr("(<[{", c) || strchr(")>]}", c)) {
            depth += strchr("(<[{", c) ? 1 : -1;
        } else if (!depth && !defaulted && is_word(c) && !is_qualifier(token)) {
            words += *previous.data != ':' || !words;
            name = is_builtin_type(token) ? none : token;
        } else if (!depth && !defaulted && (c == '*' || c == '=')) {
            defaulted = c == '=';
            name = defaulted ? name : none;
        }
    }
    return none;
}

static Span find_parameter(Lexer *lexer, const char *kernel, size_t index, uint32_t line) {
    Span found = {0};
    bool in_kernel = false, named = false, seen = false;
    for (Span token; (token = next_token(lexer)).size && (!line || lexer->line <= line);) {
        if (named && span_is(token, "(")) {
            Span name = parameter_name(lexer, index);
            if (seen && !line && !span_equal(name, found))
                return (Span){0};
            found = name;
            seen = true;
            in_kernel = false;
        }
        in_kernel = (in_kernel || span_is(token, "__global__")) && !strchr(";{}", *token.data);
        named = in_kernel && (named || span_is(token, kernel));
    }
    return found;
}

char *source_kernel_parameter(const char *path, const char *kernel, size_t index, uint32_t line) {
    Text text = {0};
    Span name = {0};
    if (load(path, &text))
        name = find_parameter(&(Lexer){text.data, 1}, kernel, index, line);
    char *result = name.size ? strndup(name.data, name.size) : NULL;
    text_free(&text);
    return result;
}
