/* A parsed PTX module. Everything in it lives in the module's arena, and tokens point into the
 * source text, which must outlive it. One thread at a time may use a module. */
#ifndef GPUVET_PTX_MODULE_H
#define GPUVET_PTX_MODULE_H

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"
#include "ptx/opcode.h"

typedef struct PtxBlock PtxBlock;
typedef struct PtxFunction PtxFunction;
typedef struct PtxOrigin PtxOrigin;
typedef struct PtxStatement PtxStatement;
typedef struct PtxSymbol PtxSymbol;
typedef struct PtxValue PtxValue;

typedef enum {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_DOTTED, /* a directive, a modifier or a component: ".global", ".x" */
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_PUNCT,
    TOKEN_SECTION, /* the whole body of a debug section */
} PtxTokenKind;

typedef struct {
    const char *text;
    uint32_t size;
    PtxTokenKind kind;
    PtxSymbol *symbol; /* what a name stands for */
    PtxValue *value;   /* what a register holds here; set by ptx_ssa */
} PtxToken;

typedef enum {
    PTX_GENERIC,
    PTX_GLOBAL,
    PTX_SHARED,
    PTX_LOCAL,
    PTX_CONST,
    PTX_PARAM,
    PTX_OPAQUE, /* textures, samplers, surfaces */
} PtxSpace;

typedef enum { SYMBOL_REGISTER, SYMBOL_VARIABLE, SYMBOL_FUNCTION, SYMBOL_LABEL } PtxSymbolKind;

struct PtxSymbol {
    PtxSymbolKind kind;
    Span name;
    uint32_t id;                     /* among the function's symbols */
    uint32_t scope;                  /* 0 in the module, 1 in a function, more in nested braces */
    const PtxToken *first, *name_at; /* the declaration, up to its name */
    uint32_t bits;                   /* of one element; 1 for a predicate */
    uint64_t size, align;            /* in bytes; size is 0 for "[]" */
    uint64_t range;                  /* N in "%r<N>" */
    PtxSpace space, target;          /* its own, and for a .ptr that of what it points to */
    bool is_extern, is_pointer, is_vector;
    int parameter;         /* its place among the function's parameters, or -1 */
    PtxFunction *function; /* the definition, for a function that has one */
    bool address_taken;    /* a function that is named outside a call */
    bool jumped_to;        /* a label */
    PtxStatement *at;      /* a label's place */
    uint32_t writes;       /* statements that write a register */
};

typedef enum {
    OPERAND_OTHER,
    OPERAND_REGISTER,
    OPERAND_NUMBER,  /* an integer, in `offset` */
    OPERAND_SYMBOL,  /* a variable, function or label, plus `offset` */
    OPERAND_SPECIAL, /* %tid.x and the like */
    OPERAND_ADDRESS, /* [base + offset]; base is NULL for an absolute address */
    OPERAND_LIST,    /* {a, b}, (a, b) or a|b */
} PtxOperandKind;

typedef struct {
    PtxOperandKind kind;
    PtxToken *first, *end, *base;
    int64_t offset;
} PtxOperand;

typedef struct PtxLocation {
    uint32_t file, line;
    const struct PtxLocation *inlined_at;
} PtxLocation;

typedef enum {
    STATEMENT_INSTRUCTION,
    STATEMENT_LABEL,
    STATEMENT_OPEN,
    STATEMENT_CLOSE,
    STATEMENT_REGISTERS,
    STATEMENT_VARIABLES,
    STATEMENT_LOCATION,
    STATEMENT_PRAGMA,
    STATEMENT_PROTOTYPE, /* label: .callprototype ... */
    STATEMENT_TARGETS,   /* label: .branchtargets or .calltargets ... */
} PtxStatementKind;

struct PtxStatement {
    PtxStatementKind kind;
    PtxToken *first, *end;
    uint32_t scope; /* for a brace, the scope that it opens or closes */
    PtxToken *guard;
    bool guard_negated;
    PtxToken *name, *modifiers_end; /* the modifiers follow the opcode's name */
    const PtxOpcode *opcode;
    PtxOperand *operands;
    uint32_t operand_count;
    const PtxLocation *location;
    PtxFunction *signature; /* of a prototype */
    PtxBlock *block;        /* set by ptx_flow */
};

typedef struct {
    uint32_t parent;
    bool declares; /* more than registers and labels, so its braces matter */
} PtxScope;

typedef VEC(PtxSymbol *) PtxSymbols;

/* A definition, a declaration or a call prototype. */
struct PtxFunction {
    PtxSymbol *symbol;
    bool is_kernel;
    PtxSymbols results, parameters;
    PtxToken *first;
    PtxToken *results_open, *results_close; /* NULL without results */
    PtxToken *parameters_close;             /* NULL without a list */
    PtxToken *directives;                   /* what follows the list, or the name */
    PtxToken *body;                         /* its opening brace, or the final semicolon */
    PtxToken *end;
    bool has_body;
    VEC(PtxStatement) statements;
    VEC(PtxScope) scopes;
    PtxSymbols symbols;

    VEC(PtxBlock *) blocks; /* in the order of the text; set by ptx_flow */
    VEC(PtxBlock *) order;  /* the reachable ones, in reverse postorder */
    VEC(PtxValue *) values; /* set by ptx_ssa, each after the values that it is computed from */
    struct PtxTrace *trace; /* set by ptx_origins */
    void *pass;             /* for the pass at work */
};

typedef struct {
    PtxToken *first, *end;
    PtxFunction *function; /* NULL for a directive or a variable */
} PtxItem;

typedef struct {
    uint32_t number;
    Span path; /* as written between the quotes */
} PtxFile;

typedef struct {
    Arena arena;
    Span source;
    VEC(PtxToken) tokens; /* on the heap */
    Map names;            /* by scope and name */
    VEC(PtxItem) items;
    VEC(PtxFunction *) functions; /* those with a body */
    PtxSymbols variables;
    VEC(PtxFile) files;
    unsigned version; /* 90 for 9.0 */
    unsigned target;  /* 90 for sm_90a */
    bool debug, is_64_bit;
    bool is_opencl;      /* set by the caller */
    uint64_t steps_left; /* see ptx_spend */
    const char *task;    /* that they are spent on: "following its control flow" */
} PtxModule;

_Noreturn void ptx_give_up(PtxModule *module);

/* Work and memory that can grow faster than the text are counted, so that no module can hold up the
 * program. A step is a few nanoseconds, or a byte. Fails through the arena. */
static inline void ptx_spend(PtxModule *module, uint64_t steps) {
    if (steps > module->steps_left)
        ptx_give_up(module);
    module->steps_left -= steps;
}

/* The steps for a look at one statement or value. */
enum { PTX_VISIT = 16 };

/* Parses into a zeroed module. Call ptx_free whether it succeeds or not. */
bool ptx_parse(PtxModule *module, Span source, Error *error);
void ptx_free(PtxModule *module);
/* Writes the module back from its items and statements; the result equals the source. */
void ptx_print(const PtxModule *module, Text *out);

static inline Span ptx_text(const PtxToken *token) {
    return (Span){token->text, token->size};
}

static inline bool ptx_is(const PtxToken *token, const char *text) {
    return token->size && token->text[0] == text[0] && span_is(ptx_text(token), text);
}

static inline bool ptx_is_register(const PtxToken *token) {
    return token->symbol && token->symbol->kind == SYMBOL_REGISTER;
}

/* The source from one token up to another, with the spaces and comments between them. */
static inline Span ptx_span(const PtxToken *first, const PtxToken *end) {
    return (Span){first->text,
                  end > first ? (size_t)(end[-1].text - first->text) + end[-1].size : 0};
}

/* Questions about an instruction. */
bool ptx_has(const PtxStatement *statement, const char *modifier);
/* Its `nth` state space; PTX_GENERIC if it names none. */
PtxSpace ptx_space(const PtxStatement *statement, unsigned nth);
/* Its `nth` type. */
PtxType ptx_type(const PtxStatement *statement, unsigned nth);
/* Whether `token` is a register that it writes. */
bool ptx_writes(const PtxStatement *statement, const PtxToken *token);
/* The name of gpuvet's stand-in, if this is the driver's malloc or free; else NULL. */
const char *ptx_heap_call(const PtxSymbol *symbol);
/* The operand of a call that names what is called. */
const PtxOperand *ptx_callee(const PtxStatement *call);
/* The `nth` name in a call's list of arguments, or NULL. */
const PtxToken *ptx_argument(const PtxStatement *call, size_t nth);

static inline bool ptx_does(const PtxStatement *statement, PtxOperation operation) {
    return statement && statement->opcode && statement->opcode->operation == operation;
}

#endif
