/* The whole state of one instance, as its records build it. A zeroed one is ready for a reset. Not
 * thread-safe. */
#ifndef GPUVET_ANALYSIS_STEPS_VM_H
#define GPUVET_ANALYSIS_STEPS_VM_H

#include "base/map.h"
#include "base/vec.h"
#include "record/steps.h"

typedef GpuvetWord VmWord;
typedef VEC(VmWord) VmStack;

enum { VM_PAGE = 256 };

/* Any address may be written, and the rest is zeros. */
typedef struct {
    Map pages; /* by their numbers, from 1 */
    uint64_t size, allocated, cost;
    uint64_t hash; /* equal for equal bytes */
} VmMemory;

typedef struct {
    uint64_t used, limit;
} VmGas;

typedef struct {
    VmWord address;
    VmStack stack;
    VmMemory memory;
    VmGas gas;
    size_t stack_of, memory_of, gas_of; /* the frames that have those which it uses */
} VmFrame;

/* `kind` is that of the record that sets it. */
typedef struct {
    VmWord account;
    uint32_t kind;
    VmWord key, value;
    Text code;
} VmEntry;

typedef struct {
    VEC(VmFrame) frames;
    VEC(VmEntry) entries; /* see vm_order_entries */
    Map places;           /* of the entries, from 1 */
    bool is_unordered;
    uint64_t entries_hash, refund;
} Vm;

/* Returns NULL, or what is wrong. The first record must be a reset. */
const char *vm_apply(Vm *vm, const StepsRecord *record, Span bytes);
/* Puts the entries in the order of account, kind and key, until the next record. */
void vm_order_entries(Vm *vm);
void vm_free(Vm *vm);

static inline VmFrame *vm_frame(const Vm *vm) {
    return &vm->frames.items[vm->frames.count - 1];
}

static inline VmStack *vm_stack(const Vm *vm) {
    return &vm->frames.items[vm_frame(vm)->stack_of].stack;
}

static inline VmMemory *vm_memory(const Vm *vm) {
    return &vm->frames.items[vm_frame(vm)->memory_of].memory;
}

static inline VmGas *vm_gas(const Vm *vm) {
    return &vm->frames.items[vm_frame(vm)->gas_of].gas;
}

static inline uint64_t vm_gas_left(const Vm *vm) {
    return vm_gas(vm)->limit - MIN(vm_gas(vm)->used, vm_gas(vm)->limit);
}

/* The VM_PAGE bytes that hold `offset`. */
const uint8_t *vm_page(const VmMemory *memory, uint64_t offset);
/* Orders entries by their places. */
int vm_compare_places(const VmEntry *a, const VmEntry *b);
/* "balance", "nonce", "code", "storage" or "deleted". */
const char *vm_entry_name(uint32_t kind);

int word_compare(const VmWord *a, const VmWord *b);
/* With 0x, and with at least `digits` digits. */
void word_put(Text *out, const VmWord *word, unsigned digits);

#endif
