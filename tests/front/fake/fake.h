/* A stand-in for libcuda that runs next to no kernels, and prints the code and the launches that it
 * is given. Handles and addresses are given out again as soon as can be. What would crash or hang a
 * real driver ends the process with a message. One lock covers each call. */
#ifndef GPUVET_TESTS_FAKE_H
#define GPUVET_TESTS_FAKE_H

#include "base/util.h"
#include "control.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

extern EXPORT FakeControl fake;

typedef enum {
    CONTEXT,
    GREEN,
    STREAM,
    EVENT,
    MODULE,
    LIBRARY,
    FUNCTION,
    KERNEL,
    GRAPH,
    NODE,
    KINDS
} Kind;
enum { MOST_OBJECTS = 1024, MOST_PARAMETERS = 4, PARAMETER_BYTES = 1024 };

typedef struct {
    char name[32];
    size_t count, offsets[MOST_PARAMETERS], sizes[MOST_PARAMETERS];
    uint64_t store; /* its site, in code with checks */
} Signature;

typedef struct {
    void *list[MOST_PARAMETERS + 1];
    _Alignas(8) char bytes[PARAMETER_BYTES];
} Parameters;

/* It ends with its context, and with its parent. */
typedef struct Object {
    struct Object *context, *parent; /* a green context's `context` is the primary one */
    unsigned long long id;
    int device, references;  /* of a context */
    size_t stack;            /* likewise */
    struct Object *graph;    /* that a stream captures */
    Signature signature;     /* of a module, a library or one of their kernels */
    const char *preserved;   /* the image of a library, if its loader has promised that */
    CUdeviceptr variable;    /* of a module */
    struct Object *function; /* of a node */
    Parameters parameters;   /* likewise */
    bool live, is_primary, busy, broken, rewritten, updatable, is_guards;
} Object;

typedef struct {
    CUresult failure;
    void (*after)(void);
} Call;
Call call_enter(const char *name);
void call_leave(Call *call);

/* Exports a call under its exact name, whatever cuda.h makes of that. */
#define API(name, parameters, ...)                                                                 \
    EXPORT CUresult api_##name parameters __asm__(#name);                                          \
    CUresult api_##name parameters {                                                               \
        __attribute__((cleanup(call_leave))) Call call = call_enter(#name);                        \
        TRY(call.failure);                                                                         \
        __VA_ARGS__                                                                                \
        return CUDA_SUCCESS;                                                                       \
    }
#define TRY(attempt) REFUSE(attempt, attempted)
#define REFUSE(condition, result)                                                                  \
    do {                                                                                           \
        int attempted = (condition);                                                               \
        if (attempted)                                                                             \
            return (result);                                                                       \
    } while (0)
#define LOG(...) (fake.quiet ? 0 : printf(__VA_ARGS__))

_Noreturn void misuse(const char *what);

extern Object objects[KINDS][MOST_OBJECTS];
#define EACH(object, kind)                                                                         \
    for (Object *object = objects[kind]; object < objects[kind] + object_count(kind); object++)    \
        if (object->live)
size_t object_count(Kind kind);
Object *object_new(Kind kind, Object *context, Object *parent);
bool object_is(const void *handle, Kind kind);
/* A handle that is not a live one of this kind is a misuse. */
Object *object_of(const void *handle, Kind kind);
void object_end(Object *object);

/* contexts.c. Both give the primary context for a green one, and NULL if there is none. */
Object *current(void);
Object *context_of(CUstream stream);
Object *capture_of(CUstream stream);
void wait_for(Object *context);
/* For a call that a capture forbids, unless the thread's mode is relaxed. */
CUresult forbidden_in_capture(void);

static inline CUstream own_stream(CUstream stream) {
    return stream ? stream : CU_STREAM_PER_THREAD;
}

/* kernels.c */
void kernels_guard(const void *job, unsigned tasks, CUstream stream);
void kernels_fill(CUdeviceptr out, int count, CUstream stream);
void kernels_check(CUdeviceptr out, int count, uint64_t site, const void *hidden);
void kernels_catch_up(void);

/* memory.c */
bool memory_holds(CUdeviceptr address, size_t size);
CUresult variable_new(Object *module, size_t size);
Object *memory_context(CUdeviceptr address);
void memory_end(const Object *owner);

#endif
