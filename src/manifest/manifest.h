/* A rewritten module, and what the host must know to launch its kernels and read their reports.
 * Strings are offsets into `strings`, where 0 is the empty string. */
#ifndef GPUVET_MANIFEST_MANIFEST_H
#define GPUVET_MANIFEST_MANIFEST_H

#include "base/cache.h"
#include "base/vec.h"
#include "gpuvet/abi.h"
#include "proof/proof.h"

/* Eight bytes of a parameter, whose bounds the host passes in the hidden parameter. */
typedef struct {
    uint32_t parameter, offset;
} ManifestSlot;

/* In OpenCL. In SPIR each pointer has a hidden parameter of its own. */
typedef enum { POINTER_NONE, POINTER_TO_BUFFER, POINTER_TO_GROUP } ManifestPointer;

typedef struct {
    uint32_t offset, size; /* in PTX */
    ManifestPointer pointer;
} ManifestParameter;

/* The steps of the proof for a launch. A kernel that has some takes one more slot, and runs with
 * fewer checks if its first word is not 0. */
typedef struct {
    uint32_t first, count;
    uint32_t block[3]; /* the size that the kernel demands, or 0 */
} ManifestOutline;

typedef struct {
    uint32_t name;
    uint32_t refusal;   /* why it is left as it was, without a hidden parameter */
    uint32_t uncovered; /* as "tex 2, mbarrier 1", with the functions that it calls */
    uint32_t covered;   /* accesses that are checked or proven, likewise */
    uint32_t first_parameter, parameter_count;
    uint32_t looks_up; /* in OpenCL: it lists its buffers, and wants the table of SVM blocks */
    uint32_t first_probe, probe_count; /* its own, in a memory trace */
    uint32_t registers;                /* as it was, or 0 */
    ManifestOutline outline;
    uint32_t slot_count;
    ManifestSlot slots[GV_MOST_SLOTS];
} ManifestKernel;

typedef struct {
    uint32_t file, line;
    uint32_t variable; /* the name of the array that it reaches, if the code says */
    uint32_t argument; /* the kernel's argument that it goes through, from 1; or 0 */
    uint32_t kernel;   /* the kernel whose own code it is in, from 1; or 0 */
} ManifestSite;

/* A site of a memory trace. On a kernel's sheet the functions' come first, and then its own. */
typedef struct {
    ManifestSite site;
    uint32_t function;    /* the name of the one that it is in, unless that is a kernel */
    uint32_t instruction; /* among the accesses of that or of its kernel, from 0 */
    uint32_t text;        /* the instruction as it is written */
    uint32_t width;
    uint16_t space, access; /* GvSpace and GvAccess */
    uint32_t model;         /* how many places before it the site is that counts for it too */
} ManifestProbe;

/* A zeroed manifest is empty. */
typedef struct {
    Text code, strings;
    VEC(ManifestKernel) kernels;
    VEC(ManifestParameter) parameters;
    VEC(ManifestSite) sites;
    VEC(ManifestProbe) probes;
    VEC(ProofStep) steps;
    /* Names: in PTX of the variables in global and constant memory, in SPIR of the origins. */
    VEC(uint32_t) variables;
    struct {
        uint32_t tag; /* the module's bits in a site word */
        uint32_t uses_heap;
        uint32_t function_probes;
        uint32_t recurses; /* so the driver cannot know how much stack it needs */
    } facts;
} Manifest;

/* What a pass adds in place of checks, for a memory trace. */
typedef struct {
    uint32_t sends;  /* the full trace */
    uint32_t spaces; /* a bit for each GvSpace */
    uint32_t first_instruction, last_instruction;
} Probing;

static inline bool probing_wants(const Probing *probing, uint32_t instruction, unsigned space) {
    return probing->spaces >> space & 1 && instruction >= probing->first_instruction &&
           instruction <= probing->last_instruction;
}

static inline const char *manifest_string(const Manifest *manifest, uint32_t offset) {
    return manifest->strings.data + offset;
}

uint32_t manifest_add_string(Manifest *manifest, Span string);
/* The bytes are private to one build of gpuvet. */
void manifest_save(const Manifest *manifest, Text *out);
/* Reads what manifest_save wrote into a zeroed manifest. */
bool manifest_load(Manifest *manifest, Span saved);
/* The same through the disk cache. A miss leaves the manifest zeroed. */
void manifest_remember(const Manifest *manifest, const CacheKey *key);
bool manifest_recall(Manifest *manifest, const CacheKey *key);
/* NULL if there is none of that name. */
const ManifestKernel *manifest_kernel(const Manifest *manifest, const char *name);
void manifest_free(Manifest *manifest);

#endif
