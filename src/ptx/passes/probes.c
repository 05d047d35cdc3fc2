/* Puts a call to src/device/probe_ptx.cu before each access, for a memory trace. A function's
 * hidden parameter has its kernel's watch for a state, and its sheet for a stamp. */
#include "device/probe.h"
#include "ptx/passes/routine.h"

enum { MATRIX_ROWS = 8, MATRIX_ROW_BYTES = 16 };

typedef struct {
    unsigned bits;
    Operand value;
} Argument;

static const struct {
    const char *routine;
    enum GvSpace first, last;
} spaces[] = {
    [PTX_GENERIC] = {"__gpuvet_generic", GV_GLOBAL, GV_LOCAL},
    [PTX_GLOBAL] = {"__gpuvet_global", GV_GLOBAL, GV_GLOBAL},
    [PTX_SHARED] = {"__gpuvet_shared", GV_SHARED, GV_SHARED},
    [PTX_LOCAL] = {"__gpuvet_local", GV_LOCAL, GV_LOCAL},
    [PTX_CONST] = {"__gpuvet_constant", GV_CONSTANT, GV_CONSTANT},
};

/* The first lanes of ldmatrix and stmatrix give the address of a row each. Returns how many. */
static unsigned describe_matrix(const PtxStatement *statement, PtxAccess *out) {
    bool loads = ptx_is(statement->name, "ldmatrix");
    if ((!loads && !ptx_is(statement->name, "stmatrix")) || !ptx_has(statement, ".m8n8") ||
        statement->operand_count < 2 || statement->operands[loads].kind != OPERAND_ADDRESS)
        return 0;
    *out = (PtxAccess){&statement->operands[loads],
                       NULL,
                       ptx_space(statement, 0),
                       loads ? GV_READ : GV_WRITE,
                       MATRIX_ROW_BYTES,
                       MATRIX_ROW_BYTES};
    return MATRIX_ROWS * (ptx_has(statement, ".x4") ? 4 : ptx_has(statement, ".x2") ? 2 : 1);
}

static bool is_readable(const PtxAccess *access) {
    const PtxSymbol *base = access->address->base ? access->address->base->symbol : NULL;
    if (access->space >= COUNT_OF(spaces) || access->align > GV_SECTOR)
        return false;
    if (!base)
        return !access->address->base;
    return base->kind == SYMBOL_REGISTER
               ? base->bits == 32 || base->bits == 64
               : base->kind == SYMBOL_VARIABLE && base->space < COUNT_OF(spaces);
}

static uint32_t add_text(Routine *routine, const PtxStatement *statement) {
    char *text =
        arena_new(routine->arena, char, ptx_span(statement->first, statement->end).size + 1);
    size_t size = 0;
    for (const PtxToken *token = statement->first; token < statement->end - 1; token++) {
        if (size && token[-1].text + token[-1].size != token->text)
            text[size++] = ' ';
        memcpy(text + size, token->text, token->size);
        size += token->size;
    }
    return manifest_add_string(routine->pass->manifest, (Span){text, size});
}

static void add_probe(Routine *routine, PtxStatement *statement, PtxAccess access, unsigned lanes) {
    Manifest *manifest = routine->pass->manifest;
    const PtxFunction *function = routine->function;
    uint32_t instruction = routine->instructions++, wanted = 0;
    for (unsigned space = spaces[access.space].first; space <= spaces[access.space].last; space++)
        wanted |= probing_wants(routine->pass->options->probing, instruction, space) << space;
    if (!wanted)
        return;
    if (!routine->probe_count)
        routine->first_probe = (uint32_t)manifest->probes.count;
    uint32_t place = routine->probe_count +
                     (function->is_kernel ? manifest->facts.function_probes : routine->first_probe);
    Note *note = note_of(routine, statement);
    note->probes[note->probe_count++] = (Probe){{statement, .access = access},
                                                GV_PROBE_WORD(place, access.kind, access.align),
                                                wanted,
                                                lanes};
    ManifestProbe site = {
        survey_place(routine, statement, ptx_origin(function, access.address)),
        function->is_kernel ? 0 : manifest_add_string(manifest, function->symbol->name),
        instruction,
        add_text(routine, statement),
        access.align,
        spaces[access.space].first,
        access.kind};
    for (; site.space <= spaces[access.space].last; site.space++, routine->probe_count++)
        if (manifest->probes.count == GV_MOST_PROBES || !vec_push(&manifest->probes, site))
            arena_fail(routine->arena, "the module has too many memory accesses");
}

void probes_survey(Routine *routine, PtxStatement *statement) {
    PtxAccess accesses[PTX_MOST_ACCESSES];
    unsigned count = ptx_accesses(statement, accesses);
    unsigned lanes = count ? 0 : describe_matrix(statement, accesses);
    count += lanes > 0;
    const char *undescribed = count ? NULL : ptx_undescribed(routine->arena, statement);
    if (undescribed)
        survey_uncovered(routine, undescribed);
    if (count)
        note_of(routine, statement)->probes = arena_new(routine->arena, Probe, count);
    /* A copy reads before it writes. */
    while (count--) {
        routine->covered += is_readable(&accesses[count]);
        if (is_readable(&accesses[count]))
            add_probe(routine, statement, accesses[count], lanes);
        else
            survey_uncovered(routine, "access with an unusual address");
    }
}

/* `arguments` end in a zeroed one. `result` is a register of 64 bits, or NULL. */
static void call(Routine *routine, const char *name, const Argument *arguments, Operand result) {
    const char *list = "";
    Operand past = routine->is_watched ? emit_new_label(routine) : NULL;
    if (past)
        emit(routine, "@!%s bra.uni %s;", routine->is_watched, past);
    emit(routine, "{%s", result ? " .param .b64 __gv;" : "");
    for (int i = 0; arguments[i].bits; i++) {
        emit(routine, ".param .b%u __gv%d; st.param.b%u [__gv%d], %s;", arguments[i].bits, i,
             arguments[i].bits, i, arguments[i].value);
        list = arena_printf(routine->arena, "%s%s__gv%d", list, i ? ", " : "", i);
    }
    emit(routine, "call.uni %s%s, (%s);", result ? "(__gv), " : "", name, list);
    if (result)
        emit(routine, "ld.param.b64 %s, [__gv];", result);
    emit(routine, "}");
    if (past)
        emit_label(routine, past);
}

/* The host numbers its loose entries in the same way. */
static void bind_arguments(Routine *routine) {
    int64_t nth = 0;
    call(routine, "__gpuvet_shape", (Argument[]){{64, routine->watch}, {0}}, NULL);
    VEC_EACH (each, &routine->function->parameters) {
        if (opencl_pointer_kind(routine->pass, *each) != POINTER_TO_BUFFER)
            continue;
        Operand number = emit_number(routine, nth++);
        if ((*each)->target == PTX_CONST)
            continue;
        Operand pointer =
            emit_value(routine, 64, "ld.param.u64", "[%s]", emit_name(routine, *each));
        call(routine, "__gpuvet_bind",
             (Argument[]){{64, routine->watch}, {32, number}, {64, pointer}, {0}}, NULL);
    }
}

void probes_prologue(Routine *routine) {
    routine->watch = runtime_field(routine, offsetof(GvHidden, state));
    routine->sheet = runtime_field(routine, offsetof(GvHidden, stamp));
    if (routine->function->is_kernel) {
        Operand link = runtime_field(routine, offsetof(GvHidden, link));
        call(routine, "__gpuvet_watch", (Argument[]){{64, routine->sheet}, {64, link}, {0}},
             routine->watch);
        call(routine, "__gpuvet_sheet", (Argument[]){{64, routine->watch}, {0}}, routine->sheet);
    }
    routine->is_watched = emit_or_if(routine, NULL, "ne", "u64", routine->sheet, "0");
    if (routine->function->is_kernel && routine->pass->module.is_opencl)
        bind_arguments(routine);
}

static Operand address_of(Routine *routine, const PtxAccess *access, unsigned bits) {
    static const char *const generic[] = {[PTX_GLOBAL] = "cvta.global.u64",
                                          [PTX_SHARED] = "cvta.shared.u64",
                                          [PTX_LOCAL] = "cvta.local.u64",
                                          [PTX_CONST] = "cvta.const.u64"};
    const PtxSymbol *base = access->address->base ? access->address->base->symbol : NULL;
    Operand start = base ? emit_name(routine, base) : "0";
    unsigned own = base && base->kind == SYMBOL_REGISTER ? base->bits : 64;
    if (!base || base->kind != SYMBOL_REGISTER)
        start = emit_value(routine, 64, base && !access->space ? generic[base->space] : "mov.u64",
                           "%s", start);
    return emit_resized(routine, emit_plus(routine, own, start, access->address->offset), own,
                        bits);
}

static void emit_probe(Routine *routine, const Probe *probe) {
    const PtxAccess *access = &probe->check.access;
    Operand happens = guard_condition(routine, &probe->check);
    if (probe->lanes) {
        Operand gives =
            emit_or_if(routine, NULL, "lt", "u32", emit_value(routine, 32, "mov.u32", "%%laneid"),
                       emit_number(routine, probe->lanes));
        happens = happens ? emit_value(routine, 1, "and.pred", "%s, %s", happens, gives) : gives;
    }
    Operand wanted = emit_number(routine, probe->spaces);
    if (happens)
        wanted = emit_value(routine, 32, "selp.b32", "%s, 0, %s", wanted, happens);
    unsigned bits = access->space <= PTX_GLOBAL ? 64 : 32;
    Argument arguments[] = {{64, routine->watch},
                            {64, routine->sheet},
                            {32, emit_number(routine, probe->word)},
                            {bits, address_of(routine, access, bits)},
                            {32, wanted},
                            {0}};
    call(routine, spaces[access->space].routine, arguments, NULL);
}

void probes_before(Routine *routine, const PtxStatement *statement) {
    const Note *note = note_of(routine, statement);
    for (unsigned i = 0; i < note->probe_count; i++)
        emit_probe(routine, &note->probes[i]);
}

void probes_define(const Pass *pass, Text *out) {
    bool sends = pass->options->probing->sends;
    text_puts(out, sends ? full_runtime : totals_runtime);
    if (sends && pass->module.is_opencl)
        text_puts(out, flush_runtime);
}
