/* The sources that a program was made from, and the lines in them. */
#include "base/parts.h"
#include "opencl/inline/twins.h"

#include <ctype.h>

void units_add(Text *units, Unit unit) {
    parts_add(units, unit.name);
    parts_add(units, unit.text);
    parts_add(units, unit.bitcode);
}

bool units_next(Span *rest, Unit *unit) {
    return parts_next(rest, &unit->name) && parts_next(rest, &unit->text) &&
           parts_next(rest, &unit->bitcode);
}

bool units_is_unnamed(const char *file) {
    return strcmp(basename(file), "<kernel>") == 0;
}

static Span last_part(Span path) {
    const char *slash = memrchr(path.data, '/', path.size);
    return slash ? (Span){slash + 1, (size_t)(path.data + path.size - slash - 1)} : path;
}

static const char *skip_blanks(const char *at, const char *end) {
    while (at < end && isblank((unsigned char)*at))
        at++;
    return at;
}

/* directive = "#" "line"? number string?. Sets the place of the line that follows one. */
static bool follow_directive(Span line, Span *file, uint32_t *number) {
    const char *end = line.data + line.size, *at = skip_blanks(line.data, end);
    if (at == end || *at != '#')
        return false;
    at = skip_blanks(at + 1, end);
    if (span_starts((Span){at, (size_t)(end - at)}, "line"))
        at = skip_blanks(at + strlen("line"), end);
    if (at == end || !isdigit((unsigned char)*at))
        return false;
    for (*number = 0; at < end && isdigit((unsigned char)*at); at++)
        *number = *number * 10 + (uint32_t)(*at - '0');
    at = skip_blanks(at, end);
    const char *close = at < end && *at == '"' ? memchr(at + 1, '"', (size_t)(end - at - 1)) : NULL;
    if (close)
        *file = last_part((Span){at + 1, (size_t)(close - at - 1)});
    return true;
}

Span units_line(Span units, const char *file, uint32_t line) {
    Span found = {0}, wanted = last_part(span_of(file));
    for (Unit unit; units_next(&units, &unit);) {
        bool is_source = span_starts(unit.name, "<source");
        Span name = is_source && units_is_unnamed(file) ? wanted : last_part(unit.name);
        const char *end = unit.text.data + unit.text.size;
        uint32_t number = 1;
        for (const char *at = unit.text.data, *next; at < end; at = next + 1) {
            next = memchr(at, '\n', (size_t)(end - at));
            next = next ? next : end;
            Span text = {at, (size_t)(next - at)};
            if (follow_directive(text, &name, &number) || number++ != line ||
                !span_equal(name, wanted))
                continue;
            if (found.data && !span_equal(found, text))
                return (Span){0};
            found = text;
        }
    }
    return found;
}
