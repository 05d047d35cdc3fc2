/* What the spelling of a type says, in CUDA C++ and in OpenCL C. Keeps no state. */
#ifndef GPUVET_TYPES_TYPE_H
#define GPUVET_TYPES_TYPE_H

#include "base/vec.h"
#include "types/element.h"

typedef struct {
    Span base;       /* the name without qualifiers and stars; a part of the spelling */
    Element element; /* of that name */
    unsigned lanes;  /* of a vector, or else 1 */
    unsigned depth;  /* the number of stars */
    bool is_const;   /* what a pointer points to */
} Type;

Type type_parse(const char *spelling);

/* What the buffer holds that a pointer of this type points into. */
static inline Element type_pointee(const Type *type) {
    return type->depth > 1 ? ELEMENT_POINTER : type->element;
}

/* Whether an argument of this type can be or hold a pointer. */
static inline bool type_may_point(const Type *type) {
    return type->depth || element_may_hold_pointers(type->element);
}

typedef VEC(char *) Spellings;

/* The types of the parameters in a mangled name. False, with none, unless there are `count`. */
bool type_parameters(const char *symbol, size_t count, Spellings *out);
void type_free_spellings(Spellings *spellings);

/* What a source's typedefs make of a name, if they all agree on a number or a vector. */
bool type_resolve(const char *source, Type *type);

#endif
