/* What the files of the analysis share. */
#ifndef GPUVET_ANALYSIS_STATE_H
#define GPUVET_ANALYSIS_STATE_H

#include "analysis/analysis.h"
#include "base/rank.h"

#define UNNAMED_KERNEL "(unnamed kernel)"

typedef struct {
    const TraceListener *listener;
    void *data;
} Listening;

typedef struct {
    const char *folder;
    const Signature *signature;
} Captured;

typedef struct Chronicle Chronicle;

struct Analysis {
    Result result;
    Symbols symbols;
    VEC(void *) blocks;                        /* all that lives as long as the analysis */
    Map strings, findings, leaks, gaps, notes; /* by a hash of what makes two of them the same */
    Map adjustments;
    unsigned frameworks_used, frameworks_reached; /* in the present recording, a bit for each */
    uint64_t objects;                             /* that were ever created */
    VEC(const char *) idle;                       /* for each recording without a stream, why */
    const char *const *command;                   /* of the present recording, or NULL */
    Text suppression_text;                        /* the files, as a recording keeps them */
    Map suppression_files;                        /* by a hash of name and text */
    Map judged; /* findings, by a hash of all that an entry can see of a report */
    VEC(Finding *) suppressed;
    Map kernel_times, holders, unwritten; /* of the profile */
    VEC(Listening) listeners;
    VEC(Captured) captured;
    Map sites, source_lines; /* of a memory trace */
    const WarpListener *warp_listener;
    void *warp_data;
    size_t told_sites;
    Map vm_names;
    Chronicle *chronicle; /* NULL unless a timeline is kept */
    size_t recordings;    /* that have been added */
    Map pointers;         /* the Holders of the present recording */
    bool has_missed;      /* the agent could not see a program */
    bool out_of_memory;
};

typedef struct {
    uint64_t start, end, bias;
    Binary *binary;
} Module;

/* A stack as recorded. Symbols cost time, so `shown` is made when it is first needed. */
typedef struct {
    bool resolved;
    Stack shown;
    size_t count;
    struct {
        Binary *binary;
        uint64_t address;
    } calls[];
} CallStack;

typedef struct {
    Api api;
    const char *symbol, *name, *uncovered;
} KernelInfo;

typedef struct Trace Trace;
typedef struct Memtrace Memtrace;

/* One stream's ids. The maps own their values, except `strings`, `stacks` and `batches`. */
typedef struct {
    Analysis *analysis;
    uint32_t pid;
    size_t index; /* among all that the analysis has met */
    Rank rank;
    Trace *trace;       /* NULL outside a trace */
    Memtrace *memtrace; /* and outside a memory trace */
    bool exited;
    VEC(Module) modules;
    Map strings, stacks, kernels, batches;
    Map objects; /* live ones */
    Map reports; /* the stream's findings */
} Process;

/* store.c. Each notes when memory runs out, and then returns NULL or false. */
static inline bool store_check(Analysis *analysis, bool allocated) {
    analysis->out_of_memory |= !allocated;
    return allocated;
}

/* Zeroed, and freed with the analysis. */
void *store_block(Analysis *analysis, size_t size);
/* A copy that lasts; equal strings get one pointer. NULL for NULL. */
const char *store_string(Analysis *analysis, const char *string);
/* The same, and frees its argument. */
const char *store_adopt(Analysis *analysis, char *string);
const char *store_printf(Analysis *analysis, const char *format, ...) PRINTF_LIKE(2, 3);
/* A map's key, from an array of the numbers that make two entries the same. */
#define STORE_KEY(same) hash_bytes(same, sizeof(same), 0)
/* A new zeroed block, entered in `map`. */
void *store_entry(Analysis *analysis, Map *map, uint64_t key, size_t size);
/* Puts a copy of `value` in a map that owns its values, in place of any earlier one. */
void store_copy(Analysis *analysis, Map *map, uint64_t id, const void *value, size_t size);
/* NULL for an id that the stream never defined, and for an empty string. */
const char *store_string_at(const Process *process, uint32_t id);
/* Adds the rank of a process that has peers. */
void store_rank(const Process *process, Ranks *ranks);
void store_note(Analysis *analysis, NoteKind kind, uint64_t count, const char *text);

/* stacks.c */
void stacks_module(Process *process, const Record *record);
void stacks_define(Process *process, const Record *record);
/* Empty for an id that the stream never defined. */
Stack stacks_get(Process *process, uint32_t id);
/* Whether its innermost frames have debug information. Much quicker than stacks_get. */
bool stacks_has_lines(Process *process, uint32_t id);
/* Takes nvcc's host function for this kernel off the top, and returns it; or NULL. */
const Frame *stacks_pop_kernel(Stack *stack, const KernelInfo *kernel);
/* Equal for stacks that read the same. */
uint64_t stacks_key(const Stack *stack);

/* parameters.c. All but the kernel and the stack may be missing. */
typedef struct {
    const KernelInfo *kernel;
    const Frame *host_function;
    const Stack *stack; /* of its launch */
    const char *file;   /* a place in the kernel */
    uint32_t line;
} ParameterClues;
/* `index` is from 0. NULL if it is not known. */
const char *parameters_name(Analysis *analysis, const ParameterClues *clues, size_t index);

/* trace/ */
typedef void RecordTaker(Process *process, const Record *record);
RecordTaker trace_call, trace_return, trace_signature, trace_launch, trace_view, trace_time,
    trace_captured;
RecordTaker trace_create, trace_release, trace_buffer, trace_copy, trace_memory;
void trace_note(Process *process, NoteKind kind);
/* After each poll of a running program. */
void trace_poll(Process *process);
void trace_end_process(Process *process);
void trace_conclude(Result *result);
void trace_free(Analysis *analysis);

/* memtrace/ */
RecordTaker memtrace_site, memtrace_tally, memtrace_ledger, memtrace_settled;
RecordTaker memtrace_launch, memtrace_warped, memtrace_warps;
void memtrace_end_process(Process *process, const char *stream);
void memtrace_conclude(Analysis *analysis);
void memtrace_free(Analysis *analysis);

/* steps/ */
RecordTaker batches_add, batches_advance;
void batches_end_process(Process *process, const char *stream);
void batches_free(Analysis *analysis);

/* timeline/ */
RecordTaker chronicle_take;
void chronicle_conclude(Chronicle *chronicle);
void chronicle_free(Chronicle *chronicle);

/* findings.c */
const char *findings_variable_name(Analysis *analysis, const char *symbol);
void findings_add(Process *process, const Record *record);
void findings_recount(Process *process, const Record *record);
void findings_add_leak(Analysis *analysis, const Leak *leak);
void findings_count_suppressed(Analysis *analysis);

/* After the last record. */
void findings_add_holders(Process *process);

/* holders.c. Of a finding or a buffer. */
Holders holders_of(const Process *process, bool is_finding, uint64_t id);

/* gaps.c */
void gaps_launch(Process *process, const Record *record);

/* frameworks.c */
void frameworks_module(Analysis *analysis, const char *path);

/* leaks.c */
void leaks_create(Process *process, const Record *record);
void leaks_release(Process *process, const Record *record);
/* Takes a finding of the kind FINDING_LEAK. */
void leaks_add_recorded(Process *process, const RecordFinding *report);
void leaks_collect(Process *process);

#endif
