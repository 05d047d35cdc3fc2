/* Keeps and loses GPU buffers in the ways that its arguments name, for either API. Each way has
 * buffers of its own size. With "tidy" first, it frees them all and uses none after its free. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Link {
    long filler[2];
    struct Link *next;
} Link;

#ifdef __CUDACC__
__device__ Link *device_head;

static __global__ void set(Link *link, Link *next) {
    link->next = next;
}

static __global__ void grow_in_heap(Link *last) {
    device_head = (Link *)malloc(sizeof(Link));
    device_head->next = (Link *)malloc(sizeof(Link));
    device_head->next->next = last;
}

static __global__ void point_everywhere(Link **all, size_t count, Link *target) {
    for (size_t i = threadIdx.x; i < count; i += blockDim.x)
        all[i] = i % 1000000 == 7 ? target : (Link *)all;
}

static void start(void) {
}

static void *new_buffer(size_t size) {
    void *buffer;
    if (cudaMalloc(&buffer, size) || cudaMemset(buffer, 0, size))
        exit(77);
    return buffer;
}

static void free_buffer(void *buffer) {
    cudaFree(buffer);
}

static void link_up(void *link, void *next) {
    set<<<1, 1>>>((Link *)link, (Link *)next);
    cudaDeviceSynchronize();
}

#define new_shared new_buffer
#define free_shared free_buffer
#define use(buffer) link_up(buffer, NULL)
#else
#include "platform.h"

cl_device_id device;
cl_context context;
cl_command_queue queue;
cl_program program;
static cl_kernel kernel;

static void start(void) {
    const char *source = "kernel void set(global ulong *link, ulong next) { link[2] = next; }";
    clGetDeviceIDs(choose_platform(clGetPlatformIDs, clGetPlatformInfo), CL_DEVICE_TYPE_ALL, 1,
                   &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    kernel = clCreateKernel(program, "set", NULL);
}

#define new_buffer(size) clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL)
#define free_buffer clReleaseMemObject
#define free_shared(block) clSVMFree(context, block)

static void *new_shared(size_t size) {
    void *block = clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0);
    if (!block || clEnqueueSVMMemFill(queue, block, "", 1, size, 0, NULL, NULL) || clFinish(queue))
        exit(UNSUPPORTED);
    return block;
}

static void run_with(void *next) {
    clSetKernelArg(kernel, 1, sizeof next, (const void *)&next);
    clEnqueueTask(queue, kernel, 0, NULL, NULL);
    clFinish(queue);
}

static void link_up(void *link, void *next) {
    clSetKernelArgSVMPointer(kernel, 0, link);
    run_with(next);
}

static void use(void *buffer) {
    clSetKernelArg(kernel, 0, sizeof buffer, (const void *)&buffer);
    run_with(NULL);
}
#endif

typedef struct Holder {
    long filler[5];
    struct Holder *next;
    void *buffer;
    char rest[128]; /* a smaller block may still look used after its free */
} Holder;

void *volatile direct, *volatile list, *volatile handed;
Holder *volatile cache, *volatile far, *volatile dangling;
static int is_tidy;
static __thread void *volatile own;

static Holder *hold(void *buffer, Holder *next) {
    Holder *holder = (Holder *)calloc(1, sizeof *holder);
    holder->buffer = buffer;
    holder->next = next;
    return holder;
}

/* Returns what the program is left with. */
static void *used(void *buffer) {
    use(buffer);
    if (is_tidy)
        free_buffer(buffer);
    return is_tidy ? NULL : buffer;
}

static void retain(void) {
    direct = used(new_buffer(1000));
    own = used(new_buffer(1300));
    cache = hold(NULL, hold(used(new_buffer(1100)), NULL));
    far = hold(used(new_buffer(1200)), NULL);
    for (int i = 0; i < 5000; i++)
        far = hold(NULL, far);
}

static void lose(void) {
    dangling = hold(used(new_buffer(2000)), NULL);
    hold(used(new_buffer(2100)), NULL); // NOLINT(clang-analyzer-unix.Malloc)
    for (int i = 0; i < 3; i++) {       // NOLINT(clang-analyzer-unix.Malloc)
        void *buffer = used(new_buffer(2200));
        handed = i ? handed : buffer;
    }
    free(dangling);
}

static void *wait_with(void *buffer) {
    void *volatile kept = buffer;
    while (kept)
        pause();
    return NULL;
}

static void hand_to_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, wait_with, used(new_buffer(3000)));
    usleep(20000);
}

/* Each link is set by a launch of its own, from the last to the first. */
static void make_list(void) {
    void *links[4];
    for (int i = 0; i < 4; i++)
        links[i] = new_shared(4000 + 8 * (size_t)i);
    for (int i = 3; i > 0; i--)
        link_up(links[i - 1], links[i]);
    list = links[0];
    for (int i = 0; is_tidy && i < 4; i++)
        free_shared(links[i]);
}

static void use_after_free(void) {
    direct = new_buffer(5000);
    cache = hold(direct, NULL);
    use(direct);
    free_buffer(direct);
    direct = NULL;
    if (!is_tidy)
        use(cache->buffer);
}

#ifdef __CUDACC__
static void use_heap(void) {
    grow_in_heap<<<1, 1>>>((Link *)new_buffer(6000));
    cudaDeviceSynchronize();
}

static void fill_with_pointers(void) {
    direct = new_buffer(8 * 5000000);
    point_everywhere<<<1, 1024>>>((Link **)direct, 5000000, (Link *)new_buffer(7000));
}

static void use_other_kinds(void) {
    Link *pinned, *managed, *ordered;
    cudaMallocHost(&pinned, 8000);
    cudaMallocManaged(&managed, 8100);
    cudaMallocAsync(&ordered, 8200, 0);
    link_up(pinned, managed);
    link_up(managed, ordered);
    link_up(ordered, new_buffer(8300));
    list = pinned;
}

static void allocate_in_graph(void) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    Link *scratch;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMallocAsync(&scratch, 9000, stream);
    set<<<1, 1, 0, stream>>>(scratch, NULL);
    cudaFreeAsync(scratch, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&exec, graph, 0);
    cudaGraphLaunch(exec, stream);
    cudaStreamSynchronize(stream);
    cudaGraphExecDestroy(exec);
    cudaGraphDestroy(graph);
}

static void reset(void) {
    cudaDeviceReset();
}
#endif

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*volatile run)(void);
    } ways[] = {
        {"keep", retain},           {"lose", lose},
        {"thread", hand_to_thread}, {"list", make_list},
        {"stale", use_after_free},
#ifdef __CUDACC__
        {"heap", use_heap},         {"dense", fill_with_pointers},
        {"kinds", use_other_kinds}, {"graph", allocate_in_graph},
        {"reset", reset},
#endif
    };
    is_tidy = argc > 1 && strcmp(argv[1], "tidy") == 0;
    start();
    for (int i = 1; i < argc; i++)
        for (size_t way = 0; way < sizeof ways / sizeof *ways; way++)
            if (strcmp(argv[i], ways[way].name) == 0)
                ways[way].run();
    puts("done");
    return 0;
}
