/* Fuzzes the readers of fat binaries, cubins and host files. The input is such a file. */
#include "fuzz.h"

#include "image/image.h"
#include "image/variables.h"

static void list_variables(const Text *code) {
    Text names = {0};
    if (code->size)
        image_variables(text_span(code), &names);
    text_free(&names);
}

static void open_for(Span file, unsigned arch, bool force_ptx) {
    Image image;
    Error error = {0};
    REQUIRE(image_open(file.data, file.size, arch, force_ptx, &image, &error) || error.text[0]);
    REQUIRE(image.ptx.size ? strlen(image.ptx.data) == image.ptx.size : !!image.why_no_ptx);
    image_kernel_registers(&image.cubin, "scale");
    list_variables(&image.ptx);
    image_free(&image);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Span file = {(const char *)data, size};
    open_for(file, 0, false);
    open_for(file, 86, false);
    open_for(file, 90, size & 1);
    Text running = {0};
    REQUIRE(*image_suffix(file) == '.');
    if (image_running(file, 86, &running))
        list_variables(&running);
    text_free(&running);
    return 0;
}
