/* Records the steps of virtual machines that run by the thousand in one kernel. A machine says only
 * what each step changed; `gpuvet steps` keeps that, and `gpuvet report` rebuilds the whole state.
 *
 * This one file compiles as CUDA, OpenCL C, C and C++, and there is no library to link. Outside
 * `gpuvet steps` each call is one branch. With GPUVET_NO_STEPS defined it is nothing.
 *
 *     void *channel = gpuvet_open(GPUVET_CUDA, NULL, &vm, instances);        // on the host
 *     run<<<blocks, threads>>>((GpuvetChannel *)channel);
 *     gpuvet_close(channel);
 *
 *     GpuvetRecorder r = gpuvet_begin(channel, instance);                    // in the kernel
 *     while (running) {
 *         if (gpuvet_wants_state(&r))
 *             ... gpuvet_push each word of the stack, and so on ...
 *         ... execute an ADD ...
 *         gpuvet_step(&r, pc, opcode, 2, cost);
 *         gpuvet_push(&r, sum);
 *     }
 *     gpuvet_end(&r, error, gas_used, output, output_size);
 */
#ifndef GPUVET_STEPS_H
#define GPUVET_STEPS_H

#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
#define GPUVET__OPENCL 1
#define GPUVET_GLOBAL __global
#define GPUVET__FUNCTION static
typedef ulong gpuvet_u64;
#else
#define GPUVET_GLOBAL
#ifdef __CUDACC__
#define GPUVET__FUNCTION static __host__ __device__
#else
#define GPUVET__FUNCTION static
#endif
typedef unsigned long long gpuvet_u64;
#endif
#ifdef __CUDACC__
#define GPUVET_INLINE GPUVET__FUNCTION __forceinline__
#else
#define GPUVET_INLINE GPUVET__FUNCTION inline __attribute__((always_inline))
#endif

/* OpenCL C's address space for the bytes that are passed in. Define it to choose another. */
#ifndef GPUVET_BYTES_SPACE
#define GPUVET_BYTES_SPACE GPUVET_GLOBAL
#endif

typedef GPUVET_BYTES_SPACE const unsigned char *GpuvetBytes;
typedef struct GpuvetChannel GpuvetChannel;

typedef struct {
    gpuvet_u64 limbs[4]; /* the least significant first */
} GpuvetWord;

/* One instance's. A machine that runs in several launches may keep it in memory between them. */
typedef struct {
    GPUVET_GLOBAL GpuvetChannel *channel;
    GPUVET_GLOBAL gpuvet_u64 *own;
    gpuvet_u64 steps;
    unsigned level, group_level, members, used, limit, due, run;
} GpuvetRecorder;

GPUVET_INLINE GpuvetWord gpuvet_word(gpuvet_u64 number);

/* ---- An instance. Each of a batch's numbers, from 0, begins at most once. */

GPUVET_INLINE GpuvetRecorder gpuvet_begin(GPUVET_GLOBAL GpuvetChannel *channel, unsigned instance);
/* For an instance of several threads. All may make every call, and member 0's are recorded. */
GPUVET_INLINE GpuvetRecorder gpuvet_begin_group(GPUVET_GLOBAL GpuvetChannel *channel,
                                                unsigned instance, unsigned member,
                                                unsigned members);
/* Lets one branch skip many calls. The same for all members of a group. */
GPUVET_INLINE int gpuvet_is_on(const GpuvetRecorder *r);
/* Ask before each step. If it says yes, as it does the first time, the recorded state is now empty:
 * describe the whole of it with the calls below, from the outermost frame in. */
GPUVET_INLINE int gpuvet_wants_state(GpuvetRecorder *r);
GPUVET_INLINE void gpuvet_end(GpuvetRecorder *r, unsigned char error, gpuvet_u64 gas_used,
                              GpuvetBytes output, gpuvet_u64 size);

/* ---- Steps. A change belongs to the step before it, unless a call or a return lies between. */

/* Takes `pops` words off the stack, and adds `cost` to the gas used. */
GPUVET_INLINE void gpuvet_step(GpuvetRecorder *r, gpuvet_u64 pc, unsigned opcode, unsigned pops,
                               gpuvet_u64 cost);
/* The step ended its frame. GPUVET_RETURNED and GPUVET_REVERTED are no faults; others are. */
GPUVET_INLINE void gpuvet_error(GpuvetRecorder *r, unsigned char error);
enum { GPUVET_RETURNED = 1, GPUVET_REVERTED = 2 };

/* A place on the stack counts from the top, which is 0. A copy or a swap stores no value. */
GPUVET_INLINE void gpuvet_pop(GpuvetRecorder *r, unsigned count);
GPUVET_INLINE void gpuvet_push(GpuvetRecorder *r, GpuvetWord value);
GPUVET_INLINE void gpuvet_push_copy(GpuvetRecorder *r, unsigned place);
GPUVET_INLINE void gpuvet_swap(GpuvetRecorder *r, unsigned place);
GPUVET_INLINE void gpuvet_overwrite(GpuvetRecorder *r, unsigned place, GpuvetWord value);

/* The address of the code that this frame runs. */
GPUVET_INLINE void gpuvet_address(GpuvetRecorder *r, GpuvetWord address);
/* Enters a frame, one deeper. Its stack, memory and gas start empty, except those that it shares.
 */
GPUVET_INLINE void gpuvet_call(GpuvetRecorder *r, unsigned shares);
enum { GPUVET_SHARES_STACK = 1, GPUVET_SHARES_MEMORY = 2, GPUVET_SHARES_GAS = 4 };
GPUVET_INLINE void gpuvet_return(GpuvetRecorder *r);
/* After a return: pops, and pushes a result, as if the step that made the call had done so. */
GPUVET_INLINE void gpuvet_amend(GpuvetRecorder *r, unsigned pops, GpuvetWord value);

/* ---- What only the full level records. */

GPUVET_INLINE void gpuvet_memory_write(GpuvetRecorder *r, gpuvet_u64 offset, GpuvetBytes bytes,
                                       gpuvet_u64 size);
GPUVET_INLINE void gpuvet_memory_size(GpuvetRecorder *r, gpuvet_u64 size, gpuvet_u64 allocated,
                                      gpuvet_u64 cost);
/* The refund is the instance's, and the others are the frame's. */
GPUVET_INLINE void gpuvet_gas(GpuvetRecorder *r, gpuvet_u64 used, gpuvet_u64 limit,
                              gpuvet_u64 refund);
GPUVET_INLINE void gpuvet_balance(GpuvetRecorder *r, GpuvetWord account, GpuvetWord balance);
GPUVET_INLINE void gpuvet_nonce(GpuvetRecorder *r, GpuvetWord account, GpuvetWord nonce);
GPUVET_INLINE void gpuvet_code(GpuvetRecorder *r, GpuvetWord account, GpuvetBytes code,
                               gpuvet_u64 size);
GPUVET_INLINE void gpuvet_storage(GpuvetRecorder *r, GpuvetWord account, GpuvetWord key,
                                  GpuvetWord value);
GPUVET_INLINE void gpuvet_delete(GpuvetRecorder *r, GpuvetWord account);

#if defined(__CUDACC__) ||                                                                         \
    (defined(GPUVET__OPENCL) && (defined(__NV_CL_C_VERSION) || defined(__NVPTX__)))
#define GPUVET_HAS_GATHER 1
/* On NVIDIA's GPUs: the word of which each member holds 32 or 64 `bits`, member 0 the lowest. All
 * members call it. They are neighbours in one warp, and a power of two. */
GPUVET_INLINE GpuvetWord gpuvet_gather(const GpuvetRecorder *r, gpuvet_u64 part, unsigned bits);
#endif

/* ---- A batch, on the host. Its instances are numbered on from those of the batch before. */

#if !defined(GPUVET__OPENCL) && !defined(__CUDACC_RTC__)
#include <dlfcn.h>
#include <sched.h>
#include <string.h>

typedef enum { GPUVET_HOST, GPUVET_CUDA, GPUVET_OPENCL } GpuvetApi;

/* Names for reports. A list, or a name in one, may be NULL. */
typedef struct {
    const char *name;
    const char *const *opcodes, *const *errors;
    unsigned opcode_count, error_count;
} GpuvetVm;

static inline int gpuvet__find(const char *name, void *function) {
#ifdef GPUVET_NO_STEPS
    (void)name, (void)function;
    return 0;
#else
    void *found = dlsym(NULL, name);
    if (!found)
        dlerror();
    memcpy(function, &found, sizeof found);
    return found != NULL;
#endif
}

/* Returns the channel to give to the instances: a pointer for the host or for CUDA's current
 * context, or a cl_mem for the device of the cl_command_queue `queue`. NULL turns recording off,
 * and is no error. Thread-safe. */
static inline void *gpuvet_open(GpuvetApi api, void *queue, const GpuvetVm *vm,
                                unsigned instances) {
    void *(*function)(GpuvetApi, void *, const GpuvetVm *, unsigned);
    return gpuvet__find("gpuvet_steps_open_1", &function) ? function(api, queue, vm, instances)
                                                          : NULL;
}

/* Waits for the context or the queue, and frees the channel. The host's instances must have ended.
 */
static inline void gpuvet_close(void *channel) {
    void (*function)(void *);
    if (channel && gpuvet__find("gpuvet_steps_close_1", &function))
        function(channel);
}
#endif

/* ==== The rest is not for a machine's own use. ====
 *
 * Programs carry it, so the layouts of the channel, the ring and the records never change.
 *
 * An instance appends *records* to a buffer of its own, and hands that over as a *chunk*. The lanes
 * of a warp send their chunks together, as one *parcel*, into a ring in the host's memory. They
 * wait for room there, but only on a thread that needs neither the device nor its driver. */

enum {
    GPUVET__RESET = 1,
    GPUVET__END,
    GPUVET__STEP,
    GPUVET__ERROR,
    GPUVET__POP,
    GPUVET__PUSH,
    GPUVET__COPY,
    GPUVET__SWAP,
    GPUVET__OVERWRITE,
    GPUVET__ADDRESS,
    GPUVET__CALL,
    GPUVET__RETURN,
    GPUVET__AMEND,
    GPUVET__MEMORY, /* from here on, of the full level */
    GPUVET__MEMORY_SIZE,
    GPUVET__GAS,
    GPUVET__BALANCE,
    GPUVET__NONCE,
    GPUVET__CODE,
    GPUVET__STORAGE,
    GPUVET__DELETE
};

enum { GPUVET__SHORT = 1, GPUVET__FULL };
enum { GPUVET__OPERAND_AT = 17 };
/* A chunk's head has its words, these flags, an error and then the instance. It starts with the
 * whole state; it ends between two steps; it is the last. */
enum { GPUVET__STARTS = 1 << 21, GPUVET__SETTLES = 1 << 22, GPUVET__ENDS = 1 << 23 };
enum { GPUVET__ERROR_AT = 24 };
enum { GPUVET__SEQUENCE_BITS = 16 }; /* below the count of steps */

/* Sizes in words of 64 bits. */
enum { GPUVET__CHANNEL = 64, GPUVET__UNIT = 8 };
enum { GPUVET__SLACK = 14 }; /* the largest record, and the length that closes a half */
/* The host's side, in words of 32 bits. The ring follows an arrival for each of its units. */
enum { GPUVET__TAKEN, GPUVET__STOPPED, GPUVET__ARRIVALS = 32 };
enum { GPUVET__CHUNKS_AT = 24 }; /* in an arrival, above the parcel's units */

/* What an instance seldom needs, in front of its buffer. */
enum {
    GPUVET__INSTANCE,
    GPUVET__SEQUENCE,
    GPUVET__PHASE,
    GPUVET__STATED_AT, /* the step before which the state was last described */
    GPUVET__SENT,      /* words since then */
    GPUVET__OLDER,     /* the head of the chunk in the other half, or 0 */
    GPUVET__OLDER_STEPS,
    GPUVET__COLD = 8
};

/* The instances' buffers follow it. For --last each has two halves of `room` words, which take
 * turns. */
struct GpuvetChannel {
    gpuvet_u64 port;
    unsigned level, first, count;
    unsigned room, last, period, ring_units, is_sync;
    unsigned apart[22];
    unsigned head, taken, is_stopped, is_asking;
};

#if defined(__CUDA_ARCH__) ? __CUDA_ARCH__ >= 700                                                  \
                           : defined(GPUVET_HAS_GATHER) && defined(GPUVET__OPENCL)
#define GPUVET__WARPS 1
#define GPUVET__STRIDE 32 /* neighbours' words lie together, so that a warp writes whole lines */
#else
#define GPUVET__STRIDE 1
#endif

/* Before compute capability 7.0 a lane that waits would hold up its warp for ever. */
#if defined(GPUVET_NO_STEPS) || (defined(__CUDA_ARCH__) && !defined(GPUVET__WARPS))
#define GPUVET__ON(condition) (0 && (condition))
#else
#define GPUVET__ON(condition) (condition)
#endif

typedef volatile GPUVET_GLOBAL unsigned *GpuvetShared;

GPUVET_INLINE unsigned gpuvet__add(GpuvetShared word, unsigned amount) {
#if defined(__CUDA_ARCH__)
    return atomicAdd((unsigned *)word, amount);
#elif defined(GPUVET__OPENCL)
    return atomic_add(word, amount);
#else
    return __atomic_fetch_add(word, amount, __ATOMIC_SEQ_CST);
#endif
}

GPUVET_INLINE unsigned gpuvet__exchange(GpuvetShared word, unsigned value) {
#if defined(__CUDA_ARCH__)
    return atomicExch((unsigned *)word, value);
#elif defined(GPUVET__OPENCL)
    return atomic_xchg(word, value);
#else
    return __atomic_exchange_n(word, value, __ATOMIC_SEQ_CST);
#endif
}

GPUVET_INLINE void gpuvet__fence(void) {
#if defined(GPUVET__WARPS)
    __asm__ volatile("membar.sys;" ::: "memory");
#elif defined(GPUVET__OPENCL)
    mem_fence(CLK_GLOBAL_MEM_FENCE);
#elif !defined(__CUDA_ARCH__)
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

GPUVET_INLINE void gpuvet__pause(void) {
#if defined(GPUVET__WARPS)
    __asm__ volatile("nanosleep.u32 2000;");
#elif !defined(GPUVET__OPENCL) && !defined(__CUDA_ARCH__)
    sched_yield();
#endif
}

/* Without warps, a thread is the only lane of its own. */
#ifdef GPUVET__WARPS
#define GPUVET__PTX(...) __asm__ volatile(__VA_ARGS__)
#else
#define GPUVET__PTX(...) ((void)lanes)
#endif

GPUVET_INLINE unsigned gpuvet__lane(void) {
    unsigned lanes = 0;
    GPUVET__PTX("mov.u32 %0, %%laneid;" : "=r"(lanes));
    return lanes;
}

/* The lanes that are here together, with the same channel. */
GPUVET_INLINE unsigned gpuvet__together(gpuvet_u64 channel) {
    unsigned lanes = 1, alike = 1;
    (void)channel;
    GPUVET__PTX("activemask.b32 %0;" : "=r"(lanes));
    lanes |= 1U << gpuvet__lane();
    GPUVET__PTX("match.any.sync.b64 %0, %1, %2;" : "=r"(alike) : "l"(channel), "r"(lanes));
    return lanes & alike;
}

GPUVET_INLINE void gpuvet__meet(unsigned lanes) {
    GPUVET__PTX("bar.warp.sync %0;" : : "r"(lanes) : "memory");
}

GPUVET_INLINE unsigned gpuvet__from(unsigned lanes, unsigned lane, unsigned value) {
    (void)lane;
    GPUVET__PTX("shfl.sync.idx.b32 %0, %0, %1, 31, %2;" : "+r"(value) : "r"(lane), "r"(lanes));
    return value;
}

GPUVET_INLINE gpuvet_u64 gpuvet__from_wide(unsigned lanes, unsigned lane, gpuvet_u64 value) {
    return (gpuvet_u64)gpuvet__from(lanes, lane, (unsigned)(value >> 32)) << 32 |
           gpuvet__from(lanes, lane, (unsigned)value);
}

GPUVET_INLINE unsigned gpuvet__count(unsigned lanes) {
    GPUVET__PTX("popc.b32 %0, %0;" : "+r"(lanes));
    return lanes;
}

GPUVET_INLINE unsigned gpuvet__lowest(unsigned lanes) {
    return gpuvet__count((lanes - 1) & ~lanes);
}

/* Until the host is at most `slack` units short of `end`; false if it takes no more. One thread at
 * a time asks it, or the link would carry little else. */
GPUVET_INLINE int gpuvet__await(GPUVET_GLOBAL GpuvetChannel *channel, unsigned end,
                                unsigned slack) {
    volatile GPUVET_GLOBAL GpuvetChannel *known = channel;
    GpuvetShared port = (GpuvetShared)channel->port;
    while (!known->is_stopped && (int)(end - known->taken) > (int)slack) {
        if (!gpuvet__exchange(&known->is_asking, 1)) {
            gpuvet__exchange(&known->taken, port[GPUVET__TAKEN]);
            known->is_stopped = port[GPUVET__STOPPED];
            gpuvet__fence();
            gpuvet__exchange(&known->is_asking, 0);
        }
        gpuvet__pause();
    }
    return !known->is_stopped;
}

GPUVET_INLINE unsigned gpuvet__padded(unsigned words) {
    return (words + GPUVET__UNIT - 1) / GPUVET__UNIT * GPUVET__UNIT;
}

/* A parcel has each lane's head and steps, and then each lane's words. A head may be 0. */
GPUVET_INLINE void gpuvet__send(GPUVET_GLOBAL GpuvetChannel *channel,
                                GPUVET_GLOBAL gpuvet_u64 *from, gpuvet_u64 head, gpuvet_u64 steps) {
    unsigned lanes = gpuvet__together((gpuvet_u64)channel), count = gpuvet__count(lanes);
    unsigned rank = gpuvet__count(lanes & ((1U << gpuvet__lane()) - 1));
    unsigned words = (unsigned)head % GPUVET__STARTS, units = 0, place = 0, has_room = 0;
    for (unsigned rest = lanes; rest; rest &= rest - 1)
        units += gpuvet__padded(gpuvet__from(lanes, gpuvet__lowest(rest), words)) / GPUVET__UNIT;
    if (!units)
        return;
    units += gpuvet__padded(2 * count) / GPUVET__UNIT;
    unsigned ring_units = channel->ring_units, mask = ring_units * GPUVET__UNIT - 1;
    if (!rank) {
        place = gpuvet__add(&channel->head, units);
        has_room = (unsigned)gpuvet__await(channel, place + units, ring_units);
    }
    gpuvet__meet(lanes);
    place = gpuvet__from(lanes, gpuvet__lowest(lanes), place);
    if (!gpuvet__from(lanes, gpuvet__lowest(lanes), has_room))
        return;

    GpuvetShared arrivals = (GpuvetShared)channel->port + GPUVET__ARRIVALS;
    volatile GPUVET_GLOBAL gpuvet_u64 *ring =
        (volatile GPUVET_GLOBAL gpuvet_u64 *)(arrivals + ring_units);
    unsigned at = place * GPUVET__UNIT;
    ring[(at + 2 * rank) & mask] = head;
    ring[(at + 2 * rank + 1) & mask] = steps;
    at += gpuvet__padded(2 * count);
    for (unsigned rest = lanes; rest; rest &= rest - 1) {
        unsigned lane = gpuvet__lowest(rest), size = gpuvet__from(lanes, lane, words);
        GPUVET_GLOBAL gpuvet_u64 *source =
            (GPUVET_GLOBAL gpuvet_u64 *)gpuvet__from_wide(lanes, lane, (gpuvet_u64)from);
        for (unsigned i = rank; i < gpuvet__padded(size); i += count)
            ring[(at + i) & mask] = i < size ? source[i * GPUVET__STRIDE] : 0;
        at += gpuvet__padded(size);
    }
    gpuvet__fence();
    gpuvet__meet(lanes);
    if (!rank)
        arrivals[place & (ring_units - 1)] = count << GPUVET__CHUNKS_AT | units;
    if (!rank && channel->is_sync)
        gpuvet__await(channel, place + units, 0);
}

#define GPUVET__OWN(r, word) (r).own[(gpuvet_u64)(word)*GPUVET__STRIDE]

/* Lanes whose records differ in size would drift apart, and then write several times as slowly. So
 * with --last a step starts a *run* of records at a multiple of 8 words, and what lies between is
 * never written. The length of the run before stands in the step's word, or from 8 up in the word
 * in front of that. `r.run` is where the latest starts, or 0 if the half has no gaps. */
enum { GPUVET__LENGTH_AT = 5, GPUVET__SHORT_RUN = 7, GPUVET__RUN_ROOM = 9 };

/* Closes the gaps among the words from `start`, which the length of their last run follows. Returns
 * how many are left. A stray write, or an instance that began twice, may have spoilt any length. */
GPUVET_INLINE unsigned gpuvet__squeeze(GpuvetRecorder r, unsigned start, unsigned words) {
    unsigned end = start + words, to = end, length = (unsigned)GPUVET__OWN(r, end);
    if (length == words)
        return words;
    for (unsigned at = end - length;; at -= (length | GPUVET__SHORT_RUN) + 1) {
        if (at < start || at > to || length > to - at)
            return words;
        while (length--)
            GPUVET__OWN(r, --to) = GPUVET__OWN(r, at + length);
        if (at == start)
            break;
        length = GPUVET__OWN(r, to) >> GPUVET__LENGTH_AT & GPUVET__SHORT_RUN;
        GPUVET__OWN(r, to) -= length << GPUVET__LENGTH_AT;
        length = length ? length : (unsigned)GPUVET__OWN(r, at - 1);
    }
    for (unsigned i = 0; to + i < end; i++)
        GPUVET__OWN(r, start + i) = GPUVET__OWN(r, to + i);
    return end - to;
}

typedef struct {
    unsigned used, limit, due, run, wants_state;
} GpuvetTurn;

enum { GPUVET__FRESH, GPUVET__STATING, GPUVET__RUNNING };

/* The steps until the state is described again: enough to outweigh that, and if possible few enough
 * to fit in the half. All are multiples of the period, so that a warp's lanes keep in step. */
GPUVET_INLINE unsigned gpuvet__interval(GPUVET_GLOBAL GpuvetChannel *channel, gpuvet_u64 stated) {
    gpuvet_u64 steps = stated < 1 << 28 ? 2 * stated : 1 << 29;
    if (stated < channel->room && steps > (channel->room - stated) / 4)
        steps = (channel->room - stated) / 4;
    steps = steps < channel->last ? channel->last : steps;
    return ((unsigned)steps + channel->period - 1) / channel->period * channel->period;
}

/* The members of a group must agree, so theirs cannot depend on what only the first of them knows.
 */
GPUVET_INLINE unsigned gpuvet__after_state(GpuvetRecorder r) {
    return (unsigned)r.steps + (!r.channel->last ? r.channel->period
                                : r.members > 1  ? gpuvet__interval(r.channel, 256)
                                                 : 1);
}

/* All that is not done at every step; `why` is a chunk's flags. With --last, each half starts with
 * the whole state, and the older one is dropped once the newer has enough steps. What outgrows a
 * half is sent. */
GPUVET__FUNCTION __attribute__((noinline, unused)) GpuvetTurn gpuvet__turn(GpuvetRecorder r,
                                                                           unsigned why) {
    GPUVET_GLOBAL GpuvetChannel *channel = r.channel;
    unsigned room = channel->room, start = r.limit + GPUVET__SLACK - room, words = r.used - start;
    unsigned other = start == GPUVET__COLD ? start + room : (unsigned)GPUVET__COLD;
    gpuvet_u64 phase = GPUVET__OWN(r, GPUVET__PHASE), sent = GPUVET__OWN(r, GPUVET__SENT);
    gpuvet_u64 stated_at = GPUVET__OWN(r, GPUVET__STATED_AT);
    gpuvet_u64 sequence = GPUVET__OWN(r, GPUVET__SEQUENCE);
    gpuvet_u64 steps = r.steps << GPUVET__SEQUENCE_BITS | sequence % (1 << GPUVET__SEQUENCE_BITS);
    gpuvet_u64 head = GPUVET__OWN(r, GPUVET__INSTANCE) << 32 | why | (sent ? 0 : GPUVET__STARTS);
    GpuvetTurn turn = {r.used, r.limit, r.due, 0, 0};
    GPUVET__OWN(r, r.used) = r.used - (r.run ? r.run : start);

    if (why != GPUVET__SETTLES || (phase != GPUVET__FRESH && !channel->last)) {
        words = r.run ? gpuvet__squeeze(r, start, words) : words;
        turn.used = start + words;
        if (!why && turn.used <= r.limit)
            return turn;
        gpuvet_u64 older = r.steps - stated_at < channel->last ? GPUVET__OWN(r, GPUVET__OLDER) : 0;
        unsigned spread = (unsigned)older % GPUVET__STARTS;
        older -= spread ? spread - gpuvet__squeeze(r, other, spread) : 0;
        for (int is_older = channel->last != 0; is_older >= 0; is_older--)
            gpuvet__send(channel, &GPUVET__OWN(r, is_older ? other : start),
                         is_older ? older : head | words,
                         is_older ? GPUVET__OWN(r, GPUVET__OLDER_STEPS) : steps);
        GPUVET__OWN(r, GPUVET__OLDER) = 0;
        GPUVET__OWN(r, GPUVET__SEQUENCE) = sequence + !!words;
        GPUVET__OWN(r, GPUVET__SENT) = sent + words;
        turn.used = start;
        turn.due = (unsigned)r.steps + channel->period;
        return turn;
    }
    if (phase == GPUVET__STATING) {
        unsigned interval = gpuvet__interval(channel, sent + words);
        GPUVET__OWN(r, GPUVET__PHASE) = GPUVET__RUNNING;
        turn.due = (unsigned)stated_at + interval;
        turn.run = words && interval <= (room - words) / GPUVET__RUN_ROOM ? start : 0;
        return turn;
    }
    if (phase == GPUVET__RUNNING) {
        GPUVET__OWN(r, GPUVET__OLDER) = head | words;
        GPUVET__OWN(r, GPUVET__OLDER_STEPS) = steps;
        GPUVET__OWN(r, GPUVET__SEQUENCE) = sequence + !!words;
        GPUVET__OWN(r, GPUVET__STATED_AT) = r.steps;
        GPUVET__OWN(r, GPUVET__SENT) = 0;
        turn.used = other;
        turn.limit = other + room - GPUVET__SLACK;
    }
    GPUVET__OWN(r, GPUVET__PHASE) = r.members > 1 ? GPUVET__RUNNING : GPUVET__STATING;
    turn.due = gpuvet__after_state(r);
    turn.wants_state = 1;
    return turn;
}

GPUVET_INLINE void gpuvet__make_room(GpuvetRecorder *r) {
    if (__builtin_expect(r->used > r->limit, 0)) {
        r->used = gpuvet__turn(*r, 0).used;
        r->run = 0;
    }
}

GPUVET_INLINE void gpuvet__put(GpuvetRecorder *r, gpuvet_u64 word) {
    GPUVET__OWN(*r, r->used++) = word;
}

/* Returns what the step's word must say of the run before. */
GPUVET_INLINE unsigned gpuvet__start_run(GpuvetRecorder *r) {
    unsigned length = r->run ? r->used - r->run : 0;
    r->run += r->run ? (length | GPUVET__SHORT_RUN) + 1 : 0;
    r->used = r->run ? r->run : r->used;
    if (length > GPUVET__SHORT_RUN)
        GPUVET__OWN(*r, r->used - 1) = length;
    return length > GPUVET__SHORT_RUN ? 0 : length;
}

/* Writes the limbs up to the highest that is not 0, and returns how many. */
GPUVET_INLINE gpuvet_u64 gpuvet__put_value(GpuvetRecorder *r, GpuvetWord value) {
    unsigned has_4 = value.limbs[3] != 0, has_3 = has_4 | (value.limbs[2] != 0);
    unsigned has_2 = has_3 | (value.limbs[1] != 0), has_1 = has_2 | (value.limbs[0] != 0);
    unsigned count = has_1 + has_2 + has_3 + has_4;
    GPUVET_GLOBAL gpuvet_u64 *to = &GPUVET__OWN(*r, r->used);
    if (has_1)
        to[0] = value.limbs[0];
    if (has_2)
        to[GPUVET__STRIDE] = value.limbs[1];
    if (has_3)
        to[2 * GPUVET__STRIDE] = value.limbs[2];
    if (has_4)
        to[3 * GPUVET__STRIDE] = value.limbs[3];
    r->used += count;
    return count;
}

GPUVET_INLINE int gpuvet__records(const GpuvetRecorder *r, unsigned kind) {
    return GPUVET__ON(kind < GPUVET__MEMORY ? r->level != 0 : r->level == GPUVET__FULL);
}

GPUVET_INLINE void gpuvet__record(GpuvetRecorder *r, unsigned kind, gpuvet_u64 operand,
                                  GpuvetWord a, GpuvetWord b, GpuvetWord c) {
    if (!gpuvet__records(r, kind))
        return;
    gpuvet__make_room(r);
    unsigned at = r->used++;
    gpuvet_u64 head = operand << GPUVET__OPERAND_AT | kind << 1;
    head |= gpuvet__put_value(r, a) << 8;
    head |= gpuvet__put_value(r, b) << 11;
    head |= gpuvet__put_value(r, c) << 14;
    GPUVET__OWN(*r, at) = head;
}

GPUVET_INLINE void gpuvet__record_one(GpuvetRecorder *r, unsigned kind, gpuvet_u64 operand,
                                      GpuvetWord a) {
    gpuvet__record(r, kind, operand, a, gpuvet_word(0), gpuvet_word(0));
}

GPUVET_INLINE gpuvet_u64 gpuvet__load(GpuvetBytes bytes, gpuvet_u64 size) {
    typedef gpuvet_u64 __attribute__((may_alias)) Any;
    gpuvet_u64 word = 0;
    if (size >= 8 && (gpuvet_u64)bytes % 8 == 0)
        return *(GPUVET_BYTES_SPACE const Any *)bytes;
    for (unsigned i = 0; i < 8 && i < size; i++)
        word |= (gpuvet_u64)bytes[i] << 8 * i;
    return word;
}

GPUVET_INLINE void gpuvet__record_bytes(GpuvetRecorder *r, unsigned kind, GpuvetWord a,
                                        GpuvetWord b, GpuvetBytes bytes, gpuvet_u64 size) {
    if (!gpuvet__records(r, kind))
        return;
    gpuvet__record(r, kind, size, a, b, gpuvet_word(0));
    for (gpuvet_u64 at = 0; at < size; at += 8) {
        gpuvet__make_room(r);
        gpuvet__put(r, gpuvet__load(bytes + at, size - at));
    }
}

GPUVET_INLINE GpuvetWord gpuvet_word(gpuvet_u64 number) {
    GpuvetWord word = {{number, 0, 0, 0}};
    return word;
}

GPUVET_INLINE GpuvetRecorder gpuvet_begin_group(GPUVET_GLOBAL GpuvetChannel *channel,
                                                unsigned instance, unsigned member,
                                                unsigned members) {
    GpuvetRecorder r = {channel, 0, 0, 0, 0, members, GPUVET__COLD, 0, 0, 0};
    if (!GPUVET__ON(channel && instance - channel->first < channel->count))
        return r;
    r.group_level = channel->level;
    if (member)
        return r;
    unsigned slot = instance - channel->first, across = slot % GPUVET__STRIDE;
    gpuvet_u64 size = GPUVET__COLD + (gpuvet_u64)channel->room * (channel->last ? 2 : 1);
    r.own = (GPUVET_GLOBAL gpuvet_u64 *)channel + GPUVET__CHANNEL + (slot - across) * size + across;
    r.level = r.group_level;
    r.limit = GPUVET__COLD + channel->room - GPUVET__SLACK;
    for (unsigned word = 0; word < GPUVET__COLD; word++)
        GPUVET__OWN(r, word) = word == GPUVET__INSTANCE ? instance : 0;
    gpuvet__put(&r, GPUVET__RESET << 1);
    return r;
}

GPUVET_INLINE GpuvetRecorder gpuvet_begin(GPUVET_GLOBAL GpuvetChannel *channel, unsigned instance) {
    return gpuvet_begin_group(channel, instance, 0, 1);
}

GPUVET_INLINE int gpuvet_is_on(const GpuvetRecorder *r) {
    return GPUVET__ON(r->group_level != 0);
}

GPUVET_INLINE int gpuvet_wants_state(GpuvetRecorder *r) {
    if (!gpuvet_is_on(r) || __builtin_expect((int)((unsigned)r->steps - r->due) < 0, 1))
        return 0;
    GpuvetTurn turn = {0, 1, 0, 0, 0};
    if (r->level) {
        turn = gpuvet__turn(*r, GPUVET__SETTLES);
    } else {
        turn.due = gpuvet__after_state(*r);
        turn.wants_state = !r->limit || r->channel->last;
    }
    r->used = turn.used;
    r->limit = turn.limit;
    r->due = turn.due;
    r->run = turn.run;
    if (turn.wants_state)
        gpuvet__record_one(r, GPUVET__RESET, r->steps, gpuvet_word(0));
    return (int)turn.wants_state;
}

GPUVET_INLINE void gpuvet_end(GpuvetRecorder *r, unsigned char error, gpuvet_u64 gas_used,
                              GpuvetBytes output, gpuvet_u64 size) {
    gpuvet__record_bytes(r, GPUVET__END, gpuvet_word(error), gpuvet_word(gas_used), output, size);
    if (gpuvet__records(r, GPUVET__END))
        gpuvet__turn(*r, (unsigned)error << GPUVET__ERROR_AT | GPUVET__ENDS);
    r->level = r->group_level = 0;
}

GPUVET_INLINE void gpuvet_step(GpuvetRecorder *r, gpuvet_u64 pc, unsigned opcode, unsigned pops,
                               gpuvet_u64 cost) {
    if (!gpuvet_is_on(r))
        return;
    if (__builtin_expect(pc >> 24 || opcode >> 12 || pops >> 4 || cost >> 20, 0)) {
        gpuvet__record(r, GPUVET__STEP, pops, gpuvet_word(pc), gpuvet_word(opcode),
                       gpuvet_word(cost));
    } else if (r->level) {
        gpuvet__make_room(r);
        unsigned length = gpuvet__start_run(r);
        gpuvet__put(r, (gpuvet_u64)((unsigned)cost << 12 | opcode) << 32 |
                           ((unsigned)pc << 8 | length << GPUVET__LENGTH_AT | pops << 1 | 1));
    }
    r->steps++;
}

GPUVET_INLINE void gpuvet_error(GpuvetRecorder *r, unsigned char error) {
    gpuvet__record_one(r, GPUVET__ERROR, error, gpuvet_word(0));
}

GPUVET_INLINE void gpuvet_pop(GpuvetRecorder *r, unsigned count) {
    gpuvet__record_one(r, GPUVET__POP, count, gpuvet_word(0));
}

/* A small value stands in the record's head. */
GPUVET_INLINE void gpuvet_push(GpuvetRecorder *r, GpuvetWord value) {
    if (!gpuvet__records(r, GPUVET__PUSH))
        return;
    if (value.limbs[3] | value.limbs[2] | value.limbs[1] |
        value.limbs[0] >> (64 - GPUVET__OPERAND_AT))
        gpuvet__record_one(r, GPUVET__PUSH, 0, value);
    else
        gpuvet__record_one(r, GPUVET__PUSH, value.limbs[0], gpuvet_word(0));
}

GPUVET_INLINE void gpuvet_push_copy(GpuvetRecorder *r, unsigned place) {
    gpuvet__record_one(r, GPUVET__COPY, place, gpuvet_word(0));
}

GPUVET_INLINE void gpuvet_swap(GpuvetRecorder *r, unsigned place) {
    gpuvet__record_one(r, GPUVET__SWAP, place, gpuvet_word(0));
}

GPUVET_INLINE void gpuvet_overwrite(GpuvetRecorder *r, unsigned place, GpuvetWord value) {
    gpuvet__record_one(r, GPUVET__OVERWRITE, place, value);
}

GPUVET_INLINE void gpuvet_address(GpuvetRecorder *r, GpuvetWord address) {
    gpuvet__record_one(r, GPUVET__ADDRESS, 0, address);
}

GPUVET_INLINE void gpuvet_call(GpuvetRecorder *r, unsigned shares) {
    gpuvet__record_one(r, GPUVET__CALL, shares, gpuvet_word(0));
}

GPUVET_INLINE void gpuvet_return(GpuvetRecorder *r) {
    gpuvet__record_one(r, GPUVET__RETURN, 0, gpuvet_word(0));
}

GPUVET_INLINE void gpuvet_amend(GpuvetRecorder *r, unsigned pops, GpuvetWord value) {
    gpuvet__record_one(r, GPUVET__AMEND, pops, value);
}

GPUVET_INLINE void gpuvet_memory_write(GpuvetRecorder *r, gpuvet_u64 offset, GpuvetBytes bytes,
                                       gpuvet_u64 size) {
    gpuvet__record_bytes(r, GPUVET__MEMORY, gpuvet_word(offset), gpuvet_word(0), bytes, size);
}

GPUVET_INLINE void gpuvet_memory_size(GpuvetRecorder *r, gpuvet_u64 size, gpuvet_u64 allocated,
                                      gpuvet_u64 cost) {
    gpuvet__record(r, GPUVET__MEMORY_SIZE, 0, gpuvet_word(size), gpuvet_word(allocated),
                   gpuvet_word(cost));
}

GPUVET_INLINE void gpuvet_gas(GpuvetRecorder *r, gpuvet_u64 used, gpuvet_u64 limit,
                              gpuvet_u64 refund) {
    gpuvet__record(r, GPUVET__GAS, 0, gpuvet_word(used), gpuvet_word(limit), gpuvet_word(refund));
}

GPUVET_INLINE void gpuvet_balance(GpuvetRecorder *r, GpuvetWord account, GpuvetWord balance) {
    gpuvet__record(r, GPUVET__BALANCE, 0, account, balance, gpuvet_word(0));
}

GPUVET_INLINE void gpuvet_nonce(GpuvetRecorder *r, GpuvetWord account, GpuvetWord nonce) {
    gpuvet__record(r, GPUVET__NONCE, 0, account, nonce, gpuvet_word(0));
}

GPUVET_INLINE void gpuvet_code(GpuvetRecorder *r, GpuvetWord account, GpuvetBytes code,
                               gpuvet_u64 size) {
    gpuvet__record_bytes(r, GPUVET__CODE, account, gpuvet_word(0), code, size);
}

GPUVET_INLINE void gpuvet_storage(GpuvetRecorder *r, GpuvetWord account, GpuvetWord key,
                                  GpuvetWord value) {
    gpuvet__record(r, GPUVET__STORAGE, 0, account, value, key);
}

GPUVET_INLINE void gpuvet_delete(GpuvetRecorder *r, GpuvetWord account) {
    gpuvet__record_one(r, GPUVET__DELETE, 0, account);
}

#ifdef GPUVET_HAS_GATHER
GPUVET_INLINE GpuvetWord gpuvet_gather(const GpuvetRecorder *r, gpuvet_u64 part, unsigned bits) {
    GpuvetWord word = gpuvet_word(0);
    if (!gpuvet_is_on(r))
        return word;
    unsigned first = gpuvet__lane() / r->members * r->members;
    unsigned lanes = ~0U >> (32 - r->members) << first;
#ifdef GPUVET__WARPS
#pragma unroll
#endif
    for (unsigned at = 0; at < 256; at += 32)
        if (at / bits < r->members)
            word.limbs[at / 64] |=
                (gpuvet_u64)gpuvet__from(lanes, first + at / bits, (unsigned)(part >> at % bits))
                << at % 64;
    return word;
}
#endif

#endif
