/* A tiny machine with calls, which uses all of gpuvet/steps.h. tiny_model.py does the same. */
#ifndef __OPENCL_VERSION__
#include "gpuvet/steps.h"
#endif

typedef gpuvet_u64 u64;

enum {
    HALT,
    CONST,
    SELF,
    ADD,
    DROP,
    CALL,
    GOSUB,
    LOOP,
    STORE,
    BALANCE,
    NONCE,
    CODE,
    SLOT,
    DELETE,
    CRASH,
    FAR = 5000
};
enum { DEPTHS = 4, HEIGHT = 32, CELLS = 8, ACCOUNTS = 4, TOO_DEEP = 12, GAS = 1000000 };
#define FAR_AWAY ((u64)1 << 40)

typedef struct {
    u64 opcode, operand;
} Instruction;

/* A GOSUB's frame uses the stack, memory and gas of its `owner`. */
typedef struct {
    u64 pc, address, owner, height, gas, has_memory;
    u64 stack[HEIGHT], memory[CELLS];
} Frame;

typedef struct {
    GpuvetRecorder recorder;
    u64 depth, has_begun, has_ended, times_asked;
    u64 keyed[ACCOUNTS][DELETE - BALANCE + 1]; /* 0 until it is set */
    Frame frames[DEPTHS];
} Tiny;

/* The two lowest bits choose which limbs are not 0. A group on a GPU gathers them. */
GPUVET_INLINE GpuvetWord widen(GpuvetRecorder *r, u64 value, unsigned member) {
    GpuvetWord word = {{value, value & 1 ? ~value : 0, 0, value & 2 ? value : 0}};
#ifdef GPUVET_HAS_GATHER
    if (r->members == 4)
        return gpuvet_gather(r, word.limbs[member], 64);
    if (r->members >= 8)
        return gpuvet_gather(r, word.limbs[member / 2 % 4] >> member % 2 * 32, 32);
#endif
    (void)r, (void)member;
    return word;
}

GPUVET_INLINE void record_keyed(GpuvetRecorder *r, GPUVET_GLOBAL Tiny *vm, u64 account,
                                u64 opcode) {
    GPUVET_GLOBAL u64 *value = &vm->keyed[account][opcode - BALANCE];
    GpuvetWord who = gpuvet_word(account);
    if (opcode == BALANCE)
        gpuvet_balance(r, who, gpuvet_word(*value));
    if (opcode == NONCE)
        gpuvet_nonce(r, who, gpuvet_word(*value));
    if (opcode == CODE)
        gpuvet_code(r, who, (GpuvetBytes)value + 1, 3);
    if (opcode == SLOT)
        gpuvet_storage(r, who, gpuvet_word(7), gpuvet_word(*value));
    if (opcode == DELETE)
        gpuvet_delete(r, who);
}

GPUVET_INLINE void enter(GpuvetRecorder *r, GPUVET_GLOBAL const Frame *frame, u64 depth) {
    int is_own = frame->owner == depth;
    if (depth)
        gpuvet_call(r, is_own ? 0 : GPUVET_SHARES_STACK | GPUVET_SHARES_MEMORY | GPUVET_SHARES_GAS);
    if (!is_own)
        return;
    gpuvet_address(r, gpuvet_word(frame->address));
    gpuvet_gas(r, frame->gas, GAS >> depth, 5);
    gpuvet_memory_size(r, sizeof frame->memory, 2 * sizeof frame->memory, 3);
    if (frame->has_memory)
        gpuvet_memory_write(r, 0, (GpuvetBytes)frame->memory, sizeof frame->memory);
}

GPUVET_INLINE void record_state(GpuvetRecorder *r, GPUVET_GLOBAL Tiny *vm, unsigned member) {
    vm->times_asked++;
    for (u64 depth = 0; depth <= vm->depth; depth++) {
        GPUVET_GLOBAL const Frame *frame = &vm->frames[depth];
        enter(r, frame, depth);
        for (u64 i = 0; i < frame->height; i++)
            gpuvet_push(r, widen(r, frame->stack[i], member));
    }
    for (u64 account = 0; account < ACCOUNTS; account++)
        for (u64 opcode = BALANCE; opcode <= DELETE; opcode++)
            if (vm->keyed[account][opcode - BALANCE])
                record_keyed(r, vm, account, opcode);
}

GPUVET_INLINE void call(GpuvetRecorder *r, GPUVET_GLOBAL Tiny *vm, Instruction it, u64 argument,
                        unsigned member) {
    Frame fresh = {
        it.operand, 0x100 + it.operand, vm->depth + 1, it.opcode == CALL, 0, 0, {argument}, {0}};
    fresh.owner = it.opcode == CALL ? fresh.owner : vm->frames[vm->depth].owner;
    vm->frames[++vm->depth] = fresh;
    enter(r, &vm->frames[vm->depth], vm->depth);
    if (it.opcode == CALL)
        gpuvet_push(r, widen(r, argument, member));
}

GPUVET_INLINE void leave(GpuvetRecorder *r, GPUVET_GLOBAL Tiny *vm, unsigned char error, u64 result,
                         unsigned member) {
    GPUVET_GLOBAL Frame *frame = &vm->frames[vm->depth];
    gpuvet_error(r, error);
    if (!vm->depth || error != GPUVET_RETURNED) {
        vm->has_ended = 1;
        gpuvet_end(r, error, vm->frames[0].gas, (GpuvetBytes)vm->frames[0].memory, 11);
        return;
    }
    gpuvet_return(r);
    if (frame->owner != vm->depth--)
        return;
    GPUVET_GLOBAL Frame *caller = &vm->frames[vm->frames[vm->depth].owner];
    caller->stack[caller->height - 1] = result;
    gpuvet_amend(r, 1, widen(r, result, member));
}

GPUVET_INLINE void step(GpuvetRecorder *r, GPUVET_GLOBAL Tiny *vm,
                        GPUVET_GLOBAL const Instruction *code, unsigned instance, unsigned member) {
    GPUVET_GLOBAL Frame *frame = &vm->frames[vm->depth], *own = &vm->frames[frame->owner];
    Instruction it = code[frame->pc];
    u64 top = own->height ? own->stack[own->height - 1] : 0, far = it.opcode == FAR ? FAR_AWAY : 0;
    if (it.opcode == CRASH)
        *(GPUVET_GLOBAL volatile u64 *)it.operand = 1;
    own->gas += 1 + far;
    gpuvet_step(r, frame->pc++ + far, (unsigned)it.opcode, it.opcode == ADD, 1 + far);
    if (it.opcode == CONST || it.opcode == SELF) {
        own->stack[own->height++] = it.operand + (it.opcode == SELF ? instance : 0);
        gpuvet_push(r, widen(r, own->stack[own->height - 1], member));
    } else if (it.opcode == ADD || it.opcode == LOOP) {
        own->height -= it.opcode == ADD;
        own->stack[own->height - 1] += it.opcode == ADD ? top : ~(u64)0;
        gpuvet_overwrite(r, 0, widen(r, own->stack[own->height - 1], member));
        frame->pc = it.opcode == LOOP && top > 1 ? it.operand : frame->pc;
    } else if (it.opcode == DROP) {
        own->height -= it.operand;
        gpuvet_pop(r, (unsigned)it.operand);
    } else if (it.opcode == STORE) {
        own->memory[it.operand] = top;
        own->has_memory = 1;
        gpuvet_memory_write(r, 8 * it.operand, (GpuvetBytes)&own->memory[it.operand], 8);
    } else if (it.opcode >= BALANCE && it.opcode <= DELETE) {
        vm->keyed[it.operand][it.opcode - BALANCE] = top | 1;
        record_keyed(r, vm, it.operand, it.opcode);
    } else if ((it.opcode == CALL || it.opcode == GOSUB) && vm->depth + 1 < DEPTHS) {
        call(r, vm, it, top, member);
    } else if (it.opcode != FAR) {
        leave(r, vm, it.opcode == HALT ? (int)GPUVET_RETURNED : (int)TOO_DEEP, top, member);
    }
}

/* Makes at most `slice` steps, and can go on from there. */
GPUVET_INLINE void tiny_run(GPUVET_GLOBAL Tiny *all, GPUVET_GLOBAL const Instruction *code,
                            GPUVET_GLOBAL GpuvetChannel *channel, unsigned thread, unsigned members,
                            u64 slice) {
    GPUVET_GLOBAL Tiny *vm = all + thread;
    unsigned instance = thread / members, member = thread % members;
    GpuvetRecorder r =
        vm->has_begun ? vm->recorder : gpuvet_begin_group(channel, instance, member, members);
    for (vm->has_begun = 1; !vm->has_ended && slice; slice--) {
        if (gpuvet_wants_state(&r))
            record_state(&r, vm, member);
        step(&r, vm, code, instance, member);
    }
    vm->recorder = r;
}

#ifdef __OPENCL_VERSION__
__kernel void tiny(__global Tiny *all, __global const Instruction *code,
                   __global GpuvetChannel *channel, unsigned members, u64 slice) {
    tiny_run(all, code, channel, (unsigned)get_global_id(0), members, slice);
}
#endif
