#include "tools/channel.h"

#include <stdlib.h>

bool channel_is_sound(const GvReport *report) {
    return report->fault >= GV_FAULT_BOUNDS && report->fault <= GV_FAULT_INVALID_FREE &&
           report->space <= GV_HEAP;
}

Access channel_access(unsigned access) {
    static const Access accesses[] = {
        [GV_READ] = ACCESS_READ, [GV_WRITE] = ACCESS_WRITE, [GV_ATOMIC] = ACCESS_ATOMIC};
    return accesses[access];
}

Space channel_space(unsigned space) {
    static const Space spaces[] = {[GV_SHARED] = SPACE_SHARED,
                                   [GV_LOCAL] = SPACE_LOCAL,
                                   [GV_CONSTANT] = SPACE_CONSTANT,
                                   [GV_HEAP] = SPACE_HEAP};
    return spaces[MIN(space, GV_HEAP)];
}

RecordFinding channel_finding(const GvReport *report) {
    static const FindingKind kinds[] = {
        [GV_FAULT_BOUNDS] = FINDING_OUT_OF_BOUNDS,     [GV_FAULT_MISALIGNED] = FINDING_MISALIGNED,
        [GV_FAULT_NULL] = FINDING_NULL_ACCESS,         [GV_FAULT_FREED] = FINDING_USE_AFTER_FREE,
        [GV_FAULT_UNTRACKED] = FINDING_DEVICE_FAULT,   [GV_FAULT_DOUBLE_FREE] = FINDING_DOUBLE_FREE,
        [GV_FAULT_INVALID_FREE] = FINDING_INVALID_FREE};

    RecordFinding finding = {
        .count = report->count,
        .launch = channel_launch(report),
        .address = report->address,
        .size = report->site & GV_SITE_SIZE_MASK,
        .kind = kinds[report->fault],
        .access = channel_access(report->site >> GV_SITE_ACCESS_SHIFT & 3),
        .space = channel_space(report->space),
        .flags = FINDING_HAS_THREAD | (report->flags & GV_REPORT_SKIPPED ? FINDING_SKIPPED : 0),
        .site = channel_site(report->site) + 1,
    };
    memcpy(finding.block, report->block, sizeof finding.block);
    memcpy(finding.thread, report->thread, sizeof finding.thread);
    return finding;
}

void channel_note_untracked(const char *file, uint32_t line) {
    const char *text = "a kernel uses memory that no allocation call showed, which is not checked";
    if (file)
        model_note(NOTE_UNCHECKED, 1, "%s, at %s:%u", text, file, line);
    else
        model_note(NOTE_UNCHECKED, 1, "%s", text);
}

void channel_note_damage(void) {
    model_note(NOTE_LOSS, 1, "a report from the device was damaged");
}

static uint64_t count_of(const GvReport *live) {
    return __atomic_load_n(&live->count, __ATOMIC_ACQUIRE);
}

static void collect_one(const GvReport *live, Collected *seen, ReportTaker *take, void *data) {
    uint64_t count = count_of(live);
    GvReport report = *live;
    report.count = count;
    if (!channel_is_sound(&report))
        channel_note_damage();
    else if (seen->finding)
        model_finding_recount(seen->finding, count);
    else
        take(data, &report, &seen->finding);
    seen->count = count;
}

static int by_launch(const void *a, const void *b, void *reports) {
    const GvReport *first = (const GvReport *)reports + *(const uint16_t *)a;
    const GvReport *second = (const GvReport *)reports + *(const uint16_t *)b;
    if (channel_launch(first) != channel_launch(second))
        return channel_launch(first) < channel_launch(second) ? -1 : 1;
    return (first->site > second->site) - (first->site < second->site);
}

void channel_collect(GvChannel *channel, Collected collected[GV_REPORTS], ReportTaker *take,
                     void *data) {
    uint16_t fresh[GV_REPORTS];
    size_t count = 0;
    /* In SPIR, others may count before the first has described it, which it does last by its fault.
     */
    for (uint32_t i = 0; i < GV_REPORTS; i++)
        if (count_of(&channel->reports[i]) > collected[i].count &&
            __atomic_load_n(&channel->reports[i].fault, __ATOMIC_ACQUIRE))
            fresh[count++] = (uint16_t)i;
    qsort_r(fresh, count, sizeof *fresh, by_launch, channel->reports);
    for (size_t i = 0; i < count; i++)
        collect_one(&channel->reports[fresh[i]], &collected[fresh[i]], take, data);
    if (__atomic_exchange_n(&channel->overflowed, 0, __ATOMIC_RELAXED))
        model_note(NOTE_LOSS, 1,
                   "faults at more places than the device can tell apart were not reported");
}
