/* Captured launches, as docs/capture.md describes them. Each is a case: a folder with a manifest,
 * the code, and a file for each argument and buffer. Keeps no state. */
#ifndef GPUVET_RECORD_CAPTURE_H
#define GPUVET_RECORD_CAPTURE_H

#include "base/error.h"
#include "base/vec.h"
#include "record/records.h"
#include "types/element.h"

#include <limits.h>

#define CAPTURE_MANIFEST "manifest.json"
#define CAPTURE_SIZES "problem_size"
#define CAPTURE_CODE "code" /* the stem of the code's files */
#define CAPTURE_IN ".in"
#define CAPTURE_OUT ".out"

enum { CAPTURE_FORMAT = 1, CAPTURE_NAME_MAX = 200, CAPTURE_PIECE = 16 << 20 };
enum {
    IMAGE_TYPE,
    IMAGE_ORDER,
    IMAGE_CHANNEL,
    IMAGE_WIDTH,
    IMAGE_HEIGHT,
    IMAGE_DEPTH,
    IMAGE_LAYERS,
    IMAGE_FACTS
};
enum { SAMPLER_NORMALIZED, SAMPLER_ADDRESSING, SAMPLER_FILTER, SAMPLER_FACTS };

/* A case owns its strings. A `file` is a stem, which CAPTURE_IN or CAPTURE_OUT completes. */
typedef struct {
    char *file;
    char *variable;   /* the symbol, if it is one of the module's */
    uint64_t address; /* 0 where there is none */
    uint64_t size;
    uint64_t hash; /* of its input; see capture_hash */
    uint64_t element;
    uint64_t has_output, holds_pointers;
    uint64_t image[IMAGE_FACTS]; /* in OpenCL's terms; all 0 for a buffer */
} CaseBuffer;

typedef struct {
    char *name, *type, *file;
    uint64_t kind;           /* ParameterKind; a pointer into a buffer is PARAMETER_BUFFER */
    uint64_t size;           /* of its bytes, of its local memory, or of its part of the buffer */
    uint64_t buffer, offset; /* from 1, or 0 for a null pointer */
    uint64_t element, is_padded;
    uint64_t sampler[SAMPLER_FACTS];
} CaseArgument;

typedef struct {
    uint64_t format, api;
    char *kernel; /* the symbol */
    char *device;
    char *code, *binary; /* whole names of files, or NULL; a binary is for that device alone */
    char *options;
    char *obstacle;  /* why it cannot be replayed, or NULL */
    uint64_t launch; /* among all of its process's */
    uint64_t number; /* among its kernel's */
    uint64_t dimensions, grid[3], block[3];
    uint64_t global[3], origin[3], free_group; /* OpenCL's */
    uint64_t cluster[3], cooperative, shared;  /* CUDA's */
    uint64_t finished;                         /* the outputs are there */
    VEC(CaseArgument) arguments;
    VEC(CaseBuffer) buffers;
} Case;

void capture_free(Case *launch);
/* A file's name from any text: no slash, no leading dot, nothing that a shell minds. */
void capture_safe_name(const char *text, char out[CAPTURE_NAME_MAX + 1]);
bool capture_path(char path[PATH_MAX], const char *folder, const char *stem, const char *suffix,
                  Error *error);
/* Continues the hash of a file, which starts at 0. All but the last call take whole CAPTURE_PIECEs.
 */
uint64_t capture_hash(uint64_t hash, const void *bytes, size_t size);

/* The first file of a case, by which its folder is known. */
bool capture_write_sizes(const char *folder, const Case *launch, Error *error);
/* Replaces the manifest in one step. */
bool capture_write(const char *folder, const Case *launch, Error *error);

/* capture_read.c, which is not for the agent. The manifest is untrusted: names and indices are
 * checked. The caller calls capture_free either way. */
bool capture_read(const char *folder, Case *out, Error *error);
/* Gives arguments these names, and their files too. A name may be NULL. */
bool capture_rename(const char *folder, const char *const *names, size_t count, Error *error);

/* capture_folders.c */
typedef VEC(char *) CaseFolders;
/* Lists the cases in or below a folder, also damaged ones, with numbers in their natural order. */
bool capture_list(const char *folder, CaseFolders *out, Error *error);
void capture_free_list(CaseFolders *folders);
/* Deletes a case's own files, and then its folder if that is empty. */
void capture_delete(const char *folder);
/* Makes a folder for a capture. Cases in it are deleted if `replace`, and are otherwise an error.
 */
bool capture_prepare(const char *folder, bool replace, Error *error);

#endif
