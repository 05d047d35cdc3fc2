/* The table of handles, and the counting of references. */
#include "opencl/objects.h"

#include "base/map.h"

#include <pthread.h>
#include <stdio.h>

enum { TOMBSTONES = 2048 };

/* Each class has its own, so that a busy stream of events cannot push out a buffer's tombstone. */
typedef struct {
    Map handles;
    Object *tombstones[TOMBSTONES];
    size_t buried;
    atomic_bool distrusted;
} Table;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Table tables[CLASS_COUNT];

void ocl_lock(void) {
    pthread_mutex_lock(&lock);
}

void ocl_unlock(void) {
    pthread_mutex_unlock(&lock);
}

void ocl_objects_forked(void) {
    pthread_mutex_init(&lock, NULL);
    for (Table *table = tables; table < tables + CLASS_COUNT; table++)
        if (table->handles.capacity)
            memset(table, 0, sizeof *table);
}

void ocl_objects_visit(void (*visit)(void *data, const Object *object), void *data) {
    ocl_lock();
    for (const Table *table = tables; table < tables + CLASS_COUNT; table++) {
        size_t cursor = 0;
        for (const MapEntry *entry; (entry = map_next(&table->handles, &cursor));)
            visit(data, entry->value);
    }
    ocl_unlock();
}

void ocl_objects_distrust(Class class) {
    tables[class].distrusted = true;
}

bool ocl_objects_distrusted(Class class) {
    return tables[class].distrusted;
}

static void note_untracked(const ObjectType *type) {
    ocl_objects_distrust(type->class);
    model_note(NOTE_LOSS, 1, "memory ran out, so an OpenCL %s is not tracked", type->noun);
}

void *ocl_object_new(const ObjectType *type, void *handle) {
    Object *object = calloc(1, type->size);
    if (!object) {
        note_untracked(type);
        return NULL;
    }
    *object = (Object){
        .type = type, .handle = handle, .holds = 1, .refs = 1, .alloc_stack = model_stack()};
    return object;
}

void ocl_object_add(Object *object) {
    if (!object)
        return;
    const ObjectType *type = object->type;
    if (type->kind != OBJECT_NONE)
        object->id = model_object_create(type->kind);
    Map *handles = &tables[type->class].handles;
    ocl_lock();
    Object *previous = map_remove(handles, (uintptr_t)object->handle);
    bool added = map_put(handles, (uintptr_t)object->handle, object);
    ocl_unlock();
    ocl_object_drop(previous);
    if (added)
        return;
    if (object->id)
        model_object_release(object->id);
    note_untracked(type);
    ocl_object_drop(object);
}

void *ocl_object_find(Class class, const void *handle) {
    ocl_lock();
    Object *object = handle ? map_get(&tables[class].handles, (uintptr_t)handle) : NULL;
    if (object && !ocl_object_alive(object) && !object->reserved && tables[class].distrusted)
        object = NULL;
    ocl_object_hold(object);
    ocl_unlock();
    return object;
}

void *ocl_object_hold(void *record) {
    Object *object = record;
    if (object)
        object->holds++;
    return object;
}

void ocl_object_drop(void *record) {
    Object *object = record;
    if (!object || --object->holds)
        return;
    if (object->type->destroy)
        object->type->destroy(object);
    free(object);
}

bool ocl_object_retired(const Object *object) {
    ocl_lock();
    bool alive = ocl_object_alive(object);
    ocl_unlock();
    return !alive;
}

void ocl_object_bury(Object *object) {
    Table *table = &tables[object->type->class];
    Object *listed = NULL;
    ocl_lock();
    object->reserved = false;
    Object **grave = &table->tombstones[table->buried++ % TOMBSTONES];
    Object *oldest = *grave;
    *grave = ocl_object_hold(object);
    if (oldest && !ocl_object_alive(oldest) &&
        map_get(&table->handles, (uintptr_t)oldest->handle) == oldest)
        listed = map_remove(&table->handles, (uintptr_t)oldest->handle);
    ocl_unlock();
    ocl_object_drop(listed);
    ocl_object_drop(oldest);
}

static void retire(Object *object, bool reserved) {
    if (object->type->retire)
        object->type->retire(object);
    if (!reserved)
        ocl_object_bury(object);
}

void *ocl_object_use(void *record) {
    Object *object = record;
    if (!object)
        return NULL;
    ocl_lock();
    bool alive = ocl_object_alive(object);
    object->users += alive;
    ocl_unlock();
    return alive ? ocl_object_hold(object) : NULL;
}

void ocl_object_unuse(void *record) {
    Object *object = record;
    if (!object)
        return;
    ocl_lock();
    object->users--;
    bool alive = ocl_object_alive(object), reserved = object->reserved;
    ocl_unlock();
    if (!alive)
        retire(object, reserved);
    ocl_object_drop(object);
}

bool ocl_is_alive(Class class, const void *handle) {
    Object *object = ocl_object_find(class, handle);
    bool alive = object && !ocl_object_retired(object);
    ocl_object_drop(object);
    return alive;
}

bool ocl_object_usable(Call *call, const void *record) {
    const Object *object = record;
    if (!object || object->lent || !ocl_object_retired(object))
        return true;
    ocl_object_report(call, object, (RecordFinding){.kind = FINDING_USE_AFTER_FREE});
    return false;
}

bool ocl_usable(Call *call, Class class, const void *handle) {
    Object *object = ocl_object_find(class, handle);
    bool usable = ocl_object_usable(call, object);
    ocl_object_drop(object);
    return usable;
}

/* A retired object that was lent comes back to life here, since the driver has kept it. */
bool ocl_retain(Call *call, Class class, const void *handle) {
    Object *object = ocl_object_find(class, handle);
    bool usable = ocl_object_usable(call, object);
    if (object && usable) {
        ocl_lock();
        object->refs++;
        ocl_unlock();
    }
    ocl_object_drop(object);
    return usable;
}

bool ocl_object_release(Call *call, Object *object, bool *last) {
    uint32_t stack = model_stack();
    uint64_t id = 0;
    ocl_lock();
    unsigned refs = object->refs;
    object->refs -= refs > 0;
    if (refs == 1) {
        object->free_stack = stack;
        id = object->id;
        object->id = 0;
    }
    bool alive = ocl_object_alive(object), reserved = object->reserved;
    ocl_unlock();
    if (last)
        *last = refs == 1;
    if (!refs) {
        ocl_object_report(call, object, (RecordFinding){.kind = FINDING_DOUBLE_FREE});
        return false;
    }
    if (id)
        model_object_release(id);
    if (!alive)
        retire(object, reserved);
    return true;
}

bool ocl_release(Call *call, Class class, const void *handle) {
    Object *object = ocl_object_find(class, handle);
    bool released = !object || ocl_object_release(call, object, NULL);
    ocl_object_drop(object);
    return released;
}

void ocl_object_report(Call *call, const Object *object, RecordFinding finding) {
    finding.buffer_kind = object->type->kind;
    if (object->type->describe) {
        object->type->describe(object, &finding);
    } else {
        char detail[64];
        snprintf(detail, sizeof detail, "the %s had been released already", object->type->noun);
        finding.detail = model_string(detail);
        finding.address = (uintptr_t)object->handle;
        finding.flags |= finding.buffer_kind ? FINDING_HAS_BUFFER : 0;
    }
    finding.flags |= FINDING_SKIPPED;
    finding.call = finding.launch ? 0 : model_string(call->name);
    finding.stack = model_stack();
    ocl_lock();
    finding.alloc_stack = object->alloc_stack;
    finding.free_stack = object->free_stack;
    ocl_unlock();
    model_finding(&finding);
    ocl_refuse(call, object->type->invalid);
}
