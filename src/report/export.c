/* The names that the exports share. */
#include "report/export.h"

#include <inttypes.h>

void export_process_name(const Participant *process, Text *out) {
    if (rank_has_peers(process->rank))
        text_printf(out, "rank %" PRIu32, process->rank.number);
    else
        text_printf(out, "process %" PRIu32, process->pid);
}

void export_track_name(const Timeline *timeline, const Track *track, Text *out) {
    if (timeline->has_times)
        text_printf(out, "%s %" PRIu32, track->is_thread ? "thread" : "stream", track->number);
    else
        text_puts(out, "launches in order, not in time");
}
