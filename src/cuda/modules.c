/* Remembers loaded modules by their handles, and tells the model where their variables are. */
#include "cuda/modules.h"

#include "base/map.h"
#include "cuda/heap.h"
#include "cuda/memory.h"
#include "cuda/trace/tracing.h"
#include "tools/hold.h"

#include <pthread.h>

typedef struct {
    Module module;
    VEC(const Context *) entered;
    VEC(uint64_t) variables; /* the model's ids */
} Entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map entries;
static atomic_bool any;

static void discard(Entry *entry) {
    if (!entry)
        return;
    VEC_EACH (id, &entry->variables) {
        model_buffer_forget(*id);
    }
    vec_free(&entry->entered);
    vec_free(&entry->variables);
    free(entry);
}

bool modules_add(Module module) {
    Entry *entry = calloc(1, sizeof *entry);
    if (!entry)
        return false;
    entry->module = module;
    any = true;
    pthread_mutex_lock(&lock);
    discard(map_remove(&entries, (uintptr_t)module.handle));
    bool added = map_put(&entries, (uintptr_t)module.handle, entry);
    pthread_mutex_unlock(&lock);
    if (!added)
        free(entry);
    return added;
}

bool modules_any(void) {
    return any;
}

/* It is forgotten first, since another thread may get its handles as soon as it is gone. */
CUresult modules_unload(void *handle, bool is_library) {
    Module module;
    bool known = modules_find(handle, &module);
    pthread_mutex_lock(&lock);
    discard(known ? map_remove(&entries, (uintptr_t)handle) : NULL);
    pthread_mutex_unlock(&lock);
    kernels_forget();
    tracing_unloading(handle);
    CUresult result = is_library ? driver.cuLibraryUnload(handle) : driver.cuModuleUnload(handle);
    if (!result && known)
        cache_unmap(module.image);
    if (result && known && !modules_add(module))
        model_note(NOTE_LOSS, 1, "gpuvet ran out of host memory, and lost track of a module");
    return result;
}

void modules_forget_context(Context *context) {
    pthread_mutex_lock(&lock);
    size_t cursor = 0;
    for (MapEntry *slot; (slot = map_next(&entries, &cursor));) {
        Entry *entry = slot->value;
        for (size_t i = 0; i < entry->entered.count; i++)
            if (entry->entered.items[i] == context)
                entry->entered.items[i] = entry->entered.items[--entry->entered.count];
        if (entry->module.home == context) {
            discard(map_remove(&entries, slot->key));
            cursor--;
        }
    }
    pthread_mutex_unlock(&lock);
    kernels_forget();
}

bool modules_find(void *handle, Module *out) {
    pthread_mutex_lock(&lock);
    const Entry *entry = handle ? map_get(&entries, (uintptr_t)handle) : NULL;
    if (entry)
        *out = entry->module;
    pthread_mutex_unlock(&lock);
    return entry != NULL;
}

static bool find_owner(const Module *libraries, size_t count, CUmodule module, Module *out) {
    for (size_t i = 0; i < count; i++) {
        CUmodule part;
        if (!driver.cuLibraryGetModule(&part, libraries[i].handle) && part == module) {
            *out = libraries[i];
            out->home = context_known(NULL);
            return true;
        }
    }
    return false;
}

/* A graph may hold functions of any context. */
bool modules_find_library(CUmodule module, const char *kernel, Module *out) {
    VEC(Module) candidates = {0};
    pthread_mutex_lock(&lock);
    size_t cursor = 0;
    for (const MapEntry *slot; (slot = map_next(&entries, &cursor));) {
        const Module *each = &((const Entry *)slot->value)->module;
        if (each->is_library && each->code && manifest_kernel(&each->code->manifest, kernel) &&
            !vec_push(&candidates, *each))
            break;
    }
    pthread_mutex_unlock(&lock);
    bool found = find_owner(candidates.items, candidates.count, module, out);
    const Context *tried = context_known(NULL);
    for (Context *other = context_first(); other && candidates.count && !found;
         other = other->next) {
        if (other == tried || !context_pin(other, other->serial))
            continue;
        Aside aside = driver_step_aside(other->handle);
        found = find_owner(candidates.items, candidates.count, module, out);
        driver_step_back(aside);
        context_unpin(other);
    }
    vec_free(&candidates);
    return found;
}

/* One of a context that is being destroyed may only have had the same address. */
static bool is_known(const Buffer *variable) {
    Buffer old;
    return model_buffer_find(variable->base, &old) && old.base == variable->base &&
           old.size == variable->size && !old.freed &&
           (!old.owner || old.owner == variable->owner || !((const Context *)old.owner)->closers);
}

static void add_variable(void *handle, CUdeviceptr address, size_t size, const char *name) {
    Buffer buffer = {.base = address,
                     .size = size,
                     .owner = context_current(),
                     .name = model_string(name),
                     .kind = OBJECT_VARIABLE};
    pthread_mutex_lock(&lock);
    if (size && !is_known(&buffer)) {
        model_buffer_add(&buffer);
        hold_name_variable(buffer.id, name);
        Entry *entry = map_get(&entries, (uintptr_t)handle);
        if (entry && !vec_push(&entry->variables, buffer.id))
            model_buffer_forget(buffer.id);
    }
    pthread_mutex_unlock(&lock);
}

/* The program may ask for only one of the two answers. */
#define GET_VARIABLE(function, call, Handle)                                                       \
    CUresult function(CUdeviceptr *address, size_t *size, Handle handle, const char *name) {       \
        CUresult result = WITH_ROOM(driver.call(address, size, handle, name));                     \
        CUdeviceptr own_address;                                                                   \
        size_t own_size;                                                                           \
        if (!result && !driver.call(&own_address, &own_size, handle, name))                        \
            add_variable(handle, own_address, own_size, name);                                     \
        return result;                                                                             \
    }
GET_VARIABLE(modules_get_global, cuModuleGetGlobal_v2, CUmodule)
GET_VARIABLE(modules_get_library_global, cuLibraryGetGlobal, CUlibrary)
GET_VARIABLE(modules_get_managed, cuLibraryGetManaged, CUlibrary)

/* Says whether it had, and with `now` that it has. */
static bool has_entered(const Module *module, const Context *context, bool now) {
    pthread_mutex_lock(&lock);
    Entry *entry = map_get(&entries, (uintptr_t)module->handle);
    bool had = !entry;
    for (size_t i = 0; !had && i < entry->entered.count; i++)
        had = entry->entered.items[i] == context;
    if (!had && now)
        (void)vec_push(&entry->entered, context); /* else the work is only done again */
    pthread_mutex_unlock(&lock);
    return had;
}

/* Threads that come together each do all of it, so that none launches before it is done. */
void modules_enter(const Module *module, Context *context) {
    const Manifest *manifest = &module->code->manifest;
    if (has_entered(module, context, false))
        return;
    if (manifest->facts.recurses)
        context_deepen_stack(context);
    if (manifest->facts.uses_heap)
        heap_prepare(context);
    Aside aside = driver_step_aside(context->handle);
    VEC_EACH (variable, &manifest->variables) {
        const char *name = manifest_string(manifest, *variable);
        CUdeviceptr address;
        if (!module->is_library)
            modules_get_global(&address, NULL, module->handle, name);
        else if (modules_get_library_global(&address, NULL, module->handle, name))
            modules_get_managed(&address, NULL, module->handle, name);
    }
    driver_step_back(aside);
    has_entered(module, context, true);
}
