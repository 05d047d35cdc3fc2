/* Learns from a call's prototype how to show its arguments. */
#include "analysis/trace/state.h"

#include <ctype.h>

static bool has(Span text, const char *part) {
    return memmem(text.data, text.size, part, strlen(part));
}

static bool is_one_of(Span type, const char *const *names) {
    while (*names && !span_is(type, *names))
        names++;
    return *names;
}

/* A pointer to anything but bytes is where a result goes, or to more than a word can show. */
static WordKind kind_of(Span type, bool is_named) {
    static const char *const numbers[] = {"size_t",         "unsigned",   "unsigned char",
                                          "unsigned short", "cl_uint",    "cl_bool",
                                          "cuuint32_t",     "cuuint64_t", NULL};
    if (span_is(type, "const char *"))
        return WORD_TEXT;
    if (is_one_of(type, (const char *const[]){"CUdeviceptr", "void *", "const void *", NULL}))
        return WORD_ADDRESS;
    if (has(type, "*") || span_is(type, "CUipcMemHandle"))
        return is_named ? WORD_HIDDEN : WORD_HANDLE;
    if (span_is(type, "CUstream") || span_is(type, "cl_command_queue"))
        return WORD_STREAM;
    if (span_is(type, "cl_mem"))
        return WORD_MEMORY;
    if (is_one_of(type, (const char *const[]){"int", "cl_int", "CUdevice", NULL}))
        return WORD_SIGNED;
    if (is_one_of(type, numbers))
        return WORD_NUMBER;
    return has(type, "flags") || has(type, "_info") || has(type, "_properties") ||
                   has(type, "_type") || has(type, "long")
               ? WORD_HEX
               : WORD_HANDLE;
}

/* parameter = type name */
static void add_parameter(Analysis *analysis, Prototype *prototype, Span text) {
    while (text.size && *text.data == ' ')
        text = (Span){text.data + 1, text.size - 1};
    Span type = text;
    while (type.size &&
           (isalnum((unsigned char)type.data[type.size - 1]) || type.data[type.size - 1] == '_'))
        type.size--;
    Span name = {type.data + type.size, text.size - type.size};
    type.size -= type.size && type.data[type.size - 1] == ' ';
    if (!type.size || prototype->count == MOST_WORDS)
        return;
    bool is_named = !starts_with(prototype->name, "cl");
    prototype->words[prototype->count].name =
        is_named ? store_printf(analysis, "%.*s", SPAN_ARGS(name)) : NULL;
    prototype->words[prototype->count++].kind = kind_of(type, is_named);
}

/* prototype = name {"_" suffix} "(" [parameter {"," parameter}] ")" */
static bool parse(Analysis *analysis, const char *text, Prototype *out) {
    const char *name = out->name = store_printf(analysis, "%.*s", (int)strcspn(text, "_("), text);
    if (!name || !(out->total = profile_call(analysis, name)))
        return false;
    const char *at = text + strcspn(text, "(");
    out->is_per_thread = has((Span){text, (size_t)(at - text)}, "_pt");
    while (*at && *at != ')') {
        Span parameter = {at + 1, strcspn(at + 1, ",)")};
        add_parameter(analysis, out, parameter);
        at = parameter.data + parameter.size;
    }
    out->lends =
        starts_with(name, "cu") && !starts_with(name, "cuMemcpy") && !starts_with(name, "cuMemset");
    out->blinds = strcmp(name, "cuGraphLaunch") == 0 || strcmp(name, "clEnqueueNativeKernel") == 0;
    return true;
}

const Prototype *prototypes_get(Process *process, uint32_t string) {
    Prototype *prototype = map_get(&process->trace->prototypes, string);
    const char *text = prototype ? NULL : map_get(&process->strings, string);
    if (text && (prototype = store_entry(process->analysis, &process->trace->prototypes, string,
                                         sizeof *prototype)))
        parse(process->analysis, text, prototype);
    return prototype && prototype->total ? prototype : NULL;
}
