/* Memory that a running kernel shares with the host, and the table of SVM blocks in it. */
#include "opencl/inline/flights.h"

/* NVIDIA has no fine-grained SVM. But a kernel can use such a buffer by the address of its map. */
static Shared pin(const Station *station, size_t size) {
    const Context *context = station->context;
    cl_platform_id platform = NULL;
    ocl.clGetDeviceInfo(context->first_device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id),
                        (void *)&platform, NULL);
    CreateBufferNv *create = (CreateBufferNv *)ocl.clGetExtensionFunctionAddressForPlatform(
        platform, "clCreateBufferNV");
    Shared shared = {0};
    if (!create || !(shared.pinned = create(context->object.handle, CL_MEM_READ_WRITE,
                                            LOCATION_HOST_NV, size, NULL, NULL)))
        return shared;
    cl_event mapped;
    cl_int status;
    shared.address =
        ocl.clEnqueueMapBuffer(station->queue, shared.pinned, CL_FALSE, CL_MAP_READ | CL_MAP_WRITE,
                               0, size, 0, NULL, &mapped, &status);
    if (driver_await(station->queue, status, &mapped))
        return shared;
    ocl.clReleaseMemObject(shared.pinned);
    return (Shared){0};
}

Shared ocl_shared_new(const Station *station, size_t size) {
    Context *context = station->context;
    Shared shared = {0};
    if (context->is_nvidia)
        shared = pin(station, size);
    else if (context->shared_svm)
        shared.address = ocl.clSVMAlloc(
            context->object.handle,
            CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, size, 0);
    if (shared.address)
        memset(shared.address, 0, size);
    /* PoCL counts a block of SVM as a reference to its context. */
    context->hidden += shared.address && (shared.pinned || context->pocl);
    return shared;
}

void ocl_shared_free(const Station *station, Shared shared) {
    Context *context = station->context;
    context->hidden -= shared.address && (shared.pinned || context->pocl);
    if (shared.pinned) {
        ocl.clEnqueueUnmapMemObject(station->queue, shared.pinned, shared.address, 0, NULL, NULL);
        ocl.clReleaseMemObject(shared.pinned);
    } else if (shared.address) {
        ocl.clSVMFree(context->object.handle, shared.address);
    }
}

static Table *make_table(const Station *station, uint64_t version) {
    VEC(GvListed) blocks = {0};
    bool done = vec_push(&blocks, (GvListed){0});
    for (Buffer each = {0}; done && model_buffer_next(each.base + 1, &each);)
        if (each.kind == OBJECT_CL_SVM && each.owner == station->context)
            done = vec_push(
                &blocks,
                (GvListed){each.base, each.size, MIN(each.back, GV_NEAR_BUFFER),
                           GV_ORIGIN(each.freed ? GV_FREED_BLOCK : GV_LIVE_BLOCK, GV_GLOBAL)});
    size_t size = blocks.count * sizeof(GvListed);
    Table *table = done ? malloc(sizeof *table) : NULL;
    if (table)
        *table = (Table){1, version, ocl_shared_new(station, size)};
    if (table && table->shared.address) {
        blocks.items[0].size = blocks.count - 1;
        memcpy(table->shared.address, blocks.items, size);
    } else {
        free(table);
        table = NULL;
    }
    vec_free(&blocks);
    return table;
}

bool ocl_table_take(Station *station, Table **out) {
    uint64_t version = station->context->svm_version;
    ocl_lock();
    *out = station->table && station->table->version == version ? station->table : NULL;
    if (*out)
        (*out)->holds++;
    ocl_unlock();
    if (*out || !version)
        return true;
    if (!(*out = make_table(station, version)))
        return false;
    (*out)->holds++;
    ocl_lock();
    Table *former = station->table;
    station->table = *out;
    ocl_unlock();
    ocl_table_drop(station, former);
    return true;
}

void ocl_table_drop(const Station *station, Table *table) {
    if (!table || --table->holds)
        return;
    ocl_shared_free(station, table->shared);
    free(table);
}
