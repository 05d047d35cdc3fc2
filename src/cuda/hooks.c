/* The CUDA front: a wrapper for each hook in calls.def, and the ways by which a program gets it. */
#include "cuda/hooks.h"

#include "agent/front.h"
#include "base/settings.h"
#include "cuda/copies.h"
#include "cuda/deep.h"
#include "cuda/graphs.h"
#include "cuda/green.h"
#include "cuda/hold.h"
#include "cuda/launch.h"
#include "cuda/memory.h"
#include "cuda/reports.h"
#include "cuda/teardown.h"
#include "cuda/trace/familiar.h"
#include "cuda/trace/tracing.h"
#include "tools/quarantine.h"

#include <errno.h>
#include <stdio.h>

/* calls.def has every version of its calls up to this release. */
enum { NEWEST_KNOWN = 13000 };

/* CUDA does not work in the child of a process that has used it. */
static HOT_DATA bool inherited;

/* Programs know a call without the suffixes of its versions. */
static size_t plain_length(const char *symbol) {
    return strcspn(symbol, "_");
}

static COLD void note_failure(const char *symbol, CUresult result) {
    char call[64];
    snprintf(call, sizeof call, "%.*s", (int)plain_length(symbol), symbol);
    if (!reports_fault(NULL, call, result))
        model_note(NOTE_INFO, 1, "%s failed with %s", call, driver_error_name(result));
}

HOT CUresult hooks_finish(const char *call, CUresult result) {
    if (!settings_trace())
        reports_collect();
    /* The runtime learns that a thread has no context yet by having a call fail. */
    if (result && result != CUDA_ERROR_NOT_READY && result != CUDA_ERROR_DEINITIALIZED &&
        result != CUDA_ERROR_INVALID_CONTEXT)
        note_failure(call, result);
    return result;
}

static HOT void leave(TracedCall *traced, CUresult result) {
    if (traced->site->manner == CALL_WAITS)
        tracing_collect(NULL);
    calls_leave(traced, (int)result, result ? driver_error_name(result) : NULL, 0);
}

static inline CUresult leave_familiar(const CallSite *site, const char *call, CUresult result) {
    const char *failure = UNLIKELY(result) ? driver_error_name(hooks_finish(call, result)) : NULL;
    calls_leave_launch(site, (int)result, failure);
    return result;
}

static void hooks_substitute(const char *name, void **entry, int version);

#define FORWARD(arguments) real arguments
#define CALLER __builtin_return_address(0)
#define SUCCEEDS(attempt, then)                                                                    \
    __extension__({                                                                                \
        CUresult attempted = (attempt);                                                            \
        if (!attempted)                                                                            \
            (then);                                                                                \
        attempted;                                                                                 \
    })
#define WITH_KERNEL_NODE(given, size, attempt)                                                     \
    __extension__({                                                                                \
        NodeCall node_call;                                                                        \
        (given) = nodes_prepare(&node_call, given, size, NULL);                                    \
        CUresult prepared = (attempt);                                                             \
        arguments_free(&node_call.arguments);                                                      \
        prepared;                                                                                  \
    })
#define WITH_ANY_NODE(given, attempt)                                                              \
    __extension__({                                                                                \
        NodeCall node_call;                                                                        \
        (given) = nodes_prepare_any(&node_call, given, NULL);                                      \
        CUresult prepared = (attempt);                                                             \
        arguments_free(&node_call.arguments);                                                      \
        prepared;                                                                                  \
    })
#define WITH_PLAN(known, graph, flags, made, attempt)                                              \
    __extension__({                                                                                \
        Plan *plan = graphs_plan(known, graph, flags);                                             \
        CUresult planned = (attempt);                                                              \
        graphs_adopt(planned ? NULL : (made), plan);                                               \
        planned;                                                                                   \
    })

#define FOR_OWN_STREAM(config) launch_in_own_stream(config, &(CUlaunchConfig){0})

// NOLINTBEGIN(bugprone-macro-parentheses)
#undef LAUNCH
#define USE(name, parameters)
#define AROUND(name, parameters, arguments, body)                                                  \
    int *own_errno = hot_errno(), saved_errno = *own_errno;                                        \
    driver_open(NULL);                                                                             \
    CUresult(*real) parameters = driver.name;                                                      \
    __attribute__((unused)) const char *call;                                                      \
    bool is_active = model_active() && !inherited, is_traced = is_active && settings_trace();      \
    TracedCall traced;                                                                             \
    if (is_traced)                                                                                 \
        CALL_ENTER(&site_##name, arguments);                                                       \
    CUresult result = is_active ? (body) : real arguments;                                         \
    if (is_traced)                                                                                 \
        leave(&traced, result);                                                                    \
    if (settings.sync | settings.holds)                                                            \
        model_break();                                                                             \
    *own_errno = saved_errno;                                                                      \
    return result
#define HOOK(name, parameters, arguments, body)                                                    \
    static CallSite site_##name = CALL_SITE(#name, parameters);                                    \
    EXPORT CUresult hook_##name parameters __asm__(#name);                                         \
    CUresult hook_##name parameters {                                                              \
        AROUND(name, parameters, arguments, body);                                                 \
    }
#define LAUNCH(name, shown, parameters, given, body, config)                                       \
    static HOT_DATA CallSite site_##name = CALL_SITE(#name, parameters);                           \
    static __attribute__((noinline)) CUresult whole_##name parameters {                            \
        AROUND(name, parameters, given, hooks_finish(shown, body));                                \
    }                                                                                              \
    EXPORT CUresult hook_##name parameters __asm__(#name);                                         \
    HOT CUresult hook_##name parameters {                                                          \
        if (LIKELY(familiar_any() &&                                                               \
                   familiar_record(&site_##name, config, function, arguments, extra)))             \
            return leave_familiar(&site_##name, shown, driver.name given);                         \
        return whole_##name given;                                                                 \
    }
// NOLINTEND(bugprone-macro-parentheses)
#include "cuda/calls.def"
#undef HOOK
#undef LAUNCH

typedef struct {
    const char *symbol;
    void *wrapper;
    size_t real; /* its place in `driver` */
} Hook;

static const Hook hooks[] = {
#define HOOK(name, parameters, arguments, body)                                                    \
    {#name, (void *)hook_##name, offsetof(Driver, name)},
#include "cuda/calls.def"
};

static bool stands_for(const Hook *hook, const void *entry) {
    return memcmp((const char *)&driver + hook->real, (const void *)&entry, sizeof entry) == 0;
}

/* Whether checks go wrong when a program gets past the hook of this call. */
static bool is_vital(const char *name) {
    static const char *const vital[] = {"cuLaunch",      "cuGraphAddKernelNode", "cuGraphAddNode",
                                        "cuGraphLaunch", "cuMemAlloc",           "cuMemFree"};
    bool listed = false;
    for (size_t i = 0; i < COUNT_OF(vital); i++)
        listed |= starts_with(name, vital[i]);
    for (const Hook *hook = hooks; listed && hook < hooks + COUNT_OF(hooks); hook++)
        if (starts_with(hook->symbol, name) && plain_length(hook->symbol) == strlen(name))
            return true;
    return false;
}

/* The driver knows which version of a call was asked for, so its answer picks the wrapper. */
static void hooks_substitute(const char *name, void **entry, int version) {
    for (const Hook *hook = hooks; hook < hooks + COUNT_OF(hooks); hook++) {
        if (stands_for(hook, *entry)) {
            *entry = hook->wrapper;
            return;
        }
    }
    if (*entry && version > NEWEST_KNOWN && is_vital(name)) {
        modules_stop_rewriting();
        model_note(NOTE_UNCHECKED, 1,
                   "the program has a newer version of %s than this gpuvet knows, so its kernels "
                   "are not checked; update gpuvet",
                   name);
    }
}

static const Hook *hook_named(const char *name) {
    for (size_t i = 0; starts_with(name, "cu") && i < COUNT_OF(hooks); i++)
        if (strcmp(hooks[i].symbol, name) == 0)
            return &hooks[i];
    return NULL;
}

static bool wants_symbol(const char *name) {
    return hook_named(name) != NULL;
}

static void *wrap_symbol(const char *name, void *real) {
    const Hook *hook = hook_named(name);
    driver_open(real);
    return hook && stands_for(hook, real) ? hook->wrapper : real;
}

static void forked(void) {
    familiar_forked();
    inherited |= context_first() || modules_any();
}

static void finish(void) {
    if (!inherited)
        reports_collect();
}

extern const struct StepsDevice cuda_steps;

const Front cuda_front = {wants_symbol, wrap_symbol, forked, finish, &cuda_steps, &cuda_hold};
