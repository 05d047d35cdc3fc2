/* Reads a recording, finished or still being written, in constant memory for each stream. The
 * files are untrusted: sizes are checked here, but ids, enums and text are as the file has them,
 * and a damaged stream may use an id that it never defined. Not thread-safe.
 *
 * Order within one stream:
 * - All records but LAUNCH and REFUSED come in the order in which they were written.
 * - A STRING, MODULE, STACK or KERNEL comes before every record that uses it, launches included.
 * - One thread's LAUNCH and REFUSED records keep their order. They may come later than other
 *   records that were written after them, such as a FINDING or EXIT.
 * - Records may follow EXIT, since a program can free memory after the agent's exit handler. Judge
 *   leaks only after reader_finish.
 * Streams interleave in any way. */
#ifndef GPUVET_RECORD_READER_H
#define GPUVET_RECORD_READER_H

#include "record/recording.h"
#include "record/records.h"

/* One process image that used a GPU API. The reader owns it; it stays put until reader_close. */
typedef struct {
    size_t index; /* from 0, in the order of discovery */
    uint32_t pid;
    const char *path;
    char program[256];  /* the path that it was started by */
    uint64_t lost;      /* records that the agent could not write... */
    int lost_cause;     /* ...and the errno that says why */
    const char *damage; /* NULL, or a phrase that says why part of the stream cannot be read */
    void *user;         /* the caller's own; NULL at first */
} RecordStream;

/* Valid only during the handler's call. */
typedef struct {
    RecordType type; /* always one that this build knows */
    union {
        RecordString string;
        RecordModule module;
        RecordStack stack;
        RecordApi api;
        RecordKernel kernel;
        RecordLaunch launch; /* also for RECORD_REFUSED */
        RecordCreate create;
        RecordRelease release;
        RecordFinding finding;
        RecordRecount recount;
        RecordNote note;
        RecordRank rank;
        RecordCall call;
        RecordReturn returned;
        RecordSignature signature;
        RecordTraced traced;
        RecordBuffer buffer;
        RecordCopy copy;
        RecordView view;
        RecordTime time;
        RecordMemory memory;
        RecordCaptured captured;
        RecordSite site;
        RecordSettled settled;
        RecordLedger ledger;
        RecordWarped warped;
        RecordWarps warps;
        RecordBatch batch;
        RecordStepped stepped;
    };
    /* What follows the struct: a string's bytes, a build id, or at least `stack.frames` addresses.
     * Aligned to 8, and followed by a NUL that `tail_size` does not count. */
    const void *tail;
    size_t tail_size;
} Record;

/* The manifest, as of the latest poll. */
typedef struct {
    uint32_t format;
    RecordingRun run;
    bool finished; /* recording_finish was called, so `status` and `signal` are known */
    int status, signal;
    bool is_cut;           /* the manifest is, so the command lacks its end */
    bool outlived;         /* a process with a stream was still running at that time */
    uint64_t images;       /* process images that loaded the agent; 0 if it was never loaded */
    uint64_t lost_streams; /* images that used a GPU API, and whose stream is missing... */
    int lost_cause;        /* ...and the errno that says why, or 0 */
} RecordingInfo;

typedef struct Reader Reader;
typedef void RecordHandler(RecordStream *stream, const Record *record, void *data);

/* NULL, with an error, if `folder` is not a recording or has a newer format. */
Reader *reader_open(const char *folder, Error *error);
void reader_close(Reader *reader);

/* From now on, full chunks give their disk space back once they have been read. For a recording
 * that nothing else will read. */
void reader_consume(Reader *reader);

/* Hands over what was published since the last call, from old and new streams, and returns the
 * number of records. Never waits. Among very many streams, a quiet one waits for its turn. */
size_t reader_poll(Reader *reader, RecordHandler *handler, void *data);
/* The last poll, and the only one that a finished recording needs. After it, every `lost`,
 * `damage` and `lost_streams` is final; if any is set, the run must not be called clean. */
size_t reader_finish(Reader *reader, RecordHandler *handler, void *data);

const RecordingInfo *reader_info(const Reader *reader);
typedef enum { RUN_CHECK, RUN_TRACE, RUN_MEMTRACE, RUN_STEPS } RunKind;
RunKind reader_kind(const Reader *reader);
/* The verb that makes such a recording. */
const char *reader_verb(RunKind kind);
/* The streams found so far, also those that gave no record. */
size_t reader_stream_count(const Reader *reader);
RecordStream *reader_stream(Reader *reader, size_t index);

#endif
