/* gpuvet doctor: says what works on this machine, and how to mend the rest. */
#include "base/cache.h"
#include "base/escape.h"
#include "base/parts.h"
#include "base/pipe.h"
#include "base/sanitizer_path.h"
#include "cli/inject.h"
#include "cli/output.h"
#include "cli/probe.h"
#include "cli/verb.h"
#include "report/json_value.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
    const char *json;
} DoctorOptions;

static const Option options[] = {
    {"json", NULL, "FILE", option_text, offsetof(DoctorOptions, json), "write the result as JSON"},
    {0},
};

static const char *const health_names[] = {
    [HEALTH_OK] = "ok", [HEALTH_MISSING] = "missing", [HEALTH_BROKEN] = "broken"};

static void probe_agent(Diagnoses *out) {
    static const char remedy[] = "build and install gpuvet again: make install";
    char path[PATH_MAX];
    Error error;
    if (!inject_find_agent(path, &error))
        diagnose(out, "agent", HEALTH_BROKEN, remedy, "%s", error.text);
    else if (!dlopen(path, RTLD_NOW))
        diagnose(out, "agent", HEALTH_BROKEN, remedy, "%s", dlerror());
    else
        diagnose(out, "agent", HEALTH_OK, "", "%s", path);
}

static void probe_build(Diagnoses *out) {
    if (GPUVET_WITH_CUDA)
        diagnose(out, "cuda-support", HEALTH_OK, "", "built in");
    else
        diagnose(out, "cuda-support", HEALTH_MISSING,
                 "put the CUDA toolkit's nvcc on PATH, and build gpuvet again", "not built in");
}

static void probe_spir(Diagnoses *out) {
    char path[PATH_MAX + 16];
    Error error;
    if (!inject_find_agent(path, &error))
        return;
    memcpy(strrchr(path, '/') + 1, "gpuvet-spir", sizeof "gpuvet-spir");
    Text request = {0}, answer = {0};
    static const char *const parts[] = {"", "", "trial.cl", "kernel void trial(void) {}"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts_add(&request, span_of(parts[i]));
    if (access(path, X_OK))
        diagnose(out, "opencl-inline", HEALTH_MISSING,
                 "install clang-15 and llvm-15-dev, and build gpuvet again",
                 "built without LLVM, so only for NVIDIA's platform");
    else if (!pipe_through((char *[]){path, "compile", NULL}, environ, text_span(&request), &answer,
                           &error))
        diagnose(out, "opencl-inline", HEALTH_MISSING,
                 "install clang-15, or set GPUVET_CLANG to it", "%s", error.text);
    else
        diagnose(out, "opencl-inline", HEALTH_OK, "", "%s", path);
    text_free(&request);
    text_free(&answer);
}

static void probe_deep(Diagnoses *out) {
    static const char remedy[] = "for --mode deep, install the cuda-sanitizer-api package, or set "
                                 "GPUVET_SANITIZER_LIBRARY to its " SANITIZER_LIBRARY;
    const char *named = getenv("GPUVET_SANITIZER_LIBRARY");
    char path[PATH_MAX];
    if (sanitizer_path(path))
        diagnose(out, "deep-level", HEALTH_OK, "", "%s", path);
    else if (named && *named)
        diagnose(out, "deep-level", HEALTH_MISSING, remedy,
                 "GPUVET_SANITIZER_LIBRARY names no readable file: %s", named);
    else
        diagnose(out, "deep-level", HEALTH_MISSING, remedy, SANITIZER_LIBRARY " is not found");
}

/* Permissions do not tell of a full disk, so this writes. */
static bool is_writable(const char *folder, Error *error) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/doctor-XXXXXX", folder);
    int fd = mkstemp(path);
    bool wrote = fd >= 0 && write(fd, "", 1) == 1;
    int cause = errno;
    if (fd >= 0) {
        close(fd);
        unlink(path);
    }
    return wrote || error_set(error, "cannot write in %.300s: %s", folder, strerror(cause));
}

static void probe_cache(Diagnoses *out) {
    char folder[PATH_MAX];
    Error error;
    if (cache_folder(folder, &error) && is_writable(folder, &error))
        diagnose(out, "cache", HEALTH_OK, "", "%s", folder);
    else
        diagnose(out, "cache", HEALTH_MISSING,
                 "set GPUVET_CACHE_DIR to a folder that only you can write, or kernels are "
                 "rewritten on every run",
                 "%s", error.text);
}

static void write_text(const Diagnoses *found, Text *out) {
    for (size_t i = 0; i < found->count; i++) {
        const Diagnosis *item = &found->items[i];
        escape_line(out, "%-8s %-16s %s", health_names[item->health], item->subject, item->text);
        if (*item->remedy)
            escape_line(out, "%-25s remedy: %s", "", item->remedy);
    }
}

static void write_json(const Diagnoses *found, Text *out) {
    json_t *checks = json_array();
    for (size_t i = 0; i < found->count; i++) {
        const Diagnosis *item = &found->items[i];
        const JsonField fields[] = {
            {"name", json_of_text(item->subject)},
            {"state", json_string(health_names[item->health])},
            {"text", json_of_text(item->text)},
            {"remedy", json_of_text(*item->remedy ? item->remedy : NULL)},
            {0},
        };
        checks = json_with(checks, json_of_fields(fields));
    }
    const JsonField fields[] = {
        {"format", json_integer(1)},
        {"verb", json_string("doctor")},
        {"version", json_string(GPUVET_VERSION)},
        {"checks", checks},
        {0},
    };
    json_write(json_of_fields(fields), out);
}

static int run(char **words) {
    DoctorOptions wanted = {0};
    if (verb_parse(&doctor_verb, words, &wanted))
        return verb_misused(&doctor_verb, "doctor takes no operand");
    Output json = {0};
    Error error;
    if (!output_open(&json, wanted.json, getpid(), &error))
        return verb_fail("%s", error.text);

    Diagnoses found = {0};
    probe_apart(probe_agent, "agent", &found);
    /* A machine may well lack a GPU; only without its agent has gpuvet itself failed. */
    int status = found.count && found.items[0].health == HEALTH_OK ? 0 : STATUS_FAILED;
    probe_build(&found);
    probe_apart(probe_cuda, "cuda-driver", &found);
    probe_apart(probe_deep, "deep-level", &found);
    probe_apart(probe_opencl, "opencl-loader", &found);
    probe_spir(&found);
    probe_cache(&found);

    Text text = {0};
    write_text(&found, &text);
    if (!json.standard && verb_print(&text))
        status = STATUS_FAILED;
    text_free(&text);
    write_json(&found, &text);
    output_write(&json, &text);
    vec_free(&found);
    return output_close(&json, &error) ? status : verb_fail("%s", error.text);
}

static const Example examples[] = {
    {"see what works here", "gpuvet doctor"},
    {"keep that for a bug report", "gpuvet doctor --json doctor.json"},
    {0},
};

const Verb doctor_verb = {
    .name = "doctor",
    .usage = "[OPTION]...",
    .summary = "say what works on this machine, and how to mend the rest",
    .options = options,
    .examples = examples,
    .run = run,
};
