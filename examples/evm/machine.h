/* One instance of the Ethereum Virtual Machine, by the rules of Shanghai, for one contract. */
#ifndef EVM_MACHINE_H
#define EVM_MACHINE_H

#ifndef __OPENCL_VERSION__
#include "job.h"
#include "keccak.h"
#endif

/* The world. The two addresses are those of geth's `evm run`. */
#define EVM_CONTRACT 0x7265636569766572UL
#define EVM_CALLER 0x73656e646572UL
#define EVM_CALLER_BALANCE 1000000000000000000UL
enum {
    EVM_BALANCE = 1000,
    EVM_COINBASE = 0xc0,
    EVM_TIMESTAMP = 1700000000,
    EVM_PREVRANDAO = 0x5eed,
    EVM_BLOCK_GAS = 30000000,
    EVM_CHAIN = 1,
    EVM_BASE_FEE = 7,
    EVM_GAS_PRICE = 10,
    EVM_PRECOMPILES = 9,
};

enum { GAS_WARM = 100, GAS_COLD_ACCOUNT = 2600, GAS_STIPEND = 2300 };
enum { GAS_SET = 20000, GAS_RESET = 2900, REFUND_CLEAR = 4800 };
/* No gas that a machine can be given pays for an offset or a size of this much. */
#define EVM_FAR ((u64)1 << 35)

typedef struct {
    GLOBAL const Rule *rules;
    GLOBAL const u8 *code, *data;
    GLOBAL u64 *stack;
    GLOBAL u8 *memory;
    GLOBAL Entry *table;
    u64 gas_left, refund;
    u32 pc, height, code_size, data_size, memory_size, entries, logs, error;
} Machine;

enum { GREW = 1, WROTE = 2, STORED = 4 };

/* What a step did. */
typedef struct {
    u32 pc, opcode, pops, pushes, changes;
    u64 cost;
    Word result;
    u32 offset, size; /* the memory that it used */
    u32 entry;
} Step;

INLINE GLOBAL u64 *evm_limb(const Machine *m, const Job *job, u32 place, int limb) {
    return m->stack + ((m->height - 1 - place) * 4 + (u32)limb) * job->stride;
}

INLINE Word evm_peek(const Machine *m, const Job *job, u32 place) {
    Word word;
    EACH_LIMB (i)
        word.limbs[i] = *evm_limb(m, job, place, i);
    return word;
}

INLINE void evm_poke(Machine *m, const Job *job, u32 place, Word word) {
    EACH_LIMB (i)
        *evm_limb(m, job, place, i) = word.limbs[i];
}

INLINE u64 evm_memory_cost(u64 size) {
    return size / 32 * 3 + size / 32 * (size / 32) / 512;
}

/* Whether the step can go on. */
INLINE int evm_charge(Machine *m, Step *step, u64 gas) {
    step->cost += gas;
    if (step->cost > m->gas_left)
        m->error = EVM_OUT_OF_GAS;
    return !m->error;
}

/* Pays for some memory and for the work on it, and makes it exist. */
INLINE int evm_reach(Machine *m, const Job *job, Step *step, Word offset, Word size, u32 per_word,
                     u32 per_byte) {
    u64 bytes = word_at_most(size, EVM_FAR), start = bytes ? word_at_most(offset, EVM_FAR) : 0;
    if (bytes == EVM_FAR || start == EVM_FAR) {
        m->error = EVM_OUT_OF_GAS;
        return 0;
    }
    u64 end = (start + bytes + 31) / 32 * 32;
    u64 growth = end > m->memory_size ? evm_memory_cost(end) - evm_memory_cost(m->memory_size) : 0;
    if (evm_charge(m, step, growth + (bytes + 31) / 32 * per_word + bytes * per_byte) &&
        end > job->memory_room)
        m->error = EVM_BAD_OFFSET;
    if (m->error)
        return 0;
    step->changes |= growth ? GREW : 0;
    for (; m->memory_size < end; m->memory_size += 8)
        *(GLOBAL AnyLimb *)(m->memory + m->memory_size) = 0;
    step->offset = (u32)start;
    step->size = (u32)bytes;
    return 1;
}

/* Finds or adds an entry, and leaves it warm. Returns whether it was cold. */
INLINE int evm_touch(Machine *m, const Job *job, Step *step, Word key, u32 is_account) {
    u32 at = 0;
    while (at < m->entries &&
           (m->table[at].is_account != is_account || !word_equals(m->table[at].key, key)))
        at++;
    if (at == job->table_room) {
        m->error = EVM_BAD_OFFSET;
        return 0;
    }
    if (at == m->entries) {
        Entry entry = {key, {{0}}, {{0}}, is_account, 0, 0};
        m->table[m->entries++] = entry;
    }
    int was_cold = !m->table[at].is_warm;
    m->table[at].is_warm = 1;
    step->entry = at;
    return was_cold;
}

/* Pays for looking at an account. Returns its address if that is small, as all that matter are. */
INLINE u64 evm_visit(Machine *m, const Job *job, Step *step, Word address) {
    address = word_shift_right(word_shift_left(address, 96), 96, 0);
    u64 small = word_at_most(address, ~(u64)0);
    if (small != EVM_CONTRACT && small != EVM_CALLER && small != EVM_COINBASE &&
        small - 1 >= EVM_PRECOMPILES && evm_touch(m, job, step, address, 1))
        evm_charge(m, step, GAS_COLD_ACCOUNT - GAS_WARM);
    return small;
}

INLINE void evm_store(Machine *m, const Job *job, Step *step, Word key, Word value) {
    if (m->gas_left <= GAS_STIPEND)
        m->error = EVM_OUT_OF_GAS;
    u64 gas = !m->error && evm_touch(m, job, step, key, 0) ? EVM_COLD_SLOT : 0;
    if (m->error)
        return;
    GLOBAL Entry *entry = m->table + step->entry;
    Word original = entry->original, old = entry->value;
    u64 first_write = word_is_zero(original) ? GAS_SET : GAS_RESET;
    int changes = !word_equals(old, value);
    if (!evm_charge(m, step,
                    gas + (changes && word_equals(old, original) ? first_write : GAS_WARM)))
        return;
    if (changes && !word_is_zero(original))
        m->refund += REFUND_CLEAR * (u64)(word_is_zero(value) - word_is_zero(old));
    if (changes && word_equals(value, original))
        m->refund += first_write - GAS_WARM;
    entry->value = value;
    entry->is_written = 1;
    step->changes |= STORED;
}

INLINE void evm_copy(Machine *m, const Job *job, Step *step, u32 opcode) {
    u32 is_foreign = opcode == OP_EXTCODECOPY;
    GLOBAL const u8 *source = opcode == OP_CALLDATACOPY ? m->data : m->code;
    u32 size = opcode == OP_CALLDATACOPY ? m->data_size : m->code_size;
    if (is_foreign && evm_visit(m, job, step, evm_peek(m, job, 0)) != EVM_CONTRACT)
        size = 0;
    u64 from = word_at_most(evm_peek(m, job, is_foreign + 1), EVM_FAR);
    if (!evm_reach(m, job, step, evm_peek(m, job, is_foreign), evm_peek(m, job, is_foreign + 2), 3,
                   0))
        return;
    if (opcode == OP_RETURNDATACOPY && (from || step->size)) { /* no call has left any */
        m->error = EVM_BAD_OFFSET;
        return;
    }
    for (u32 i = 0; i < step->size; i++)
        m->memory[step->offset + i] = from + i < size ? source[from + i] : 0;
    step->changes |= step->size ? WROTE : 0;
}

INLINE Word evm_call_data(const Machine *m, Word offset) {
    u32 from = (u32)word_at_most(offset, m->data_size);
    u32 size = m->data_size - from < 32 ? m->data_size - from : 32;
    return word_shift_left(word_load(m->data + from, size), 256 - 8 * size);
}

/* DIV to MULMOD. `c` is the modulus of the last two. */
OUTLINE Word evm_divide(u32 opcode, Word a, Word b, Word c) {
    int is_signed = opcode == OP_SDIV || opcode == OP_SMOD;
    int a_is_negative = is_signed && word_is_negative(a);
    int b_is_negative = is_signed && word_is_negative(b);
    Wide number = {word_negate_if(a, a_is_negative), {{0}}};
    if (opcode == OP_MULMOD)
        number = word_multiply_wide(a, b);
    if (opcode == OP_ADDMOD) {
        number.low = word_add(a, b);
        number.high = word_of((u64)word_is_less(number.low, a));
    }
    Division both =
        word_divide_wide(number, opcode >= OP_ADDMOD ? c : word_negate_if(b, b_is_negative));
    return opcode <= OP_SDIV ? word_negate_if(both.quotient, a_is_negative != b_is_negative)
                             : word_negate_if(both.remainder, a_is_negative);
}

/* The opcodes from ADD to SAR. */
INLINE Word evm_compute(Machine *m, const Job *job, Step *step, Word a, Word b) {
    u32 count = (u32)word_at_most(a, 256), spare = count < 31 ? 248 - 8 * count : 0;
    // clang-format off
    switch (step->opcode) {
    case OP_ADD: return word_add(a, b);
    case OP_MUL: return word_multiply(a, b);
    case OP_SUB: return word_subtract(a, b);
    case OP_EXP: return evm_charge(m, step, (word_bits(b) + 7) / 8 * 50) ? word_power(a, b) : a;
    case OP_SIGNEXTEND: return word_shift_right_signed(word_shift_left(b, spare), spare);
    case OP_LT: return word_of((u64)word_is_less(a, b));
    case OP_GT: return word_of((u64)word_is_less(b, a));
    case OP_SLT: return word_of((u64)word_is_less_signed(a, b));
    case OP_SGT: return word_of((u64)word_is_less_signed(b, a));
    case OP_EQ: return word_of((u64)word_equals(a, b));
    case OP_ISZERO: return word_of(!count);
    case OP_AND: return word_and(a, b);
    case OP_OR: return word_or(a, b);
    case OP_XOR: return word_xor(a, b);
    case OP_NOT: return word_not(a);
    case OP_BYTE: return word_of(count < 32 ? (u8)word_shift_right(b, spare, 0).limbs[0] : 0);
    case OP_SHL: return word_shift_left(b, count);
    case OP_SHR: return word_shift_right(b, count, 0);
    case OP_SAR: return word_shift_right_signed(b, count);
    default: return evm_divide(step->opcode, a, b, evm_peek(m, job, step->pops - 1));
    }
    // clang-format on
}

INLINE Word evm_account(Machine *m, const Job *job, Step *step, Word address) {
    u64 who = evm_visit(m, job, step, address);
    u32 code_size = who == EVM_CONTRACT ? m->code_size : 0;
    if (who != EVM_CONTRACT && who != EVM_CALLER)
        return word_of(0);
    if (step->opcode == OP_BALANCE)
        return word_of(who == EVM_CALLER ? EVM_CALLER_BALANCE : EVM_BALANCE);
    return step->opcode == OP_EXTCODESIZE ? word_of(code_size) : keccak(m->code, code_size);
}

/* The opcodes that push a number; any other is not implemented. */
INLINE u64 evm_ask(Machine *m, const Step *step) {
    // clang-format off
    switch (step->opcode) {
    case OP_ADDRESS: return EVM_CONTRACT;
    case OP_ORIGIN: case OP_CALLER: return EVM_CALLER;
    case OP_CALLVALUE: case OP_RETURNDATASIZE: case OP_BLOCKHASH: case OP_NUMBER: return 0;
    case OP_CALLDATASIZE: return m->data_size;
    case OP_CODESIZE: return m->code_size;
    case OP_GASPRICE: return EVM_GAS_PRICE;
    case OP_COINBASE: return EVM_COINBASE;
    case OP_TIMESTAMP: return EVM_TIMESTAMP;
    case OP_PREVRANDAO: return EVM_PREVRANDAO;
    case OP_GASLIMIT: return EVM_BLOCK_GAS;
    case OP_CHAINID: return EVM_CHAIN;
    case OP_SELFBALANCE: return EVM_BALANCE;
    case OP_BASEFEE: return EVM_BASE_FEE;
    case OP_PC: return step->pc;
    case OP_MSIZE: return m->memory_size;
    case OP_GAS: return m->gas_left - step->cost;
    default: m->error = EVM_NOT_IMPLEMENTED; return 0;
    }
    // clang-format on
}

INLINE void evm_jump(Machine *m, Word target) {
    m->pc = (u32)word_at_most(target, m->code_size);
    if (m->pc == m->code_size || !m->code[m->code_size + EVM_PADDING + m->pc])
        m->error = EVM_BAD_JUMP;
}

/* The opcodes that take an offset in memory, but for the copies. */
INLINE void evm_use_memory(Machine *m, const Job *job, Step *step, Word a, Word b) {
    u32 opcode = step->opcode;
    Word size = opcode == OP_MSTORE8                        ? word_of(1)
                : opcode == OP_MLOAD || opcode == OP_MSTORE ? word_of(32)
                                                            : b;
    int is_log = opcode >= OP_LOG0 && opcode <= OP_LOG4;
    if (!evm_reach(m, job, step, a, size, opcode == OP_KECCAK256 ? 6 : 0, is_log ? 8 : 0))
        return;
    GLOBAL u8 *bytes = m->memory + step->offset;
    step->changes |= opcode == OP_MSTORE || opcode == OP_MSTORE8 ? WROTE : 0;
    if (opcode == OP_MLOAD)
        step->result = word_load(bytes, 32);
    else if (opcode == OP_MSTORE)
        word_store(bytes, b);
    else if (opcode == OP_MSTORE8)
        *bytes = (u8)b.limbs[0];
    else if (opcode == OP_KECCAK256)
        step->result = keccak(bytes, step->size);
    else if (is_log)
        m->logs++;
    else
        m->error = opcode == OP_RETURN ? EVM_RETURNED : EVM_REVERTED;
}

/* `a` and `b` are the top two words, as far as the step takes them. */
INLINE void evm_execute(Machine *m, const Job *job, Step *step, Word a, Word b) {
    u32 opcode = step->opcode;
    if (opcode >= OP_PUSH0 && opcode < OP_DUP1) {
        step->result = word_load(m->code + m->pc, opcode - OP_PUSH0);
        m->pc += opcode - OP_PUSH0;
    } else if (opcode >= OP_DUP1 && opcode < OP_SWAP1) {
        step->result = evm_peek(m, job, opcode - OP_DUP1);
    } else if (opcode >= OP_SWAP1 && opcode < OP_LOG0) {
        Word top = evm_peek(m, job, 0);
        evm_poke(m, job, 0, evm_peek(m, job, opcode - OP_SWAP1 + 1));
        evm_poke(m, job, opcode - OP_SWAP1 + 1, top);
    } else if (opcode <= OP_SAR && step->pushes) {
        step->result = evm_compute(m, job, step, a, b);
    } else if (opcode == OP_JUMP || opcode == OP_JUMPI) {
        if (opcode == OP_JUMP || !word_is_zero(b))
            evm_jump(m, a);
    } else if ((opcode >= OP_MLOAD && opcode <= OP_MSTORE8) || opcode == OP_KECCAK256 ||
               (opcode >= OP_LOG0 && step->pops)) {
        evm_use_memory(m, job, step, a, b);
    } else if (opcode == OP_CALLDATALOAD) {
        step->result = evm_call_data(m, a);
    } else if (opcode == OP_SLOAD) {
        if (evm_charge(m, step, evm_touch(m, job, step, a, 0) ? EVM_COLD_SLOT - GAS_WARM : 0))
            step->result = m->table[step->entry].value;
    } else if (opcode == OP_SSTORE) {
        evm_store(m, job, step, a, b);
    } else if (step->pops > 2) {
        evm_copy(m, job, step, opcode);
    } else if (opcode == OP_BALANCE || opcode == OP_EXTCODESIZE || opcode == OP_EXTCODEHASH) {
        step->result = evm_account(m, job, step, a);
    } else if (opcode == OP_STOP) {
        m->error = EVM_RETURNED;
    } else if (opcode != OP_POP && opcode != OP_JUMPDEST) {
        step->result = word_of(evm_ask(m, step));
    }
}

/* A step that fails leaves the stack as it was. */
INLINE Step evm_step(Machine *m, const Job *job) {
    u32 opcode = m->code[m->pc];
    Rule rule = m->rules[opcode];
    Step step = {m->pc++, opcode, rule.pops, rule.pushes, 0, rule.gas, {{0}}, 0, 0, 0};
    if (m->height < rule.needs)
        m->error = EVM_UNDERFLOW;
    else if (m->height + rule.grows > EVM_STACK)
        m->error = EVM_OVERFLOW;
    else if (evm_charge(m, &step, 0))
        evm_execute(m, job, &step, step.pops ? evm_peek(m, job, 0) : word_of(0),
                    step.pops > 1 ? evm_peek(m, job, 1) : word_of(0));
    if (m->error > EVM_REVERTED) {
        step.pops = step.pushes = 0;
        m->gas_left = 0;
        return step;
    }
    m->gas_left -= step.cost;
    m->height += step.pushes - step.pops;
    if (step.pushes)
        evm_poke(m, job, 0, step.result);
    return step;
}

INLINE Machine evm_start(GLOBAL u8 *block, const Job *job, u32 instance) {
    Task task = ((GLOBAL const Task *)(block + job->tasks))[instance];
    u32 across = instance % job->stride;
    Machine m = {(GLOBAL const Rule *)(block + job->rules),
                 block + task.code,
                 block + task.data,
                 (GLOBAL u64 *)(block + job->stacks) + (u64)(instance - across) * EVM_STACK * 4 +
                     across,
                 block + job->memories + instance * job->memory_room,
                 (GLOBAL Entry *)(block + job->tables) + (u64)instance * job->table_room,
                 job->gas,
                 0,
                 0,
                 0,
                 task.code_size,
                 task.data_size,
                 0,
                 job->stored,
                 0,
                 EVM_RUNNING};
    for (u32 i = 0; i < job->stored; i++)
        m.table[i] = ((GLOBAL const Entry *)(block + job->storage))[i];
    return m;
}

#endif
