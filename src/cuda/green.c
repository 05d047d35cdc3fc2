/* Remembers which handles stand for green contexts. */
#include "cuda/green.h"

#include "base/vec.h"
#include "cuda/teardown.h"

#include <pthread.h>

typedef struct {
    const void *green;
    CUcontext handle, primary;
    CUdevice device;
} Green;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(Green) all;
static HOT_DATA atomic_bool any;

void green_created(void *green, CUdevice device) {
    Green entry = {green, NULL, teardown_primary_handle(device), device};
    if (driver.cuCtxFromGreenCtx(&entry.handle, green) || !entry.primary)
        return;
    pthread_mutex_lock(&lock);
    bool added = vec_push(&all, entry);
    pthread_mutex_unlock(&lock);
    any = true;
    if (!added)
        model_note(NOTE_LOSS, 1, "gpuvet ran out of host memory, and lost track of a context");
}

bool green_any(void) {
    return any;
}

HOT CUcontext green_whole(CUcontext handle) {
    if (!any)
        return handle;
    pthread_mutex_lock(&lock);
    VEC_EACH (entry, &all) {
        handle = entry->handle == handle ? entry->primary : handle;
    }
    pthread_mutex_unlock(&lock);
    return handle;
}

static bool forget(const void *green, CUcontext primary, CUdevice *device) {
    pthread_mutex_lock(&lock);
    size_t before = all.count;
    for (size_t i = before; i-- > 0;) {
        if (all.items[i].green == green || all.items[i].primary == primary) {
            *device = all.items[i].device;
            all.items[i] = all.items[--all.count];
        }
    }
    bool found = all.count < before;
    pthread_mutex_unlock(&lock);
    return found;
}

bool green_forget(const void *green, CUdevice *device) {
    return forget(green, NULL, device);
}

void green_forget_within(CUcontext primary) {
    forget(NULL, primary, &(CUdevice){0});
}
