/* What `report`, `diff` and the verbs that run a program share. */
#include "cli/recordings.h"

bool recordings_find(char *const *names, RecordingList *out, bool *are_traces, Error *error) {
    for (; *names; names++)
        if (!recording_list(*names, out))
            return error_set(error, "out of memory");
    for (size_t i = 0; i < out->count; i++) {
        Reader *reader = reader_open(out->items[i], error);
        if (!reader)
            return false;
        bool is_trace = reader_is_trace(reader);
        reader_close(reader);
        if (i && is_trace != *are_traces)
            return error_set(error,
                             "of %.200s and %.200s only one is a trace; report them one by one",
                             out->items[0], out->items[i]);
        *are_traces = is_trace;
    }
    return true;
}

bool recordings_read(Analysis *analysis, const RecordingList *folders, Error *error) {
    VEC_EACH (folder, folders) {
        Reader *reader = reader_open(*folder, error);
        if (!reader)
            return false;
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

void rendering_listen(Rendering *rendering, Analysis *analysis, bool is_held) {
    if (!rendering->output->open)
        return;
    rendering->writer.flush = is_held ? NULL : flush;
    rendering->writer.data = rendering->output;
    analysis_listen(analysis, rendering->format->listener, &rendering->writer);
}

void rendering_flush(Rendering *rendering) {
    flush(rendering->output, &rendering->writer.out);
}

void rendering_end(Rendering *rendering, const Result *result) {
    if (rendering->output->open && result->is_trace)
        rendering->format->end_trace(&rendering->writer, result);
    else if (rendering->output->open)
        rendering->format->write(result, &rendering->writer.out);
    rendering_flush(rendering);
}
