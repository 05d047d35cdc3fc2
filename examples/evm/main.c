/* evm-example: runs a contract in many instances, in as few batches as the memory allows. */
#include "input.h"
#include "machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static const char *const errors[EVM_ERRORS] = {
    [EVM_RETURNED] = "returned",
    [EVM_REVERTED] = "execution reverted",
    [EVM_UNDERFLOW] = "stack underflow",
    [EVM_OVERFLOW] = "stack overflow",
    [EVM_NOT_IMPLEMENTED] = "not implemented",
    [EVM_BAD_JUMP] = "invalid jump destination",
    [EVM_OUT_OF_GAS] = "out of gas",
    [EVM_BAD_OFFSET] = "bad memory offset",
};

static Rule rules[256];
static const char *opcodes[256];

static void define(int opcode, const char *name, int needs, int pops, int pushes, int gas) {
    opcodes[opcode] = name;
    rules[opcode] = (Rule){(u8)needs, (u8)pops, (u8)pushes, pushes > pops, (u32)gas};
}

static const char *numbered(const char *family, int number) {
    static char names[128][24], (*next)[24] = names;
    snprintf(*next, sizeof *next, "%s%d", family, number);
    return *next++;
}

static void define_opcodes(void) {
#define DEFINE(name, value, taken, left, gas) define(value, #name, taken, taken, left, gas);
    EVM_OPCODES(DEFINE)
    for (int n = 1; n <= 32; n++)
        define(OP_PUSH0 + n, numbered("PUSH", n), 0, 0, 1, 3);
    for (int n = 1; n <= 16; n++) {
        define(OP_DUP1 + n - 1, numbered("DUP", n), n, 0, 1, 3);
        define(OP_SWAP1 + n - 1, numbered("SWAP", n), n + 1, 0, 0, 3);
    }
    for (int n = 0; n <= 4; n++)
        define(OP_LOG0 + n, numbered("LOG", n), n + 2, n + 2, 0, 375 * (n + 1));
}

static u64 least(u64 a, u64 b) {
    return a < b ? a : b;
}

static u64 take(u64 *end, u64 size) {
    u64 start = (*end + 255) / 256 * 256;
    *end = start + size;
    return start;
}

/* An instance gets all the memory and storage that its gas can pay for. Returns the block's size.
 */
static u64 lay_out(Input *input, Device device, Job *job) {
    *job = (Job){.gas = input->gas, .stride = device.stride};
    job->rules = bytes_add(&input->bytes, rules, sizeof rules);
    job->storage = bytes_add(&input->bytes, input->storage.data, input->storage.size);
    for (u64 bit = 1 << 30; bit >= 32; bit /= 2)
        if (job->memory_room + bit <= input->memory &&
            evm_memory_cost(job->memory_room + bit) <= job->gas)
            job->memory_room += bit;
    job->stored = (u32)(input->storage.size / sizeof(Entry));
    job->table_room =
        job->stored + 1 + (u32)least(job->gas / EVM_COLD_SLOT, input->memory / sizeof(Entry));
    u64 stack = EVM_STACK * sizeof(Word), table = job->table_room * sizeof(Entry);
    u64 each = sizeof(Task) + sizeof(Outcome) + stack + job->memory_room + table;
    u64 end = input->bytes.size, spare = end + EVM_GROUP * stack;
    u64 count =
        least(input->instances, device.room > spare + each ? (device.room - spare) / each : 1);
    job->count = (u32)count;
    job->tasks = take(&end, count * sizeof(Task));
    job->outcomes = take(&end, count * sizeof(Outcome));
    job->stacks = take(&end, (count + job->stride - 1) * stack);
    job->memories = take(&end, count * job->memory_room);
    job->tables = take(&end, count * table);
    return end;
}

static void write_tasks(const Input *input, const Job *job, u64 first) {
    Task *tasks = reallocate(NULL, job->count * sizeof *tasks);
    for (u32 i = 0; i < job->count; i++) {
        struct Piece code = input->code.items[input->code.file ? first + i : 0];
        struct Piece data = input->data.items[input->data.file ? first + i : 0];
        tasks[i] = (Task){code.offset, data.offset, code.size, data.size};
    }
    input->backend->write(job->tasks, tasks, job->count * sizeof *tasks);
    free(tasks);
}

static void print_outcome(u64 instance, const Outcome *outcome) {
    printf("%llu: %s; steps %llu, gas %llu, refund %llu, logs %u, output 0x", instance,
           errors[outcome->error], outcome->steps, outcome->gas_used, outcome->refund,
           outcome->logs);
    for (u64 i = 0; i < least(outcome->output_size, EVM_SHOWN); i++)
        printf("%02x", outcome->output[i]);
    puts(outcome->output_size > EVM_SHOWN ? "..." : "");
}

/* Returns their steps. */
static u64 read_outcomes(const Input *input, const Job *job, u64 first) {
    Outcome *outcomes = reallocate(NULL, job->count * sizeof *outcomes);
    input->backend->read(outcomes, job->outcomes, job->count * sizeof *outcomes);
    u64 steps = 0;
    for (u32 i = 0; i < job->count; i++) {
        steps += outcomes[i].steps;
        if (!input->is_quiet)
            print_outcome(first + i, &outcomes[i]);
    }
    free(outcomes);
    return steps;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    const GpuvetVm vm = {"evm", opcodes, errors, 256, EVM_ERRORS};
    Input input = input_read(argc, argv);
    define_opcodes();
    Device device = input.backend->open();
    Job job;
    input.backend->allocate(lay_out(&input, device, &job));
    input.backend->write(0, input.bytes.data, input.bytes.size);

    double running = 0, in_all = 0;
    u64 steps = 0;
    for (u64 first = 0; first < input.instances; first += job.count) {
        job.count = (u32)least(job.count, input.instances - first);
        write_tasks(&input, &job, first);
        double start = now();
        void *channel = gpuvet_open(device.api, device.queue, &vm, job.count);
        double launch = now();
        input.backend->run(&job, channel);
        running += now() - launch;
        gpuvet_close(channel);
        in_all += now() - start;
        steps += read_outcomes(&input, &job, first);
    }
    if (input.is_timed)
        printf("%llu steps in %.6f s; %.6f s from gpuvet_open to gpuvet_close\n", steps, running,
               in_all);
    input.backend->close();
    input_free(&input);
    if (fflush(stdout) != 0)
        fail(EVM_STATUS_FAILED, "cannot write the outcomes");
    return 0;
}
