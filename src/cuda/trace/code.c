/* Keeps the images that the program loads, and gives a captured launch its code and variables. */
#include "base/file.h"
#include "base/map.h"
#include "cuda/trace/tracing.h"
#include "image/variables.h"

#include <pthread.h>

typedef struct {
    void *handle;
    bool is_library;
    const void *lasting; /* the program's own image, if the program must keep that; or NULL */
    bool is_read;
    Text bytes, ptx, variables;
} Kept;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map images; /* by handle */

static void discard(Kept *kept) {
    if (!kept)
        return;
    text_free(&kept->bytes);
    text_free(&kept->ptx);
    text_free(&kept->variables);
    free(kept);
}

void tracing_unloading(void *handle) {
    pthread_mutex_lock(&lock);
    discard(map_remove(&images, (uintptr_t)handle));
    pthread_mutex_unlock(&lock);
}

/* A framework loads gigabytes of these, and launches from few. */
static bool is_preserved(const Load *load) {
    for (unsigned i = 0; i < load->own.count; i++)
        if (load->own.options[i] == CU_LIBRARY_BINARY_IS_PRESERVED)
            return !load->path;
    return false;
}

void tracing_loaded(const Load *load) {
    Kept *kept = calloc(1, sizeof *kept);
    if (!kept)
        return;
    *kept =
        (Kept){*load->handle, load->is_library, .lasting = is_preserved(load) ? load->image : NULL};
    if (!kept->lasting && !(load->path ? file_read(load->path, &kept->bytes, NULL)
                                       : image_copy(load->image, &kept->bytes, NULL)))
        text_free(&kept->bytes);
    tracing_unloading(kept->handle);
    pthread_mutex_lock(&lock);
    if (!map_put(&images, (uintptr_t)kept->handle, kept))
        discard(kept);
    pthread_mutex_unlock(&lock);
}

/* The result is constant, and lasts as long as the module that the program is launching from. */
static const Kept *read_kept(void *handle, unsigned arch) {
    pthread_mutex_lock(&lock);
    Kept *kept = handle ? map_get(&images, (uintptr_t)handle) : NULL;
    if (kept && !kept->is_read) {
        if (kept->lasting && !image_copy(kept->lasting, &kept->bytes, NULL))
            text_free(&kept->bytes);
        Image image;
        Text running = {0};
        if (image_open(kept->bytes.data, kept->bytes.size, arch, false, &image, NULL)) {
            kept->ptx = image.ptx;
            image.ptx = (Text){0};
        }
        if (image_running((Span){kept->bytes.data, kept->bytes.size}, arch, &running))
            image_variables((Span){running.data, running.size}, &kept->variables);
        text_free(&running);
        image_free(&image);
        kept->is_read = true;
    }
    pthread_mutex_unlock(&lock);
    return kept;
}

/* A library's function tells only of its module. */
static void *library_with(CUmodule module, const char *symbol) {
    VEC(void *) libraries = {0};
    pthread_mutex_lock(&lock);
    size_t cursor = 0;
    for (const MapEntry *slot; (slot = map_next(&images, &cursor));)
        if (((const Kept *)slot->value)->is_library && !vec_push(&libraries, (void *)slot->key))
            break;
    pthread_mutex_unlock(&lock);
    void *found = NULL;
    for (size_t i = 0; !found && i < libraries.count; i++) {
        CUkernel kernel;
        CUmodule part;
        if (!driver.cuLibraryGetKernel(&kernel, libraries.items[i], symbol) &&
            !driver.cuLibraryGetModule(&part, libraries.items[i]) && part == module)
            found = libraries.items[i];
    }
    vec_free(&libraries);
    return found;
}

static const Kept *image_of(const Tracing *tracing, const char *symbol) {
    unsigned arch = driver_arch(tracing->context->device);
    const Kept *kept = read_kept(kernels_find(tracing->function, NULL).module.handle, arch);
    CUmodule module;
    return kept || driver.cuFuncGetModule(&module, tracing_function(tracing->function))
               ? kept
               : read_kept(library_with(module, symbol), arch);
}

/* Templates leave many empty objects in a module. */
static void add_variables(const Kept *kept, Capture *capture) {
    const Text *symbols = &kept->variables;
    for (const char *at = symbols->data; at && at < symbols->data + symbols->size;
         at += strlen(at) + 1) {
        CUdeviceptr address;
        size_t size;
        bool found = kept->is_library
                         ? !driver.cuLibraryGetGlobal(&address, &size, kept->handle, at) ||
                               !driver.cuLibraryGetManaged(&address, &size, kept->handle, at)
                         : !driver.cuModuleGetGlobal_v2(&address, &size, kept->handle, at);
        if (found && size && !(size == 1 && strstr(at, "_INTERNAL_")))
            capture_add_variable(capture, at, address, size);
    }
}

static void add_code(const Kept *kept, Capture *capture, Case *launch) {
    Span bytes = {kept->bytes.data, kept->bytes.size};
    const char *suffix = image_suffix(bytes);
    launch->code = capture_add_code(capture, suffix, bytes);
    if (kept->ptx.size && strcmp(suffix, ".ptx") != 0)
        free(capture_add_code(capture, ".ptx", (Span){kept->ptx.data, kept->ptx.size}));
}

static void add_options(const LaunchOptions *options, Case *launch) {
    const CUlaunchConfig *config = options->config;
    launch->cooperative = options->is_cooperative;
    for (unsigned i = 0; config && config->attrs && i < config->numAttrs; i++) {
        const CUlaunchAttribute *attribute = &config->attrs[i];
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            launch->cooperative = attribute->value.cooperative != 0;
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
            launch->cluster[0] = attribute->value.clusterDim.x;
            launch->cluster[1] = attribute->value.clusterDim.y;
            launch->cluster[2] = attribute->value.clusterDim.z;
        }
    }
}

void tracing_describe(void *front, Capture *capture, Case *launch) {
    const Tracing *tracing = front;
    char device[128] = "";
    Aside aside = driver_step_aside(tracing->context->handle);
    driver.cuDeviceGetName(device, sizeof device - 1, tracing->context->device);
    launch->device = strdup(device);
    add_options(&tracing->options, launch);
    const Kept *kept = image_of(tracing, launch->kernel);
    if (kept && kept->bytes.size) {
        add_code(kept, capture, launch);
        add_variables(kept, capture);
    } else if (!launch->obstacle) {
        launch->obstacle = strdup("its code was loaded in a way that gpuvet does not see");
    }
    driver_step_back(aside);
}
