/* Runs the tiny machine, and prints the sum of what its instances left on their stacks.
 *
 * usage: tiny host|opencl|cuda [instances=N] [members=N] [batches=N] [slice=N] [launches=N]
 *             [again=1] [unclosed=1] [reset=1] [fork=1] OPCODE:OPERAND...
 */
#include "tiny.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_INSTRUCTIONS = 256, NO_DEVICE = 77, DEVICE_FAILED = 3 };

static char **words;
static Instruction code[MOST_INSTRUCTIONS];
static Tiny *machines;
static unsigned threads, members;
static u64 slice;

static u64 option(const char *name, u64 otherwise) {
    for (char **word = words; *word; word++)
        if (strncmp(*word, name, strlen(name)) == 0)
            return strtoull(*word + strlen(name), NULL, 10);
    return otherwise;
}

#ifdef __CUDACC__
static __global__ void tiny(Tiny *vms, const Instruction *program, GpuvetChannel *channel,
                            unsigned count, unsigned group, u64 most) {
    unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    if (thread < count)
        tiny_run(vms, program, channel, thread, group, most);
}

/* No context exists yet when the first batch is opened. */
static void *open_device(GpuvetApi *api) {
    *api = GPUVET_CUDA;
    return NULL;
}

static void launch_once(void *channel) {
    Tiny *vms;
    Instruction *program;
    if (cudaMalloc(&vms, threads * sizeof *vms) || cudaMalloc(&program, sizeof code))
        exit(NO_DEVICE);
    cudaMemcpy(vms, machines, threads * sizeof *vms, cudaMemcpyHostToDevice);
    cudaMemcpy(program, code, sizeof code, cudaMemcpyHostToDevice);
    tiny<<<(threads + 95) / 96, 96>>>(vms, program, (GpuvetChannel *)channel, threads, members,
                                      slice);
    if (cudaMemcpy(machines, vms, threads * sizeof *vms, cudaMemcpyDeviceToHost)) {
        gpuvet_close(channel);
        exit(DEVICE_FAILED);
    }
    cudaFree(vms);
    cudaFree(program);
    if (option("reset=", 0) && !cudaDeviceReset())
        usleep(20000);
}
#else
#include "platform.h"

static const char source[] = {
#include "tiny.inc"
    0};
cl_device_id device;
cl_context context;
cl_program program;
cl_command_queue queue;
static cl_kernel kernel;

static void *open_device(GpuvetApi *api) {
    clGetDeviceIDs(choose_platform(clGetPlatformIDs, clGetPlatformInfo), CL_DEVICE_TYPE_ALL, 1,
                   &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    program = clCreateProgramWithSource(context, 1, &(const char *){source}, NULL, NULL);
    if (clBuildProgram(program, 1, &device, "", NULL, NULL)) {
        static char log[1 << 16];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log - 1, log, NULL);
        exit(fputs(log, stderr) ? DEVICE_FAILED : 1);
    }
    kernel = clCreateKernel(program, "tiny", NULL);
    *api = GPUVET_OPENCL;
    return queue;
}

static void launch_once(void *channel) {
    cl_mem arguments[] = {
        clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, threads * sizeof *machines, machines, NULL),
        clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof code, code, NULL), channel};
    for (cl_uint i = 0; i < 3; i++)
        clSetKernelArg(kernel, i, sizeof(cl_mem), (const void *)&arguments[i]);
    clSetKernelArg(kernel, 3, sizeof members, &members);
    clSetKernelArg(kernel, 4, sizeof slice, &slice);
    size_t items = threads, group = members;
    if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL) ||
        clEnqueueReadBuffer(queue, arguments[0], CL_TRUE, 0, threads * sizeof *machines, machines,
                            0, NULL, NULL))
        exit(DEVICE_FAILED);
    clReleaseMemObject(arguments[0]);
    clReleaseMemObject(arguments[1]);
}
#endif

static void run_launches(GpuvetApi api, void *channel) {
    memset(machines, 0, threads * sizeof *machines);
    for (u64 left = option("launches=", 1); left; left--) {
        for (unsigned thread = 0; api == GPUVET_HOST && thread < threads; thread++)
            tiny_run(machines, code, (GpuvetChannel *)channel, thread, members, slice);
        if (api != GPUVET_HOST)
            launch_once(channel);
    }
}

static void run_batch(GpuvetApi api, void *queue_or_null) {
    static const char *const opcodes[] = {"HALT", "CONST",           "SELF", "ADD", NULL,
                                          "CALL", "GO\x1b[31m\"SUB", "LOOP"};
    const GpuvetVm vm = {"tiny", opcodes, NULL, sizeof opcodes / sizeof *opcodes, 0};
    void *channel = gpuvet_open(api, queue_or_null, &vm, threads / members);
    pid_t child = option("fork=", 0) ? fork() : -1;
    for (u64 times = option("again=", 0) + 1; times; times--)
        run_launches(api, channel);
    if (!option("unclosed=", 0))
        gpuvet_close(channel);
    if (!child)
        _exit(0);
    wait(NULL);
}

int main(int count, char **arguments) {
    words = arguments;
    Instruction *next = code;
    for (int i = 2; i < count; i++) {
        char *end;
        next->opcode = strtoull(arguments[i], &end, 10);
        if (*end == ':')
            next++->operand = strtoull(end + 1, NULL, 10);
    }
    members = (unsigned)option("members=", 1);
    threads = (unsigned)option("instances=", 1) * members;
    slice = option("slice=", ~0ULL);
    machines = (Tiny *)calloc(threads + 1, sizeof *machines);
    GpuvetApi api = GPUVET_HOST;
    void *device_queue = strcmp(arguments[1], "host") == 0 ? NULL : open_device(&api);
    for (u64 left = option("batches=", 1); left; left--)
        run_batch(api, device_queue);
    u64 sum = 0, disagreements = 0;
    for (unsigned thread = 0; thread < threads; thread++) {
        sum += machines[thread].frames[0].stack[0];
        disagreements +=
            machines[thread].times_asked != machines[thread - thread % members].times_asked;
    }
    printf("sum %llu, disagreements %llu\n", sum, disagreements);
    return 0;
}
