/* A trace's totals as text. */
#include "base/escape.h"
#include "report/short_name.h"
#include "report/text_finding.h"

enum { MOST_KERNELS = 20, MOST_STACKS = 5, MOST_WARNINGS = 20 }; /* JSON has them all */

static void put_time_column(Text *line, const char *mark, double nanoseconds, bool is_known) {
    Text time = {0};
    text_puts(&time, is_known ? mark : "-");
    if (is_known)
        writer_time(&time, nanoseconds);
    text_printf(line, "%11s", time.failed ? "" : time.data);
    text_free(&time);
}

static void write_kernels(const Profile *profile, Text *out) {
    bool is_sampled = false;
    if (profile->kernels.count)
        text_printf(out, "gpuvet: device time by kernel\n%10s%11s%11s%11s\n", "launches", "total",
                    "mean", "longest");
    for (size_t i = 0; i < MIN(profile->kernels.count, MOST_KERNELS); i++) {
        const KernelTimes *times = profile->kernels.items[i];
        const char *mark = times->timed < times->launches ? "~" : "";
        is_sampled |= *mark && times->timed;
        Text line = {0};
        text_printf(&line, "%10" PRIu64, times->launches);
        put_time_column(&line, mark, profile_total(times), times->timed);
        put_time_column(&line, mark, profile_total(times) / (double)times->launches, times->timed);
        put_time_column(&line, mark, (double)times->longest, times->timed);
        text_puts(&line, "  ");
        short_name(&line, times->kernel);
        text_end_line(out, &line);
    }
    if (profile->kernels.count > MOST_KERNELS)
        escape_line(out, "  and " COUNTED,
                    COUNTED_ARGS(profile->kernels.count - MOST_KERNELS, "more kernel"));
    if (is_sampled)
        text_puts(out,
                  "  ~ from some of its launches; --times all times every one outside graphs\n");
}

static void write_copies(const Profile *profile, Text *out) {
    for (Direction direction = 0; direction < DIRECTION_COUNT; direction++)
        if (profile->copies[direction].count)
            escape_line(out, "gpuvet: %s: " COUNTED " in " COUNTED,
                        profile_direction_name(direction),
                        COUNTED_ARGS(profile->copies[direction].bytes, "byte"),
                        COUNTED_ARGS(profile->copies[direction].count, "call"));
}

static void write_devices(const Profile *profile, Text *out) {
    VEC_EACH (each, &profile->devices) {
        const DeviceMemory *device = *each;
        escape_line(
            out,
            "gpuvet: memory of %s at its fullest: %.1f MiB used%s, %.1f MiB free, %.1f MiB in all",
            device->name, (double)(device->total - device->unused) / 0x1p20,
            device->is_estimate ? " by the program" : "", (double)device->unused / 0x1p20,
            (double)device->total / 0x1p20);
    }
}

static void write_holders(Leak *const *holders, size_t count, Text *out) {
    for (size_t i = 0; i < MIN(count, MOST_STACKS); i++) {
        Text line = {0};
        text_puts(&line, "  ");
        text_objects(&line, holders[i]->kind, holders[i]->count, holders[i]->bytes);
        text_end_line(out, &line);
        text_stack("  made at", &holders[i]->stack, out);
    }
    if (count > MOST_STACKS)
        escape_line(out, "  and " COUNTED "; --json lists them",
                    COUNTED_ARGS(count - MOST_STACKS, "more stack"));
}

static void write_warnings(const Profile *profile, Text *out) {
    for (size_t i = 0; i < MIN(profile->unwritten.count, MOST_WARNINGS); i++) {
        const Unwritten *warning = profile->unwritten.items[i];
        Text line = {0};
        text_printf(&line,
                    "gpuvet: warning: launch %" PRIu64 " is to read `%s` (buffer %" PRIu64
                    "), which nothing has written, in ",
                    warning->launch, warning->argument, warning->buffer);
        short_name(&line, warning->kernel);
        if (warning->count > 1)
            text_printf(&line, "; " COUNTED " in all", COUNTED_ARGS(warning->count, "time"));
        text_end_line(out, &line);
    }
}

void profile_text(const Result *result, Text *out) {
    const Profile *profile = &result->profile;
    write_kernels(profile, out);
    write_copies(profile, out);
    write_devices(profile, out);
    if (profile->peak)
        escape_line(out, "gpuvet: peak of the program's device buffers: " COUNTED,
                    COUNTED_ARGS(profile->peak, "byte"));
    write_holders(profile->at_peak.items, profile->at_peak.count, out);
    if (result->leaks.count)
        text_puts(out, "gpuvet: leaked at exit:\n");
    write_holders(result->leaks.items, result->leaks.count, out);
    write_warnings(profile, out);
}
