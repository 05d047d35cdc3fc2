/* Starts the model on first use, which may come before any constructor, and sees it through fork
 * and exit. */
#include "base/loader.h"
#include "base/settings.h"
#include "model/internal.h"
#include "record/writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

HOT_DATA atomic_bool model_is_active;
static bool inherited, is_recording;
static Rank rank;

static void forked(void) {
    inherited |= writer_used();
    loader_forked();
    writer_forked();
    names_forked();
    modules_forked();
    stacks_forked();
    notes_forked();
    breaks_forked();
    buffers_forked();
    launches_forked();
}

static void start(void) {
    int saved_errno = errno;
    settings_import();
    launches_start();
    rank = rank_of_process();
    is_recording = settings.recording && writer_open(settings.recording);
    pthread_atfork(loader_before_fork, loader_after_fork, forked);
    model_is_active = is_recording && settings.mode != MODE_STEPS;
    errno = saved_errno;
}

bool model_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return model_is_active;
}

bool model_recording(void) {
    model_active();
    return is_recording;
}

Rank model_rank(void) {
    model_active();
    return rank;
}

bool model_inherited(void) {
    return inherited;
}

void model_exit(void) {
    model_break();
    notes_flush();
    if (writer_used())
        writer_append(RECORD_EXIT, NULL, 0);
}
