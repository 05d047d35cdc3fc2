/* gpuvet-spir: compiles OpenCL C, and adds a check to each access. It is a program of its own, so
 * that its LLVM never meets a driver's. Any failure ends it, with the cause on standard error.
 *
 * Each kernel has all that it calls inlined. Beside each pointer then goes its *shadow*: its offset
 * in its origin, the origin's size, and the origin's number. Those are plain integers, so no
 * array's address is taken, and the driver's optimiser removes each check that it can prove. */
#ifndef GPUVET_SPIR_SPIR_H
#define GPUVET_SPIR_SPIR_H

#include "base/map.h"
#include "manifest/manifest.h"

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>

typedef LLVMValueRef Value;
typedef VEC(Value) Values;

enum { SPIR_PRIVATE, SPIR_GLOBAL, SPIR_CONSTANT, SPIR_LOCAL, SPIR_GENERIC };

typedef struct {
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMTargetDataRef layout;
    LLVMBuilderRef builder;
    LLVMTypeRef i32, i64;
    Manifest manifest;
    unsigned long pocl;     /* PoCL's major version, or 0 */
    unsigned long widest;   /* the bytes in one of its host's vector registers */
    Map strings;            /* of the manifest, by their hash */
    const Probing *probing; /* NULL for checks */
} Unit;

typedef struct {
    Value offset, size, origin;
} Shadow;

/* A kernel. After its own parameters come a ulong4 with the fields of GvSpirHead, and one with
 * those of GvSpirBounds for each pointer. */
typedef struct {
    Unit *unit;
    Value function;
    unsigned own_count;
    Value body; /* the first instruction after the prologue */
    Map shadows;
    Values phis;      /* whose shadows have no inputs yet */
    bool has_unknown; /* some shadow may have no origin */
    Text uncovered;
} Routine;

typedef struct {
    Value pointer;
    Value extra, size; /* the access starts `extra` bytes after the pointer */
    enum GvAccess kind;
} Access;

typedef struct {
    Access accesses[2];
    unsigned count;
    Value amount; /* for a group's copy, which cannot be left out: the count to set to 0 */
} Accesses;

_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1, 2);
#define PUSH(vec, ...) (vec_push(vec, __VA_ARGS__) ? (void)0 : fail("out of memory"))

#define EACH_FUNCTION(function, module)                                                            \
    for (Value function = LLVMGetFirstFunction(module); function;                                  \
         (function) = LLVMGetNextFunction(function))
#define EACH_BLOCK(block, function)                                                                \
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;                        \
         (block) = LLVMGetNextBasicBlock(block))
#define EACH_INSTRUCTION(instruction, block)                                                       \
    for (Value instruction = LLVMGetFirstInstruction(block); instruction;                          \
         (instruction) = LLVMGetNextInstruction(instruction))

/* compile.c. Each reads a row of parts; main.c lists them. */
void compile_source(Span request, Text *out);
void compile_to_spirv(const char *version, Text *code);

/* values.c */
const char *value_name(Value value);
Value value_number(const Unit *unit, uint64_t number);
/* Of an instruction or a constant expression; else 0. */
LLVMOpcode value_opcode(Value value);
/* A pointer to memory, and not an image, a sampler or the like. */
bool value_is_pointer(Value value);
unsigned value_space(Value pointer);
/* The same as a GvSpace, or GV_ANY_SPACE. */
unsigned value_origin_space(Value pointer);
uint64_t value_type_size(const Unit *unit, LLVMTypeRef type);
/* The function that an instruction calls, or NULL. */
Value value_callee(Value instruction);
bool value_is_barrier(Value instruction);
/* A built-in's name without its mangling. */
Span value_plain_name(Value function);
Value value_call(const Unit *unit, Value function, Value *arguments, unsigned count);
unsigned value_attribute_kind(const char *name);
/* The type of a parameter that is passed by value, or NULL. */
LLVMTypeRef value_byval_type(Value function, unsigned index);
uint32_t value_string(Unit *unit, Span text);
/* Its file and line. */
ManifestSite value_place(Unit *unit, Value instruction);
/* What the source calls a variable. */
Span value_source_name(Value variable);

/* module.c */
void module_link(Unit *unit, Span bitcode);
void module_run(const Unit *unit, const char *passes);
/* Replaces each kernel by one with the hidden parameters and with no calls but to built-ins. */
void module_flatten(Unit *unit, Values *kernels);
/* Gives the entry block over to the variables and a prologue, and returns the end of that. */
Value module_open_prologue(const Unit *unit, Value function);
/* A function of the runtime that has been linked in. */
Value module_runtime(const Unit *unit, const char *name);
void module_finish(const Unit *unit);

/* shadows.c */
void shadows_of_parameters(Routine *routine);
/* It may move the builder. */
Shadow shadow_of(Routine *routine, Value pointer);
/* Call before any block is split. */
void shadows_complete(Routine *routine);
Value shadow_hidden(const Routine *routine, unsigned nth, size_t offset);

/* accesses.c. Counts what it cannot describe as uncovered. */
Accesses accesses_of(Routine *routine, Value instruction);

/* list.c. Fills a private array of GvListed before the kernel's body. */
Value list_origins(Routine *routine, unsigned *count);

/* pocl.c */
void pocl_review(Unit *unit, Value kernel, ManifestKernel *described);
void pocl_mend(const Unit *unit);

/* joins.c. Keeps an optimiser from merging the places where a kernel's branches meet. */
void joins_keep(const Unit *unit, Value function);

/* constants.c. Turns each constant that names local arrays more than once into instructions. */
void constants_spell_out(const Unit *unit, Value function);

/* order.c. The blocks that can run, each before those that it leads to, with each loop's together.
 */
typedef struct {
    LLVMBasicBlockRef block;
    unsigned depth;  /* loops that hold it */
    size_t loop_end; /* if it heads one: the place after that loop's last block; else 0 */
} Ordered;
typedef VEC(Ordered) Order;
Order order_blocks(Value function);

/* probes.c: a memory trace's code. */
void probes_add(Unit *unit, Value function, ManifestKernel *described);

/* checks.c */
void checks_add(Unit *unit, Value function, ManifestKernel *described);

#endif
