/* Puts a call to src/device/probe_ptx.cu beside each access, for a memory trace. A function's
 * hidden parameter has its kernel's watch for a state, and its sheet for a stamp. */
#include "device/probe.h"
#include "ptx/passes/routine.h"

enum { MATRIX_ROWS = 8, MATRIX_ROW_BYTES = 16, BANK_BYTES = 4, MOST_MODELS = 64 };

/* Pasted probes make a kernel several times faster, and as much slower to compile. */
enum { MOST_PASTED_IN_FUNCTION = 400, MOST_PASTED = 2000 };

typedef struct {
    unsigned bits;
    Operand value;
} Argument;

static const struct {
    const char *routine;
    enum GvSpace first, last;
    const char *quickly;
} spaces[] = {
    [PTX_GENERIC] = {"__gpuvet_generic", GV_GLOBAL, GV_LOCAL, NULL},
    [PTX_GLOBAL] = {"__gpuvet_global", GV_GLOBAL, GV_GLOBAL, global_pasted},
    [PTX_SHARED] = {"__gpuvet_shared", GV_SHARED, GV_SHARED, shared_pasted},
    [PTX_LOCAL] = {"__gpuvet_local", GV_LOCAL, GV_LOCAL, NULL},
    [PTX_CONST] = {"__gpuvet_constant", GV_CONSTANT, GV_CONSTANT, constant_pasted},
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

/* Whether the totals of `probe` must be those of an earlier one in its block. Constant memory has
 * no costs, and moving all lanes by whole words changes no bank conflict. */
static bool costs_the_same(const Probe *probe, const Probe *model) {
    const Check *own = &probe->check, *other = &model->check;
    if (own->statement->guard || own->access.amount || probe->lanes != model->lanes ||
        own->access.space != other->access.space)
        return false;
    return own->access.space == PTX_CONST ||
           (own->base && own->base == other->base && own->access.align == other->access.align &&
            (own->offset - other->offset) % BANK_BYTES == 0);
}

/* Returns an earlier probe that counts for this one too, or NULL. */
static const Probe *find_model(Routine *routine, const Probe *probe) {
    const Check *own = &probe->check;
    if (routine->models.count &&
        (*routine->models.items)->check.statement->block != own->statement->block)
        routine->models.count = 0;
    VEC_EACH (model, &routine->models)
        if (costs_the_same(probe, *model))
            return *model;
    if (!routine->pass->options->probing->sends && !own->statement->guard && !own->access.amount &&
        (own->access.space == PTX_SHARED || own->access.space == PTX_CONST) &&
        routine->models.count < MOST_MODELS)
        arena_push(routine->arena, &routine->models, probe);
    return NULL;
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
    Probe *probe = &note->probes[note->probe_count];
    *probe = (Probe){{statement, .access = access, .base = ptx_value(access.address),
                      .offset = access.address->offset},
                     GV_PROBE_WORD(place, access.kind, access.align),
                     wanted,
                     .lanes = lanes};
    const Probe *model = find_model(routine, probe);
    note->probe_count += !model;
    ManifestProbe site = {survey_place(routine, statement, ptx_origin(function, access.address)),
                          function->is_kernel ? 0 : survey_name(routine, function->symbol),
                          instruction,
                          add_text(routine, statement),
                          access.align,
                          spaces[access.space].first,
                          access.kind,
                          model ? place - GV_PROBE_PLACE(model->word) : 0};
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

/* `arguments` end in a zeroed one. */
static void call(Routine *routine, const char *name, const Argument *arguments) {
    const char *list = "";
    Operand past = emit_new_label(routine);
    emit(routine, "@!%s bra.uni %s; {", routine->is_watched, past);
    for (int i = 0; arguments[i].bits; i++) {
        emit(routine, ".param .b%u __gv%d; st.param.b%u [__gv%d], %s;", arguments[i].bits, i,
             arguments[i].bits, i, arguments[i].value);
        list = arena_printf(routine->arena, "%s%s__gv%d", list, i ? ", " : "", i);
    }
    emit(routine, "call.uni %s, (%s); }", name, list);
    emit_label(routine, past);
}

/* The host numbers its loose entries in the same way. */
static void bind_arguments(Routine *routine) {
    int64_t nth = 0;
    call(routine, "__gpuvet_shape", (Argument[]){{64, routine->watch}, {0}});
    VEC_EACH (each, &routine->function->parameters) {
        if (opencl_pointer_kind(routine->pass, *each) != POINTER_TO_BUFFER)
            continue;
        Operand number = emit_number(routine, nth++);
        if ((*each)->target == PTX_CONST)
            continue;
        Operand pointer =
            emit_value(routine, 64, "ld.param.u64", "[%s]", emit_name(routine, *each));
        call(routine, "__gpuvet_bind",
             (Argument[]){{64, routine->watch}, {32, number}, {64, pointer}, {0}});
    }
}

/* Pastes src/device/probe_start.cu, which also sets the registers of probe_quick.cu. */
static void find_watch(Routine *routine) {
    bool is_kernel = routine->function->is_kernel;
    Operand first = runtime_field(routine, offsetof(GvHidden, stamp));
    Operand second =
        runtime_field(routine, is_kernel ? offsetof(GvHidden, link) : offsetof(GvHidden, state));
    emit(routine, ".reg .b64 %%gvq_first, %%gvq_second, %%gvq_entries;");
    emit(routine, ".reg .b32 %%gvq_is_kernel, %%gvq_entry_count, %%gvq_lane, %%gvq_copy;");
    emit(routine,
         "mov.b32 %%gvq_is_kernel, %d; mov.b64 %%gvq_first, %s; mov.b64 %%gvq_second, %s; {",
         is_kernel, first, second);
    text_puts(emit_text(routine), start_pasted);
    emit(routine, "$gvq_returned: }");
    routine->sheet = "%gvq_first";
    routine->watch = "%gvq_second";
    routine->is_watched = emit_or_if(routine, NULL, "ne", "u64", routine->sheet, "0");
}

void probes_prologue(Routine *routine) {
    Pass *pass = routine->pass;
    routine->pastes = !pass->options->probing->sends &&
                      routine->probe_count <= MOST_PASTED_IN_FUNCTION &&
                      pass->pasted_probes + routine->probe_count <= MOST_PASTED;
    pass->pasted_probes += routine->pastes ? routine->probe_count : 0;
    if (routine->probe_count)
        joins_plan(routine);
    find_watch(routine);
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

/* Takes a routine's arguments. Returns the label that it goes to if the call is not needed, or
 * NULL. */
static Operand paste(Routine *routine, const char *body, const Argument *arguments) {
    static const char *const names[] = {"sheet", "word", "address", "happens"};
    if (!body || !routine->pastes)
        return NULL;
    Operand slow = emit_new_label(routine), done = emit_new_label(routine);
    emit(routine, "@%s bra %s;",
         emit_value(routine, 1, "setp.ne.or.s32", "%s, -1, !%s", routine->present,
                    routine->is_watched),
         slow);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        emit(routine, "%s.reg .b%u %%gvq_%s; mov.b%u %%gvq_%s, %s;", i ? "" : "{ ",
             arguments[i + 1].bits, names[i], arguments[i + 1].bits, names[i],
             arguments[i + 1].value);
    text_puts(emit_text(routine), body);
    emit(routine, "$gvq_counted: bra %s; $gvq_returned: }", done);
    emit_label(routine, slow);
    return done;
}

static unsigned address_bits(const PtxAccess *access) {
    return access->space <= PTX_GLOBAL ? 64 : 32;
}

/* Copies what the access may overwrite. */
static void prepare_probe(Routine *routine, Probe *probe) {
    const PtxAccess *access = &probe->check.access;
    Operand happens = guard_condition(routine, &probe->check);
    if (probe->lanes) {
        Operand gives =
            emit_or_if(routine, NULL, "lt", "u32", emit_value(routine, 32, "mov.u32", "%%laneid"),
                       emit_number(routine, probe->lanes));
        happens = happens ? emit_value(routine, 1, "and.pred", "%s, %s", happens, gives) : gives;
    }
    probe->wanted = emit_number(routine, probe->spaces);
    if (happens)
        probe->wanted = emit_value(routine, 32, "selp.b32", "%s, 0, %s", probe->wanted, happens);
    unsigned bits = address_bits(access);
    probe->address = emit_value(routine, bits, bits == 64 ? "mov.b64" : "mov.b32", "%s",
                                address_of(routine, access, bits));
}

static void emit_probe(Routine *routine, const Probe *probe) {
    const PtxAccess *access = &probe->check.access;
    Argument arguments[] = {{64, routine->watch},
                            {64, routine->sheet},
                            {32, emit_number(routine, probe->word)},
                            {address_bits(access), probe->address},
                            {32, probe->wanted},
                            {32, joins_present(routine)},
                            {0}};
    Operand done = paste(routine, spaces[access->space].quickly, arguments);
    call(routine, spaces[access->space].routine, arguments);
    if (done)
        emit_label(routine, done);
}

/* A load goes first, so that its probe runs while it is under way. */
void probes_before(Routine *routine, const PtxStatement *statement) {
    const Note *note = note_of(routine, statement);
    for (unsigned i = 0; i < note->probe_count; i++) {
        prepare_probe(routine, &note->probes[i]);
        if (!ptx_does(statement, OP_LD))
            emit_probe(routine, &note->probes[i]);
    }
    routine->may_be_apart |= joins_may_wait(statement);
}

void probes_after(Routine *routine, const PtxStatement *statement) {
    const Note *note = note_of(routine, statement);
    if (note->probe_count && ptx_does(statement, OP_LD))
        emit_probe(routine, note->probes);
}

void probes_define(const Pass *pass, Text *out) {
    bool sends = pass->options->probing->sends;
    text_puts(out, sends ? full_runtime : totals_runtime);
    if (sends && pass->module.is_opencl)
        text_puts(out, flush_runtime);
}
