/* Mapped, registered, external and graph memory. A program may lay pieces side by side and use them
 * as one array, so adjoining pieces become one buffer. */
#include "cuda/memory.h"

#include "base/map.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map reservations;  /* starts that do not continue an earlier reservation */
static Map registrations; /* ends, by start */

static uint64_t end_of(const Buffer *buffer) {
    return buffer->base + buffer->size;
}

static bool find_live(ObjectKind kind, uint64_t address, Buffer *out) {
    return model_buffer_find(address, out) && out->kind == kind && !out->freed &&
           address < end_of(out);
}

static uint64_t add(ObjectKind kind, uint64_t start, uint64_t end, void *owner) {
    Buffer buffer = {.base = start, .size = end - start, .owner = owner, .kind = kind};
    if (start < end)
        model_buffer_add(&buffer);
    return buffer.id;
}

/* The new buffer takes its parts' place in one step, so that a running kernel sees no gap. */
static void join(ObjectKind kind, uint64_t start, uint64_t end, void *owner) {
    Buffer left = {0};
    Buffer right = {0};
    pthread_mutex_lock(&lock);
    bool joins_left = !map_get(&reservations, start) && find_live(kind, start - 1, &left);
    bool joins_right = !map_get(&reservations, end) && find_live(kind, end, &right);
    add(kind, joins_left ? left.base : start, joins_right ? end_of(&right) : end, owner);
    model_object_release(joins_left ? left.id : 0);
    model_object_release(joins_right ? right.id : 0);
    pthread_mutex_unlock(&lock);
}

/* Returns the id of a live buffer that is just the part from `start` to `end`. */
static uint64_t cut(const Buffer *whole, uint64_t start, uint64_t end) {
    if (start == whole->base && end == end_of(whole))
        return whole->id;
    model_object_release(whole->id);
    add(whole->kind, whole->base, start, whole->owner);
    add(whole->kind, end, end_of(whole), whole->owner);
    return add(whole->kind, start, end, whole->owner);
}

void spans_reserved(CUdeviceptr address, CUdeviceptr wish) {
    pthread_mutex_lock(&lock);
    if (address != wish)
        map_put(&reservations, address, &reservations);
    pthread_mutex_unlock(&lock);
}

void spans_unreserving(CUdeviceptr address, size_t size) {
    pthread_mutex_lock(&lock);
    map_remove(&reservations, address);
    Buffer buffer;
    for (uint64_t at = address; model_buffer_next(at, &buffer) && buffer.base < address + size;
         at = buffer.base + 1)
        if (buffer.kind == OBJECT_MAPPED && buffer.freed)
            model_buffer_forget(buffer.id);
    pthread_mutex_unlock(&lock);
}

void spans_mapped(CUdeviceptr address, size_t size) {
    join(OBJECT_MAPPED, address, address + size, NULL);
}

/* The addresses stay reserved, so they can be known as freed without a quarantine. */
void spans_unmapped(CUdeviceptr address, size_t size) {
    pthread_mutex_lock(&lock);
    Buffer buffer;
    for (uint64_t at = address; at < address + size && find_live(OBJECT_MAPPED, at, &buffer);
         at = end_of(&buffer))
        model_buffer_free(cut(&buffer, at, MIN(address + size, end_of(&buffer))), NULL);
    pthread_mutex_unlock(&lock);
}

void spans_registered(void *address, size_t size) {
    CUdeviceptr start = (CUdeviceptr)address;
    CUdeviceptr on_device;
    if (driver.cuMemHostGetDevicePointer_v2(&on_device, address, 0) || on_device != start)
        return;
    join(OBJECT_REGISTERED, start, start + size, context_current());
    pthread_mutex_lock(&lock);
    map_put(&registrations, start, (char *)address + size);
    pthread_mutex_unlock(&lock);
}

void spans_unregistered(void *address) {
    pthread_mutex_lock(&lock);
    uint64_t end = (uint64_t)map_remove(&registrations, (uint64_t)address);
    Buffer buffer;
    if (end && find_live(OBJECT_REGISTERED, (uint64_t)address, &buffer))
        memory_drop(cut(&buffer, (uint64_t)address, MIN(end, end_of(&buffer))));
    pthread_mutex_unlock(&lock);
}

/* Buffers that overlap become one. */
static void merge(ObjectKind kind, CUdeviceptr address, size_t size, void *owner) {
    Buffer first;
    Buffer last;
    pthread_mutex_lock(&lock);
    if (size)
        add(kind, find_live(kind, address, &first) ? first.base : address,
            find_live(kind, address + size - 1, &last) ? end_of(&last) : address + size, owner);
    pthread_mutex_unlock(&lock);
}

/* A graph gives the same addresses to allocations that do not live at the same time. */
void spans_add_graph_memory(CUdeviceptr address, size_t size) {
    merge(OBJECT_GRAPH, address, size, NULL);
}

/* Two parts of one external object may be mapped at the same addresses. */
void spans_add_external(CUdeviceptr address, size_t size) {
    merge(OBJECT_IMPORTED, address, size, context_current());
}
