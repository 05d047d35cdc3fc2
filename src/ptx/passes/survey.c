/* Lists a routine's accesses and calls, and counts what no check can cover. */
#include "ptx/passes/routine.h"

/* Offsets from one base stay below this, so that sums of them fit in 32 bits. */
enum { FARTHEST_OFFSET = 1 << 29 };

static void tally(const Routine *routine, Tallies *tallies, const char *name, uint32_t count) {
    spend(routine, tallies->count * (PTX_VISIT + strlen(name) / 16));
    VEC_EACH (known, tallies) {
        if (strcmp(known->name, name) == 0) {
            known->count += count;
            return;
        }
    }
    arena_push(routine->arena, tallies, (Tally){name, count});
}

void survey_uncovered(Routine *routine, const char *name) {
    tally(routine, &routine->uncovered, name, 1);
}

static const PtxFile *file_of(Pass *pass, const PtxLocation *location) {
    ptx_spend(&pass->module, 1 + pass->module.files.count / 2);
    VEC_EACH (file, &pass->module.files) {
        if (file->number == location->file)
            return file;
    }
    return NULL;
}

static bool is_toolkit_header(Span path) {
    static const char *const marks[] = {"-linux/include/", "/bin/../include/", "/usr/include/",
                                        "/nvidia/cu", "/cuda/include/"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (memmem(path.data, path.size, marks[i], strlen(marks[i])))
            return true;
    return false;
}

/* A fault in atomicAdd or __ldg is the fault of the line that uses it. */
static const PtxLocation *own_location(Pass *pass, const PtxStatement *statement) {
    for (const PtxLocation *at = statement->location; at; at = at->inlined_at) {
        const PtxFile *file = file_of(pass, at);
        ptx_spend(&pass->module, file ? file->path.size : 0);
        if (file && !is_toolkit_header(file->path))
            return at;
    }
    return NULL;
}

bool survey_blames_caller(const Routine *routine, const PtxStatement *statement) {
    return !routine->function->is_kernel && routine->pass->module.files.count &&
           !own_location(routine->pass, statement);
}

static void place_site(Pass *pass, const PtxStatement *statement, ManifestSite *site) {
    const PtxLocation *location = own_location(pass, statement);
    location = location ? location : statement->location;
    const PtxFile *file = location && location->line ? file_of(pass, location) : NULL;
    if (!file)
        return;
    uint32_t *name = &pass->file_names[file - pass->module.files.items];
    *name = *name ? *name : manifest_add_string(pass->manifest, file->path);
    site->file = *name;
    site->line = location->line;
}

uint32_t survey_name(Routine *routine, const PtxSymbol *symbol) {
    spend(routine, symbol->name.size);
    return manifest_add_string(routine->pass->manifest, symbol->name);
}

ManifestSite survey_place(Routine *routine, const PtxStatement *statement,
                          const PtxOrigin *origin) {
    ManifestSite site = {.kernel = routine->kernel_number};
    place_site(routine->pass, statement, &site);
    if (origin && origin->kind == ORIGIN_VARIABLE && origin->symbol->space != PTX_LOCAL)
        site.variable = survey_name(routine, origin->symbol);
    if (origin && origin->kind == ORIGIN_PARAMETER && routine->function->is_kernel)
        site.argument = (uint32_t)origin->symbol->parameter + 1;
    return site;
}

uint64_t survey_site(Routine *routine, const PtxStatement *statement, const PtxOrigin *origin) {
    Manifest *manifest = routine->pass->manifest;
    ManifestSite site = survey_place(routine, statement, origin);
    bool named = origin && origin->kind == ORIGIN_VARIABLE;
    uint64_t index = manifest->sites.count;
    if (index > GV_SITE_INDEX_MASK)
        arena_fail(routine->arena, "the module has too many memory accesses");
    if (!vec_push(&manifest->sites, site))
        arena_fail(routine->arena, "out of memory");
    return (uint64_t)manifest->facts.tag << GV_SITE_MODULE_SHIFT | index << GV_SITE_INDEX_SHIFT |
           (named ? GV_SITE_NAMED : 0) | (routine->pass->uses_heap ? GV_SITE_HEAP : 0);
}

static bool is_near(int64_t offset) {
    return offset > -FARTHEST_OFFSET && offset < FARTHEST_OFFSET;
}

/* Looks through added constants, so that neighbouring accesses share a base and a check. */
static void peel(const Routine *routine, Check *check) {
    check->base = ptx_value(check->access.address);
    check->offset = check->access.address->offset;
    while (ptx_is_stable(check->base)) {
        const PtxStatement *step = ptx_step_back(check->base);
        int64_t added = 0;
        if (!ptx_does(step, OP_MOV) &&
            !(ptx_does(step, OP_ADD) && ptx_constant(&step->operands[2], &added)))
            return;
        PtxValue *inner = ptx_value(&step->operands[1]);
        if (!ptx_is_stable(inner) || !is_near(added) || !is_near(check->offset + added) ||
            (check->origin && check->origin->kind == ORIGIN_VARIABLE &&
             ptx_value_origin(routine->function, inner) != check->origin))
            return;
        check->base = inner;
        check->offset += added;
    }
}

static bool is_proven(const Check *check) {
    const PtxOrigin *origin = check->origin;
    int64_t offset;
    if (!origin || origin->kind != ORIGIN_VARIABLE ||
        ptx_fixed_address(check->access.address, &offset) != origin->symbol)
        return false;
    return offset >= origin->offset && is_near(offset) &&
           (uint64_t)(offset - origin->offset) + check->access.size <= origin->size &&
           offset % check->access.align == 0 && origin->symbol->align >= check->access.align;
}

/* The name under which an access is counted if it cannot be checked; else NULL. */
static const char *obstacle(const Check *check) {
    const PtxAccess *access = &check->access;
    const PtxToken *base = access->address->base;
    if (check->origin && check->origin->kind == ORIGIN_HIDDEN)
        return "access to " HIDDEN_MEMORY;
    /* A lookup finds no bounds in these spaces. */
    if ((!check->origin || check->origin->kind == ORIGIN_LOADED) &&
        (access->space == PTX_LOCAL || access->space == PTX_CONST))
        return "access to a local or constant array of unknown origin";
    bool readable = !base || (base->value ? base->symbol->bits == 32 || base->symbol->bits == 64
                                          : check->origin != NULL);
    return readable && is_near(access->address->offset) ? NULL : "access with an unusual address";
}

static void survey_accesses(Routine *routine, PtxStatement *statement) {
    PtxAccess accesses[PTX_MOST_ACCESSES];
    unsigned count = ptx_accesses(statement, accesses);
    const char *undescribed = count ? NULL : ptx_undescribed(routine->arena, statement);
    if (undescribed)
        survey_uncovered(routine, undescribed);
    Note *note = note_of(routine, statement);
    note->checks = count ? arena_new(routine->arena, Check, count) : NULL;
    for (const PtxAccess *access = accesses; access < accesses + count; access++) {
        Check check = {statement, *access,
                       .origin = ptx_origin(routine->function, access->address)};
        if (obstacle(&check)) {
            survey_uncovered(routine, obstacle(&check));
            continue;
        }
        routine->covered++;
        if (!routine->pass->options->no_shortcuts && is_proven(&check))
            continue;
        peel(routine, &check);
        check.site = survey_site(routine, statement, check.origin) |
                     (uint64_t)access->kind << GV_SITE_ACCESS_SHIFT |
                     (uint64_t)__builtin_ctz(access->align) << GV_SITE_ALIGN_SHIFT;
        note->checks[note->check_count++] = check;
    }
}

static void survey_call(Routine *routine, PtxStatement *call) {
    const PtxSymbol *callee = ptx_callee(call)->first->symbol;
    if (!callee)
        arena_fail(routine->arena, "a call to a function that is not declared");
    if (routine_of(callee)) {
        arena_push(routine->arena, &routine->callees, routine_of(callee));
        arena_push(routine->arena, &routine_of(callee)->callers, (Call){routine, call});
    } else if (!callee->is_extern) {
        routine->calls_indirectly = true;
    }
}

void survey_routine(Routine *routine) {
    VEC_EACH (statement, &routine->function->statements) {
        if (statement->kind != STATEMENT_INSTRUCTION || !statement->block->reachable)
            continue;
        /* Lanes may end in a function, so no probe before a call counts for one after it. */
        routine->models.count *= !ptx_does(statement, OP_CALL);
        if (ptx_does(statement, OP_CALL))
            survey_call(routine, statement);
        else if (routine->pass->options->probing)
            probes_survey(routine, statement);
        else
            survey_accesses(routine, statement);
    }
}

typedef VEC(Routine *) Routines;

static void visit(Routines *reached, const Routine *kernel, Routine *routine) {
    spend(kernel, PTX_VISIT);
    if (routine->visitor != kernel)
        arena_push(kernel->arena, reached, routine);
    routine->visitor = kernel;
}

static Routines reachable_from(Routine *kernel) {
    Routines reached = {0};
    visit(&reached, kernel, kernel);
    for (size_t i = 0; i < reached.count; i++) {
        const Routine *routine = reached.items[i];
        VEC_EACH (callee, &routine->callees) {
            visit(&reached, kernel, *callee);
        }
        if (!routine->calls_indirectly)
            continue;
        spend(kernel, kernel->pass->module.functions.count);
        VEC_EACH (function, &kernel->pass->module.functions) {
            if ((*function)->symbol->address_taken)
                visit(&reached, kernel, (*function)->pass);
        }
    }
    return reached;
}

void survey_coverage(Routine *kernel, ManifestKernel *out) {
    Routines reached = reachable_from(kernel);
    Tallies total = {0};
    VEC_EACH (routine, &reached) {
        out->covered += (*routine)->covered;
        VEC_EACH (part, &(*routine)->uncovered) {
            tally(kernel, &total, part->name, part->count);
        }
    }
    const char *list = "";
    VEC_EACH (part, &total) {
        spend(kernel, strlen(list) + strlen(part->name));
        list = arena_printf(kernel->arena, "%s%s%s %u", list, *list ? ", " : "", part->name,
                            part->count);
    }
    out->uncovered = manifest_add_string(kernel->pass->manifest, span_of(list));
}

/* Takes away the routines whose callees are all gone; what is left calls itself. */
bool survey_recursion(Pass *pass) {
    Routines finished = {0};
    VEC_EACH (function, &pass->module.functions) {
        Routine *routine = (*function)->pass;
        if (routine->calls_indirectly && !(*function)->is_kernel)
            return true;
        if (!routine->callees.count)
            arena_push(pass->arena, &finished, routine);
    }
    for (size_t i = 0; i < finished.count; i++) {
        const Routine *callee = finished.items[i];
        VEC_EACH (call, &callee->callers) {
            if (++call->caller->finished_callees == call->caller->callees.count)
                arena_push(pass->arena, &finished, call->caller);
        }
    }
    return finished.count < pass->module.functions.count;
}
