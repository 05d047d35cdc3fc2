/* Reads types from their spellings, from mangled names and from typedefs. */
#include "types/type.h"

#include "types/demangle.h"

#include <ctype.h>

#define SPACE " \t\r\n"

/* Each list has a space before and after every name. */
static const char *const spellings[ELEMENT_COUNT] = {
    [ELEMENT_I8] = " char signed~char int8_t ",
    [ELEMENT_U8] = " uchar unsigned~char bool uint8_t ",
    [ELEMENT_I16] = " short int16_t ",
    [ELEMENT_U16] = " ushort unsigned~short uint16_t ",
    [ELEMENT_I32] = " int int32 int32_t ",
    [ELEMENT_U32] = " uint unsigned unsigned~int uint32 uint32_t ",
    [ELEMENT_I64] = " long long~long longlong int64 int64_t ",
    [ELEMENT_U64] = " ulong unsigned~long unsigned~long~long ulonglong uint64 uint64_t ",
    [ELEMENT_HALF] = " half __half _Float16 float16_t c10::Half cutlass::half_t Eigen::half ",
    [ELEMENT_BFLOAT16] = " bfloat16 __nv_bfloat16 c10::BFloat16 cutlass::bfloat16_t ",
    [ELEMENT_FLOAT] = " float float32 ",
    [ELEMENT_DOUBLE] = " double float64 ",
};

static Element element_named(Span name) {
    char word[40] = " ";
    if (!name.size || name.size > sizeof word - 3)
        return ELEMENT_UNKNOWN;
    for (size_t i = 0; i < name.size; i++)
        word[i + 1] = (char)(name.data[i] == ' ' ? '~' : name.data[i]);
    word[name.size + 1] = ' ';
    for (Element element = ELEMENT_I8; element < ELEMENT_POINTER; element++)
        if (strstr(spellings[element], word))
            return element;
    return ELEMENT_UNKNOWN;
}

static bool drop_end(Span *text, const char *end) {
    size_t size = strlen(end);
    bool ends = text->size > size && memcmp(text->data + text->size - size, end, size) == 0;
    text->size -= ends ? size : 0;
    return ends;
}

static bool drop_start(Span *text, const char *start) {
    bool starts = span_starts(*text, start);
    if (starts)
        *text = (Span){text->data + strlen(start), text->size - strlen(start)};
    return starts;
}

/* name = scalar | scalar lanes | ANY "complex<" scalar ">". In OpenCL int8 is a vector. */
static void name_element(Type *type) {
    static const char *const counts[] = {"16", "8", "4", "3", "2", "1"};
    Span name = type->base;
    type->lanes = 1;
    const char *complex = memmem(name.data, name.size, "complex<", strlen("complex<"));
    if (complex && !memchr(name.data, '<', (size_t)(complex - name.data)) && drop_end(&name, ">")) {
        const char *part = complex + strlen("complex<");
        type->element = element_named((Span){part, (size_t)(name.data + name.size - part)});
        type->lanes = 2;
        return;
    }
    (void)(drop_end(&name, "_16a") || drop_end(&name, "_32a"));
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        Span scalar = name;
        if (drop_end(&scalar, counts[i]) && (type->element = element_named(scalar))) {
            type->lanes = (unsigned)strtoul(counts[i], NULL, 10);
            return;
        }
    }
    type->element = element_named(name);
}

/* A qualifier before the last star, or anywhere with a single one, is the pointee's. */
Type type_parse(const char *spelling) {
    Type type = {.base = span_of(spelling)};
    Span *name = &type.base;
    for (size_t size = 0; size != name->size;) {
        size = name->size;
        type.depth += drop_end(name, "*");
        type.is_const |= drop_end(name, " const") && type.depth == 1;
        (void)(drop_end(name, " volatile") || drop_end(name, " restrict") || drop_end(name, " "));
    }
    type.is_const |=
        (drop_start(name, "const ") || drop_start(name, "constant ")) && type.depth == 1;
    type.is_const |= drop_start(name, "read_only ");
    (void)(drop_start(name, "volatile ") || drop_start(name, "local ") ||
           drop_start(name, "write_only "));
    name_element(&type);
    return type;
}

static int nesting(char c) {
    return (c == '(' || c == '<' || c == '[' || c == '{') -
           (c == ')' || c == '>' || c == ']' || c == '}');
}

/* The demangler writes "float const*", and people write "const float*". */
static char *respell(Span spelling) {
    Text text = {0};
    Span name = spelling;
    drop_end(&name, " restrict");
    if (drop_end(&name, " const*") && name.data[name.size - 1] != '*')
        text_printf(&text, "const %.*s*", SPAN_ARGS(name));
    else
        text_append(&text, spelling.data, spelling.size);
    return text.data;
}

/* Goes backwards from the closing parenthesis, since the name may have parentheses of its own. */
static bool split(const char *name, Spellings *out) {
    size_t end = strlen(name), left = out->count;
    if (!end || name[--end] != ')')
        return false;
    int depth = 0;
    for (size_t at = end; at-- > 0;) {
        depth -= nesting(name[at]);
        if (depth >= 0 && (depth || name[at] != ','))
            continue;
        size_t start = at + 1 + (name[at + 1] == ' ');
        if (start == end || !left ||
            !(out->items[--left] = respell((Span){name + start, end - start})))
            return false;
        if (depth < 0)
            return !left;
        end = at;
    }
    return false;
}

bool type_parameters(const char *symbol, size_t count, Spellings *out) {
    *out = (Spellings){0};
    if (!count || !vec_reserve(out, count))
        return false;
    memset((void *)out->items, 0, count * sizeof *out->items);
    out->count = count;
    char *name = demangle(symbol, DEMANGLE_FULL);
    bool found = name && strcmp(name, symbol) != 0 && split(name, out);
    free(name);
    if (!found)
        type_free_spellings(out);
    return found;
}

void type_free_spellings(Spellings *list) {
    VEC_EACH (spelling, list)
        free(*spelling);
    vec_free(list);
}

static Span trimmed(const char *start, const char *end) {
    start += strspn(start, SPACE);
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    return (Span){start, (size_t)(MAX(end, start) - start)};
}

/* typedef = "typedef" base name ";". The preprocessor is not run, so every branch counts. */
bool type_resolve(const char *source, Type *type) {
    Type found = {0};
    for (const char *at = source; (at = strstr(at, "typedef"));) {
        at += strlen("typedef");
        Span both = trimmed(at, at + strcspn(at, ";"));
        if (both.size <= type->base.size)
            continue;
        const char *name = both.data + both.size - type->base.size;
        if (!span_equal((Span){name, type->base.size}, type->base) ||
            !isspace((unsigned char)name[-1]))
            continue;
        Type meaning = {.base = trimmed(at, name)};
        name_element(&meaning);
        if (!meaning.element ||
            (found.element && (found.element != meaning.element || found.lanes != meaning.lanes)))
            return false;
        found = meaning;
    }
    if (found.element) {
        type->element = found.element;
        type->lanes = found.lanes;
    }
    return found.element;
}
