/* Gives a debugger a place to stop at each finding. The agent's own thread may be the one that
 * learns of a finding, so the stop waits for a thread of the program's, whose stack says more. */
#include "base/settings.h"
#include "base/vec.h"
#include "model/internal.h"

#include <pthread.h>
#include <stdatomic.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(RecordFinding) stops;
static atomic_bool any;
const BreakListener *breaks_listener;

/* docs/check.md describes it. The assembly keeps the call and its arguments. */
EXPORT void gpuvet_finding(const char *kind, uint64_t launch, uint64_t address);
__attribute__((noinline)) void gpuvet_finding(const char *kind, uint64_t launch, uint64_t address) {
    __asm__ volatile("" : : "r"(kind), "r"(launch), "r"(address) : "memory");
}

void breaks_add(const RecordFinding *finding) {
    if (!settings.sync || finding->kind == FINDING_LEAK)
        return;
    pthread_mutex_lock(&lock);
    if (vec_push(&stops, *finding))
        any = true;
    pthread_mutex_unlock(&lock);
}

void model_listen_to_breaks(const BreakListener *listener) {
    breaks_listener = listener;
}

static void stop_for_findings(void) {
    pthread_mutex_lock(&lock);
    __typeof__(stops) taken = stops;
    memset(&stops, 0, sizeof stops);
    any = false;
    pthread_mutex_unlock(&lock);
    VEC_EACH (stop, &taken) {
        if (breaks_listener)
            breaks_listener->stopped(stop);
        gpuvet_finding(record_kind_name(stop->kind), stop->launch, stop->address);
    }
    vec_free(&taken);
}

void model_break(void) {
    if (any)
        stop_for_findings();
    if (breaks_listener)
        breaks_listener->stopped(NULL);
}

void breaks_forked(void) {
    pthread_mutex_init(&lock, NULL);
    memset(&stops, 0, sizeof stops);
    any = false;
}
