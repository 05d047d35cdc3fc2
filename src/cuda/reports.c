/* Reads each context's channel. */
#include "cuda/reports.h"

#include "base/thread.h"
#include "cuda/arguments.h"
#include "cuda/deep.h"
#include "cuda/memtrace/metering.h"
#include "cuda/regions.h"

#include <inttypes.h>
#include <pthread.h>
#include <time.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* A report, with what the host knows of its launch and its instruction. */
typedef struct {
    const GvReport *report;
    Recent launch;
    const Code *code;
    ManifestSite site;
} Scene;

static void find_site(uint64_t word, Scene *scene) {
    scene->code =
        code_tagged(word >> GV_SITE_MODULE_SHIFT & GV_SITE_MODULE_MASK, scene->launch.code);
    uint64_t index = channel_site(word);
    if (scene->code && index < scene->code->manifest.sites.count)
        scene->site = scene->code->manifest.sites.items[index];
}

/* NULL for a site in a function. */
static Kernel *kernel_at(const Scene *scene) {
    const Code *code = scene->code;
    return code && scene->site.kernel
               ? kernels_model(code, &code->manifest.kernels.items[scene->site.kernel - 1])
               : NULL;
}

static Scene scene_of(const GvReport *report) {
    Scene scene = {.report = report};
    arguments_recall(channel_launch(report), &scene.launch);
    if (report->flags & (GV_REPORT_DEEP | GV_REPORT_SWEPT))
        return scene;
    find_site(report->site, &scene);
    /* A graph that the device launches has no index of its own. */
    Kernel *owner = kernel_at(&scene);
    if (owner && owner != scene.launch.model)
        scene.launch = (Recent){.model = owner};
    return scene;
}

static uint32_t string_of(const Scene *scene, uint32_t offset) {
    return offset && scene->code ? model_string(manifest_string(&scene->code->manifest, offset))
                                 : 0;
}

static bool find_buffer(const GvReport *report, Buffer *out) {
    if (regions_find(report->bounds.lo, report->bounds.hi, out))
        return true;
    if (report->buffer && model_buffer_get(report->buffer, out))
        return true;
    return (model_buffer_find(report->bounds.lo, out) && out->base == report->bounds.lo) ||
           (model_buffer_recall(report->bounds.lo, out) && out->base == report->bounds.lo);
}

static void describe_buffer(const Scene *scene, RecordFinding *finding) {
    const GvReport *report = scene->report;
    Buffer buffer = {.base = report->bounds.lo,
                     .size = report->bounds.hi - report->bounds.lo,
                     .kind = OBJECT_VARIABLE};
    bool named = report->site & GV_SITE_NAMED;
    finding->argument = scene->site.argument;
    if ((!buffer.size && !named) || report->bounds.hi == GV_HIGHEST_ADDRESS)
        return;
    Buffer known;
    if (report->space == GV_GLOBAL && find_buffer(report, &known)) {
        buffer = known;
        if (!finding->argument)
            finding->argument = arguments_holder(&scene->launch.held, buffer.base - buffer.front,
                                                 buffer.base + buffer.size);
    } else if (report->space == GV_HEAP) {
        buffer.kind = OBJECT_HEAP;
    } else if (report->space == GV_GLOBAL && !named) {
        buffer.kind = OBJECT_NONE;
    }
    /* Mapped memory may have grown since the device saw it. */
    if (finding->address - buffer.base + finding->size <= buffer.size)
        buffer.size = report->bounds.hi - report->bounds.lo;
    finding->buffer_name = string_of(scene, scene->site.variable);
    model_buffer_describe(&buffer, finding);
}

static void describe_further(const GvReport *report, RecordFinding *finding) {
    Text text = {0};
    uint64_t instruction = (report->site >> GV_SITE_INDEX_SHIFT) << GV_INSTRUCTION_SHIFT;
    uint64_t offset;
    if (report->flags & GV_REPORT_SWEPT) {
        text_puts(&text,
                  "a canary changed, in this launch or an earlier one without inline checks");
        finding->flags &= ~FINDING_HAS_THREAD;
    } else if (report->flags & GV_REPORT_DEEP) {
        bool is_in_kernel = deep_offset_of(instruction, &offset);
        text_printf(&text, "the instruction is at %s %#" PRIx64 " in the machine code",
                    is_in_kernel ? "offset" : "address", is_in_kernel ? offset : instruction);
        finding->site =
            (uint32_t)((is_in_kernel ? offset : instruction) >> GV_INSTRUCTION_SHIFT) + 1;
    }
    Scene origin = {0};
    if (report->space == GV_HEAP)
        find_site(report->buffer, &origin);
    if (origin.code && origin.site.file) {
        const char *path = manifest_string(&origin.code->manifest, origin.site.file);
        text_printf(&text, "%sthe block was allocated at %s:%u", text.size ? "; " : "",
                    strrchr(path, '/') ? strrchr(path, '/') + 1 : path, origin.site.line);
    }
    finding->detail = text.size && !text.failed ? model_string(text.data) : 0;
    text_free(&text);
}

void reports_heap_leak(uint64_t site, uint64_t blocks, uint64_t bytes) {
    Scene scene = {0};
    find_site(site, &scene);
    model_finding(&(RecordFinding){.count = blocks,
                                   .size = bytes,
                                   .kind = FINDING_LEAK,
                                   .space = SPACE_HEAP,
                                   .kernel = model_kernel_id(kernel_at(&scene)),
                                   .buffer_kind = OBJECT_HEAP,
                                   .file = string_of(&scene, scene.site.file),
                                   .line = scene.site.line,
                                   .site = channel_site(site) + 1});
}

RecordFinding reports_finding(const GvReport *report) {
    Scene scene = scene_of(report);
    RecordFinding finding = channel_finding(report);
    finding.kernel = model_kernel_id(scene.launch.model);
    finding.stack = scene.launch.stack;
    finding.file = string_of(&scene, scene.site.file);
    finding.line = scene.site.line;
    describe_buffer(&scene, &finding);
    describe_further(report, &finding);
    return finding;
}

static void take_report(void *unused, const GvReport *report, uint64_t *id) {
    (void)unused;
    if (report->fault == GV_FAULT_UNTRACKED) {
        Scene scene = scene_of(report);
        channel_note_untracked(
            scene.site.file ? manifest_string(&scene.code->manifest, scene.site.file) : NULL,
            scene.site.line);
    } else {
        RecordFinding finding = reports_finding(report);
        *id = model_finding(&finding);
    }
}

/* Under the lock. */
static void collect_from(Context *context) {
    if (!channel_take_news(context->channel))
        return;
    guard_collect(context);
    channel_collect(context->channel, context->collected, take_report, NULL);
}

/* A caller that finds another thread at work waits for it, since it may be about to exec or die. */
void reports_collect(void) {
    static atomic_bool collecting;
    for (Context *context = context_first(); context; context = context->next) {
        if (!__atomic_load_n(&context->channel->news, __ATOMIC_SEQ_CST) && !collecting)
            continue;
        pthread_mutex_lock(&lock);
        collecting = true;
        collect_from(context);
        collecting = false;
        pthread_mutex_unlock(&lock);
    }
}

void reports_close(Context *context) {
    pthread_mutex_lock(&lock);
    collect_from(context);
    /* Other threads look at `news` without the lock. */
    GvChannel *channel = context->channel;
    __atomic_store_n(&channel->news, 0, __ATOMIC_SEQ_CST);
    memset(&channel->overflowed, 0, sizeof *channel - offsetof(GvChannel, overflowed));
    pthread_mutex_unlock(&lock);
}

static void *poll_channels(void *unused) {
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = CHANNEL_POLL_NANOSECONDS}, NULL);
        reports_collect();
        for (Context *context = context_first(); context; context = context->next) {
            guard_sweep(context);
            metering_poll(context);
        }
    }
    return unused;
}

void reports_watch(void) {
    static atomic_bool started;
    if (!atomic_exchange(&started, true))
        thread_start(NULL, 0, poll_channels, NULL);
}
