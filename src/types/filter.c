/* Matches kernels by parts of their names. */
#include "types/filter.h"

#include <stdlib.h>

KernelFilter filter_parse(Span line) {
    const char *colon = memrchr(line.data, ':', line.size);
    const char *end = line.data + line.size;
    if (!colon || colon + 1 == end || colon + 1 + strspn(colon + 1, "0123456789") != end)
        return (KernelFilter){.text = line};
    return (KernelFilter){.text = {line.data, (size_t)(colon - line.data)},
                          .only = strtoull(colon + 1, NULL, 10)};
}

/* Names are mangled, so "blas::scale" is looked for as "blas" and, after it, "scale". */
bool filter_matches(const char *symbol, Span text) {
    const char *name = symbol;
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        const char *scope = memmem(at, (size_t)(end - at), "::", 2);
        size_t size = (size_t)((scope ? scope : end) - at);
        name = memmem(name, strlen(name), at, size);
        if (!name)
            return false;
        name += size;
        at = scope ? scope + 2 : end;
    }
    return true;
}
