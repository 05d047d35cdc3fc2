/* The program's OpenCL objects, by handle, with the references that the program holds on them.
 *
 * A record is reference-counted memory (`holds`), and may outlive its object. The object is alive
 * while the program has `refs` on it or something else `users` it; after that it is retired, and
 * its record stays for a while as a tombstone, to recognise a stale handle.
 *
 * One lock covers every field in this front that can change. It is never held across a driver call,
 * and no function may be called with it held unless its comment says so. */
#ifndef GPUVET_OPENCL_OBJECTS_H
#define GPUVET_OPENCL_OBJECTS_H

#include "model/model.h"
#include "opencl/call.h"

#include <stdatomic.h>

typedef enum {
    CLASS_CONTEXT,
    CLASS_QUEUE,
    CLASS_MEMORY, /* a cl_mem */
    CLASS_SVM,    /* its handle is its address */
    CLASS_PROGRAM,
    CLASS_KERNEL,
    CLASS_EVENT,
    CLASS_COUNT
} Class;

typedef struct Object Object;

typedef struct {
    Class class;
    ObjectKind kind; /* OBJECT_NONE unless the model should count it as an object without memory */
    const char *noun;
    cl_int invalid; /* the API's error for a bad handle */
    size_t size;    /* of a record, which starts with an Object */
    /* Each may be NULL, and runs without the lock. */
    void (*retire)(Object *object);
    void (*destroy)(Object *object); /* before the record is freed */
    void (*describe)(const Object *object, RecordFinding *finding);
} ObjectType;

struct Object {
    const ObjectType *type;
    void *handle;
    atomic_uint holds;
    unsigned refs, users;
    bool reserved;    /* the agent keeps the driver from reusing the handle */
    atomic_bool lent; /* the program may rightly use it without a reference */
    uint64_t id;
    uint32_t alloc_stack, free_stack;
};

void ocl_lock(void);
void ocl_unlock(void);
void ocl_objects_forked(void);

/* A zeroed record with one hold and one reference; NULL, with a loss noted, without memory. */
void *ocl_object_new(const ObjectType *type, void *handle);
/* Makes a new record known by its handle, and takes over the caller's hold. */
void ocl_object_add(Object *object);
/* The record of a handle, held, whether it is alive or not; or NULL. */
void *ocl_object_find(Class class, const void *handle);
/* These take a record of any type, or NULL. Holding is allowed under the lock. */
void *ocl_object_hold(void *record);
void ocl_object_drop(void *record);

/* Under the lock. */
static inline bool ocl_object_alive(const Object *object) {
    return object->refs || object->users;
}
bool ocl_object_retired(const Object *object);
/* Keeps an object alive, and held. Returns the record, or NULL if it is retired or NULL. */
void *ocl_object_use(void *record);
void ocl_object_unuse(void *record);
/* Starts a retired object's time as a tombstone. Done for the caller unless it is `reserved`. */
void ocl_object_bury(Object *object);

/* Calls `visit` for each record, under the lock. */
void ocl_objects_visit(void (*visit)(void *data, const Object *object), void *data);

bool ocl_is_alive(Class class, const void *handle);

/* These four return false, with a finding and the call refused, if the object has been released.
 * An unknown one passes. Retains and releases are counted before they are forwarded. */
bool ocl_usable(Call *call, Class class, const void *handle);
bool ocl_object_usable(Call *call, const void *record);
bool ocl_retain(Call *call, Class class, const void *handle);
bool ocl_release(Call *call, Class class, const void *handle);
/* The same for a record. `*last`, if wanted, says whether the program has no reference left. */
bool ocl_object_release(Call *call, Object *object, bool *last);

/* Reports a fault of `call` with an object, and refuses the call. `finding` has its kind, and
 * whatever else the caller knows. */
void ocl_object_report(Call *call, const Object *object, RecordFinding finding);

/* The program can make such objects behind the agent's back, so a tombstone proves nothing. */
void ocl_objects_distrust(Class class);
bool ocl_objects_distrusted(Class class);

#endif
