/* Records a traced program's API calls, and its buffers and copies. Thread-safe. */
#ifndef GPUVET_TOOLS_CALLS_H
#define GPUVET_TOOLS_CALLS_H

#include "base/ticks.h"
#include "model/model.h"

#include <stdatomic.h>

enum { MOST_CALL_ARGUMENTS = 16 };

/* One for each hooked function, in static storage. */
typedef struct {
    const char *prototype; /* "cuMemFree_v2(CUdeviceptr address)" */
    _Atomic uint32_t id;   /* the rest is set before this */
    _Atomic enum { CALL_PLAIN, CALL_SILENT, CALL_POLLS, CALL_WAITS, CALL_LAUNCHES } manner;
    _Atomic uint32_t notes; /* the front's own */
} CallSite;

/* Lives on its thread's stack. */
typedef struct TracedCall {
    CallSite *site;
    struct TracedCall *outer; /* whose callback made this call */
    enum { ENTRY_DUE, ENTRY_WRITTEN, ENTRY_IN_LAUNCH } entry;
    size_t count;
    uint64_t words[MOST_CALL_ARGUMENTS];
} TracedCall;

/* Records the call with its `count` words; one that polls, only if its answer is news. */
void calls_enter(TracedCall *call, CallSite *site);
/* Gives a launch its time and thread. Its record then stands for the call's entry, which halves
 * what is written, unless `is_plain` is false since other records come first. */
void calls_launch(RecordTraced *launch, bool is_plain);
/* `failure` names the status, and is NULL for success. */
void calls_leave(TracedCall *call, int status, const char *failure, uint64_t value);
/* These two take the place of the three above where the front writes the launch's record itself.
 * The first gives the time, and commits to nothing. */
static inline uint64_t calls_enter_launch(void);
void calls_leave_launch(const CallSite *site, int status, const char *failure);
/* The call that this thread is in, or NULL. */
const TracedCall *calls_current(void);
static inline uint32_t calls_thread(void);
/* When this thread entered its latest call. */
uint64_t calls_entry_time(void);

/* For this file and calls.c alone. */
typedef struct {
    uint32_t number;
    TracedCall *call;
    uint64_t entered;
    uint64_t poll; /* a hash of the latest call and its answer, if that was a poll */
    Ticker ticker;
} CallingThread;

extern _Thread_local CallingThread calls_self;
COLD uint32_t calls_number_thread(void);

static inline uint32_t calls_thread(void) {
    return LIKELY(calls_self.number) ? calls_self.number : calls_number_thread();
}

static inline uint64_t calls_enter_launch(void) {
    return calls_self.entered = ticks_ns(&calls_self.ticker);
}

/* Adds an argument to a call's words: text as a string, and anything else by its first bytes. */
#define CALL_WORD(call, value)                                                                       \
    do {                                                                                             \
        uint64_t word_ = 0;                                                                          \
        memcpy(&word_, (const void *)&(value), MIN(sizeof(value), sizeof word_));                    \
        (call)->words[(call)->count++] =                                                           \
            _Generic((value), const char * : calls_text(word_), default : word_); \
    } while (0)
uint64_t calls_text(uint64_t address);

// clang-format off
#define CALL_WORDS_0(c, ...)
#define CALL_WORDS_1(c, a) CALL_WORD(c, a)
#define CALL_WORDS_2(c, a, ...) CALL_WORD(c, a); CALL_WORDS_1(c, __VA_ARGS__)
#define CALL_WORDS_3(c, a, ...) CALL_WORD(c, a); CALL_WORDS_2(c, __VA_ARGS__)
#define CALL_WORDS_4(c, a, ...) CALL_WORD(c, a); CALL_WORDS_3(c, __VA_ARGS__)
#define CALL_WORDS_5(c, a, ...) CALL_WORD(c, a); CALL_WORDS_4(c, __VA_ARGS__)
#define CALL_WORDS_6(c, a, ...) CALL_WORD(c, a); CALL_WORDS_5(c, __VA_ARGS__)
#define CALL_WORDS_7(c, a, ...) CALL_WORD(c, a); CALL_WORDS_6(c, __VA_ARGS__)
#define CALL_WORDS_8(c, a, ...) CALL_WORD(c, a); CALL_WORDS_7(c, __VA_ARGS__)
#define CALL_WORDS_9(c, a, ...) CALL_WORD(c, a); CALL_WORDS_8(c, __VA_ARGS__)
#define CALL_WORDS_10(c, a, ...) CALL_WORD(c, a); CALL_WORDS_9(c, __VA_ARGS__)
#define CALL_WORDS_11(c, a, ...) CALL_WORD(c, a); CALL_WORDS_10(c, __VA_ARGS__)
#define CALL_WORDS_12(c, a, ...) CALL_WORD(c, a); CALL_WORDS_11(c, __VA_ARGS__)
#define CALL_WORDS_13(c, a, ...) CALL_WORD(c, a); CALL_WORDS_12(c, __VA_ARGS__)
#define CALL_WORDS_14(c, a, ...) CALL_WORD(c, a); CALL_WORDS_13(c, __VA_ARGS__)
#define CALL_PICK(z, a, b, c, d, e, f, g, h, i, j, k, l, m, n, count, ...) CALL_WORDS_##count
#define CALL_WORDS(...) \
    CALL_PICK(0 __VA_OPT__(,) __VA_ARGS__, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0) \
    (&traced, __VA_ARGS__)
#define CALL_SPELLING(parameters) #parameters
/* Here and below, lists are in parentheses. */
#define CALL_SITE(name, parameters) {.prototype = name CALL_SPELLING(parameters)}
/* Enters the TracedCall `traced`. */
#define CALL_ENTER(site, arguments)  \
    do {                             \
        traced.count = 0;            \
        CALL_WORDS arguments;        \
        calls_enter(&traced, site);  \
    } while (0)
// clang-format on

/* Each buffer's start and end is recorded unasked, but for OpenCL's start, which has more to it. */
void calls_buffer(RecordBuffer record);
/* Whether the buffers have grown enough since it last said so for free memory to be asked again. */
bool calls_memory_grew(void);
/* A few ranges that hold every buffer with an address. */
void calls_address_ranges(unsigned long *starts, unsigned long *lengths);

/* Reads the first bytes of a copy's source, once earlier work has ended. */
typedef bool CopyReader(void *data, void *to, size_t size);
/* `read` is NULL where there is nothing to read. */
void calls_copy(RecordCopy copy, CopyReader *read, void *data);
/* The bytes of values that this process reads from a buffer or a copy. */
uint64_t calls_values(void);

#endif
