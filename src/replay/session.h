/* One case while it is replayed, and what each API must do for that. */
#ifndef GPUVET_REPLAY_SESSION_H
#define GPUVET_REPLAY_SESSION_H

#include "replay/replay.h"

/* A file in memory. Changes stay there. */
typedef struct {
    uint8_t *bytes;
    uint64_t size;
} Mapping;

/* What stands for one of the case's buffers. */
typedef struct {
    Mapping input, expected; /* the second may be short */
    uint64_t address;        /* now; 0 where there is none */
    void *handle;            /* the backend's own */
    bool is_absent;          /* a variable that new code lacks */
} Held;

typedef struct Backend Backend;

typedef struct {
    const ReplayOptions *options;
    const char *folder;
    const Backend *backend;
    Case launch;
    Held *held;      /* for each buffer */
    Mapping *values; /* for each argument that is one */
    Outcome *outcome;
    Error *error; /* the outcome's cause */
} Session;

/* One session at a time. Each says why it fails in the session's error. */
struct Backend {
    /* Finds the device and the kernel, and makes the buffers. */
    bool (*open)(Session *session);
    /* Sets the arguments. */
    bool (*bind)(Session *session);
    /* Between a buffer and the host, whichever of `from` and `to` is not NULL. */
    bool (*copy)(Session *session, size_t buffer, const void *from, void *to);
    bool (*launch)(Session *session, uint64_t *nanoseconds);
    /* Also after an `open` that failed. */
    void (*close)(void);
    /* Before the process ends. */
    void (*finish)(void);
};

extern const Backend replay_cuda, replay_opencl;

/* session.c */
const Backend *session_backend(uint64_t api);
/* `launching` is called just before each launch. */
void session_run(const char *folder, const ReplayOptions *options, Outcome *outcome,
                 void (*launching)(const Outcome *));
void session_remark(Session *session, const char *format, ...) PRINTF_LIKE(2, 3);
/* Reads one of the case's files of code. */
bool session_read_code(Session *session, const char *name, Text *out);
/* Reads the file that the user gave. */
bool session_read_new_code(Session *session, Text *out);
bool session_new_code_is(const Session *session, const char *suffix);
/* Fills a table of functions from a library, in the order of `names`. Those that it lacks are NULL.
 */
bool session_load(const char *library, const char *const *names, void *table, size_t size,
                  Error *error);

/* pointers.c: makes stored pointers, also the expected ones, point to where their buffers now are.
 */
bool pointers_relocate(Session *session);

/* compare.c: adds a buffer's mismatches to the outcome. */
void compare_buffer(Session *session, size_t buffer, const uint8_t *actual);

#endif
