/* Applies records to the state of an instance. */
#include "analysis/steps/vm.h"

#define NO_MEMORY "gpuvet ran out of memory"
#define SHORT_STACK "the machine used a place below the bottom of the stack that it had recorded"

int word_compare(const VmWord *a, const VmWord *b) {
    int i = 3;
    while (i && a->limbs[i] == b->limbs[i])
        i--;
    return (a->limbs[i] > b->limbs[i]) - (a->limbs[i] < b->limbs[i]);
}

void word_put(Text *out, const VmWord *word, unsigned digits) {
    char text[64];
    size_t skipped = 0;
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = "0123456789abcdef"[word->limbs[3 - i / 16] >> (60 - i % 16 * 4) & 15];
    while (sizeof text - skipped > digits && text[skipped] == '0')
        skipped++;
    text_puts(out, "0x");
    text_append(out, text + skipped, sizeof text - skipped);
}

static const uint8_t zeros[VM_PAGE];

const uint8_t *vm_page(const VmMemory *memory, uint64_t offset) {
    const uint8_t *page = map_get(&memory->pages, offset / VM_PAGE + 1);
    return page ? page : zeros;
}

static bool write_memory(VmMemory *memory, uint64_t offset, Span bytes) {
    for (size_t done = 0, size; done < bytes.size; done += size, offset += size) {
        uint64_t key = offset / VM_PAGE + 1;
        uint8_t *page = map_get(&memory->pages, key);
        if (!page && (!(page = calloc(1, VM_PAGE)) || !map_put(&memory->pages, key, page))) {
            free(page);
            return false;
        }
        size = MIN(bytes.size - done, VM_PAGE - offset % VM_PAGE);
        memory->hash -= hash_bytes(page, VM_PAGE, key);
        memcpy(page + offset % VM_PAGE, bytes.data + done, size);
        memory->hash += hash_bytes(page, VM_PAGE, key);
    }
    return true;
}

int vm_compare_places(const VmEntry *a, const VmEntry *b) {
    int order = word_compare(&a->account, &b->account);
    return order                ? order
           : a->kind != b->kind ? (int)a->kind - (int)b->kind
                                : word_compare(&a->key, &b->key);
}

const char *vm_entry_name(uint32_t kind) {
    return (const char *[]){"balance", "nonce", "code", "storage",
                            "deleted"}[kind - GPUVET__BALANCE];
}

static uint64_t hash_entry(const VmEntry *entry) {
    const VmWord words[] = {entry->account, entry->key, entry->value};
    return hash_bytes(words, sizeof words,
                      entry->code.size ? hash_bytes(entry->code.data, entry->code.size, 0)
                                       : entry->kind);
}

static uint64_t hash_place(const VmEntry *entry) {
    const VmWord words[] = {entry->account, entry->key};
    return hash_bytes(words, sizeof words, entry->kind);
}

static bool set_entry(Vm *vm, const StepsRecord *record, Span code) {
    VmEntry entry = {record->values[0], record->kind, record->values[2], record->values[1], {0}};
    uintptr_t place = (uintptr_t)map_get(&vm->places, hash_place(&entry));
    if (place) {
        vm->entries_hash -= hash_entry(&vm->entries.items[place - 1]);
        text_free(&vm->entries.items[place - 1].code);
    } else {
        place = vm->entries.count + 1;
        if (!vec_reserve(&vm->entries, place) ||
            !map_put(&vm->places, hash_place(&entry), (void *)place))
            return false;
        vm->entries.count = place;
        vm->is_unordered = true;
    }
    if (record->kind == GPUVET__CODE)
        text_append(&entry.code, code.data, code.size);
    vm->entries.items[place - 1] = entry;
    vm->entries_hash += hash_entry(&entry);
    return !entry.code.failed;
}

static int by_place(const void *a, const void *b) {
    return vm_compare_places(a, b);
}

void vm_order_entries(Vm *vm) {
    if (!vm->is_unordered)
        return;
    qsort(vm->entries.items, vm->entries.count, sizeof(VmEntry), by_place);
    /* The map never has to grow for a key that it has just lost. */
    for (uintptr_t i = 0; i < vm->entries.count; i++) {
        uint64_t key = hash_place(&vm->entries.items[i]);
        map_remove(&vm->places, key);
        map_put(&vm->places, key, (void *)(i + 1));
    }
    vm->is_unordered = false;
}

static bool enter(Vm *vm, uint64_t shares) {
    size_t own = vm->frames.count;
    VmFrame outer = own ? *vm_frame(vm) : (VmFrame){0};
    return vec_push(&vm->frames,
                    (VmFrame){outer.address,
                              .stack_of = shares & GPUVET_SHARES_STACK ? outer.stack_of : own,
                              .memory_of = shares & GPUVET_SHARES_MEMORY ? outer.memory_of : own,
                              .gas_of = shares & GPUVET_SHARES_GAS ? outer.gas_of : own});
}

static void leave(Vm *vm) {
    VmFrame *frame = vm_frame(vm);
    size_t cursor = 0;
    for (MapEntry *entry; (entry = map_next(&frame->memory.pages, &cursor));)
        free(entry->value);
    map_free(&frame->memory.pages);
    vec_free(&frame->stack);
    vm->frames.count--;
}

void vm_free(Vm *vm) {
    while (vm->frames.count)
        leave(vm);
    VEC_EACH (entry, &vm->entries)
        text_free(&entry->code);
    vec_free(&vm->frames);
    vec_free(&vm->entries);
    map_free(&vm->places);
    *vm = (Vm){0};
}

/* The operand is a count of pops, or a place. */
static const char *change_stack(VmStack *stack, const StepsRecord *record) {
    uint32_t kind = record->kind;
    VmWord value = record->values[0];
    if (kind == GPUVET__PUSH) {
        value.limbs[0] |= record->operand;
    } else if (kind == GPUVET__STEP || kind == GPUVET__POP || kind == GPUVET__AMEND) {
        if (record->operand > stack->count)
            return SHORT_STACK;
        stack->count -= record->operand;
    } else if (record->operand >= stack->count) {
        return SHORT_STACK;
    } else {
        VmWord *top = &stack->items[stack->count - 1], *place = top - record->operand, old = *place;
        *place = kind == GPUVET__SWAP ? *top : kind == GPUVET__OVERWRITE ? value : old;
        *top = kind == GPUVET__SWAP ? old : *top;
        value = old;
    }
    bool pushes = kind == GPUVET__PUSH || kind == GPUVET__COPY || kind == GPUVET__AMEND;
    return !pushes || vec_push(stack, value) ? NULL : NO_MEMORY;
}

const char *vm_apply(Vm *vm, const StepsRecord *record, Span bytes) {
    uint64_t a = record->values[0].limbs[0], b = record->values[1].limbs[0],
             c = record->values[2].limbs[0];
    switch (record->kind) {
    case GPUVET__RESET:
        vm_free(vm);
        return enter(vm, 0) ? NULL : NO_MEMORY;
    case GPUVET__END:
    case GPUVET__ERROR:
        return NULL;
    case GPUVET__ADDRESS:
        vm_frame(vm)->address = record->values[0];
        return NULL;
    case GPUVET__CALL:
        return enter(vm, record->operand) ? NULL : NO_MEMORY;
    case GPUVET__RETURN:
        if (vm->frames.count == 1)
            return "the machine returned from a call that it had not recorded";
        leave(vm);
        return NULL;
    case GPUVET__MEMORY:
        return write_memory(vm_memory(vm), a, bytes) ? NULL : NO_MEMORY;
    case GPUVET__MEMORY_SIZE:
        *vm_memory(vm) = (VmMemory){vm_memory(vm)->pages, a, b, c, vm_memory(vm)->hash};
        return NULL;
    case GPUVET__GAS:
        *vm_gas(vm) = (VmGas){a, b};
        vm->refund = c;
        return NULL;
    case GPUVET__STEP:
        vm_gas(vm)->used += c;
        return change_stack(vm_stack(vm), record);
    default:
        if (!record->kind || record->kind > GPUVET__DELETE)
            return "a record is damaged";
        if (record->kind < GPUVET__BALANCE)
            return change_stack(vm_stack(vm), record);
        return set_entry(vm, record, bytes) ? NULL : NO_MEMORY;
    }
}
