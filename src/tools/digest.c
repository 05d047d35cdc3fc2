/* Has a view digested, on its device if that can be, and puts stored pointers in lasting terms. */
#include "tools/inspect.h"

enum {
    SHARE_WORDS = 8192,       /* at least, for a group */
    HOST_PIECE = 16 << 20,    /* in which the host reads */
    MOST_SEARCHED = 64 << 20, /* for pointers */
};

static unsigned format_of(Element element) {
    static const unsigned formats[ELEMENT_COUNT] = {[ELEMENT_HALF] = DIGEST_HALF,
                                                    [ELEMENT_BFLOAT16] = DIGEST_BFLOAT16,
                                                    [ELEMENT_FLOAT] = DIGEST_FLOAT,
                                                    [ELEMENT_DOUBLE] = DIGEST_DOUBLE};
    return element_may_hold_pointers(element) ? DIGEST_POINTERS : formats[element];
}

static DigestJob job_for(const RecordView *view) {
    DigestJob job = {.size = view->size,
                     .format = format_of(view->element),
                     .padded = (view->flags & VIEW_PADDED) != 0};
    job.section_words = round_up(round_up(view->size, 8) / 8, DIGEST_SECTIONS) / DIGEST_SECTIONS;
    job.shares = (unsigned)MIN(job.section_words / SHARE_WORDS + 1, DIGEST_MOST_SHARES);
    job.share_words = round_up(job.section_words, job.shares) / job.shares;
    calls_address_ranges(job.starts, job.lengths);
    return job;
}

static bool digest_on_device(const TraceLaunch *launch, const View *view, const DigestJob *job,
                             DigestPart *sections) {
    size_t count = (size_t)job->shares * DIGEST_SECTIONS;
    DigestPart *parts = malloc(count * sizeof *parts);
    bool done = parts && launch->inspector->digest(launch->front, &view->buffer,
                                                   view->record.offset, job, parts);
    for (size_t i = 0; done && i < count; i++)
        sections[i / job->shares] = digest_merge(sections[i / job->shares], parts[i]);
    free(parts);
    return done;
}

static bool digest_on_host(const TraceLaunch *launch, const View *view, const DigestJob *job,
                           DigestPart *sections) {
    unsigned char *piece = malloc(MIN(job->size, HOST_PIECE));
    bool done = piece;
    for (uint64_t at = 0; done && at < job->size; at += HOST_PIECE) {
        uint64_t size = MIN(job->size - at, HOST_PIECE), end = round_up(at + size, 8) / 8;
        done = launch->inspector->read(launch->front, &view->buffer, view->record.offset + at, size,
                                       piece);
        for (uint64_t first = at / 8, last; done && first < end; first = last) {
            DigestPart *section = &sections[first / job->section_words];
            last = MIN(end, round_up(first + 1, job->section_words));
            *section = digest_merge(*section, digest_words(job, piece, at / 8, first, last, 1));
        }
    }
    free(piece);
    return done;
}

/* Addresses differ from run to run, so each pointer's term is replaced by one for its target. */
static void place_pointers(TraceLaunch *launch, size_t place, uint64_t *hash) {
    View view = launch->views.items[place];
    uint64_t count = view.record.size / sizeof(uint64_t);
    if (view.record.size > MOST_SEARCHED) {
        if (view.record.element == ELEMENT_POINTER)
            model_note(NOTE_UNCHECKED, 1,
                       "pointers in a buffer of more than %d MiB are not followed",
                       MOST_SEARCHED >> 20);
        return;
    }
    uint64_t *words = calloc(count + 1, sizeof *words);
    if (!words || !launch->inspector->read(launch->front, &view.buffer, view.record.offset,
                                           count * sizeof *words, words))
        count = 0;
    for (uint64_t i = 0, offset; i < count; i++) {
        uint64_t target = views_follow(launch, place, words[i], &offset);
        if (target)
            *hash += digest_term(digest_term(target, DIGEST_STEP | 1) + offset, digest_key(i)) -
                     digest_term(words[i], digest_key(i));
    }
    free(words);
}

bool digest_view(TraceLaunch *launch, size_t place, Digest *out) {
    const View *view = &launch->views.items[place];
    DigestJob job = job_for(&view->record);
    DigestPart sections[DIGEST_SECTIONS], all = digest_empty();
    for (size_t i = 0; i < DIGEST_SECTIONS; i++)
        sections[i] = all;
    if (job.size && !digest_on_device(launch, view, &job, sections) &&
        !digest_on_host(launch, view, &job, sections))
        return false;
    for (size_t i = 0; i < DIGEST_SECTIONS; i++)
        all = digest_merge(all, sections[i]);
    *out = (Digest){{all.hash, all.hash, all.nans, all.infinities, all.special_hash, all.sum,
                     all.least, .most = all.most},
                    all.first_nan,
                    all.first_infinity};
    for (size_t i = 0; i < DIGEST_SECTIONS; i++) {
        out->record.sections[i].projection = sections[i].projection / DIGEST_WEIGHT_RMS;
        out->record.sections[i].squares = sections[i].squares;
    }
    if (all.pointers)
        place_pointers(launch, place, &out->record.placed_hash);
    return true;
}
