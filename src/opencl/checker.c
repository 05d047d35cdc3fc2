/* Builds and runs the device code that writes and checks red zones. */
#include "opencl/checker.h"
#include "opencl/programs.h"

enum {
    PAGE_SLOTS = 256,
    WORDS_PER_ITEM = 16,
    MOST_ITEMS = 16384,
    ARGUMENT_BATCH = GUARD_BATCH,
    ARGUMENT_DAMAGE,
    ARGUMENT_ARMING,
};

/* A GPU's driver copies without blocking only into memory that it has pinned, and OpenCL's way to
 * get such memory is to map a buffer. */
typedef struct Page {
    struct Page *next;
    cl_mem pinned;
    cl_event mapped;
    BatchDamage *results;
    Slot slots[PAGE_SLOTS];
} Page;

struct Checker {
    cl_program program;
    cl_command_queue queue; /* for mapping pages; NULL where the device is the host */
    VEC(cl_kernel) idle;    /* a kernel object serves one thread at a time */
    Page *pages;
    Slot *free_slots;
};

static const char device_code[] = {
#include "zones.inc"
    0};

static void free_page(Context *context, const Checker *checker, Page *page) {
    for (Slot *slot = page->slots; slot < page->slots + PAGE_SLOTS; slot++) {
        if (slot->on_device) {
            ocl.clReleaseMemObject(slot->on_device);
            context->hidden--;
        }
    }
    if (page->mapped) {
        ocl.clEnqueueUnmapMemObject(checker->queue, page->pinned, page->results, 0, NULL, NULL);
        ocl.clReleaseEvent(page->mapped);
    }
    if (page->pinned) {
        ocl.clReleaseMemObject(page->pinned);
        context->hidden--;
    } else {
        free(page->results);
    }
    free(page);
}

static void free_checker(Context *context, Checker *checker) {
    if (!checker)
        return;
    for (Page *page = checker->pages, *next; page; page = next) {
        next = page->next;
        free_page(context, checker, page);
    }
    VEC_EACH (kernel, &checker->idle)
        ocl.clReleaseKernel(*kernel);
    vec_free(&checker->idle);
    context->hidden -= (checker->queue != NULL) + (checker->program != NULL);
    if (checker->queue)
        ocl.clReleaseCommandQueue(checker->queue);
    if (checker->program)
        ocl.clReleaseProgram(checker->program);
    free(checker);
}

static Checker *build_checker(Context *context) {
    Checker *checker = calloc(1, sizeof *checker);
    if (!checker)
        return NULL;
    cl_context handle = context->object.handle;
    const char *source = device_code;
    cl_int status;
    checker->program = ocl.clCreateProgramWithSource(handle, 1, &source, NULL, &status);
    if (status == CL_SUCCESS)
        status = ocl_program_build_own(checker->program, NULL, "-w");
    if (status == CL_SUCCESS && !context->on_host)
        checker->queue = ocl.clCreateCommandQueue(handle, context->first_device, 0, &status);
    context->hidden += (checker->queue != NULL) + (checker->program != NULL);
    if (status == CL_SUCCESS)
        return checker;
    model_note(NOTE_UNCHECKED, 1, "the driver could not build the red-zone check: %s (%d)",
               ocl_status_name(status), status);
    free_checker(context, checker);
    return NULL;
}

/* Threads that race here each build one, so that none waits for another's driver call. */
static Checker *open_checker(Context *context) {
    ocl_lock();
    Checker *checker = context->checker;
    bool failed = context->checker_failed;
    ocl_unlock();
    if (checker || failed)
        return checker;
    Checker *built = build_checker(context);
    ocl_lock();
    if (!context->checker)
        context->checker = built;
    checker = context->checker;
    context->checker_failed = !checker;
    ocl_unlock();
    if (built != checker)
        free_checker(context, built);
    return checker;
}

void ocl_checker_close(Context *context) {
    ocl_lock();
    Checker *checker = context->object.users ? NULL : context->checker;
    if (checker)
        context->checker = NULL;
    ocl_unlock();
    free_checker(context, checker);
}

static void allocate_results(Context *context, const Checker *checker, Page *page) {
    size_t size = PAGE_SLOTS * sizeof(BatchDamage);
    if (!checker->queue) {
        page->results = malloc(size);
        return;
    }
    page->pinned =
        ocl.clCreateBuffer(context->object.handle, CL_MEM_ALLOC_HOST_PTR, size, NULL, NULL);
    if (!page->pinned)
        return;
    context->hidden++;
    page->results =
        ocl.clEnqueueMapBuffer(checker->queue, page->pinned, CL_FALSE, CL_MAP_READ | CL_MAP_WRITE,
                               0, size, 0, NULL, &page->mapped, NULL);
    ocl.clFlush(checker->queue);
}

/* Returns one slot of the new page, and lists the others as free. */
static Slot *add_page(Context *context, Checker *checker) {
    Page *page = calloc(1, sizeof *page);
    if (!page)
        return NULL;
    allocate_results(context, checker, page);
    if (!page->results) {
        free_page(context, checker, page);
        return NULL;
    }
    for (size_t i = 0; i < PAGE_SLOTS; i++)
        page->slots[i] = (Slot){
            .next = page->slots + i + 1, .on_host = page->results + i, .mapped = page->mapped};
    ocl_lock();
    page->next = checker->pages;
    checker->pages = page;
    page->slots[PAGE_SLOTS - 1].next = checker->free_slots;
    checker->free_slots = page->slots + 1;
    ocl_unlock();
    return page->slots;
}

Slot *ocl_checker_take(Context *context) {
    Checker *checker = open_checker(context);
    if (!checker)
        return NULL;
    ocl_lock();
    Slot *slot = checker->free_slots;
    if (slot)
        checker->free_slots = slot->next;
    ocl_unlock();
    if (!slot)
        slot = add_page(context, checker);
    if (!slot || slot->on_device)
        return slot;
    slot->on_device = ocl.clCreateBuffer(context->object.handle, CL_MEM_READ_WRITE,
                                         sizeof(BatchDamage), NULL, NULL);
    if (!slot->on_device) {
        ocl_checker_give(context, slot);
        return NULL;
    }
    context->hidden++;
    return slot;
}

void ocl_checker_give(Context *context, Slot *slot) {
    ocl_lock();
    slot->next = context->checker->free_slots;
    context->checker->free_slots = slot;
    ocl_unlock();
}

static cl_int set_arguments(cl_kernel kernel, const CheckerWork *work, const Slot *slot,
                            cl_uint arming) {
    cl_int status = ocl.clSetKernelArg(kernel, ARGUMENT_BATCH, sizeof work->batch, &work->batch);
    if (status == CL_SUCCESS)
        status = ocl.clSetKernelArg(kernel, ARGUMENT_DAMAGE, sizeof(cl_mem), &slot->on_device);
    if (status == CL_SUCCESS)
        status = ocl.clSetKernelArg(kernel, ARGUMENT_ARMING, sizeof arming, &arming);
    for (cl_uint i = 0; i < GUARD_BATCH && status == CL_SUCCESS; i++)
        status = work->pointers[i]
                     ? ocl.clSetKernelArgSVMPointer(kernel, i, work->pointers[i])
                     : ocl.clSetKernelArg(kernel, i, sizeof(cl_mem), &work->buffers[i]);
    return status;
}

/* Arming takes one group for each block, since each work-item needs a stamp. */
static size_t items_for(const CheckerWork *work, size_t group, bool arming) {
    size_t words = 0;
    for (size_t i = 0; i < work->count && !arming; i++)
        words = MAX(words, work->batch.tasks[i].back);
    return MAX(MIN(words / WORDS_PER_ITEM, MOST_ITEMS) / group, 1) * group;
}

static cl_int run(Context *context, cl_command_queue queue, const CheckerWork *work,
                  const Slot *slot, bool arming, cl_uint waits, const cl_event *after,
                  cl_event *done) {
    Checker *checker = context->checker;
    ocl_lock();
    cl_kernel kernel = checker->idle.count ? checker->idle.items[--checker->idle.count] : NULL;
    ocl_unlock();
    cl_int status = CL_SUCCESS;
    if (!kernel && !(kernel = ocl.clCreateKernel(checker->program, "gpuvet_zones", &status)))
        return status;

    size_t group[2] = {MIN(context->largest_group, GUARD_STAMPS), 1};
    size_t items[2] = {items_for(work, group[0], arming), work->count};
    status = set_arguments(kernel, work, slot, arming);
    if (status == CL_SUCCESS)
        do
            status = ocl.clEnqueueNDRangeKernel(queue, kernel, 2, NULL, items, group, waits, after,
                                                done);
        while (ocl_retry(status));

    ocl_lock();
    bool kept = vec_push(&checker->idle, kernel);
    ocl_unlock();
    if (!kept)
        ocl.clReleaseKernel(kernel);
    return status;
}

static cl_event *end_of(const Chain *chain) {
    return chain->items + chain->count;
}

static cl_int extend(Chain *chain, cl_int status) {
    chain->count += status == CL_SUCCESS;
    return status;
}

cl_int ocl_checker_arm(Context *context, cl_command_queue queue, const CheckerWork *work,
                       const Slot *slot, cl_uint waits, const cl_event *after, Chain *chain) {
    return extend(chain, run(context, queue, work, slot, true, waits, after, end_of(chain)));
}

cl_int ocl_checker_check(Context *context, cl_command_queue queue, const CheckerWork *work,
                         Slot *slot, Chain *chain) {
    const cl_uint zero = 0;
    cl_int status = CL_SUCCESS;
    if (!slot->zeroed)
        status = extend(chain, ocl.clEnqueueFillBuffer(queue, slot->on_device, &zero, sizeof zero,
                                                       0, sizeof(BatchDamage), 1, end_of(chain) - 1,
                                                       end_of(chain)));
    slot->zeroed = false;
    if (status == CL_SUCCESS)
        status = extend(
            chain, run(context, queue, work, slot, false, 1, end_of(chain) - 1, end_of(chain)));
    if (status != CL_SUCCESS)
        return status;
    cl_event after[] = {end_of(chain)[-1], slot->mapped};
    return extend(chain, ocl.clEnqueueReadBuffer(queue, slot->on_device, CL_FALSE, 0,
                                                 sizeof(BatchDamage), slot->on_host,
                                                 slot->mapped ? 2 : 1, after, end_of(chain)));
}
