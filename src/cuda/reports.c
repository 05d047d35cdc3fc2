/* Reads each context's channel. */
#include "cuda/reports.h"

#include "base/thread.h"
#include "cuda/arguments.h"
#include "cuda/deep.h"
#include "cuda/regions.h"

#include <inttypes.h>
#include <pthread.h>
#include <time.h>

enum { POLL_NANOSECONDS = 20000000 };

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
    uint64_t index = word >> GV_SITE_INDEX_SHIFT & GV_SITE_INDEX_MASK;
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
    arguments_recall(reports_launch(report), &scene.launch);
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
    model_finding(
        &(RecordFinding){.count = blocks,
                         .size = bytes,
                         .kind = FINDING_LEAK,
                         .space = SPACE_HEAP,
                         .kernel = model_kernel_id(kernel_at(&scene)),
                         .buffer_kind = OBJECT_HEAP,
                         .file = string_of(&scene, scene.site.file),
                         .line = scene.site.line,
                         .site = (uint32_t)(site >> GV_SITE_INDEX_SHIFT & GV_SITE_INDEX_MASK) + 1});
}

RecordFinding reports_finding(const GvReport *report) {
    static const FindingKind kinds[] = {
        [GV_FAULT_BOUNDS] = FINDING_OUT_OF_BOUNDS,     [GV_FAULT_MISALIGNED] = FINDING_MISALIGNED,
        [GV_FAULT_NULL] = FINDING_NULL_ACCESS,         [GV_FAULT_FREED] = FINDING_USE_AFTER_FREE,
        [GV_FAULT_UNTRACKED] = FINDING_DEVICE_FAULT,   [GV_FAULT_DOUBLE_FREE] = FINDING_DOUBLE_FREE,
        [GV_FAULT_INVALID_FREE] = FINDING_INVALID_FREE};
    static const Access accesses[] = {
        [GV_READ] = ACCESS_READ, [GV_WRITE] = ACCESS_WRITE, [GV_ATOMIC] = ACCESS_ATOMIC};
    static const Space spaces[] = {[GV_SHARED] = SPACE_SHARED,
                                   [GV_LOCAL] = SPACE_LOCAL,
                                   [GV_CONSTANT] = SPACE_CONSTANT,
                                   [GV_HEAP] = SPACE_HEAP};
    Scene scene = scene_of(report);
    RecordFinding finding = {
        .count = report->count,
        .launch = reports_launch(report),
        .address = report->address,
        .size = report->site & GV_SITE_SIZE_MASK,
        .kind = kinds[report->fault],
        .access = accesses[report->site >> GV_SITE_ACCESS_SHIFT & 3],
        .space = spaces[report->space],
        .flags = FINDING_HAS_THREAD | (report->flags & GV_REPORT_SKIPPED ? FINDING_SKIPPED : 0),
        .kernel = model_kernel_id(scene.launch.model),
        .stack = scene.launch.stack,
        .file = string_of(&scene, scene.site.file),
        .line = scene.site.line,
        .site = (uint32_t)(report->site >> GV_SITE_INDEX_SHIFT & GV_SITE_INDEX_MASK) + 1,
    };
    memcpy(finding.block, report->block, sizeof finding.block);
    memcpy(finding.thread, report->thread, sizeof finding.thread);
    describe_buffer(&scene, &finding);
    describe_further(report, &finding);
    return finding;
}

static void note_untracked(const GvReport *report) {
    Scene scene = scene_of(report);
    const char *text = "a kernel uses memory that no allocation call showed, which is not checked";
    if (scene.site.file)
        model_note(NOTE_UNCHECKED, 1, "%s, at %s:%u", text,
                   manifest_string(&scene.code->manifest, scene.site.file), scene.site.line);
    else
        model_note(NOTE_UNCHECKED, 1, "%s", text);
}

/* Unchecked code can write anywhere, and so also into the channel. */
bool reports_is_sound(const GvReport *report) {
    return report->fault >= GV_FAULT_BOUNDS && report->fault <= GV_FAULT_INVALID_FREE &&
           report->space <= GV_HEAP;
}

static void collect_one(const GvReport *live, Collected *seen) {
    uint64_t count = __atomic_load_n(&live->count, __ATOMIC_ACQUIRE);
    if (count <= seen->count)
        return;
    GvReport report = *live;
    report.count = count;
    if (!reports_is_sound(&report)) {
        model_note(NOTE_LOSS, 1, "a report from the device was damaged");
    } else if (report.fault == GV_FAULT_UNTRACKED) {
        note_untracked(&report);
    } else if (seen->finding) {
        model_finding_recount(seen->finding, count);
    } else {
        RecordFinding finding = reports_finding(&report);
        seen->finding = model_finding(&finding);
    }
    seen->count = count;
}

static int by_launch(const void *a, const void *b) {
    const GvReport *first = *(const GvReport *const *)a;
    const GvReport *second = *(const GvReport *const *)b;
    if (reports_launch(first) != reports_launch(second))
        return reports_launch(first) < reports_launch(second) ? -1 : 1;
    return (first->site > second->site) - (first->site < second->site);
}

/* Under the lock. */
static void collect_from(Context *context) {
    static const GvReport *fresh[GV_REPORTS];
    GvChannel *channel = context->channel;
    if (!__atomic_exchange_n(&channel->news, 0, __ATOMIC_SEQ_CST))
        return;
    guard_collect(context);
    size_t count = 0;
    for (size_t i = 0; i < GV_REPORTS; i++)
        if (__atomic_load_n(&channel->reports[i].count, __ATOMIC_ACQUIRE) >
            context->collected[i].count)
            fresh[count++] = &channel->reports[i];
    qsort((void *)fresh, count, sizeof *fresh, by_launch);
    for (size_t i = 0; i < count; i++)
        collect_one(fresh[i], &context->collected[fresh[i] - channel->reports]);
    if (__atomic_exchange_n(&channel->overflowed, 0, __ATOMIC_RELAXED))
        model_note(NOTE_LOSS, 1,
                   "faults at more places than the device can tell apart were not reported");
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
    memset(context->channel, 0, sizeof *context->channel);
    pthread_mutex_unlock(&lock);
}

static void *poll_channels(void *unused) {
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
        reports_collect();
        for (Context *context = context_first(); context; context = context->next)
            guard_sweep(context);
    }
    return unused;
}

void reports_watch(void) {
    static atomic_bool started;
    if (!atomic_exchange(&started, true))
        thread_start(NULL, 0, poll_channels, NULL);
}
