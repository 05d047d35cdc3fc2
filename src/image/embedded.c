/* Restores a cubin's copy of its PTX. ptxas ends each line with NUL, and blanks those that held
 * .loc and .file. Two tables lead from machine code to a PTX line and to a source line, and joining
 * them gives the directives back. */
#include "image/embedded.h"

#include "image/lines.h"

#include <ctype.h>

enum { MOST_LINES = 1 << 24 };

typedef struct {
    Span text;
    const LineRow *source; /* of this line's machine code */
    const LineRow *loc;    /* the directive to write on this line */
} Line;

typedef VEC(Line) Lines;

static size_t count_lines(Span text) {
    size_t count = 0;
    for (size_t at = 0; at < text.size; at++)
        count += !text.data[at];
    return count;
}

static bool split(Span text, Lines *lines) {
    for (size_t at = 0; at < text.size;) {
        Line line = {.text = {text.data + at, strnlen(text.data + at, text.size - at)}};
        if (!vec_push(lines, line))
            return false;
        at += line.text.size + 1;
    }
    return true;
}

static bool describe_same_code(const LineTable *a, const LineTable *b) {
    return a->ends.count && a->ends.count == b->ends.count &&
           memcmp(a->ends.items, b->ends.items, a->ends.count * sizeof *a->ends.items) == 0;
}

/* ptxas copies the octal escapes of a path as they are. */
static bool is_quotable(const char *text) {
    for (; text && (text = strpbrk(text, "\"\\\n\r")); text++)
        if (*text != '\\' || !span_octal((Span){text + 1, strnlen(text + 1, 3)}))
            return false;
    return true;
}

/* It also takes the last escape of a file's name for the end of the folder. That one follows
 * another, and is a later byte of a character in UTF-8. */
static const char *separator(const LineFile *file) {
    size_t size = strlen(file->folder);
    bool is_cut =
        size >= 4 && file->folder[size - 4] == '\\' && span_octal(span_of(file->name)) >> 6 == 2;
    return is_cut ? "\\" : "/";
}

static void forget_unquotable_files(LineTable *source) {
    VEC_EACH (file, &source->files)
        if (!is_quotable(file->folder) || !is_quotable(file->name))
            file->name = "";
}

static bool has_file(const LineTable *source, uint64_t number) {
    return number - 1 < source->files.count && *source->files.items[number - 1].name;
}

static bool starts_by(const LineRow *row, const LineRow *place) {
    return row->sequence < place->sequence ||
           (row->sequence == place->sequence && row->address <= place->address);
}

/* Of several source rows at one address, the last is the innermost of the inlined functions. */
static void join(const LineTable *ptx, const LineTable *source, Lines *lines) {
    size_t passed = 0;
    for (size_t i = 0; i < ptx->rows.count; i++) {
        const LineRow *row = &ptx->rows.items[i];
        while (passed < source->rows.count && starts_by(&source->rows.items[passed], row))
            passed++;
        const LineRow *match = passed ? &source->rows.items[passed - 1] : NULL;
        if (match && match->sequence == row->sequence && match->line <= INT32_MAX &&
            has_file(source, match->file) && row->line - 1 < lines->count &&
            !lines->items[row->line - 1].source)
            lines->items[row->line - 1].source = match;
    }
}

static Span without_comment(Span line) {
    const char *comment = memmem(line.data, line.size, "//", 2);
    line.size = comment ? (size_t)(comment - line.data) : line.size;
    while (line.size && isspace((unsigned char)line.data[line.size - 1]))
        line.size--;
    return line;
}

/* A blank line between statements gets the place of the first instruction after it that has one. */
static void place_directives(Lines *lines) {
    Line *blank = NULL;
    bool between_statements = false;
    VEC_EACH (line, lines) {
        Span code = without_comment(line->text);
        if (!line->text.size && between_statements)
            blank = line;
        if (!code.size)
            continue;
        between_statements = strchr(";{}:", code.data[code.size - 1]);
        if (memmem(code.data, code.size, ".entry", 6) || memmem(code.data, code.size, ".func", 5))
            blank = NULL;
        bool instruction = *code.data == '@' || isalpha((unsigned char)*code.data);
        if (blank && !blank->loc && instruction)
            blank->loc = line->source;
    }
}

static void write_files(const LineTable *source, Text *out) {
    for (size_t i = 0; i < source->files.count; i++) {
        const LineFile *file = &source->files.items[i];
        const char *folder = *file->name == '/' ? NULL : file->folder;
        if (has_file(source, i + 1))
            text_printf(out, ".file %zu \"%s%s%s\"\n", i + 1, folder ? folder : "",
                        folder ? separator(file) : "", file->name);
    }
}

static void write_lines(const Lines *lines, Text *out) {
    for (size_t i = 0; i < lines->count; i++) {
        const Line *line = &lines->items[i];
        if (line->loc)
            text_printf(out, ".loc %u %u 0", (unsigned)line->loc->file, (unsigned)line->loc->line);
        text_append(out, line->text.data, line->text.size);
        text_puts(out, "\n");
    }
}

bool embedded_ptx(const ElfFile *cubin, Text *out, Error *error) {
    Span text = elf_file_section(cubin, ".nv_debug_ptx_txt");
    if (count_lines(text) > MOST_LINES)
        return error_set(error, "the cubin's PTX has more than %d lines", MOST_LINES);
    Lines lines = {0};
    LineTable ptx = {0}, source = {0};
    out->failed |= !split(text, &lines);
    bool located = lines.count &&
                   lines_decode(elf_file_section(cubin, ".nv_debug_line_sass"), &ptx) &&
                   lines_decode(elf_file_section(cubin, ".debug_line"), &source) &&
                   describe_same_code(&ptx, &source);
    if (located) {
        forget_unquotable_files(&source);
        join(&ptx, &source, &lines);
        place_directives(&lines);
    }
    write_lines(&lines, out);
    if (located)
        write_files(&source, out);
    lines_free(&ptx);
    lines_free(&source);
    vec_free(&lines);
    return !out->failed || error_set(error, "cannot copy the cubin's PTX: out of memory");
}
