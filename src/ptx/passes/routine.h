/* What the files of the bounds pass share. Everything lives in the module's arena, and failures
 * end in arena_fail. Operands of emitted code are strings: registers or numbers. */
#ifndef GPUVET_PTX_PASSES_ROUTINE_H
#define GPUVET_PTX_PASSES_ROUTINE_H

#include "ptx/origin.h"
#include "ptx/passes/bounds.h"

#include <inttypes.h>

#define HIDDEN "__gpuvet_hidden"
#define HIDDEN_MEMORY "the driver's or another block's memory"
#define FRAME "__gpuvet_frame"
#define OPERAND_AT(nth, field)                                                                     \
    (offsetof(GvFrame, operands) + (nth) * sizeof(GvOperands) + offsetof(GvOperands, field))

typedef struct Routine Routine;
typedef const char *Operand;

/* As GvBounds. */
typedef struct {
    Operand lo, hi;
} Bounds;

/* Bounds within shared or local memory, in 32 bits. The size is 0 if they lie elsewhere. */
typedef struct {
    Operand start, size;
} Window;

/* The bounds of one origin while the code runs. */
typedef struct {
    Routine *routine;
    PtxOrigin *origin;
    int slot;        /* in the hidden parameter, or -1 */
    Bounds held;     /* registers, for an origin that has no slot and is no variable */
    Bounds incoming; /* a phi's next bounds, set where each predecessor ends */
    Operand seed;    /* a copy of the pointer to look up, or of the predicate that selects */
    bool wants_window[2];
    Window windows[2]; /* a function's slot as shared and as local addresses */
    bool returned;     /* the callee hands the bounds back */
    bool pending;      /* the seed is set, and `held` not yet */
} Shadow;

/* An access that needs a check. */
typedef struct {
    PtxStatement *statement;
    PtxAccess access;
    PtxOrigin *origin; /* NULL if it is not known */
    PtxValue *base;    /* NULL if the address is a variable's name or a number */
    int64_t offset;
    uint64_t site;
    unsigned group;  /* in its run */
    bool hoisted;    /* the check before its loop covers it */
    bool is_proven;  /* in the copy of its function that is being written */
    bool is_claimed; /* by the proof for a launch */
} Check;

/* An access that a memory trace counts. */
typedef struct {
    Check check;
    uint32_t word;           /* a generic address has three places, from this one on */
    uint32_t spaces;         /* a bit for each that is wanted */
    uint32_t lanes;          /* that give an address, if not all do */
    Operand address, wanted; /* while it is emitted; the second has `spaces` if it happens */
} Probe;

typedef enum { PRODUCT_LEFT, PRODUCT_REPEATED, PRODUCT_PINNED } ProductPlan;

/* What the pass has to say about one statement. */
typedef struct {
    Check *checks;
    Probe *probes;
    unsigned check_count, probe_count;
    bool keeps;                           /* it may store a pointer to a shared or local array */
    uint32_t earliest, natural, position; /* in the schedule */
    Operand *saved;                       /* by token: copies of operands, for emitting it later */
    ProductPlan product;
    uint32_t additions; /* that use the product */
    bool outdone;       /* some of them do not fuse it */
    bool fuses[2];      /* an addition's operands that are computed again */
    Operand repeated;   /* its result, as it was computed again */
    uint32_t epoch;     /* and when that was */
} Note;

typedef struct {
    Routine *caller;
    PtxStatement *statement;
} Call;

typedef struct {
    const char *name;
    uint32_t count;
} Tally;
typedef VEC(Tally) Tallies;

enum { DEEPEST_DETOUR = 6 };

typedef struct {
    PtxModule module;
    Arena *arena;
    const BoundsOptions *options;
    Manifest *manifest;
    VEC(Shadow *) shadows; /* the ones that are wanted, in the order found */
    uint32_t *file_names;  /* manifest strings, by the place in module.files */
    bool uses_heap, frees;
    uint32_t kernel_count;
    unsigned pasted_probes;
    bool may_add_registers;
    /* A call that follows the ABI makes ptxas serialise all wgmma in its kernel. Without one it
     * obeys setmaxnreg, which may leave the routine too few registers. */
    bool calls_by_name;
    uint64_t proof_work;
    VEC(GvCheck) requests;
    Text items;                 /* all that follows the head of the module */
    Text lines[DEEPEST_DETOUR]; /* the routine's body, and the detours that are being written */
    unsigned depth;
    Text cold; /* finished detours */
} Pass;

typedef enum { WIDTH_1, WIDTH_16, WIDTH_32, WIDTH_64, WIDTH_COUNT } Width;

/* A kernel or function with a body. */
struct Routine {
    Pass *pass;
    Arena *arena;
    PtxFunction *function;
    const char *refusal;
    uint32_t kernel_number; /* in the manifest, from 1 */
    Note *notes;            /* by statement */
    bool *wide;             /* by symbol: a result that has grown to hold bounds */
    VEC(Shadow *) slots, looked_up;
    unsigned room;          /* for slots */
    unsigned old_registers; /* of a kernel, or 0 */
    bool returns_bounds;
    VEC(Call) callers;
    VEC(Routine *) callees;
    bool calls_indirectly;
    bool lists; /* an OpenCL kernel that makes a GvList */
    bool frees; /* itself, or in a function that it calls */
    bool in_proven_copy;
    ManifestOutline outline;
    Tallies uncovered;
    uint32_t covered;
    const Routine *visitor;
    size_t finished_callees;

    uint32_t first_probe, probe_count, instructions;
    bool pastes;
    bool may_be_apart; /* so `present` must be set anew */

    uint32_t registers[WIDTH_COUNT], labels;
    VEC(const PtxSymbol *) unusual; /* the models of our registers that have none of those widths */
    uint32_t epoch; /* counts the places across which ptxas does not fuse a product */
    Operand stamp, stale, salt;

    Operand watch, sheet, is_watched;
    struct Junction *junctions;
    Operand present;
    VEC(const Probe *) models; /* of the block that is being surveyed */
    size_t frame_size;
    VEC(Shadow *) pending;
    VEC(PtxStatement *) arguments; /* st.param, held back until their call */
    size_t *cold_at_scope;
    struct Schedule *schedule;
};

static inline Routine *routine_of(const PtxSymbol *symbol) {
    return symbol && symbol->kind == SYMBOL_FUNCTION && symbol->function ? symbol->function->pass
                                                                         : NULL;
}

static inline void spend(const Routine *routine, uint64_t steps) {
    ptx_spend(&routine->pass->module, steps);
}

static inline Note *note_of(const Routine *routine, const PtxStatement *statement) {
    return &routine->notes[statement - routine->function->statements.items];
}

/* Which copy of a block is being written. */
typedef enum {
    COPY_ONLY,
    COPY_FAST, /* of a loop whose range was checked before it */
    COPY_SLOW, /* of a loop whose range check failed */
} Copy;

#define EACH_CHECK(check, note, copy)                                                              \
    for (Check *check = (note)->checks; check && check < (note)->checks + (note)->check_count;     \
         check++)                                                                                  \
        if (check_applies(check, copy))

static inline bool check_applies(const Check *check, Copy copy) {
    return !check->is_proven && (!check->hoisted || copy != COPY_FAST);
}

/* emit.c: text. */
void emit(Routine *routine, const char *format, ...) PRINTF_LIKE(2, 3);
/* Emits "opcode result, operands;" and returns the new register. */
Operand emit_value(Routine *routine, unsigned bits, const char *opcode, const char *format, ...)
    PRINTF_LIKE(4, 5);
Operand emit_register(Routine *routine, unsigned bits);
Operand emit_number(Routine *routine, int64_t number);
Operand emit_name(Routine *routine, const PtxSymbol *symbol);
Operand emit_plus(Routine *routine, unsigned bits, Operand operand, int64_t number);
Operand emit_resized(Routine *routine, Operand operand, unsigned from, unsigned to);
/* a || b, where either may be NULL for false. */
Operand emit_either(Routine *routine, Operand a, Operand b);
/* `so_far`, which may be NULL, or the comparison. `test` is like "lt", and `type` like "s64". */
Operand emit_or_if(Routine *routine, Operand so_far, const char *test, const char *type, Operand a,
                   Operand b);
/* A predicate for "the statement runs"; NULL if it always does. */
Operand emit_runs(Routine *routine, const PtxStatement *statement);
Operand emit_new_label(Routine *routine);
void emit_label(Routine *routine, Operand label);
/* Branches to a new detour if `condition` holds, and goes on writing there until emit_return. */
void emit_detour(Routine *routine, Operand condition);
void emit_return(Routine *routine, Operand label);
/* A place for each token of a statement, to give it another name. */
Operand *emit_names(Routine *routine, const PtxStatement *statement);
/* Part of a statement, with no end of line. `names` may be NULL, and so may each of them. */
void emit_tokens(Routine *routine, const PtxStatement *statement, const PtxToken *first,
                 const PtxToken *end, const Operand *names);
void emit_statement(Routine *routine, const PtxStatement *statement, const Operand *names);
/* Copies the operands that could change, and returns the names that the statement then has. */
const Operand *emit_saved_operands(Routine *routine, const PtxStatement *statement);
Text *emit_text(const Routine *routine);

/* survey.c: finds the accesses and calls. */
void survey_routine(Routine *routine);
/* Adds a name to the manifest's strings. */
uint32_t survey_name(Routine *routine, const PtxSymbol *symbol);
/* Where a statement is in the source, and what it reaches. */
ManifestSite survey_place(Routine *routine, const PtxStatement *statement, const PtxOrigin *origin);
/* Counts something that no check covers. */
void survey_uncovered(Routine *routine, const char *name);
/* A new site word for a statement, without size or kind. */
uint64_t survey_site(Routine *routine, const PtxStatement *statement, const PtxOrigin *origin);
/* Whether a fault here is better blamed on the line that called this function. */
bool survey_blames_caller(const Routine *routine, const PtxStatement *statement);
/* Fills in what a kernel, with all that it calls, leaves uncovered. */
void survey_coverage(Routine *kernel, ManifestKernel *out);
bool survey_recursion(Pass *pass);

/* demand.c: finds the origins whose bounds are needed, across functions. */
void demand_all(Pass *pass);
void demand_value(Routine *routine, const PtxValue *value);
/* The origin whose bounds a loaded pointer is likely to share, or NULL. */
PtxOrigin *demand_hint(const Routine *routine, const PtxOrigin *loaded);
/* The register that a call stores for a slot of its callee, or NULL. */
const PtxToken *demand_argument(const PtxStatement *call, const PtxOrigin *parameter,
                                PtxStatement **store);
/* The register that a statement stores as its function's result, or NULL. */
const PtxToken *demand_result(const Routine *routine, const PtxStatement *statement);

/* proofs.c: once the slots are known, marks the checks that proofs make needless. */
void proofs_plan(Routine *routine);

/* runtime.c: the hidden parameter and the device's routines. */
extern const char bounds_runtime[], opencl_runtime[], heap_runtime[]; /* their PTX */
void runtime_prologue(Routine *routine);
/* Goes to the label if the launch's proof holds. */
void runtime_choose_copy(Routine *routine, Operand proven);
Operand runtime_field(Routine *routine, size_t offset);
Operand runtime_state(Routine *routine);
/* Before a call of a rewritten function, which takes the state and the stamp from the frame. */
void runtime_lend_frame(Routine *routine);
/* The local address of a GvFrame with room for some operands. */
Operand runtime_frame(Routine *routine, size_t operand_count);
/* GvHidden.link, for the function that a statement calls. */
Operand runtime_link(Routine *routine, const PtxStatement *call);
void runtime_store(Routine *routine, Operand frame, size_t offset, unsigned bits, Operand value);
Operand runtime_load(Routine *routine, Operand frame, size_t offset, unsigned bits);
void runtime_request(Routine *routine, const PtxStatement *statement, GvCheck request);
/* Has the requests from `first_request` on answered, and returns the routine's result. */
Operand runtime_call(Routine *routine, Operand frame, size_t first_request);
/* Writes the routine and the requests, for the head of the module. */
void runtime_define(const Pass *pass, Text *out);
/* Sets `out` to the bounds of the buffer at `pointer`. `hint` may be NULL. */
void runtime_lookup(Routine *routine, const PtxStatement *statement, Operand pointer,
                    const Bounds *hint, Bounds out);
/* Has later lookups of a pointer into shared or local memory give these bounds. */
void runtime_keep(Routine *routine, const PtxStatement *statement, Operand pointer, Bounds bounds);

/* shadow.c: bounds that follow their pointers. */
Bounds shadow_registers(Routine *routine);
Bounds shadow_bounds(Routine *routine, const PtxOrigin *origin);
/* Empty for a value of unknown origin. */
Bounds shadow_value_bounds(Routine *routine, const PtxValue *value);
/* Whether the origin's bounds are in the hidden parameter. */
bool shadow_has_slot(const PtxOrigin *origin);
/* A kernel argument's bounds as they were captured; routine->stale says if they still hold. */
Bounds shadow_frozen(Routine *routine, const PtxOrigin *origin);
/* The bounds of a pointer that leaves the function. */
Bounds shadow_passed(Routine *routine, const PtxStatement *statement, const PtxValue *value,
                     Operand name);
Operand shadow_generic(Routine *routine, PtxSpace space, Operand address);
Operand shadow_parameter(Routine *routine, const PtxOrigin *parameter);
/* An array's size, in 32 bits, and its first byte as an address in its own space. */
Operand shadow_size(Routine *routine, const PtxOrigin *variable);
Operand shadow_start(Routine *routine, const PtxOrigin *variable, unsigned bits);
/* NULL unless it is a function's argument, and the space is shared or local. */
const Window *shadow_window(const PtxOrigin *origin, PtxSpace space);
void shadow_prologue(Routine *routine);
void shadow_enter(Routine *routine, const PtxBlock *block);
/* After a statement: copies what its results' bounds will be made from. */
void shadow_note(Routine *routine, const PtxStatement *statement);
void shadow_settle(Routine *routine);
void shadow_leave(Routine *routine, const PtxBlock *block);

/* stored.c: pointers to shared and local arrays that go through memory. */
void stored_plan(Pass *pass);
/* Whether stored_keep must come before this statement. */
bool stored_is_kept(const Routine *routine, const PtxStatement *store);
void stored_keep(Routine *routine, const PtxStatement *store);

/* opencl.c: what differs in a module from OpenCL. */
void opencl_review(Pass *pass);
ManifestPointer opencl_pointer_kind(const Pass *pass, const PtxSymbol *parameter);
/* Once all else is demanded: decides which kernels list their arguments, and demands those. */
void opencl_plan(Pass *pass);
/* Whether it is a kernel's argument in local memory, which is checked like a shared array. */
bool opencl_is_array(const PtxOrigin *origin);
/* The bounds of a kernel's argument, from those in its slot. */
Bounds opencl_bounds(Routine *routine, const PtxOrigin *parameter, Bounds slot);
void opencl_prologue(Routine *routine);

/* probes.c: a memory trace's code. Functions are surveyed before kernels. */
extern const char totals_runtime[], full_runtime[];
extern const char start_pasted[], global_pasted[], shared_pasted[], constant_pasted[];
void probes_survey(Routine *routine, PtxStatement *statement);
void probes_prologue(Routine *routine);
void probes_before(Routine *routine, const PtxStatement *statement);
void probes_after(Routine *routine, const PtxStatement *statement);
void probes_define(const Pass *pass, Text *out);

/* joins.c: the lanes of a traced warp that are together. Without a plan nothing is emitted. */
void joins_plan(Routine *routine);
Operand joins_present(Routine *routine);
/* Whether an instruction may hold up some lanes until others have gone on. */
bool joins_may_wait(const PtxStatement *statement);
/* Whether it may wait in a loop for another block; a function, in its caller's. */
bool joins_may_spin(const PtxFunction *function);
void joins_enter(Routine *routine, const PtxBlock *block);
/* Before a block's tail; and before each jump in it, and with NULL after them. */
void joins_branch(Routine *routine, const PtxBlock *block);
void joins_leave(Routine *routine, const PtxBlock *block, const PtxStatement *jump);

/* heap.c */
void heap_plan(Pass *pass);
void heap_after(Routine *routine, const PtxStatement *statement);

/* guard.c: quick checks. A group is the accesses at constant offsets from one base. */
typedef struct {
    const Check *check; /* the first of them */
    int64_t min, end;
    uint32_t align;
    int64_t aligned_offset;
} Group;
typedef VEC(Group) Groups;

/* A zeroed guard passes. */
typedef struct {
    Operand fails, stray_bits;
    bool has_stale;
} Guard;

/* The group that could take a check, or NULL. */
Group *guard_group_for(const Groups *groups, const Check *check);
void guard_add(Routine *routine, Groups *groups, Check *check);
/* A predicate for "the access happens"; NULL if it always does. */
Operand guard_condition(Routine *routine, const Check *check);
/* The width of a check's base. */
unsigned guard_base_bits(const Check *check);
/* The register or the address that a check's offset is added to. */
Operand guard_base(Routine *routine, const Check *check);
/* Whether the group is checked on 32-bit offsets. */
bool guard_is_narrow(const Group *group);
void guard_range(Routine *routine, Guard *guard, const Group *group, Operand base);
void guard_alignment(Routine *routine, Guard *guard, const Group *group, Operand word,
                     int64_t offset);
/* A predicate for "some check failed". */
Operand guard_finish(Routine *routine, Guard *guard);
Operand guard_groups(Routine *routine, const Groups *groups);

/* schedule.c: orders straight-line code into runs. A run's setup comes before its guard, and its
 * body, which has the accesses, after it. */
typedef struct {
    VEC(PtxStatement *) setup, body;
    Groups groups;
    const PtxStatement *latest;
    unsigned check_count;
    bool has_later;
} Run;
typedef VEC(Run) Runs;
Runs schedule_runs(Routine *routine, PtxStatement *first, PtxStatement *end, Copy copy);

/* precise.c: the slow copy of a run's body. */
typedef struct {
    Copy copy;
    Operand frame, allowed;
    unsigned answered;
} Precise;
/* Has every access of the run judged. */
Precise precise_begin(Routine *routine, const Run *run, Copy copy);
/* Emits a statement, to be skipped if its access is not allowed. False if it has no check. */
bool precise_statement(Routine *routine, Precise *precise, const PtxStatement *statement);

/* blocks.c: the function's body. */
void blocks_emit(Routine *routine);
/* Whether runs must end here, since the statement cannot be moved or copied. */
bool blocks_is_boundary(const Routine *routine, const PtxStatement *statement);

/* loops.c: emits the check of a loop's whole range, and returns a predicate for its failure; or
 * emits nothing and returns NULL. */
Operand loops_check(Routine *routine, const PtxBlock *block);

/* fusion.c: keeps ptxas fusing the same products. */
void fusion_plan(Routine *routine);
/* Repeats the products that a statement adds, and returns the names to emit it with, or NULL. */
const Operand *fusion_names(Routine *routine, const PtxStatement *statement);

/* calls.c: the hidden parameter in signatures and calls. */
void calls_signature(const PtxFunction *function, Text *out);
/* Emits a statement if it has to do with calls. */
bool calls_statement(Routine *routine, PtxStatement *statement);
void calls_flush(Routine *routine);

#endif
