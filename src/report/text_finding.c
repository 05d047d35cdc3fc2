/* Words one finding for a person. */
#include "report/text_finding.h"

#include "base/escape.h"
#include "report/rerun.h"
#include "report/short_name.h"

enum { MOST_FRAMES = 8 };
enum { HINT_LINEINFO = 1, HINT_DEBUG = 2, HINT_STALE = 4 };

void text_end_line(Text *out, Text *line) {
    if (line->failed)
        out->failed = true;
    else if (line->size)
        escape_line(out, "%s", line->data);
    text_free(line);
}

void text_objects(Text *line, ObjectKind kind, uint64_t count, uint64_t bytes) {
    text_printf(line, COUNTED, COUNTED_ARGS(count, result_object_type(kind)->noun));
    if (bytes)
        text_printf(line, " (" COUNTED ")", COUNTED_ARGS(bytes, "byte"));
}

static const char *buffer_noun(const RecordFinding *facts) {
    static const char *const by_space[] = {
        [SPACE_SHARED] = "shared array",
        [SPACE_LOCAL] = "local array",
        [SPACE_CONSTANT] = "constant array",
        [SPACE_HEAP] = "device heap block",
    };
    if (facts->space < COUNT_OF(by_space) && by_space[facts->space])
        return by_space[facts->space];
    return result_object_type(facts->buffer_kind)->noun;
}

static void put_buffer(Text *line, const Finding *finding) {
    const RecordFinding *facts = &finding->first;
    const char *noun = buffer_noun(facts);
    if (finding->buffer_name && facts->space != SPACE_GLOBAL)
        text_printf(line, "%s `%s`", noun, finding->buffer_name);
    else if (finding->buffer_name)
        text_printf(line, "`%s`", finding->buffer_name);
    else if (facts->argument && facts->space != SPACE_HEAP)
        text_printf(line, "arg%" PRIu32, facts->argument - 1);
    else
        text_printf(line, "%s %s", strchr("iO", *noun) ? "an" : "a", noun);
    if (facts->buffer_size || facts->buffer_kind <= OBJECT_CL_SVM || facts->space == SPACE_HEAP)
        text_printf(line, " (" COUNTED ")", COUNTED_ARGS(facts->buffer_size, "byte"));
}

static void put_position(Text *line, const Finding *finding) {
    const RecordFinding *facts = &finding->first;
    uint64_t offset = (uint64_t)facts->offset, size = facts->buffer_size;
    if (facts->offset < 0)
        text_printf(line, ", " COUNTED " before the start of ", COUNTED_ARGS(-offset, "byte"));
    else if (offset >= size)
        text_printf(line, ", " COUNTED " past the end of ", COUNTED_ARGS(offset - size, "byte"));
    else if (facts->size > size - offset)
        text_printf(line, " at offset %" PRIu64 ", reaching " COUNTED " past the end of ", offset,
                    COUNTED_ARGS(facts->size - (size - offset), "byte"));
    else
        text_printf(line, ", at offset %" PRIu64 " of ", offset);
    put_buffer(line, finding);
}

static void put_address(Text *line, const RecordFinding *facts) {
    if (facts->space != SPACE_GLOBAL && facts->space != SPACE_HEAP)
        text_printf(line, "%s ", result_space_name(facts->space));
    text_printf(line, "address 0x%" PRIx64, facts->address);
}

static void put_nowhere(Text *line, const RecordFinding *facts) {
    text_printf(line, ", which is in no %s",
                facts->space == SPACE_HEAP ? buffer_noun(facts) : "buffer");
}

static void put_access(Text *line, const Finding *finding) {
    const RecordFinding *facts = &finding->first;
    text_printf(line, " %s", facts->access ? result_access_name(facts->access) : "access");
    if (facts->size)
        text_printf(line, " of " COUNTED, COUNTED_ARGS(facts->size, "byte"));
    if (facts->flags & FINDING_HAS_BUFFER && facts->kind != FINDING_NULL_ACCESS) {
        put_position(line, finding);
        return;
    }
    text_puts(line, ", at ");
    put_address(line, facts);
    if (facts->kind == FINDING_OUT_OF_BOUNDS)
        put_nowhere(line, facts);
    else if (finding->buffer_name)
        text_printf(line, ", through `%s`", finding->buffer_name);
}

/* A free, or the use of a whole object. */
static void put_object(Text *line, const Finding *finding) {
    const RecordFinding *facts = &finding->first;
    bool has_buffer = facts->flags & FINDING_HAS_BUFFER;
    if (!has_buffer && !facts->address && facts->kind == FINDING_DEVICE_FAULT)
        return;
    text_puts(line, facts->kind == FINDING_DEVICE_FAULT ? " at " : " of ");
    if (has_buffer && !facts->offset) {
        put_buffer(line, finding);
        return;
    }
    put_address(line, facts);
    if (has_buffer)
        put_position(line, finding);
    else if (facts->kind == FINDING_INVALID_FREE)
        put_nowhere(line, facts);
}

static bool is_access(const RecordFinding *facts) {
    return facts->access || facts->kind == FINDING_OUT_OF_BOUNDS ||
           facts->kind == FINDING_MISALIGNED || facts->kind == FINDING_NULL_ACCESS;
}

void text_headline(Text *line, const Finding *finding) {
    const RecordFinding *facts = &finding->first;
    text_puts(line, record_kind_name(facts->kind));
    if (facts->kind == FINDING_LEAK) {
        text_puts(line, " of ");
        text_objects(line, facts->buffer_kind, finding->count, facts->size);
    } else if (facts->kind == FINDING_NAN) {
        text_printf(line, ": %s first appears",
                    facts->flags & FINDING_INFINITY ? "an infinity" : "NaN");
        put_position(line, finding);
    } else if (is_access(facts)) {
        put_access(line, finding);
    } else {
        put_object(line, finding);
    }
}

static void put_source(Text *line, const Finding *finding) {
    if (finding->file)
        text_printf(line, ", at %s:%" PRIu32, basename(finding->file), finding->line);
}

static void write_place(const Result *result, const Finding *finding, Text *out) {
    const char *name = finding->kernel ? finding->kernel : finding->call;
    if (!name)
        return;
    Text line = {0};
    text_puts(&line, finding->first.kind == FINDING_LEAK ? "  allocated in " : "  in ");
    short_name(&line, name);
    if (finding->first.launch)
        text_printf(&line, ", launch %" PRIu64, finding->first.launch);
    put_source(&line, finding);
    if (result->processes > 1 && !finding->ranks.count)
        text_printf(&line, ", process %" PRIu32, finding->pid);
    text_end_line(out, &line);
    if (finding->source)
        escape_line(out, "%8" PRIu32 " | %s", finding->line, finding->source);
}

static void write_count(const Finding *finding, Text *out) {
    const uint32_t *block = finding->first.block, *thread = finding->first.thread;
    if (finding->first.flags & FINDING_HAS_THREAD)
        escape_line(out, "  first by block (%u,%u,%u) thread (%u,%u,%u); " COUNTED " in all",
                    block[0], block[1], block[2], thread[0], thread[1], thread[2],
                    COUNTED_ARGS(finding->count, "time"));
    else if (finding->count > 1 && finding->first.kind != FINDING_LEAK)
        escape_line(
            out, "  " COUNTED " in all",
            COUNTED_ARGS(finding->count, finding->first.kind == FINDING_NAN ? "element" : "time"));
}

/* "on ranks 0-3, 7" */
static void put_ranks(Text *line, const char *before, const Ranks *ranks) {
    if (ranks->count)
        text_printf(line, "%son rank%s", before, ranks->count > 1 ? "s" : "");
    for (size_t first = 0, last; first < ranks->count; first = last + 1) {
        for (last = first;
             last + 1 < ranks->count && ranks->items[last + 1] == ranks->items[last] + 1;)
            last++;
        last = last == first + 1 ? first : last;
        text_printf(line, "%s %" PRIu32, first ? "," : "", ranks->items[first]);
        if (last > first)
            text_printf(line, "-%" PRIu32, ranks->items[last]);
    }
}

static void write_outcome(const Finding *finding, Text *out) {
    uint32_t flags = finding->first.flags;
    if (finding->detail) {
        Text line = {0};
        text_puts(&line, "  ");
        short_names_in(&line, finding->detail);
        text_end_line(out, &line);
    }
    if (flags & FINDING_STOPPED)
        text_puts(out, "  gpuvet stopped the launch, since it went on faulting without end\n");
    else if (flags & FINDING_SKIPPED && flags & FINDING_HAS_THREAD)
        escape_line(out, "  gpuvet skipped the %s", is_access(&finding->first) ? "access" : "free");
    else if (flags & FINDING_SKIPPED)
        escape_line(out, "  gpuvet refused the %s", finding->kernel ? "launch" : "call");
}

static void write_frame(const char *label, const Frame *frame, Text *out) {
    Text line = {0};
    text_printf(&line, "  %-14s", label);
    if (frame->function) {
        short_name(&line, frame->function);
        text_puts(&line, "  ");
    }
    if (frame->file)
        text_printf(&line, "%s:%" PRIu32, basename(frame->file), frame->line);
    else
        text_printf(&line, "%s+0x%" PRIx64, basename(frame->module), frame->address);
    text_end_line(out, &line);
}

unsigned text_stack(const char *label, const Stack *stack, Text *out) {
    unsigned hints = stack->count ? HINT_DEBUG : 0;
    for (size_t i = 0; i < MIN(stack->count, MOST_FRAMES); i++) {
        write_frame(i ? "" : label, stack->frames[i], out);
        if (stack->frames[i]->file || stack->frames[i]->stale)
            hints &= ~HINT_DEBUG;
        if (stack->frames[i]->stale)
            hints |= HINT_STALE;
    }
    if (stack->count > MOST_FRAMES)
        escape_line(out, "  %-14sand " COUNTED, "",
                    COUNTED_ARGS(stack->count - MOST_FRAMES, "more frame"));
    return hints;
}

static void write_hints(unsigned hints, Text *out) {
    if (hints & HINT_LINEINFO)
        text_puts(out, "  hint: build the kernel with -lineinfo to see its source line\n");
    if (hints & HINT_DEBUG)
        text_puts(out, "  hint: build the host code with -g to see its source lines\n");
    if (hints & HINT_STALE)
        text_puts(out, "  hint: frames in a file that was rebuilt or removed since the run have no "
                       "names\n");
}

static void write_rerun(const Finding *finding, Text *out) {
    if (!finding->rerun)
        return;
    Text line = {0};
    text_puts(&line, "  to find the instruction: ");
    rerun_command(&line, finding);
    text_end_line(out, &line);
}

/* The deep level has only machine code, so its detail gives an offset, and -lineinfo is no help. */
static bool lacks_line_information(const Finding *finding) {
    const RecordFinding *facts = &finding->first;
    if (finding->file)
        return false;
    if (facts->space == SPACE_HEAP)
        return facts->flags & FINDING_HAS_THREAD || facts->kind == FINDING_LEAK;
    return facts->flags & FINDING_HAS_THREAD && !(facts->site && finding->detail);
}

void text_holders(const Finding *finding, Text *out) {
    const Holders *holders = &finding->holders;
    if (holders->lost && holders->lost < finding->count)
        escape_line(out, "  lost: nothing points to %" PRIu64 " of them", holders->lost);
    else if (holders->lost)
        escape_line(out, "  lost: nothing points to %s", holders->lost > 1 ? "them" : "it");
    if (holders->reachable && finding->count > 1)
        escape_line(out, "  still reachable: %" PRIu64 " of them", holders->reachable);
    else if (holders->reachable)
        escape_line(out, "  still reachable");
    uint64_t listed = 0;
    for (const HeldBy *holder = holders->first; holder; holder = holder->next, listed++)
        escape_line(out, "  %-14s%s", listed ? "" : "held by", holder->text);
    if (holders->count > listed)
        escape_line(out, "  %-14sand %" PRIu64 " more", "", holders->count - listed);
    else if (holders->is_known && !listed)
        text_puts(out, "  nothing that the program can reach points into it any more\n");
}

void text_finding(const Result *result, const Finding *finding, unsigned *hints, Text *out) {
    Text headline = {0};
    text_puts(&headline, "gpuvet: ");
    text_headline(&headline, finding);
    text_end_line(out, &headline);
    write_place(result, finding, out);
    write_count(finding, out);
    Text ranks = {0};
    put_ranks(&ranks, "  ", &finding->ranks);
    text_end_line(out, &ranks);
    write_outcome(finding, out);
    bool launched = finding->kernel && (finding->first.launch || !finding->call);
    unsigned wanted = text_stack(launched ? "launched at" : "called at", &finding->stack, out);
    wanted |= text_stack("allocated at", &finding->allocated, out);
    wanted |= text_stack("freed at", &finding->freed, out);
    if (finding->first.kind == FINDING_LEAK)
        text_holders(finding, out);
    write_rerun(finding, out);
    if (lacks_line_information(finding))
        wanted |= HINT_LINEINFO;
    write_hints(wanted & ~*hints, out);
    *hints |= wanted;
}

void text_finding_recount(const Finding *finding, Text *out) {
    const char *name = finding->kernel ? finding->kernel : finding->call;
    Text line = {0};
    text_printf(&line, "gpuvet: final count: " COUNTED " in all for the %s",
                COUNTED_ARGS(finding->count, "time"), record_kind_name(finding->first.kind));
    if (finding->first.access)
        text_printf(&line, " %s", result_access_name(finding->first.access));
    if (finding->buffer_name)
        text_printf(&line, " of `%s`", finding->buffer_name);
    if (name) {
        text_puts(&line, " in ");
        short_name(&line, name);
    }
    put_source(&line, finding);
    put_ranks(&line, ", ", &finding->ranks);
    text_end_line(out, &line);
}
