/* Parses what a search is to look for. */
#include "cli/scan_options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#define BUFFER_PREFIX "buffer:"
enum {
    DEFAULT_DEPTH = 7,
    DEFAULT_OFFSET = 4095,
    DEFAULT_PATHS = 100000,
    DEFAULT_SHOWN = 50,
    MOST_PER_NODE = 64
};
enum { LOWEST_ADDRESS = 4096 };

/* number = decimal | "0x" hex */
static bool take_number(const char **text, uint64_t *number) {
    char *end;
    bool has_digit = isdigit((unsigned char)**text);
    *number = strtoull(*text, &end, strncasecmp(*text, "0x", 2) == 0 ? 16 : 10);
    *text = end;
    return has_digit && *number < SNAPSHOT_NOWHERE;
}

static bool parse_within(const char *value, uint64_t least, uint64_t most, uint64_t *field,
                         Error *error) {
    return (take_number(&value, field) && !*value && *field >= least && *field <= most) ||
           error_set(error, "expected a number from %" PRIu64 " to %" PRIu64, least, most);
}

#define BOUNDED(name, least, most)                                                                 \
    static bool name(const Option *option, const char *value, void *field, Error *error) {         \
        (void)option;                                                                              \
        return parse_within(value, least, most, field, error);                                     \
    }
BOUNDED(parse_depth, 1, SEARCH_DEEPEST)
BOUNDED(parse_offset, 0, UINT64_C(1) << 48)
BOUNDED(parse_per_node, 0, MOST_PER_NODE)

static bool parse_alignment(const Option *option, const char *value, void *field, Error *error) {
    if (!option_choice(option, value, field, error))
        return false;
    *(uint64_t *)field = UINT64_C(1) << *(uint64_t *)field;
    return true;
}

static bool parse_last(const Option *option, const char *value, void *field, Error *error) {
    (void)option;
    Query *query = field;
    for (query->last_count = 0; query->last_count < SEARCH_MOST_LAST &&
                                take_number(&value, &query->last_offsets[query->last_count++]);
         value++)
        if (*value != ',')
            return !*value || error_set(error, "expected commas between the offsets");
    return error_set(error, "expected at most %d offsets, as in 0x10,8", SEARCH_MOST_LAST);
}

static bool parse_other(const Option *option, const char *value, void *field, Error *error) {
    (void)option;
    return vec_push(&((ScanOptions *)field)->others, value) || error_set(error, "out of memory");
}

#define FIELD(name) offsetof(ScanOptions, name)
const Option scan_options[] = {
    {"target", NULL, "ADDR", option_text, FIELD(target),
     "an address, or buffer:N for any place in that buffer"},
    {"list", NULL, NULL, option_flag, FIELD(lists),
     "list the snapshot's buffers, and search nothing"},
    {"depth", NULL, "N", parse_depth, FIELD(query.depth),
     "the most pointers in a path (default 7)"},
    {"max-offset", NULL, "N", parse_offset, FIELD(query.max_offset),
     "the largest offset to add to one (default 4095)"},
    {"last-offsets", NULL, "LIST", parse_last, FIELD(query),
     "only paths that end with these offsets"},
    {"offsets-per-node", NULL, "N", parse_per_node, FIELD(query.offsets_per_node),
     "try only the N smallest offsets to each address; loses paths"},
    {"align", NULL, "1|2|4|8", parse_alignment, FIELD(query.alignment),
     "pointers lie at multiples of this (default 8)"},
    {"loops", NULL, NULL, option_flag, FIELD(query.allows_loops),
     "also paths that pass an address twice"},
    {"any-root", NULL, NULL, option_flag, FIELD(query.any_root), "a path may start at any pointer"},
    {"no-stacks", NULL, NULL, option_flag, FIELD(query.no_stacks),
     "threads' stacks and registers are no roots"},
    {"driver-roots", NULL, NULL, option_flag, FIELD(query.with_driver),
     "the GPU driver's data and threads are roots too"},
    {"rescan", NULL, "FILE[=ADDR]", parse_other, 0,
     "only paths that also lead to that target in that snapshot; repeatable"},
    {"max-paths", NULL, "N", option_number, FIELD(query.max_paths),
     "stop after the N shortest (default 100000; 0 for no limit)"},
    {"show", NULL, "N", option_number, FIELD(shown),
     "the most paths in the text (default 50; 0 for all)"},
    {"json", NULL, "FILE", option_text, FIELD(json), "also write the result as JSON"},
    {"html", NULL, "FILE", option_text, FIELD(page), "also write the paths as a page"},
    {"save-map", NULL, "FILE", option_text, FIELD(map),
     "save the pointers, to be scanned in the snapshot's place"},
    {"state", NULL, "FILE", option_text, FIELD(state),
     "where a search that is stopped is saved (default FILE.resume, here)"},
    {"overwrite", NULL, NULL, option_flag, FIELD(overwrite), "replace an earlier map or state"},
    {"time-limit", NULL, "SECONDS", option_real, FIELD(time_limit),
     "stop and save the search after this long"},
    {"memory-limit", NULL, "SIZE", option_size, FIELD(memory_limit),
     "the most host memory to use (default: three quarters of what is free)"},
    {"engine", NULL, "auto|cpu|gpu", option_choice, FIELD(engine),
     "auto takes a CUDA device for 64 MiB or more"},
    {"threads", NULL, "N", option_positive, FIELD(threads), "of the host (default: all)"},
    {0},
};

ScanOptions scan_defaults(void) {
    return (ScanOptions){
        {.depth = DEFAULT_DEPTH, .max_offset = DEFAULT_OFFSET, .max_paths = DEFAULT_PATHS},
        .shown = DEFAULT_SHOWN};
}

bool scan_options_change_search(const ScanOptions *wanted) {
    Query usual = scan_defaults().query;
    return wanted->others.count || memcmp(&usual, &wanted->query, sizeof usual) != 0;
}

static bool add_rescan(ScanOptions *wanted, const char *given, Error *error) {
    const char *equals = strrchr(given, '='), *target = equals ? equals + 1 : wanted->target;
    char *name = strndup(given, equals ? (size_t)(equals - given) : strlen(given)), path[PATH_MAX];
    bool is_found = name && realpath(name, path);
    int cause = errno;
    free(name);
    if (!is_found)
        return error_set(error, "cannot read %.*s: %s",
                         (int)MIN(equals ? equals - given : 300, 300), given, strerror(cause));
    if (!target || !*target || strpbrk(target, " \n") || strchr(path, '\n'))
        return error_set(error,
                         "--rescan needs the target in that snapshot, as in --rescan FILE=ADDR");
    text_printf(&wanted->rescans, "%s %s\n", target, path);
    return !wanted->rescans.failed || error_set(error, "out of memory");
}

bool scan_options_settle(ScanOptions *wanted, Error *error) {
    const Query *query = &wanted->query;
    VEC_EACH (other, &wanted->others)
        if (!add_rescan(wanted, *other, error))
            return false;
    for (size_t i = 0; i < query->last_count; i++)
        if (query->last_offsets[i] > query->max_offset)
            return error_set(error, "one of --last-offsets is larger than --max-offset");
    return query->last_count <= query->depth ||
           error_set(error, "--last-offsets has more offsets than --depth allows");
}

static bool find_buffer(const Snapshot *snapshot, const char *path, uint64_t number,
                        ScanRange *block, Error *error) {
    VEC_EACH (buffer, &snapshot->buffers) {
        if (number && buffer->number == number) {
            *block = snapshot_buffer_range(buffer);
            return true;
        }
    }
    return error_set(error, "%.300s has no buffer %" PRIu64 "; %s", path, number,
                     snapshot->buffers.count
                         ? "--list shows those that it has"
                         : "only `gpuvet snapshot -o FILE -- CMD` knows of buffers");
}

/* target = number | "buffer:" number. No address is as small as a buffer's number usually is. */
bool scan_find_target(const Snapshot *snapshot, const char *path, const char *target,
                      ScanRange *block, Error *error) {
    bool is_buffer = starts_with(target, BUFFER_PREFIX);
    const char *rest = target + (is_buffer ? strlen(BUFFER_PREFIX) : 0);
    uint64_t number;
    if (!take_number(&rest, &number) || *rest)
        return error_set(
            error, "'%.100s' is no target; expected an address such as 0x7f30a000, or buffer:N",
            target);
    if (is_buffer ||
        (number < LOWEST_ADDRESS && snapshot->buffers.count && strncasecmp(target, "0x", 2) != 0))
        return find_buffer(snapshot, path, number, block, error);
    *block = (ScanRange){number, number};
    return (snapshot->ranges.count &&
            scan_holds(snapshot->ranges.items, (uint32_t)snapshot->ranges.count, number)) ||
           error_set(error,
                     "the target 0x%" PRIx64
                     " is not mapped in %.300s; addresses change from run to run, and hex needs 0x",
                     number, path);
}
