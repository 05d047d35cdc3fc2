/* Cuts the device's memory from slabs, which stay until the meter closes: freeing one would wait
 * for the program's kernels. */
#include "tools/meter/state.h"

enum { SMALLEST_ORDER = 8, SLAB = 8 << 20 };

static unsigned order_of(size_t size) {
    return size <= 1 << SMALLEST_ORDER ? SMALLEST_ORDER : 64 - (unsigned)__builtin_clzll(size - 1);
}

static uint64_t cut(Meter *meter, size_t size) {
    if (meter->rest.size < size) {
        uint64_t slab = vec_reserve(&meter->slabs, meter->slabs.count + 1)
                            ? meter->device.allocate(meter->device.front, MAX(size, SLAB))
                            : 0;
        if (slab)
            meter->slabs.items[meter->slabs.count++] = slab;
        if (!slab || size >= SLAB)
            return slab;
        meter->rest = (Plot){slab, SLAB};
    }
    meter->rest.size -= size;
    return meter->rest.address + meter->rest.size;
}

Plot plots_take(Meter *meter, size_t size, const void *bytes) {
    unsigned order = order_of(size);
    __typeof__(&meter->slabs) spares = &meter->spares[order];
    Plot plot = {spares->count ? spares->items[--spares->count] : cut(meter, (size_t)1 << order),
                 size};
    void *zeros = bytes ? NULL : calloc(1, size);
    bool is_written =
        plot.address && (bytes || zeros) &&
        meter->device.write(meter->device.front, plot.address, bytes ? bytes : zeros, size);
    free(zeros);
    return is_written ? plot : (Plot){0};
}

void plots_give(Meter *meter, Plot plot) {
    if (plot.address)
        (void)vec_push(&meter->spares[order_of(plot.size)], plot.address);
}

void *plots_read(Meter *meter, uint64_t address, size_t size) {
    void *copy = malloc(size);
    lanes_hold(meter->lanes, true);
    bool is_read = copy && meter->device.read(meter->device.front, copy, address, size);
    lanes_hold(meter->lanes, false);
    if (is_read)
        return copy;
    free(copy);
    return NULL;
}

void plots_close(Meter *meter) {
    for (size_t i = 0; meter->device.release && i < meter->slabs.count; i++)
        meter->device.release(meter->device.front, meter->slabs.items[i]);
    vec_free(&meter->slabs);
    for (size_t i = 0; i < COUNT_OF(meter->spares); i++)
        vec_free(&meter->spares[i]);
}

static uint64_t host_allocate(void *front, size_t size) {
    (void)front;
    return (uintptr_t)malloc(size);
}

static void host_release(void *front, uint64_t address) {
    (void)front;
    free((void *)address);
}

static bool host_write(void *front, uint64_t to, const void *from, size_t size) {
    (void)front;
    return memcpy((void *)to, from, size);
}

static bool host_read(void *front, void *to, uint64_t from, size_t size) {
    return host_write(front, (uintptr_t)to, (const void *)from, size);
}

void plots_keep_on_host(MeterDevice *device) {
    device->allocate = host_allocate;
    device->release = host_release;
    device->write = host_write;
    device->read = host_read;
}
