/* The baseline for the step recorder: a back end for the EVM example that copies an instance's
 * whole state after each step. It has every advantage: its memory is allocated beforehand, its
 * stores are coalesced, and the host gets all in one copy. */
#define cuda_backend recording_backend
#include "backend_cuda.cu"
#undef cuda_backend

#include <stdio.h>

static const size_t LOG_BYTES = (size_t)4 << 30;
static u64 *device_log, *host_log;
static __device__ u64 most_rows, copied_words;

/* The log has a column for each instance. */
static __global__ void __launch_bounds__(EVM_GROUP, 8)
    copy_states(u8 *memory, Job job, u64 *log, u64 rows) {
    u32 instance = blockIdx.x * blockDim.x + threadIdx.x;
    if (instance >= job.count)
        return;
    Machine m = evm_start(memory, &job, instance);
    u64 row = 0, steps = 0;
    auto put = [&](u64 word) {
        if (row < rows)
            log[row * job.count + instance] = word;
        row++;
    };
    for (; !m.error; steps++) {
        Step step = evm_step(&m, &job);
        put((u64)step.pc << 32 | step.opcode << 8 | m.error);
        put((u64)m.memory_size << 32 | m.entries << 11 | m.height);
        put(m.gas_left);
        put(m.refund);
        for (u32 i = 0; i < 4 * m.height; i++)
            put(m.stack[i * job.stride]);
        for (u32 i = 0; i < m.memory_size / 8; i++)
            put(((const AnyLimb *)m.memory)[i]);
        for (u32 i = 0; i < 8 * m.entries; i++)
            put((i % 8 < 4 ? m.table[i / 8].key : m.table[i / 8].value).limbs[i % 4]);
    }
    ((Outcome *)(memory + job.outcomes))[instance] = {job.gas - m.gas_left, 0, steps, 0, m.error};
    atomicMax(&most_rows, row);
    atomicAdd(&copied_words, row);
}

static Device open_with_log() {
    cudaFuncAttributes loaded;
    open_device();
    check(cudaFuncGetAttributes(&loaded, copy_states), "cannot load the kernel");
    check(cudaMalloc(&device_log, LOG_BYTES), "cannot allocate the log");
    check(cudaMallocHost(&host_log, LOG_BYTES), "cannot allocate the log's copy");
    return open_device();
}

static void run_and_copy(const Job *job, void *) {
    u64 room = LOG_BYTES / sizeof(u64) / job->count, rows, words;
    copy_states<<<(job->count + EVM_GROUP - 1) / EVM_GROUP, EVM_GROUP>>>(block, *job, device_log,
                                                                         room);
    check(cudaMemcpyFromSymbol(&rows, most_rows, sizeof rows), "the kernel failed");
    check(cudaMemcpyFromSymbol(&words, copied_words, sizeof words), "the kernel failed");
    if (rows > room)
        fail(EVM_STATUS_FAILED, "the states do not fit in the log");
    check(cudaMemcpy(host_log, device_log, rows * job->count * sizeof(u64), cudaMemcpyDeviceToHost),
          "cannot copy the log");
    printf("%llu bytes\n", words * sizeof(u64));
}

extern "C" const Backend cuda_backend = {"cuda",     open_with_log, allocate,    write_block,
                                         read_block, run_and_copy,  close_device};
