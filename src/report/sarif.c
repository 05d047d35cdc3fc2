/* SARIF 2.1.0: findings, a trace's warnings and a memory trace's waste as results, and all that was
 * not checked as notifications. */
#include "base/escape.h"
#include "report/export.h"
#include "report/memtrace/memtrace.h"
#include "report/short_name.h"
#include "report/text_finding.h"

#include <ctype.h>
#include <limits.h>
#include <unistd.h>

#define ONLY(item) json_with(json_array(), item)
#define ROOT "%SRCROOT%"

enum { RULE_UNWRITTEN = FINDING_NAN + 1, RULE_WASTE, RULE_END };

static const struct {
    const char *id, *level, *summary; /* without an id, it is that of the kind of finding */
} rules[RULE_END] = {
    [FINDING_OUT_OF_BOUNDS] = {NULL, "error", "An access, copy or fill outside its buffer."},
    [FINDING_MISALIGNED] = {NULL, "error", "An address that is no multiple of the access's size."},
    [FINDING_NULL_ACCESS] = {NULL, "error", "An access through a null pointer."},
    [FINDING_USE_AFTER_FREE] = {NULL, "error", "An access, copy or launch that uses freed memory."},
    [FINDING_DOUBLE_FREE] = {NULL, "error", "A second free of a buffer."},
    [FINDING_INVALID_FREE] = {NULL, "error", "A free of no buffer's start, or by the wrong call."},
    [FINDING_LEAK] = {NULL, "warning", "Objects that were never released."},
    [FINDING_DEVICE_FAULT] = {NULL, "error", "The device stopped a kernel."},
    [FINDING_NAN] = {NULL, "error", "A launch turned finite inputs into NaN."},
    [RULE_UNWRITTEN] = {"unwritten", "warning", "A kernel reads a buffer that nothing wrote."},
    [RULE_WASTE] = {"waste", "note", "A line's accesses take more sectors or turns than needed."},
};

static const char *rule_id(size_t rule) {
    return rule < RULE_END && rules[rule].id ? rules[rule].id : record_kind_name((uint32_t)rule);
}

/* In a message, braces are placeholders and brackets are links. Frees the text. */
static json_t *of_message(Text *text) {
    Text plain = {.failed = text->failed};
    for (size_t i = 0; i < text->size; i++) {
        text_puts(&plain, strchr("[]\\", text->data[i]) ? "\\" : "");
        text_append(&plain, &text->data[i], 1);
        text_append(&plain, &text->data[i], strchr("{}", text->data[i]) != NULL);
    }
    text_free(text);
    return JSON_OBJECT_OF({"text", json_of_line(&plain)});
}

static json_t *of_sentence(const char *sentence) {
    Text text = {0};
    text_puts(&text, sentence);
    return of_message(&text);
}

static json_t *of_uri(const char *path, const char *suffix) {
    Text uri = {0};
    text_puts(&uri, *path == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        text_printf(&uri, (*at < 0x80 && isalnum(*at)) || strchr("/-._~", *at) ? "%c" : "%%%02X",
                    *at);
    text_puts(&uri, suffix);
    return json_of_line(&uri);
}

/* Code scanning wants paths from the root of the checkout, which is taken to be `root`. A build
 * folder beside the sources leaves ".." in theirs. */
static json_t *of_artifact(const char *root, const char *path) {
    char real[PATH_MAX];
    size_t size = strlen(root);
    path = realpath(path, real) ? real : path;
    if (strncmp(path, root, size) == 0 && path[size] == '/')
        path += size + strspn(path + size, "/");
    json_t *artifact = JSON_OBJECT_OF({"uri", of_uri(path, "")});
    return *path == '/' ? artifact
                        : json_joined(artifact, JSON_OBJECT_OF({"uriBaseId", json_string(ROOT)}));
}

typedef struct {
    const char *file, *text, *function; /* each may be NULL */
    uint32_t line;
} Place;

static json_t *of_place(const char *root, Place place) {
    json_t *location = json_object();
    if (place.file) {
        json_t *physical = JSON_OBJECT_OF({"artifactLocation", of_artifact(root, place.file)});
        json_t *region = JSON_OBJECT_OF({"startLine", json_integer(MAX(place.line, 1))});
        if (place.text)
            region = json_joined(
                region,
                JSON_OBJECT_OF({"snippet", JSON_OBJECT_OF({"text", json_of_text(place.text)})}));
        physical = json_joined(physical, JSON_OBJECT_OF({"region", region}));
        location = json_joined(location, JSON_OBJECT_OF({"physicalLocation", physical}));
    }
    if (!place.function)
        return location;
    json_t *logical = JSON_OBJECT_OF({"fullyQualifiedName", json_of_text(place.function)},
                                     {"kind", json_string("function")});
    return json_joined(location, JSON_OBJECT_OF({"logicalLocations", ONLY(logical)}));
}

/* OpenCL source that a program holds as a string has a name such as <source>. */
static bool is_file(const char *name) {
    return name && *name != '<';
}

/* Its innermost frame with a line, or else that one's module. */
static Place place_of_stack(const Stack *stack) {
    for (size_t i = 0; i < stack->count; i++)
        if (stack->frames[i]->file)
            return (Place){stack->frames[i]->file, NULL, stack->frames[i]->function,
                           stack->frames[i]->line};
    return (Place){.file = stack->count ? stack->frames[0]->module : NULL};
}

/* A result must be somewhere to be shown, so the last resort is the program. */
static Place somewhere(const Result *result, Place place) {
    if (!is_file(place.file))
        place = (Place){result->command ? result->command[0] : NULL, .function = place.function};
    return place;
}

static Place place_of_finding(const Result *result, const Finding *finding) {
    if (is_file(finding->file))
        return (Place){finding->file, finding->source, finding->kernel, finding->line};
    return somewhere(result,
                     place_of_stack(finding->stack.count ? &finding->stack : &finding->allocated));
}

static json_t *of_stack(const char *root, const Stack *stack, const char *label) {
    json_t *frames = json_array();
    for (size_t i = 0; i < stack->count; i++) {
        const Frame *frame = stack->frames[i];
        Place place = {frame->file, NULL, frame->function, frame->line};
        frames = json_with(frames, JSON_OBJECT_OF({"location", of_place(root, place)},
                                                  {"module", json_of_text(frame->module)}));
    }
    return JSON_OBJECT_OF({"message", of_sentence(label)}, {"frames", frames});
}

static json_t *of_history(const char *root, const Finding *finding) {
    const char *const labels[] = {finding->kernel ? "launched here" : "called here",
                                  "allocated here", "freed here"};
    const Stack *const all[] = {&finding->stack, &finding->allocated, &finding->freed};
    json_t *stacks = json_array(), *related = json_array();
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (!all[i]->count)
            continue;
        stacks = json_with(stacks, of_stack(root, all[i], labels[i]));
        related =
            json_with(related, json_joined(of_place(root, place_of_stack(all[i])),
                                           JSON_OBJECT_OF({"id", json_of_count(i + 1)},
                                                          {"message", of_sentence(labels[i])})));
    }
    return JSON_OBJECT_OF({"stacks", stacks}, {"relatedLocations", related});
}

/* `identity` is what stays the same when lines move, or the data change. */
static json_t *of_result(const char *root, size_t rule, Text *message, Place place,
                         const char *const identity[3]) {
    uint64_t hash = rule;
    for (size_t i = 0; i < 3; i++)
        hash = identity[i] ? hash_bytes(identity[i], strlen(identity[i]), hash) : hash + 1;
    return JSON_OBJECT_OF(
        {"ruleId", json_string(rule_id(rule))},
        {"level", json_string(rule && rule < RULE_END ? rules[rule].level : "error")},
        {"message", of_message(message)}, {"locations", ONLY(of_place(root, place))},
        {"partialFingerprints", JSON_OBJECT_OF({"gpuvet/v1", json_sprintf("%016" PRIx64, hash)})});
}

static const char *unindented(const char *line) {
    return line ? line + strspn(line, " \t") : NULL;
}

/* A line that is in no file can only be quoted. */
static void put_unfiled(Text *message, Place place) {
    if (place.file && !is_file(place.file))
        text_printf(message, ", at line %" PRIu32 " of its source%s%s", place.line,
                    place.text ? ": " : "", place.text ? unindented(place.text) : "");
}

static json_t *of_finding(const char *root, const Result *result, const Finding *finding) {
    const char *name = finding->kernel ? finding->kernel : finding->call;
    Place place = place_of_finding(result, finding);
    Text message = {0};
    text_headline(&message, finding);
    if (name) {
        text_puts(&message, ", in ");
        short_name(&message, name);
    }
    put_unfiled(&message, (Place){finding->file, finding->source, .line = finding->line});
    const char *const identity[] = {name ? name : place.function, unindented(finding->source),
                                    finding->buffer_name};
    uint32_t kind = finding->first.kind <= FINDING_NAN ? finding->first.kind : 0;
    json_t *made =
        json_joined(of_result(root, kind, &message, place, identity),
                    JSON_OBJECT_OF({"occurrenceCount", json_of_count(MAX(finding->count, 1))}));
    return json_joined(made, of_history(root, finding));
}

static json_t *of_unwritten(const char *root, const Result *result, const Unwritten *warning) {
    Text message = {0};
    short_name(&message, warning->kernel);
    text_printf(&message,
                " only reads `%s`, and nothing has written that; first in launch %" PRIu64,
                warning->argument, warning->launch);
    return of_result(root, RULE_UNWRITTEN, &message,
                     somewhere(result, (Place){.function = warning->kernel}),
                     (const char *const[]){warning->kernel, warning->argument, NULL});
}

static json_t *of_waste(const char *root, const Result *result, const Line *line) {
    const Site *site = line->site;
    const char *access = result_access_name(site->facts.access);
    Text message = {0};
    text_printf(&message, "%s %s in ", result_space_name(site->facts.space),
                access ? access : "access");
    short_name(&message, site->kernel);
    text_puts(&message, ": ");
    memtrace_advice(site, &line->costs, &message);
    Place place = {site->file, site->source, site->kernel, site->facts.line};
    put_unfiled(&message, place);
    return of_result(root, RULE_WASTE, &message, somewhere(result, place),
                     (const char *const[]){site->kernel, unindented(site->source), site->name});
}

static json_t *of_results(const char *root, const Result *result) {
    json_t *all = json_array();
    VEC_EACH (finding, &result->findings)
        all = json_with(all, of_finding(root, result, *finding));
    VEC_EACH (warning, &result->profile.unwritten)
        all = json_with(all, of_unwritten(root, result, *warning));
    VEC_EACH (line, &result->totals.lines)
        if (costs_waste(&(*line)->costs))
            all = json_with(all, of_waste(root, result, *line));
    return all;
}

static json_t *of_notification(const char *level, Text *message) {
    return JSON_OBJECT_OF({"level", json_string(level)}, {"message", of_message(message)});
}

static json_t *of_notifications(const Result *result) {
    static const char *const levels[] = {"note", "warning", "error"};
    Text text = {0};
    report_verdict(result, &text);
    bool has_failed = result->not_checked || result->lost;
    json_t *all = ONLY(of_notification(has_failed ? "error" : "note", &text));
    VEC_EACH (gap, &result->gaps) {
        text_printf(&text, "%s: %" PRIu64 " of its launches at the level \"%s\": %s",
                    (*gap)->kernel, (*gap)->launches, result_level_name((*gap)->level),
                    (*gap)->reason);
        all = json_with(all, of_notification("warning", &text));
    }
    VEC_EACH (note, &result->notes) {
        text_puts(&text, (*note)->text);
        all = json_with(all, of_notification(levels[(*note)->kind], &text));
    }
    return all;
}

static json_t *of_driver(void) {
    json_t *all = json_array();
    for (size_t rule = 1; rule < RULE_END; rule++)
        all = json_with(
            all, JSON_OBJECT_OF({"id", json_string(rule_id(rule))},
                                {"shortDescription", of_sentence(rules[rule].summary)},
                                {"defaultConfiguration",
                                 JSON_OBJECT_OF({"level", json_string(rules[rule].level)})}));
    return JSON_OBJECT_OF({"name", json_string("gpuvet")}, {"version", json_string(GPUVET_VERSION)},
                          {"rules", all});
}

bool export_sarif(const Export *job, Error *error) {
    const Result *result = job->result;
    char root[PATH_MAX];
    if (!getcwd(root, sizeof root))
        return error_set(error, "SARIF's paths start from the current folder, which is gone");
    json_t *base = JSON_OBJECT_OF({"uri", of_uri(root, root[1] ? "/" : "")});
    if (!root[1])
        *root = '\0';
    json_t *invocation =
        JSON_OBJECT_OF({"executionSuccessful", json_boolean(!result->not_checked && !result->lost)},
                       {"toolExecutionNotifications", of_notifications(result)});
    json_t *run = JSON_OBJECT_OF(
        {"tool", JSON_OBJECT_OF({"driver", of_driver()})}, {"invocations", ONLY(invocation)},
        {"originalUriBaseIds", JSON_OBJECT_OF({ROOT, base})}, {"results", of_results(root, result)},
        {"properties", JSON_OBJECT_OF({"clean", json_boolean(result->clean)})});
    json_write(
        JSON_OBJECT_OF({"$schema", json_string("https://docs.oasis-open.org/sarif/sarif/v2.1.0/"
                                               "errata01/os/schemas/sarif-schema-2.1.0.json")},
                       {"version", json_string("2.1.0")}, {"runs", ONLY(run)}),
        &job->writer->out);
    return true;
}
