/* Gives ids to strings and kernels, and records each once. Fronts keep these ids, so the child of
 * a fork records them all again in its own stream. */
#include "base/map.h"
#include "base/settings.h"
#include "model/internal.h"
#include "record/writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A string, a kernel, a signature, the rank or an API in use. Constant once it is in the list. */
typedef struct Kernel {
    struct Kernel *_Atomic next;
    uint64_t key;
    RecordType type;
    union {
        RecordString string;
        RecordKernel kernel;
        RecordApi api;
        RecordSignature signature;
        RecordRank rank;
    };
    size_t size;
    char text[]; /* or a signature's parameters */
} Name;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* The list grows by single stores, so it is whole at whatever moment a fork comes. */
static Name *_Atomic first;
static Name *_Atomic *list_end = &first;
static Map by_key;
static uint32_t string_count, kernel_count, signature_count;
static HOT_DATA atomic_bool inherited_unrecorded;
static atomic_uint apis_recorded;

static void record(const Name *name) {
    if (name->type == RECORD_STRING)
        writer_append_tail(RECORD_STRING, &name->string, sizeof name->string, name->text,
                           name->size);
    else if (name->type == RECORD_KERNEL)
        writer_append(RECORD_KERNEL, &name->kernel, sizeof name->kernel);
    else if (name->type == RECORD_SIGNATURE)
        writer_append_tail(RECORD_SIGNATURE, &name->signature, sizeof name->signature, name->text,
                           name->size);
    else if (name->type == RECORD_RANK)
        writer_append(RECORD_RANK, &name->rank, sizeof name->rank);
    else
        writer_append(RECORD_API, &name->api, sizeof name->api);
}

static void record_inherited(void) {
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    if (inherited_unrecorded) {
        for (list_end = &first; *list_end; list_end = &(*list_end)->next) {
            map_put(&by_key, (*list_end)->key, *list_end);
            record(*list_end);
        }
        inherited_unrecorded = false;
    }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

inline void names_prepare(void) {
    model_active();
    if (inherited_unrecorded)
        record_inherited();
}

void names_append(RecordType type, const void *body, size_t size) {
    names_prepare();
    writer_append(type, body, size);
}

HOT void *model_reserve(RecordType type, size_t size, size_t tail_size) {
    names_prepare();
    return writer_reserve(type, size, tail_size);
}

void model_record(RecordType type, const void *body, size_t size, Span tail) {
    names_prepare();
    writer_append_tail(type, body, size, tail.data, tail.size);
}

static Name *add(const Name *wanted, Span text) {
    int saved_errno = errno;
    Name *name = calloc(1, sizeof *name + text.size + 1);
    if (name && map_put(&by_key, wanted->key, name)) {
        memcpy(name, wanted, sizeof *name);
        name->size = text.size;
        memcpy(name->text, text.data, text.size);
        if (name->type == RECORD_STRING)
            name->string.id = ++string_count;
        else if (name->type == RECORD_KERNEL)
            name->kernel.id = ++kernel_count;
        else if (name->type == RECORD_SIGNATURE)
            name->signature.id = ++signature_count;
        record(name);
        *list_end = name;
        list_end = &name->next;
    } else {
        free(name);
        name = NULL;
        /* A note's text is a string too, so this loss has to go without one. */
        RecordNote loss = {.count = 1, .kind = NOTE_LOSS};
        writer_append(RECORD_NOTE, &loss, sizeof loss);
    }
    errno = saved_errno;
    return name;
}

/* Equal 64-bit keys are taken to mean equal names. */
static Name *intern(const Name *wanted, Span text) {
    names_prepare();
    pthread_mutex_lock(&lock);
    Name *name = map_get(&by_key, wanted->key);
    if (!name)
        name = add(wanted, text);
    pthread_mutex_unlock(&lock);
    return name;
}

uint32_t model_string(const char *text) {
    if (!text)
        return 0;
    Name wanted = {.type = RECORD_STRING, .key = hash_bytes(text, strlen(text), RECORD_STRING)};
    const Name *name = intern(&wanted, span_of(text));
    return name ? name->string.id : 0;
}

Kernel *model_kernel(Api api, const char *name, const char *uncovered) {
    Name wanted = {.type = RECORD_KERNEL, .kernel = {.api = api, .name = model_string(name)}};
    if (uncovered && *uncovered)
        wanted.kernel.uncovered = model_string(uncovered);
    wanted.key = hash_bytes(&wanted.kernel, sizeof wanted.kernel, RECORD_KERNEL);
    return intern(&wanted, span_of(name ? name : ""));
}

uint32_t model_signature(RecordSignature signature, const RecordParameter *parameters) {
    Span tail = {signature.count ? (const char *)parameters : "",
                 signature.count * sizeof *parameters};
    Name wanted = {.type = RECORD_SIGNATURE, .signature = signature};
    wanted.key = hash_bytes(tail.data, tail.size,
                            hash_bytes(&signature, sizeof signature, RECORD_SIGNATURE));
    const Name *name = intern(&wanted, tail);
    return name ? name->signature.id : 0;
}

uint32_t model_kernel_id(const Kernel *kernel) {
    return kernel ? kernel->kernel.id : 0;
}

const char *model_kernel_name(const Kernel *kernel) {
    return kernel ? kernel->text : "";
}

void model_record_rank(void) {
    Rank rank = model_rank();
    Name wanted = {.type = RECORD_RANK, .rank = {rank.number, rank.size}};
    wanted.key = hash_bytes(&wanted.rank, sizeof wanted.rank, RECORD_RANK);
    if (rank.known)
        intern(&wanted, span_of(""));
}

void model_api_used(Api api) {
    if (apis_recorded & 1U << api)
        return;
    model_record_rank();
    Name wanted = {.type = RECORD_API, .api = {api}};
    wanted.key = hash_bytes(&wanted.api, sizeof wanted.api, RECORD_API);
    intern(&wanted, span_of(""));
    apis_recorded |= 1U << api;
    if (settings.only_pid)
        model_note(NOTE_UNCHECKED, 1,
                   "programs that the command starts are left out by --target-processes");
}

void names_forked(void) {
    pthread_mutex_init(&lock, NULL);
    by_key = (Map){0};
    apis_recorded = 0;
    inherited_unrecorded = true;
}
