/* Shows what `gpuvet instrument` keeps to itself.
 *
 * usage: ptx-inspect VIEW FILE
 *   source     the file's PTX
 *   reprinted  that PTX, parsed and printed again
 *   slots      for each kernel, its name and then the parameter behind each slot
 */
#include "base/file.h"
#include "image/image.h"
#include "ptx/module.h"
#include "ptx/passes/bounds.h"
#include "ptx/passes/reshape.h"

#include <stdio.h>

static bool show_source(Span ptx, Text *out, Error *error) {
    (void)error;
    text_append(out, ptx.data, ptx.size);
    return true;
}

static bool show_reprinted(Span ptx, Text *out, Error *error) {
    PtxModule module = {0};
    bool parsed = ptx_parse(&module, ptx, error);
    if (parsed)
        ptx_print(&module, out);
    ptx_free(&module);
    return parsed;
}

static bool show_slots(Span ptx, Text *out, Error *error) {
    Manifest manifest = {0};
    bool rewritten = bounds_rewrite(ptx, &(BoundsOptions){0}, &manifest, error);
    VEC_EACH (kernel, &manifest.kernels) {
        text_puts(out, manifest_string(&manifest, kernel->name));
        for (uint32_t i = 0; i < kernel->slot_count; i++)
            text_printf(out, " %u", kernel->slots[i].parameter);
        text_puts(out, "\n");
    }
    manifest_free(&manifest);
    return rewritten;
}

static const struct {
    const char *name;
    bool (*show)(Span ptx, Text *out, Error *error);
} views[] = {{"source", show_source},
             {"reprinted", show_reprinted},
             {"slots", show_slots},
             {"reshaped", reshape_loops}};

static bool show(const char *view, const Text *ptx, Text *out, Error *error) {
    for (size_t i = 0; i < COUNT_OF(views); i++)
        if (strcmp(views[i].name, view) == 0)
            return views[i].show((Span){ptx->data, ptx->size}, out, error);
    return error_set(error, "there is no view named %s", view);
}

int main(int argc, char **argv) {
    Text file = {0};
    Text out = {0};
    Image image = {0};
    Error error = {"usage: ptx-inspect source|reprinted|slots|reshaped FILE"};
    bool done = argc == 3 && file_read(argv[2], &file, &error) &&
                image_open(file.data, file.size, 0, false, &image, &error) &&
                show(argv[1], &image.ptx, &out, &error) && file_write_all(1, out.data, out.size);
    if (!done)
        fprintf(stderr, "%s\n", error.text);
    image_free(&image);
    text_free(&file);
    text_free(&out);
    return !done;
}
