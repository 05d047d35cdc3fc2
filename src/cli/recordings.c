/* What `report`, `diff` and the verbs that run a program share. */
#include "cli/recordings.h"

#include "cli/progress.h"

#include <stdio.h>
#include <unistd.h>

bool recordings_find(char *const *names, RecordingList *out, RunKind *kind, Error *error) {
    for (; *names; names++)
        if (!recording_list(*names, out))
            return error_set(error, "out of memory");
    for (size_t i = 0; i < out->count; i++) {
        Reader *reader = reader_open(out->items[i], error);
        if (!reader)
            return false;
        RunKind own = reader_kind(reader);
        reader_close(reader);
        if (i && own != *kind)
            return error_set(error, "of %.200s and %.200s only one is a %s; report them one by one",
                             out->items[0], out->items[i],
                             own == RUN_TRACE || *kind == RUN_TRACE   ? "trace"
                             : own == RUN_STEPS || *kind == RUN_STEPS ? "recording of steps"
                                                                      : "memory trace");
        *kind = own;
    }
    return true;
}

bool recordings_read(Analysis *analysis, const RecordingList *folders, Error *error) {
    VEC_EACH (folder, folders) {
        Reader *reader = reader_open(*folder, error);
        if (!reader)
            return false;
        analysis_add_holders(analysis, *folder);
        analysis_add(analysis, reader);
        analysis_add_frameworks(analysis, *folder);
        reader_close(reader);
    }
    return true;
}

static void flush(void *output, Text *text) {
    output_put(output, text);
    text_clear(text);
}

static bool advance(TraceWriter *writer, double part) {
    enum { RECORDS_BETWEEN_LOOKS = 4096 };
    static Progress progress;
    static uint64_t records;
    const Output *output = writer->data;
    if (records++ % RECORDS_BETWEEN_LOOKS == 0 && !isatty(output->fd) && progress_is_due(&progress))
        fprintf(stderr, "gpuvet: so far %.0f%% of the trace\n", 100 * part);
    return !output->cause;
}

void rendering_start(Rendering *rendering, bool is_held) {
    rendering->writer.flush = is_held ? NULL : flush;
    rendering->writer.data = rendering->output;
    rendering->writer.advance = advance;
}

void rendering_listen(Rendering *rendering, Analysis *analysis, bool is_held) {
    if (!rendering->output->open)
        return;
    rendering_start(rendering, is_held);
    if (rendering->format->warps)
        analysis_listen_to_warps(analysis, rendering->format->warps, &rendering->writer);
    else
        analysis_listen(analysis, rendering->format->listener, &rendering->writer);
}

void rendering_flush(Rendering *rendering) {
    flush(rendering->output, &rendering->writer.out);
}

void rendering_end(Rendering *rendering, const Result *result) {
    if (rendering->output->open && result->kind == RUN_TRACE)
        rendering->format->end_trace(&rendering->writer, result);
    else if (rendering->output->open && rendering->format->write)
        rendering->format->write(result, &rendering->writer.out);
    rendering_flush(rendering);
}
