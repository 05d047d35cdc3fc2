/* Drives the bounds pass over a module, and writes everything outside the functions' bodies. */
#include "ptx/passes/reshape.h"
#include "ptx/passes/routine.h"

enum {
    OLDEST_VERSION = 62, /* that has all the instructions of the device's routines */
    PROBING_VERSION = 64,
    PROBING_TARGET = 70,

    FUNCTION_SLOTS = 8,
    PARAMETER_BYTES = 4096,
    LARGE_PARAMETER_BYTES = 32764, /* from PTX 8.1 and sm_70 */
};

static void review_function(Pass *pass, const PtxFunction *function) {
    PtxSymbol *symbol = function->symbol;
    symbol->is_extern =
        !symbol->function && (ptx_is(function->first, ".extern") || pass->module.is_opencl);
    pass->uses_heap |= ptx_heap_call(symbol) != NULL;
    pass->frees |= ptx_heap_call(symbol) && span_is(symbol->name, "free");
    if (ptx_heap_call(symbol) && symbol->address_taken)
        arena_fail(pass->arena, "it takes the address of malloc or free");
    if (function->is_kernel && symbol->address_taken)
        arena_fail(pass->arena, "its kernels are launched from the device");
    if (span_starts(symbol->name, "__gpuvet_"))
        arena_fail(pass->arena, "it has been instrumented already");
    VEC_EACH (parameter, &function->parameters) {
        if (!(*parameter)->size && (*parameter)->space == PTX_PARAM && !symbol->is_extern)
            arena_fail(pass->arena, "a function takes a variable number of arguments");
    }
}

static void review_module(Pass *pass) {
    if (!pass->module.is_64_bit)
        arena_fail(pass->arena, "it has 32-bit addresses");
    VEC_EACH (item, &pass->module.items) {
        if (item->function)
            review_function(pass, item->function);
    }
    if (pass->module.is_opencl)
        opencl_review(pass);
    VEC_EACH (variable, &pass->module.variables) {
        const PtxSymbol *symbol = *variable;
        if ((symbol->space == PTX_GLOBAL || symbol->space == PTX_CONST) && symbol->size &&
            !vec_push(&pass->manifest->variables,
                      manifest_add_string(pass->manifest, symbol->name)))
            arena_fail(pass->arena, "out of memory");
    }
}

static uint64_t parameter_bytes(const PtxFunction *kernel) {
    uint64_t end = 0;
    VEC_EACH (parameter, &kernel->parameters) {
        end = round_up(end, MAX((*parameter)->align, 1)) + (*parameter)->size;
    }
    return end;
}

static void measure_room(Routine *routine) {
    const PtxFunction *function = routine->function;
    const PtxModule *module = &routine->pass->module;
    if (!function->is_kernel) {
        routine->room = function->symbol->address_taken ? 0 : FUNCTION_SLOTS;
        return;
    }
    uint64_t limit =
        module->version >= 81 && module->target >= 70 ? LARGE_PARAMETER_BYTES : PARAMETER_BYTES;
    uint64_t used = round_up(parameter_bytes(function), 8) + sizeof(GvHidden);
    if (used <= limit)
        routine->room = (unsigned)MIN((limit - used) / sizeof(GvBounds), GV_MOST_SLOTS);
    else
        routine->refusal = "its parameters are at the size limit";
}

static void analyse(Pass *pass, PtxFunction *function) {
    Routine *routine = function->pass = arena_new(pass->arena, Routine, 1);
    *routine = (Routine){pass, pass->arena, function,
                         .notes = arena_new(pass->arena, Note, function->statements.count),
                         .wide = arena_new(pass->arena, bool, function->symbols.count)};
    routine->kernel_number = function->is_kernel ? ++pass->kernel_count : 0;
    const BoundsOptions *options = pass->options;
    pass->module.task = "looking up its kernels";
    /* Asking for a kernel's registers searches the symbols of all functions. */
    spend(routine, function->is_kernel ? pass->module.functions.count : 0);
    if (function->is_kernel && options->registers)
        routine->old_registers = options->registers(
            options->data, arena_printf(pass->arena, "%.*s", SPAN_ARGS(function->symbol->name)));
    measure_room(routine);
    ptx_flow(&pass->module, function);
    ptx_ssa(&pass->module, function);
    ptx_origins(&pass->module, function);
}

/* The most registers with which as many warps fit on a multiprocessor as with `used`. So a launch
 * that was legal stays legal, and a cooperative grid still fits. */
static unsigned register_cap(unsigned used) {
    enum { PER_LANE = 512, UNIT = 8, FEWEST = 32, MOST = 255 };
    unsigned warps = PER_LANE / (unsigned)round_up(MAX(used, FEWEST), UNIT);
    return MIN(PER_LANE / MAX(warps, 1) / UNIT * UNIT, MOST);
}

/* The toolkit's own functions are the slow paths of its mathematics, and seldom run. */
static bool passes_bounds(const Routine *kernel) {
    VEC_EACH (callee, &kernel->callees) {
        if ((*callee)->slots.count && !span_starts((*callee)->function->symbol->name, "__internal"))
            return true;
    }
    return false;
}

/* Bounds that go from function to function would be spilled at each call. Probes mostly wait for
 * memory, so for them it pays to spill a little and keep more warps. */
static unsigned raised_cap(const Pass *pass, const PtxFunction *kernel, unsigned used) {
    enum { UNIT = 8, FOR_TOTALS = 16, FEWEST = 40, FOR_ANY_BLOCK = 64 };
    const Probing *probing = pass->options->probing;
    if (!pass->may_add_registers || (!probing && !passes_bounds(kernel->pass)) ||
        joins_may_spin(kernel))
        return 0;
    unsigned wanted = MAX((unsigned)round_up(used + FOR_TOTALS, UNIT), FEWEST);
    return !probing || probing->sends ? FOR_ANY_BLOCK : MIN(wanted, FOR_ANY_BLOCK);
}

static void write_directives(const Pass *pass, const PtxFunction *function, Text *out) {
    unsigned used = function->has_body ? routine_of(function->symbol)->old_registers : 0;
    for (const PtxToken *token = function->directives; token < function->body; token++) {
        if (used && ptx_is(token, ".maxnreg"))
            token++;
        else
            text_printf(out, "%.*s ", SPAN_ARGS(ptx_text(token)));
    }
    if (used)
        text_printf(out, ".maxnreg %u", MAX(register_cap(used), raised_cap(pass, function, used)));
    text_puts(out, "\n");
}

static void describe_kernel(Routine *routine) {
    Manifest *manifest = routine->pass->manifest;
    const PtxFunction *function = routine->function;
    ManifestKernel kernel = {
        .name = manifest_add_string(manifest, function->symbol->name),
        .refusal = manifest_add_string(manifest, span_of(routine->refusal ? routine->refusal : "")),
        .first_parameter = (uint32_t)manifest->parameters.count,
        .parameter_count = (uint32_t)function->parameters.count,
        .looks_up = routine->lists,
        .first_probe = routine->first_probe,
        .probe_count = routine->probe_count,
        .outline = routine->outline,
        .registers = routine->old_registers};
    VEC_EACH (slot, &routine->slots) {
        const PtxOrigin *origin = (*slot)->origin;
        kernel.slots[kernel.slot_count++] =
            (ManifestSlot){(uint32_t)origin->symbol->parameter, (uint32_t)origin->offset};
    }
    if (!routine->refusal)
        survey_coverage(routine, &kernel);
    bool stored = vec_push(&manifest->kernels, kernel);
    uint64_t end = 0;
    VEC_EACH (parameter, &function->parameters) {
        uint64_t offset = round_up(end, MAX((*parameter)->align, 1));
        stored &= vec_push(&manifest->parameters,
                           (ManifestParameter){(uint32_t)offset, (uint32_t)(*parameter)->size,
                                               opencl_pointer_kind(routine->pass, *parameter)});
        end = offset + (*parameter)->size;
    }
    if (!stored)
        arena_fail(routine->arena, "out of memory");
}

static bool is_rewritten(const PtxFunction *function) {
    const Routine *routine = function ? routine_of(function->symbol) : NULL;
    return function && !function->symbol->is_extern && !(routine && routine->refusal);
}

static void write_item(Pass *pass, const PtxItem *item) {
    bool is_head = ptx_is(item->first, ".version") || ptx_is(item->first, ".target") ||
                   ptx_is(item->first, ".address_size");
    Text *out = is_head ? &pass->manifest->code : &pass->items;
    const PtxFunction *function = item->function;
    unsigned oldest = pass->options->probing ? PROBING_VERSION : OLDEST_VERSION;
    if (ptx_is(item->first, ".version") && pass->module.version < oldest) {
        text_printf(out, ".version %u.%u\n", oldest / 10, oldest % 10);
    } else if (ptx_is(item->first, ".target") && pass->options->probing &&
               pass->module.target < PROBING_TARGET) {
        text_printf(out, ".target sm_%d%.*s\n", PROBING_TARGET,
                    SPAN_ARGS(ptx_span(item->first + 2, item->end)));
    } else if (!is_rewritten(function)) {
        text_printf(out, "%.*s\n", SPAN_ARGS(ptx_span(item->first, item->end)));
    } else {
        calls_signature(function, out);
        write_directives(pass, function, out);
        if (function->has_body)
            blocks_emit(function->pass);
        else
            text_puts(out, ";\n");
    }
    if (function && function->has_body && function->is_kernel)
        describe_kernel(function->pass);
}

static void survey(Routine *routine) {
    survey_routine(routine);
    if (routine->refusal && (routine->callees.count || routine->calls_indirectly))
        arena_fail(routine->arena, "a kernel's parameters are at the size limit");
    fusion_plan(routine);
}

static bool mentions(const Pass *pass, const char *text) {
    return memmem(pass->module.source.data, pass->module.source.size, text, strlen(text));
}

static void plan_checks(Pass *pass) {
    pass->calls_by_name = mentions(pass, "wgmma.") && !mentions(pass, "setmaxnreg.");
    VEC_EACH (function, &pass->module.functions)
        survey((*function)->pass);
    pass->manifest->facts.uses_heap = pass->uses_heap;
    heap_plan(pass);
    demand_all(pass);
    VEC_EACH (function, &pass->module.functions)
        proofs_plan((*function)->pass);
}

/* A grid that must fit all at once cannot spare registers, and its code gives itself away by the
 * driver's %envreg, or by a loop that polls. */
static bool may_add_registers(const Pass *pass) {
    VEC_EACH (function, &pass->module.functions) {
        if (!(*function)->is_kernel && joins_may_spin(*function))
            return false;
    }
    return pass->module.is_opencl || !mentions(pass, "%envreg");
}

static void plan_probes(Pass *pass) {
    VEC_EACH (function, &pass->module.functions)
        if (!(*function)->is_kernel)
            survey((*function)->pass);
    pass->manifest->facts.function_probes = (uint32_t)pass->manifest->probes.count;
    VEC_EACH (function, &pass->module.functions)
        if ((*function)->is_kernel)
            survey((*function)->pass);
}

static void rewrite(void *data) {
    Pass *pass = data;
    const PtxModule *module = &pass->module;
    pass->file_names = arena_new(pass->arena, uint32_t, module->files.count);
    manifest_add_string(pass->manifest, span_of(""));
    review_module(pass);
    VEC_EACH (function, &module->functions) {
        analyse(pass, *function);
    }
    pass->module.task = "planning the code to add";
    pass->may_add_registers = may_add_registers(pass);
    (pass->options->probing ? plan_probes : plan_checks)(pass);
    pass->manifest->facts.recurses = survey_recursion(pass);
    pass->module.task = "writing the new code";
    VEC_EACH (item, &module->items) {
        write_item(pass, item);
    }
    (pass->options->probing ? probes_define : runtime_define)(pass, &pass->manifest->code);
    text_append(&pass->manifest->code, pass->items.data, pass->items.size);
    if (pass->items.failed || pass->manifest->code.failed || pass->manifest->strings.failed)
        arena_fail(pass->arena, "out of memory");
}

bool bounds_rewrite(Span ptx, const BoundsOptions *options, Manifest *out, Error *error) {
    Pass pass = {.module.is_opencl = options->is_opencl, .options = options, .manifest = out};
    pass.arena = &pass.module.arena;
    out->facts.tag = (uint32_t)(hash_bytes(ptx.data, ptx.size, 0) % GV_SITE_MODULE_MASK) + 1;
    Text reshaped = {0};
    bool reshapes = options->is_opencl && !options->probing;
    bool done = (!reshapes || reshape_loops(ptx, &reshaped, error)) &&
                ptx_parse(&pass.module, reshapes ? text_span(&reshaped) : ptx, error) &&
                arena_try(pass.arena, rewrite, &pass, error);
    for (size_t i = 0; i < COUNT_OF(pass.lines); i++)
        text_free(&pass.lines[i]);
    text_free(&pass.cold);
    text_free(&pass.items);
    ptx_free(&pass.module);
    text_free(&reshaped);
    return done;
}
