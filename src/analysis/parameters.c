/* Finds the names of a CUDA kernel's parameters, which the driver does not know. */
#include "analysis/state.h"
#include "symbols/source.h"
#include "types/demangle.h"

enum { FRAMES_TO_SEARCH = 4 };

/* nvcc keeps the parameter names of a template in the host's debug information, and renames those
 * of any other kernel. They are then only in the source, most likely where it faulted or ran. */
const char *parameters_name(Analysis *analysis, const ParameterClues *clues, size_t index) {
    const Frame *host_function = clues->host_function;
    const char *known = host_function ? symbols_parameter(host_function, index) : NULL;
    if (known && !starts_with(known, "__cuda_"))
        return known;
    const char *bare = store_adopt(analysis, demangle(clues->kernel->symbol, DEMANGLE_BARE));
    if (!bare)
        return NULL;
    /* A line says which overload ran, but a faulty one may be in a function above the kernel. */
    char *name = NULL;
    for (size_t i = 0; !name && clues->file && i < 2; i++)
        name = source_kernel_parameter(clues->file, bare, index, i ? 0 : clues->line);
    for (size_t i = 0; !name && host_function && host_function->file && i < 2; i++)
        name =
            source_kernel_parameter(host_function->file, bare, index, i ? host_function->line : 0);
    for (size_t i = 0; !name && i < MIN(clues->stack->count, FRAMES_TO_SEARCH); i++)
        if (clues->stack->frames[i]->file)
            name = source_kernel_parameter(clues->stack->frames[i]->file, bare, index, 0);
    return store_adopt(analysis, name);
}
