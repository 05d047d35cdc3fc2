/* Looks addresses up with elfutils, one session for each file. */
#include "symbols/symbols.h"

#include "base/text.h"
#include "symbols/source.h"
#include "types/demangle.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_BUILD_ID = 64, DEEPEST_SCOPE = 128 };

struct Binary {
    char *path;
    unsigned char build_id[LONGEST_BUILD_ID];
    size_t id_size;
    bool opened;
    Dwfl *session;
    Dwfl_Module *module; /* NULL if the file cannot be used */
    Map frames;          /* address to the innermost Entry */
};

typedef struct Entry Entry;
struct Entry {
    Frame frame; /* first, so that a Frame is its Entry */
    char *function, *file;
    Entry *caller;
    Dwarf_Die die; /* of the function; `addr` is NULL if there is none */
};

Binary *symbols_binary(Symbols *symbols, const char *path, const void *build_id, size_t id_size) {
    id_size = MIN(id_size, LONGEST_BUILD_ID);
    uint64_t key = hash_bytes(path, strlen(path), hash_bytes(build_id, id_size, 0));
    Binary *binary = map_get(&symbols->binaries, key);
    if (binary)
        return binary;
    char *copy = strdup(path);
    binary = calloc(1, sizeof *binary);
    if (!copy || !binary || !map_put(&symbols->binaries, key, binary)) {
        free(copy);
        free(binary);
        return NULL;
    }
    *binary = (Binary){.path = copy, .id_size = id_size};
    memcpy(binary->build_id, build_id, id_size);
    return binary;
}

static bool has_build_id(Dwfl_Module *module, const Binary *binary) {
    const unsigned char *id;
    GElf_Addr where;
    int size = dwfl_module_build_id(module, &id, &where);
    return size >= (int)binary->id_size && memcmp(id, binary->build_id, binary->id_size) == 0;
}

static void open_binary(Binary *binary) {
    static const Dwfl_Callbacks callbacks = {
        .find_debuginfo = dwfl_standard_find_debuginfo,
        .section_address = dwfl_offline_section_address,
    };
    /* The only switch that elfutils has for its downloads. */
    unsetenv("DEBUGINFOD_URLS");
    binary->opened = true;
    binary->session = dwfl_begin(&callbacks);
    int fd = binary->session ? source_open_regular(binary->path) : -1;
    if (fd < 0)
        return;
    Dwfl_Module *module = dwfl_report_elf(binary->session, "", binary->path, fd, 0, true);
    dwfl_report_end(binary->session, NULL, NULL);
    if (!module)
        close(fd);
    else if (!binary->id_size || has_build_id(module, binary))
        binary->module = module;
}

/* clang writes no index of addresses, so the units may have to be tried in turn. */
static bool find_unit(Dwarf *dwarf, Dwarf_Addr pc, Dwarf_Die *unit) {
    if (dwarf_addrdie(dwarf, pc, unit) && dwarf_haspc(unit, pc) == 1)
        return true;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, unit, NULL) == 0;)
        if (dwarf_haspc(unit, pc) == 1)
            return true;
    return false;
}

typedef struct {
    Dwarf_Addr pc;
    Dwarf_Die unit;
    Dwarf_Die functions[DEEPEST_SCOPE]; /* the real one, then those inlined into it */
    size_t count;
} Scopes;

static int try_function(Dwarf_Die *die, void *data) {
    Scopes *scopes = data;
    if (dwarf_haspc(die, scopes->pc) != 1)
        return DWARF_CB_OK;
    scopes->functions[scopes->count++] = *die;
    return DWARF_CB_ABORT;
}

static void find_functions(Scopes *scopes) {
    dwarf_getfuncs(&scopes->unit, try_function, scopes, 0);
    Dwarf_Die die;
    bool more = scopes->count && dwarf_child(&scopes->functions[0], &die) == 0;
    while (more && scopes->count < DEEPEST_SCOPE) {
        bool inside = dwarf_haspc(&die, scopes->pc) == 1;
        if (inside && dwarf_tag(&die) == DW_TAG_inlined_subroutine)
            scopes->functions[scopes->count++] = die;
        more = (inside ? dwarf_child(&die, &die) : dwarf_siblingof(&die, &die)) == 0;
    }
}

static const char *string_attribute(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

static void set_place(Entry *entry, Dwarf_Die *unit, const char *file, Dwarf_Word line) {
    if (!file || !line)
        return;
    const char *folder = string_attribute(unit, DW_AT_comp_dir);
    Text path = {0};
    if (*file != '/' && folder && *folder == '/')
        text_printf(&path, "%s/", folder);
    text_puts(&path, file);
    entry->frame.file = entry->file = path.data;
    entry->frame.line = (uint32_t)line;
}

/* A frame is where the next one was inlined, and the innermost is where the line table says. */
static void locate(Entry *entry, Scopes *scopes, size_t depth) {
    if (depth + 1 < scopes->count) {
        Dwarf_Die *callee = &scopes->functions[depth + 1];
        Dwarf_Word index = number_attribute(callee, DW_AT_call_file);
        Dwarf_Files *files;
        if (dwarf_getsrcfiles(&scopes->unit, &files, NULL) == 0)
            set_place(entry, &scopes->unit, dwarf_filesrc(files, index, NULL, NULL),
                      number_attribute(callee, DW_AT_call_line));
        return;
    }
    Dwarf_Line *row = dwarf_getsrc_die(&scopes->unit, scopes->pc);
    int line;
    if (row && dwarf_lineno(row, &line) == 0 && line > 0)
        set_place(entry, &scopes->unit, dwarf_linesrc(row, NULL, NULL), (Dwarf_Word)line);
}

/* elfutils falls back on the nearest symbol, which in a stripped file is another function's. */
static const char *covering_symbol(Dwfl_Module *module, GElf_Addr pc, uint64_t *within) {
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name = dwfl_module_addrinfo(module, pc, &offset, &symbol, NULL, NULL, NULL);
    name = name && offset < symbol.st_size ? name : NULL;
    *within = name ? offset : 0;
    return name;
}

static void set_function(Entry *entry, const char *symbol) {
    if (!symbol && entry->die.addr)
        symbol = string_attribute(&entry->die, DW_AT_linkage_name);
    if (!symbol && entry->die.addr)
        symbol = string_attribute(&entry->die, DW_AT_name);
    entry->frame.symbol = symbol;
    if (!symbol)
        return;
    /* Drop a symbol's version, and the suffix of a compiler's clone. */
    char *stem = strndup(symbol, strcspn(symbol, ".@"));
    entry->frame.function = entry->function = stem ? demangle(stem, DEMANGLE_NAME) : NULL;
    free(stem);
}

static void free_entries(Entry *entry) {
    while (entry) {
        Entry *caller = entry->caller;
        free(entry->function);
        free(entry->file);
        free(entry);
        entry = caller;
    }
}

static Entry *look_up(Binary *binary, uint64_t address) {
    /* A return address is one past the call, which may be the next line or function. */
    GElf_Addr pc = address - 1;
    Dwarf_Addr bias = 0;
    Dwarf *dwarf = binary->module ? dwfl_module_getdwarf(binary->module, &bias) : NULL;
    Scopes scopes = {.pc = pc - bias};
    bool described = dwarf && find_unit(dwarf, scopes.pc, &scopes.unit);
    if (described)
        find_functions(&scopes);

    Entry *inner = NULL;
    for (size_t depth = 0; depth < MAX(scopes.count, 1); depth++) {
        Entry *entry = malloc(sizeof *entry);
        if (!entry) {
            free_entries(inner);
            return NULL;
        }
        *entry = (Entry){.caller = inner, .die = scopes.functions[depth]};
        entry->frame = (Frame){.module = binary->path,
                               .address = address,
                               .stale = !binary->module,
                               .caller = inner ? &inner->frame : NULL};
        set_function(entry, !depth && binary->module
                                ? covering_symbol(binary->module, pc, &(uint64_t){0})
                                : NULL);
        if (described)
            locate(entry, &scopes, depth);
        inner = entry;
    }
    return inner;
}

const Frame *symbols_frame(Binary *binary, uint64_t address) {
    address = MAX(address, 1);
    Entry *entry = map_get(&binary->frames, address);
    if (entry)
        return &entry->frame;
    if (!binary->opened)
        open_binary(binary);
    entry = look_up(binary, address);
    if (entry && map_put(&binary->frames, address, entry))
        return &entry->frame;
    free_entries(entry);
    return NULL;
}

const char *symbols_variable(Binary *binary, uint64_t address, uint64_t *offset) {
    if (!binary->opened)
        open_binary(binary);
    return binary->module ? covering_symbol(binary->module, address, offset) : NULL;
}

bool symbols_has_lines(Binary *binary) {
    Dwarf_Addr bias;
    if (!binary->opened)
        open_binary(binary);
    return binary->module && dwfl_module_getdwarf(binary->module, &bias);
}

const char *symbols_parameter(const Frame *frame, size_t index) {
    Dwarf_Die function = ((const Entry *)frame)->die, die;
    Dwarf_Attribute attribute;
    if (!function.addr)
        return NULL;
    /* An inlined copy may list its parameters in any order. */
    if (dwarf_formref_die(dwarf_attr(&function, DW_AT_abstract_origin, &attribute), &die))
        function = die;
    for (int end = dwarf_child(&function, &die); !end; end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_GNU_formal_parameter_pack)
            break;
        if (dwarf_tag(&die) == DW_TAG_formal_parameter && index-- == 0)
            return string_attribute(&die, DW_AT_name);
    }
    return NULL;
}

void symbols_free(Symbols *symbols) {
    size_t at = 0;
    for (MapEntry *slot; (slot = map_next(&symbols->binaries, &at));) {
        Binary *binary = slot->value;
        size_t cursor = 0;
        for (MapEntry *frame; (frame = map_next(&binary->frames, &cursor));)
            free_entries(frame->value);
        map_free(&binary->frames);
        dwfl_end(binary->session);
        free(binary->path);
        free(binary);
    }
    map_free(&symbols->binaries);
}
