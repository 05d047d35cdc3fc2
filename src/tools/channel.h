/* Reads the reports that checked kernels leave in a channel. One thread at a time reads each. */
#ifndef GPUVET_TOOLS_CHANNEL_H
#define GPUVET_TOOLS_CHANNEL_H

#include "gpuvet/abi.h"
#include "model/model.h"

enum { CHANNEL_POLL_NANOSECONDS = 20000000 };

/* What the host has made of one report so far. */
typedef struct {
    uint64_t finding, count;
} Collected;

/* Records a new report. Sets `finding` to the id of its finding, if it is one. */
typedef void ReportTaker(void *data, const GvReport *report, uint64_t *finding);

static inline uint64_t channel_launch(const GvReport *report) {
    return report->stamp >> GV_STAMP_INDEX_SHIFT & GV_STAMP_INDEX_MASK;
}

static inline uint32_t channel_site(uint64_t word) {
    return (uint32_t)(word >> GV_SITE_INDEX_SHIFT & GV_SITE_INDEX_MASK);
}

/* Whether anything has changed since this was last asked. */
static inline bool channel_take_news(GvChannel *channel) {
    return __atomic_load_n(&channel->news, __ATOMIC_SEQ_CST) &&
           __atomic_exchange_n(&channel->news, 0, __ATOMIC_SEQ_CST);
}

/* Unchecked code can write anywhere, and so also into the channel. */
bool channel_is_sound(const GvReport *report);
/* Has new reports taken in the order of their launches, and counts the others again. */
void channel_collect(GvChannel *channel, Collected collected[GV_REPORTS], ReportTaker *take,
                     void *data);
/* Of a GvAccess and a GvSpace. */
Access channel_access(unsigned access);
Space channel_space(unsigned space);
/* What a sound report says by itself. */
RecordFinding channel_finding(const GvReport *report);
/* `file` may be NULL. */
void channel_note_untracked(const char *file, uint32_t line);
void channel_note_damage(void);

#endif
