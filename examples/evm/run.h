/* Runs one instance to its end. All of the machine's use of gpuvet/steps.h is here. */
#ifndef EVM_RUN_H
#define EVM_RUN_H

#ifndef __OPENCL_VERSION__
#include "machine.h"
#endif

INLINE void record_memory_size(GpuvetRecorder *r, const Machine *m) {
    gpuvet_memory_size(r, m->memory_size, m->memory_size, evm_memory_cost(m->memory_size));
}

INLINE void record_slot(GpuvetRecorder *r, GLOBAL const Entry *entry) {
    gpuvet_storage(r, word_of(EVM_CONTRACT), entry->key, entry->value);
}

INLINE void record_state(GpuvetRecorder *r, const Machine *m, const Job *job) {
    gpuvet_address(r, word_of(EVM_CONTRACT));
    gpuvet_gas(r, job->gas - m->gas_left, job->gas, m->refund);
    for (u32 place = m->height; place--;)
        gpuvet_push(r, evm_peek(m, job, place));
    record_memory_size(r, m);
    gpuvet_memory_write(r, 0, m->memory, m->memory_size);
    for (u32 i = 0; i < m->entries; i++)
        if (m->table[i].is_written)
            record_slot(r, m->table + i);
}

INLINE void record_step(GpuvetRecorder *r, const Machine *m, const Job *job, const Step *step) {
    u32 family = step->opcode & 0xf0, place = step->opcode & 0x0f;
    gpuvet_step(r, step->pc, step->opcode, step->pops, step->cost);
    if (step->pushes && family == OP_DUP1)
        gpuvet_push_copy(r, place);
    else if (step->pushes)
        gpuvet_push(r, step->result);
    else if (family == OP_SWAP1 && !m->error)
        gpuvet_swap(r, place + 1);
    if (!step->changes)
        return;
    if (step->changes & GREW)
        record_memory_size(r, m);
    if (step->changes & WROTE)
        gpuvet_memory_write(r, step->offset, m->memory + step->offset, step->size);
    if (step->changes & STORED) {
        record_slot(r, m->table + step->entry);
        gpuvet_gas(r, job->gas - m->gas_left, job->gas, m->refund);
    }
}

INLINE void evm_run(GLOBAL u8 *block, const Job *job, GLOBAL GpuvetChannel *channel, u32 instance) {
    Machine m = evm_start(block, job, instance);
    GpuvetRecorder r = gpuvet_begin(channel, instance);
    if (gpuvet_wants_state(&r))
        record_state(&r, &m, job);
    Step step;
    u64 steps = 0;
    do {
        step = evm_step(&m, job);
        steps++;
        if (gpuvet_is_on(&r)) {
            record_step(&r, &m, job, &step);
            if (!m.error && gpuvet_wants_state(&r))
                record_state(&r, &m, job);
        }
    } while (!m.error);

    u32 output_size = m.error > EVM_REVERTED ? 0 : step.size;
    gpuvet_error(&r, (u8)m.error);
    gpuvet_end(&r, (u8)m.error, job->gas - m.gas_left, m.memory + step.offset, output_size);

    GLOBAL Outcome *outcome = (GLOBAL Outcome *)(block + job->outcomes) + instance;
    outcome->gas_used = job->gas - m.gas_left;
    outcome->refund = m.error == EVM_RETURNED ? m.refund : 0;
    outcome->logs = m.error == EVM_RETURNED ? m.logs : 0;
    outcome->steps = steps;
    outcome->error = m.error;
    outcome->output_size = output_size;
    for (u32 i = 0; i < output_size && i < EVM_SHOWN; i++)
        outcome->output[i] = m.memory[step.offset + i];
}

#ifdef __OPENCL_VERSION__
__kernel void evm(GLOBAL u8 *block, Job job, GLOBAL GpuvetChannel *channel) {
    if (get_global_id(0) < job.count)
        evm_run(block, &job, channel, (u32)get_global_id(0));
}
#endif

#endif
