/* What a live process and a core file both tell of themselves, and the roots that follow from that.
 */
#ifndef GPUVET_SCAN_LAYOUT_H
#define GPUVET_SCAN_LAYOUT_H

#include "record/snapshot.h"

#include <sys/procfs.h>

typedef struct {
    ScanRange range;
    uint64_t offset; /* in its file */
    char *path; /* owned; NULL if it is anonymous, and in brackets if the kernel has named it */
    bool is_readable, is_writable, is_code;
} Mapping;

typedef struct {
    uint32_t id;
    bool has_registers;
    elf_gregset_t registers;
    uint64_t stack, local; /* its stack pointer and its thread pointer; 0 if they are not known */
} ThreadState;

/* Mappings are in order. Threads are in that of their ids, from the first thread's on. */
typedef struct {
    VEC(Mapping) mappings;
    VEC(ThreadState) threads;
    uint64_t stack_mark, program_headers; /* the auxiliary vector's AT_RANDOM and AT_PHDR */
} Layout;

void layout_take_registers(ThreadState *thread, const elf_gregset_t registers);
void layout_take_vector(Layout *layout, Span auxiliary);
/* Adds the ranges, heaps and roots to a snapshot whose memory can be read. */
void layout_apply(Layout *layout, Snapshot *snapshot);
void layout_free(Layout *layout);

/* Opens a snapshot or an ELF core file. The caller frees it even on failure. */
bool layout_open(const char *path, Snapshot *out, Error *error);
/* core.c */
bool core_load(Snapshot *snapshot, const char *path, Error *error);

#endif
