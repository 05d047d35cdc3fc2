/* Reads a cubin's symbols, or the declarations in PTX. */
#include "image/variables.h"

#include "image/elf.h"

#include <ctype.h>

enum { STT_CUDA_OBJECT = 13, MOST_NAME_BYTES = 64 << 20 };

static void add(Span name, Text *out) {
    static const char *const made[] = {"$",         ".",     "_ZTV",     "__unnamed",
                                       "__cudart_", "__nv_", "__PRETTY_"};
    for (size_t i = 0; i < COUNT_OF(made); i++)
        if (span_starts(name, made[i]))
            return;
    if (!name.size)
        return;
    text_append(out, name.data, name.size);
    text_append(out, "", 1);
}

static void list_symbols(const ElfFile *cubin, Text *out) {
    Span symbols = elf_file_section(cubin, ".symtab"), names = elf_file_section(cubin, ".strtab");
    Elf64_Sym symbol;
    /* Any number of symbols can share one long name. */
    for (size_t i = 1, read = 0; i < symbols.size / sizeof symbol && !out->failed; i++) {
        memcpy(&symbol, symbols.data + i * sizeof symbol, sizeof symbol);
        unsigned type = ELF64_ST_TYPE(symbol.st_info);
        if ((type == STT_OBJECT || type == STT_CUDA_OBJECT) && symbol.st_name < names.size) {
            const char *start = names.data + symbol.st_name;
            Span name = {start, strnlen(start, names.size - symbol.st_name)};
            out->failed = (read += name.size) > MOST_NAME_BYTES;
            add(name, out);
        }
    }
}

static const char *after_word(const char *at, const char *word) {
    at += strspn(at, " \t");
    return starts_with(at, word) && isspace((unsigned char)at[strlen(word)]) ? at + strlen(word)
                                                                             : NULL;
}

/* declaration = [linkage] (".global" | ".const") {attribute} name ("[" | "=" | ";") ... */
static void list_declaration(const char *line, Text *out) {
    static const char *const linkages[] = {".visible", ".weak", ".common"};
    for (size_t i = 0; i < COUNT_OF(linkages); i++)
        line = after_word(line, linkages[i]) ? after_word(line, linkages[i]) : line;
    if (!after_word(line, ".global") && !after_word(line, ".const"))
        return;
    const char *end = line + strcspn(line, "[=;\n");
    while (isspace((unsigned char)end[-1]))
        end--;
    const char *start = end;
    while (start > line && !isspace((unsigned char)start[-1]))
        start--;
    add((Span){start, (size_t)(end - start)}, out);
}

void image_variables(Span code, Text *out) {
    ElfFile cubin;
    if (elf_file_open(code, &cubin)) {
        list_symbols(&cubin, out);
        return;
    }
    for (const char *line = code.data; line; line = strchr(line, '\n'))
        list_declaration(line += *line == '\n', out);
}
