/* gpuvet instrument: rewrites a module as the agent would, and says what the checks cover. */
#include "base/escape.h"
#include "base/file.h"
#include "cli/output.h"
#include "cli/verb.h"
#include "image/image.h"
#include "ptx/passes/bounds.h"
#include "report/json_value.h"
#include "types/demangle.h"

#include <unistd.h>

typedef struct {
    const char *output, *json;
    uint64_t arch, addition, no_shortcuts;
} InstrumentOptions;

enum { ADD_CHECKS, ADD_TOTALS, ADD_FULL };

#define FIELD(name) offsetof(InstrumentOptions, name)
static const Option options[] = {
    {"output", "o", "FILE", option_text, FIELD(output), "write the rewritten PTX there"},
    {"json", NULL, "FILE", option_text, FIELD(json), "also write what is covered as JSON"},
    {"arch", NULL, "N", option_positive, FIELD(arch),
     "take the PTX for sm_N (default: the newest)"},
    {"add", NULL, "checks|totals|full", option_choice, FIELD(addition),
     "checks (default), or the probes of memtrace or memtrace --full"},
    {"no-shortcuts", NULL, NULL, option_flag, FIELD(no_shortcuts), "as for check"},
    {0},
};

#if GPUVET_WITH_PTX
static unsigned registers_in_cubin(void *cubin, const char *kernel) {
    return image_kernel_registers(cubin, kernel);
}

static bool rewrite(const char *path, const InstrumentOptions *wanted, Manifest *manifest,
                    Error *error) {
    unsigned arch = (unsigned)MIN(wanted->arch, UINT_MAX);
    Probing probing = {wanted->addition == ADD_FULL, ~0U, 0, UINT32_MAX};
    Text file = {0};
    if (!file_read(path, &file, error)) {
        text_free(&file);
        return false;
    }
    Image image = {0};
    Error cause;
    bool is_opencl =
        memmem(file.data, file.size, "texmode_independent", strlen("texmode_independent"));
    bool done = image_open(file.data, file.size, arch, false, &image, &cause) &&
                (image.ptx.size || error_set(&cause, "%s", image.why_no_ptx)) &&
                bounds_rewrite((Span){image.ptx.data, image.ptx.size},
                               &(BoundsOptions){registers_in_cubin, &image.cubin, is_opencl,
                                                wanted->addition == ADD_CHECKS ? NULL : &probing,
                                                wanted->no_shortcuts},
                               manifest, &cause);
    image_free(&image);
    text_free(&file);
    return done || error_set(error, "cannot instrument %s: %s", path, cause.text);
}

static void describe(const Manifest *manifest, Text *out) {
    VEC_EACH (kernel, &manifest->kernels) {
        char *name = demangle(manifest_string(manifest, kernel->name), DEMANGLE_FULL);
        const char *shown = name ? name : manifest_string(manifest, kernel->name);
        if (kernel->refusal)
            escape_line(out, "%s: not rewritten: %s", shown,
                        manifest_string(manifest, kernel->refusal));
        else
            escape_line(out, "%s: %u %s covered%s%s", shown, kernel->covered,
                        kernel->covered == 1 ? "access" : "accesses",
                        kernel->uncovered ? "; not covered: " : "",
                        manifest_string(manifest, kernel->uncovered));
        free(name);
    }
    if (!manifest->kernels.count)
        escape_line(out, "the module has no kernel");
}

static json_t *json_of_string(const Manifest *manifest, uint32_t string) {
    return json_of_text(string ? manifest_string(manifest, string) : NULL);
}

static void describe_as_json(const Manifest *manifest, Text *out) {
    json_t *kernels = json_array();
    VEC_EACH (kernel, &manifest->kernels) {
        kernels =
            json_with(kernels, json_of_fields((JsonField[]){
                                   {"kernel", json_of_string(manifest, kernel->name)},
                                   {"covered", json_of_count(kernel->covered)},
                                   {"uncovered", json_of_string(manifest, kernel->uncovered)},
                                   {"not_rewritten", json_of_string(manifest, kernel->refusal)},
                                   {0},
                               }));
    }
    json_write(
        json_of_fields((JsonField[]){{"format", json_of_count(1)}, {"kernels", kernels}, {0}}),
        out);
}

static bool write_results(const InstrumentOptions *wanted, Manifest *manifest, Error *error) {
    Output ptx = {0}, json = {0};
    bool opened = output_open(&ptx, wanted->output, getpid(), error) &&
                  output_open(&json, wanted->json, getpid(), error) &&
                  output_distinct(&ptx, &json, error);
    if (opened) {
        Text text = {0};
        describe_as_json(manifest, &text);
        output_write(&json, &text);
        output_write(&ptx, &manifest->code);
    }
    bool closed = output_close(&ptx, error);
    return output_close(&json, error) && closed && opened;
}

static bool is_standard_output(const char *path) {
    return path && strcmp(path, "-") == 0;
}

static int instrument(const char *path, const InstrumentOptions *wanted) {
    Manifest manifest = {0};
    Error error;
    Text text = {0};
    int status = 0;
    if (!rewrite(path, wanted, &manifest, &error) || !write_results(wanted, &manifest, &error)) {
        status = verb_fail("%s", error.text);
    } else if (!is_standard_output(wanted->output) && !is_standard_output(wanted->json)) {
        describe(&manifest, &text);
        status = verb_print(&text);
    }
    text_free(&text);
    manifest_free(&manifest);
    return status;
}
#else
static int instrument(const char *path, const InstrumentOptions *wanted) {
    (void)wanted;
    return verb_fail("cannot instrument %s: gpuvet was built without the CUDA toolkit", path);
}
#endif

static int run(char **words) {
    InstrumentOptions wanted = {0};
    if (verb_parse(&instrument_verb, words, &wanted) != 1)
        return verb_misused(&instrument_verb,
                            "give one file: PTX, a cubin, a fat binary or a program");
    return instrument(words[0], &wanted);
}

static const Example examples[] = {
    {"see which instructions of a program the checks cover", "gpuvet instrument ./app"},
    {"keep the rewritten code", "gpuvet instrument kernel.ptx -o checked.ptx"},
    {0},
};

const Verb instrument_verb = {
    .name = "instrument",
    .usage = "FILE [-o OUT.ptx] [OPTION]...",
    .summary = "rewrite PTX offline, and print what is covered",
    .options = options,
    .examples = examples,
    .run = run,
};
