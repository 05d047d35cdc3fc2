/* A machine that takes three steps. */
#include <gpuvet/steps.h>

int main(void) {
    GpuvetVm vm = {.name = "counter"};
    void *channel = gpuvet_open(GPUVET_HOST, NULL, &vm, 1);
    GpuvetRecorder recorder = gpuvet_begin(channel, 0);
    for (unsigned pc = 0; pc < 3; pc++)
        gpuvet_step(&recorder, pc, 0, 0, 1);
    gpuvet_end(&recorder, 0, 3, NULL, 0);
    gpuvet_close(channel);
    return 0;
}
