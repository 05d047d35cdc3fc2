/* Fuzzes the readers of fat binaries, cubins and host files. The input is such a file. */
#include "fuzz.h"

#include "image/image.h"
#include "image/variables.h"

#include <sys/mman.h>

#define WRAPPER_MAGIC 0x466243b1U
#define UNREADABLE ((size_t)8 << 30)
enum { ROOM = 1 << 20 };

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

/* As a program hands it to the driver: without a size, and here with nothing readable after it. */
static void open_in_memory(Span file) {
    static char *room;
    if (!room) {
        room =
            mmap(NULL, UNREADABLE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        REQUIRE(room != MAP_FAILED && mprotect(room, ROOM, PROT_READ | PROT_WRITE) == 0);
    }
    const char *start = memcpy(room + ROOM - file.size, file.data, file.size);
    const uint64_t wrapper[] = {WRAPPER_MAGIC | UINT64_C(2) << 32, (uintptr_t)start};
    Text copy = {0};
    open_for((Span){start, IMAGE_UNKNOWN_SIZE}, 86, false);
    open_for((Span){(const char *)wrapper, IMAGE_UNKNOWN_SIZE}, 90, false);
    image_copy(wrapper, &copy, NULL);
    text_free(&copy);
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
    /* A wrapper of the input's own would point anywhere. */
    if (size >= 4 && size <= ROOM && memcmp(data, &(uint32_t){WRAPPER_MAGIC}, 4) != 0)
        open_in_memory(file);
    return 0;
}
