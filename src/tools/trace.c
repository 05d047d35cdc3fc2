/* Describes kernels, records their launches, and has those looked into that the user asks for. */
#include "base/map.h"
#include "base/settings.h"
#include "base/thread.h"
#include "tools/inspect.h"
#include "tools/timers.h"
#include "types/demangle.h"

enum { DEMANGLER_STACK = 16 << 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map kernels; /* by signature */

static bool looks_into_launches(void) {
    return calls_values() || settings.digest || settings.nan || settings.capture;
}

bool trace_clears_buffers(void) {
    return settings.digest || settings.nan;
}

static void *learn_types(void *data) {
    TraceKernel *kernel = data;
    const char *symbol = model_kernel_name(kernel->model);
    Spellings spellings; /* kept for good */
    bool is_mangled = type_parameters(symbol, kernel->count, &spellings);
    for (size_t i = 0; i < kernel->count; i++) {
        TraceParameter *parameter = &kernel->parameters[i];
        if (!parameter->spelling && is_mangled)
            parameter->spelling = spellings.items[i];
        parameter->type = type_parse(parameter->spelling ? parameter->spelling : "");
        if (parameter->element) {
            parameter->type.element = parameter->element;
            parameter->type.lanes = parameter->lanes;
        }
    }
    vec_free(&spellings);
    char *bare = settings.capture ? demangle(symbol, DEMANGLE_BARE) : NULL;
    kernel->folder = bare ? capture_folder(bare) : NULL;
    free(bare);
    return NULL;
}

/* The demangler may need more stack than the program's thread has. */
static void learn_types_apart(TraceKernel *kernel) {
    pthread_t thread;
    if (starts_with(model_kernel_name(kernel->model), "_Z") &&
        thread_start(&thread, DEMANGLER_STACK, learn_types, kernel))
        pthread_join(thread, NULL);
    else
        learn_types(kernel);
}

static uint32_t record_signature(Kernel *model, const TraceParameter *parameters, size_t count) {
    RecordParameter *records = calloc(count + 1, sizeof *records);
    if (!records)
        return 0;
    for (size_t i = 0; i < count; i++) {
        const TraceParameter *given = &parameters[i];
        records[i] = (RecordParameter){
            given->size,    given->kind, model_string(given->name), model_string(given->spelling),
            given->element, given->lanes};
    }
    RecordSignature signature = {0, model_kernel_id(model), (uint32_t)count,
                                 parameters ? 0 : SIGNATURE_UNKNOWN};
    uint32_t id = model_signature(signature, records);
    free(records);
    return id;
}

static void copy_parameters(TraceKernel *kernel, const TraceParameter *parameters) {
    for (size_t i = 0; i < kernel->count; i++) {
        TraceParameter *own = &kernel->parameters[i];
        *own = parameters[i];
        own->name = own->name ? strdup(own->name) : NULL;
        own->spelling = own->spelling ? strdup(own->spelling) : NULL;
        own->offset = kernel->size;
        kernel->size += (uint32_t)round_up(own->size, sizeof(uint64_t));
    }
}

/* Threads that race here each describe it, and the first description stays. */
TraceKernel *trace_kernel(Api api, Kernel *model, const TraceParameter *parameters, size_t count) {
    count = parameters ? count : 0;
    uint32_t signature = record_signature(model, parameters, count);
    pthread_mutex_lock(&lock);
    TraceKernel *kernel = map_get(&kernels, signature);
    pthread_mutex_unlock(&lock);
    if (kernel || !signature || !(kernel = calloc(1, sizeof *kernel + count * sizeof *parameters)))
        return kernel;
    *kernel = (TraceKernel){model, api, signature, (uint32_t)count, .is_unknown = !parameters};
    copy_parameters(kernel, parameters);
    if (looks_into_launches())
        learn_types_apart(kernel);
    pthread_mutex_lock(&lock);
    if (!map_get(&kernels, signature))
        map_put(&kernels, signature, kernel);
    pthread_mutex_unlock(&lock);
    return kernel;
}

static bool wants_digest(const View *view) {
    return settings.digest || (nan_is_sought() && (element_is_floating(view->record.element) ||
                                                   view->record.element == ELEMENT_POINTER));
}

static void record_view(TraceLaunch *launch, const View *view, const Digest *digest) {
    RecordView record = view->record;
    size_t head = digest && settings.digest ? sizeof digest->record : 0;
    size_t values = MIN(record.size, calls_values());
    char *tail = malloc(head + values + 1);
    if (!tail) {
        model_note(NOTE_LOSS, 1, "gpuvet ran out of host memory for a buffer's values");
        return;
    }
    if (head) {
        memcpy(tail, &digest->record, head);
        record.flags |= VIEW_DIGESTED;
    }
    if (values &&
        !launch->inspector->read(launch->front, &view->buffer, record.offset, values, tail + head))
        values = 0;
    model_record(RECORD_VIEW, &record, sizeof record, (Span){tail, head + values});
    free(tail);
}

static void look_at(TraceLaunch *launch, size_t place, bool is_after) {
    Digest found;
    bool is_wanted = wants_digest(&launch->views.items[place]);
    const Digest *digest = is_wanted && digest_view(launch, place, &found) ? &found : NULL;
    View *view = &launch->views.items[place];
    if (is_wanted && !digest)
        model_note(NOTE_UNCHECKED, 1, "a buffer of %.200s could not be read",
                   model_kernel_name(launch->kernel->model));
    view->record.flags |= is_after ? VIEW_AFTER : 0;
    if (nan_is_sought())
        (is_after ? nan_see_output : nan_see_input)(launch, view, digest);
    if (settings.digest || calls_values())
        record_view(launch, view, digest);
}

static COLD void look_before(TraceLaunch *launch, uint64_t number) {
    if (launch->kernel->is_unknown)
        model_note(NOTE_UNCHECKED, 1,
                   "the driver does not tell a kernel's parameters, so its buffers are not known");
    views_find(launch);
    if (settings.capture)
        capture_before(launch, number);
    if (nan_is_sought())
        nan_see_values(launch);
    for (size_t i = 0; i < launch->views.count; i++)
        look_at(launch, i, false);
}

/* A pointer that the launch itself has stored leads to a buffer that it had no way to reach. */
static void look_after(TraceLaunch *launch) {
    for (size_t i = 0, count = launch->views.count; i < count; i++)
        if (launch->views.items[i].record.flags & VIEW_WRITABLE)
            look_at(launch, i, true);
}

static bool may_look(const TraceLaunch *launch) {
    if (!launch->is_selected || !looks_into_launches())
        return false;
    bool in_graph = launch->record.flags & TRACED_IN_GRAPH;
    if (in_graph)
        model_note(NOTE_UNCHECKED, 1,
                   "the buffers of a graph's kernels are not read, digested or captured");
    return !in_graph;
}

/* The CLI finds the names of CUDA's parameters by way of a stack. */
static uint32_t stack_for(TraceLaunch *launch) {
    TraceKernel *kernel = launch->kernel;
    bool is_first = !kernel->has_stack && !atomic_exchange(&kernel->has_stack, true);
    return is_first || launch->is_watched || settings.sync ? model_stack() : 0;
}

void trace_begin(TraceLaunch *launch) {
    TraceKernel *kernel = launch->kernel;
    RecordTraced *record = &launch->record;
    launch->launch = (Launch){kernel->model, .index = model_launch_reserve(1)};
    launch->is_selected = model_launch_select(&launch->launch);
    launch->earlier = launch->is_selected ? kernel->launches++ : 0;
    uint64_t number = kernel->folder ? capture_count(kernel->folder) : 0;
    bool is_wanted = may_look(launch);
    calls_launch(record, !is_wanted);
    launch->is_watched = is_wanted && launch->inspector->wait(launch->front);
    record->index = launch->launch.index;
    record->signature = kernel->signature;
    record->stack = launch->launch.stack = stack_for(launch);
    record->flags |= launch->is_selected ? 0 : TRACED_LEFT_OUT;
    if (launch->is_watched)
        look_before(launch, number);
    model_record(RECORD_TRACED, record, sizeof *record,
                 (Span){(const char *)launch->bytes, kernel->size});
}

void trace_end(TraceLaunch *launch, bool is_made) {
    if (!launch->is_watched)
        return;
    bool has_ended = is_made && launch->inspector->wait(launch->front);
    if (has_ended)
        look_after(launch);
    if (launch->capture)
        capture_after(launch, has_ended);
    vec_free(&launch->views);
}

bool trace_needs_only_records(const TraceLaunch *launch) {
    return launch->earlier >= TIMERS_ALWAYS_FIRST && settings.times != TIMES_ALL &&
           model_selects_all() && !looks_into_launches() && !settings.sync;
}

void trace_forked(void) {
    pthread_mutex_init(&lock, NULL);
    timers_forked();
    nan_forked();
    capture_forked();
}
