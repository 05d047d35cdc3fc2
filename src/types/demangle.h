/* C++ names, as a person would write them. */
#ifndef GPUVET_TYPES_DEMANGLE_H
#define GPUVET_TYPES_DEMANGLE_H

#include "base/text.h"

typedef enum {
    DEMANGLE_FULL,   /* void ns::scale<float>(float*, int) */
    DEMANGLE_NAME,   /* ns::scale<float> */
    DEMANGLE_SCOPED, /* ns::scale */
    DEMANGLE_BARE,   /* scale */
} DemangleStyle;

/* Returns a string for the caller to free, or NULL if memory ran out. A name that is not mangled,
 * or that is damaged, is kept. */
char *demangle(const char *symbol, DemangleStyle style);

#endif
