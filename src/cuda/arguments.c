/* Builds the hidden argument, and keeps the latest launches in a ring. */
#include "cuda/arguments.h"

#include "base/slab.h"
#include "proof/launch.h"
#include "tools/hold.h"

enum { RECENT = 1 << 14, SEARCHED_BYTES = 256, SMALL_STRUCT = 64 };
/* A larger request would make malloc tidy up all of the program's small blocks. */
enum { USUAL_USES = 1000 / sizeof(Use) };

static HOT_DATA _Atomic(Recent *) recent;

HOT bool arguments_unpack(void **extra, Span *out) {
    const size_t *size = NULL;
    *out = (Span){0};
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            out->data = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[1];
        else
            return false;
    }
    out->size = size ? *size : 0;
    return out->data && size;
}

/* The bytes that the program gives for one parameter. Only packed ones can be too few. */
static inline Span given_for(const ManifestParameter *parameter, size_t nth, void **list,
                             Span packed) {
    if (LIKELY(list))
        return (Span){list[nth], list[nth] ? parameter->size : 0};
    size_t offset = MIN(parameter->offset, packed.size);
    return (Span){packed.data + offset, MIN(parameter->size, packed.size - offset)};
}

HOT void arguments_lay_out(const ManifestParameter *parameters, size_t count, void **list,
                           Span packed, uint8_t *out) {
    for (size_t i = 0; i < count; i++) {
        Span given = given_for(&parameters[i], i, list, packed);
        if (LIKELY(given.size == sizeof(uint64_t))) /* the usual sizes, without a call */
            memcpy(out, given.data, sizeof(uint64_t));
        else if (given.size == sizeof(uint32_t))
            memcpy(out, given.data, sizeof(uint32_t));
        else if (given.size)
            memcpy(out, given.data, given.size);
        out += round_up(parameters[i].size, sizeof(uint64_t));
    }
}

static bool is_given(const CudaKernel *kernel, void **list, void **extra, Span *packed) {
    *packed = (Span){0};
    return !kernel->parameter_count ||
           (!list != !extra && (list || arguments_unpack(extra, packed)));
}

static bool gather(const CudaKernel *kernel, void **list, void **extra, void **out) {
    Span packed;
    if (!is_given(kernel, list, extra, &packed))
        return false;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        Span given = given_for(&kernel->parameters[i], i, list, packed);
        out[i] = (void *)given.data;
        if (!given.data || given.size < kernel->parameters[i].size)
            return false;
    }
    return true;
}

void arguments_pack(const CudaKernel *kernel, void **list, void **extra, uint8_t *out) {
    Span packed;
    memset(out, 0, kernel->traced->size);
    if (is_given(kernel, list, extra, &packed))
        arguments_lay_out(kernel->parameters, kernel->traced->count, list, packed, out);
}

static bool may_be_pointer(uint64_t word) {
    return word >= GV_LOWEST_LOOKUP && word < GV_HIGHEST_ADDRESS;
}

void arguments_tell(const Launch *launch, const CudaKernel *kernel, void **list, void **extra) {
    VEC(HoldArgument) all = {0};
    Span packed;
    bool are_given = kernel->parameters && is_given(kernel, list, extra, &packed);
    for (uint32_t i = 0; are_given && i < kernel->parameter_count; i++) {
        Span given = given_for(&kernel->parameters[i], i, list, packed);
        for (HoldArgument word = {.index = i}; word.offset + sizeof word.value <= given.size;
             word.offset += sizeof word.value) {
            memcpy(&word.value, given.data + word.offset, sizeof word.value);
            if (may_be_pointer(word.value))
                (void)vec_push(&all, word);
        }
    }
    hold_arguments(launch, all.items, all.count);
    vec_free(&all);
}

bool arguments_find_uses(Uses *out, const CudaKernel *kernel, void **list, void **extra,
                         bool for_later) {
    Span packed;
    bool are_known = kernel->parameters || (kernel->rewritten && !kernel->parameter_count);
    if (!are_known || !is_given(kernel, list, extra, &packed) ||
        (!for_later && !vec_reserve(out, USUAL_USES)))
        return false;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        Span given = given_for(&kernel->parameters[i], i, list, packed);
        uint64_t word;
        for (size_t at = 0; at + sizeof word <= given.size; at += sizeof word) {
            memcpy(&word, given.data + at, sizeof word);
            if ((for_later || model_buffer_may_hold(word)) && may_be_pointer(word) &&
                !vec_push(out,
                          (Use){word, .argument = i + 1, .may_be_junk = given.size > SMALL_STRUCT}))
                return false;
        }
    }
    return true;
}

static void hold(HeldPointers *held, uint32_t parameter, uint64_t word) {
    if (held->count == MOST_HELD || !may_be_pointer(word))
        return;
    for (size_t i = 0; i < held->count; i++)
        if (held->pointers[i] == word)
            return;
    held->pointers[held->count] = word;
    held->arguments[held->count++] = (uint16_t)(parameter + 1);
}

/* A pointer has no slot if it reaches its accesses through memory, as in a build with -G. */
static void find_held(Arguments *out, const CudaKernel *kernel, void *const *list) {
    const ManifestKernel *rewritten = kernel->rewritten;
    out->held.count = 0;
    for (size_t i = 0; i < rewritten->slot_count; i++)
        hold(&out->held, rewritten->slots[i].parameter, out->pointers[i]);
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        size_t size = kernel->parameters[i].size;
        uint64_t word;
        for (size_t at = 0; at + sizeof word <= MIN(size, SEARCHED_BYTES); at += sizeof word) {
            memcpy(&word, (const char *)list[i] + at, sizeof word);
            hold(&out->held, i, word);
        }
    }
}

const char *arguments_hold_uses(HeldPointers *out, const Use *uses, size_t count) {
    const char *unguarded = NULL;
    out->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (uses[i].buffer)
            hold(out, uses[i].argument - 1, uses[i].pointer);
        unguarded = unguarded ? unguarded : uses[i].unguarded;
    }
    return unguarded;
}

void arguments_hold_all(HeldPointers *out, const CudaKernel *kernel, void **list, void **extra) {
    Uses uses = {0};
    arguments_find_uses(&uses, kernel, list, extra, false);
    out->count = 0;
    VEC_EACH (use, &uses) {
        if (model_buffer_find(use->pointer, NULL))
            hold(out, use->argument - 1, use->pointer);
    }
    vec_free(&uses);
}

uint32_t arguments_holder(const HeldPointers *held, uint64_t start, uint64_t end) {
    uint32_t found = 0;
    for (size_t i = 0; i < held->count; i++)
        if (held->pointers[i] >= start && held->pointers[i] <= end &&
            (!found || held->arguments[i] < found))
            found = held->arguments[i];
    return found;
}

bool arguments_prepare(Arguments *out, const CudaKernel *kernel, const Context *context,
                       void **list, void **extra) {
    const ManifestKernel *rewritten = kernel->rewritten;
    out->list = list;
    out->extra = extra;
    out->has_hidden = false;
    out->on_heap = NULL;
    if (!rewritten)
        return false;
    size_t count = rewritten->parameter_count;
    void **all = count < COUNT_OF(out->few)
                     ? out->few
                     : (out->on_heap = (void **)calloc(count + 1, sizeof *all));
    if (!all || !context || !gather(kernel, list, extra, all)) {
        /* With no arguments at all the driver refuses the launch, rather than read past the list.
         */
        out->list = out->extra = NULL;
        return false;
    }
    for (size_t i = 0; i < rewritten->slot_count; i++) {
        const ManifestSlot *slot = &rewritten->slots[i];
        memcpy(&out->pointers[i], (const char *)all[slot->parameter] + slot->offset,
               sizeof out->pointers[i]);
        out->hidden.slots[i].lo = out->pointers[i];
    }
    find_held(out, kernel, all);
    out->stream_ordered = table_bounds(out->hidden.slots, rewritten->slot_count);
    out->hidden.head = (GvHidden){.state = context->state};
    if (rewritten->outline.count)
        out->hidden.slots[rewritten->slot_count] = (GvBounds){0};
    all[count] = &out->hidden;
    out->list = all;
    out->extra = NULL;
    out->has_hidden = true;
    return true;
}

void arguments_prove(Arguments *arguments, const CudaKernel *kernel, const uint32_t grid[3],
                     const uint32_t block[3], uint32_t shared) {
    const ManifestOutline *outline = &kernel->rewritten->outline;
    if (!outline->count ||
        (outline->block[0] && memcmp(outline->block, block, sizeof outline->block) != 0))
        return;
    ProofLaunch launch = {
        grid, block, shared, arguments->list, arguments->pointers, arguments->hidden.slots};
    arguments->hidden.slots[kernel->rewritten->slot_count].lo = proof_recall(
        kernel->module.code->manifest.steps.items + outline->first, outline->count, &launch);
}

void arguments_unbound(Arguments *arguments, const CudaKernel *kernel) {
    for (size_t i = 0; i < kernel->rewritten->slot_count; i++)
        arguments->hidden.slots[i] = (GvBounds){GV_LOWEST_ADDRESS, GV_HIGHEST_ADDRESS};
    if (kernel->rewritten->outline.count)
        arguments->hidden.slots[kernel->rewritten->slot_count] = (GvBounds){0};
}

void arguments_free(Arguments *arguments) {
    free((void *)arguments->on_heap);
}

static COLD Recent *make_ring(void) {
    Recent *none = NULL, *made = slab_carve(RECENT * sizeof(Recent));
    return atomic_compare_exchange_strong(&recent, &none, made) ? made : none;
}

/* An entry is valid while its index stays the same. */
HOT void arguments_remember(const Launch *launch, const CudaKernel *kernel,
                            const HeldPointers *held, bool is_left_out) {
    Recent *ring = recent ? recent : make_ring();
    if (!ring)
        return;
    Recent *entry = &ring[launch->index % RECENT];
    __atomic_store_n(&entry->index, 0, __ATOMIC_RELAXED);
    atomic_thread_fence(memory_order_release);
    entry->model = kernel->model;
    entry->code = kernel->module.code;
    entry->stack = launch->stack;
    entry->level = launch->level;
    entry->is_left_out = is_left_out;
    entry->held = held ? *held : (HeldPointers){0};
    __atomic_store_n(&entry->index, launch->index, __ATOMIC_RELEASE);
    fetch_ahead(entry + 1, 2 * sizeof *entry);
}

void arguments_record(const Launch *launch, const CudaKernel *kernel, const HeldPointers *held,
                      bool is_left_out) {
    model_launch(launch);
    arguments_remember(launch, kernel, held, is_left_out);
}

bool arguments_recall(uint64_t index, Recent *out) {
    static const Recent missing;
    const Recent *entry = recent ? &recent[index % RECENT] : &missing;
    bool there = index && __atomic_load_n(&entry->index, __ATOMIC_ACQUIRE) == index;
    *out = *entry;
    atomic_thread_fence(memory_order_acquire);
    there = there && __atomic_load_n(&entry->index, __ATOMIC_RELAXED) == index;
    if (!there)
        *out = (Recent){0};
    return there;
}
