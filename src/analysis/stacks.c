/* Turns recorded host stacks into the frames that a user wrote. */
#include "analysis/state.h"

#include "types/demangle.h"

#include <ctype.h>

/* Each list holds prefixes, and ends in NULL. */
static const char *const driver_modules[] = {
    "libcuda.so", "libnvidia-", "libOpenCL.so", "libpocl", "libgpuvet", NULL,
};
static const char *const startup_modules[] = {
    "libc.so", "libc-2.", "libpthread", "ld-linux", "ld-2.", "libstdc++.so", "libasan.so", NULL,
};
static const char *const runtime_functions[] = {
    "libcudart_static_", "__cuda", "cudart::", "__device_stub_", "__wrapper__device_stub", NULL,
};
static const char *const runtime_headers[] = {
    "cuda_runtime.h", "cuda_runtime_api.h", "device_functions.h", "host_runtime.h", NULL,
};

void stacks_module(Process *process, const Record *record) {
    Analysis *analysis = process->analysis;
    const RecordModule *module = &record->module;
    const char *path = map_get(&process->strings, module->path);
    if (!path)
        return;
    frameworks_module(analysis, path);
    Binary *binary = symbols_binary(&analysis->symbols, path, record->tail, record->tail_size);
    Module entry = {module->start, module->end, module->bias, binary};
    store_check(analysis, binary && vec_push(&process->modules, entry));
}

/* The newest, since a library may take the addresses of one that was unloaded. */
static const Module *module_at(const Process *process, uint64_t address) {
    for (size_t i = process->modules.count; i-- > 0;) {
        const Module *module = &process->modules.items[i];
        if (address > module->start && address <= module->end)
            return module;
    }
    return NULL;
}

void stacks_define(Process *process, const Record *record) {
    const uint64_t *addresses = record->tail;
    CallStack *stack = store_entry(process->analysis, &process->stacks, record->stack.id,
                                   sizeof *stack + record->stack.frames * sizeof *stack->calls);
    for (size_t i = 0; stack && i < record->stack.frames; i++) {
        const Module *module = module_at(process, addresses[i]);
        if (!module)
            continue; /* generated code, of which nothing can be said */
        stack->calls[stack->count].binary = module->binary;
        stack->calls[stack->count++].address = addresses[i] - module->bias;
    }
}

static bool has_prefix(const char *text, const char *const *prefixes) {
    for (; text && *prefixes; prefixes++)
        if (starts_with(text, *prefixes))
            return true;
    return false;
}

static bool is_named(const Frame *frame, const char *name) {
    return frame->function && strcmp(frame->function, name) == 0;
}

static bool in_runtime(const Frame *frame) {
    if (starts_with(basename(frame->module), "libcudart") ||
        (frame->file && has_prefix(basename(frame->file), runtime_headers)))
        return true;
    if (!frame->function)
        return false;
    /* A cudaSomething with a line elsewhere is the program's own. */
    bool api = starts_with(frame->function, "cuda") && isupper((unsigned char)frame->function[4]);
    return (api && !frame->file) || has_prefix(frame->function, runtime_functions) ||
           strstr(frame->function, "::__wrapper__device_stub");
}

static bool in_startup(const Frame *frame) {
    return has_prefix(basename(frame->module), startup_modules) || is_named(frame, "_start");
}

static void trim(Stack *stack) {
    for (; stack->count; stack->frames++, stack->count--) {
        if (in_runtime(stack->frames[0]))
            stack->via_runtime = true;
        else if (!has_prefix(basename(stack->frames[0]->module), driver_modules))
            break;
    }
    for (size_t i = 0; i < stack->count; i++)
        if (is_named(stack->frames[i], "main"))
            stack->count = i + 1;
    /* A stripped program's _start has no name, but it is the one frame below the C library. */
    if (stack->count > 2 && !stack->frames[stack->count - 1]->function &&
        is_named(stack->frames[stack->count - 2], "__libc_start_main"))
        stack->count--;
    while (stack->count && in_startup(stack->frames[stack->count - 1]))
        stack->count--;
}

static void resolve(Analysis *analysis, CallStack *stack) {
    VEC(const Frame *) frames = {0};
    for (size_t i = 0; i < stack->count; i++) {
        const Frame *frame = symbols_frame(stack->calls[i].binary, stack->calls[i].address);
        for (store_check(analysis, frame); frame; frame = frame->caller)
            store_check(analysis, vec_push(&frames, frame));
    }
    stack->resolved = true;
    if (!store_check(analysis, vec_push(&analysis->blocks, frames.items)))
        vec_free(&frames);
    stack->shown = (Stack){.frames = frames.items, .count = frames.count};
    trim(&stack->shown);
}

Stack stacks_get(Process *process, uint32_t id) {
    CallStack *stack = map_get(&process->stacks, id);
    if (stack && !stack->resolved)
        resolve(process->analysis, stack);
    return stack ? stack->shown : (Stack){0};
}

bool stacks_has_lines(Process *process, uint32_t id) {
    enum { INNERMOST = 4 };
    const CallStack *stack = map_get(&process->stacks, id);
    for (size_t i = 0; stack && i < MIN(stack->count, INNERMOST); i++)
        if (symbols_has_lines(stack->calls[i].binary))
            return true;
    return false;
}

static bool demangle_alike(const char *a, const char *b, DemangleStyle style) {
    char *first = demangle(a, style), *second = demangle(b, style);
    bool alike = first && second && strcmp(first, second) == 0;
    free(first);
    free(second);
    return alike;
}

const Frame *stacks_pop_kernel(Stack *stack, const KernelInfo *kernel) {
    if (!stack->via_runtime || stack->count < 2 || !stack->frames[0]->function)
        return NULL;
    const Frame *top = stack->frames[0];
    /* Compare parameters where both have them: a launcher is often an overload of its kernel. */
    bool mangled = starts_with(top->symbol, "_Z") && !strchr(top->symbol, '.');
    if (!demangle_alike(mangled ? top->symbol : top->function, kernel->symbol,
                        mangled ? DEMANGLE_FULL : DEMANGLE_BARE))
        return NULL;
    stack->frames++;
    stack->count--;
    return top;
}

uint64_t stacks_key(const Stack *stack) {
    uint64_t key = 0;
    for (size_t i = 0; i < stack->count; i++) {
        const Frame *frame = stack->frames[i];
        const char *file = frame->file ? frame->file : frame->module;
        key = hash_bytes(file, strlen(file), key + (frame->file ? frame->line : frame->address));
    }
    return key;
}
