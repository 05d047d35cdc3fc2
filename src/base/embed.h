/* Files that are part of the program. */
#ifndef GPUVET_BASE_EMBED_H
#define GPUVET_BASE_EMBED_H

/* Makes the bytes of a file under src, and a NUL, the array `name`. The build must be told that the
 * object depends on the file: see `embeds` in src/cli/CMakeLists.txt. */
#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" file "\"\n.byte 0\n.popsection");        \
    extern const char name[] __attribute__((visibility("hidden")))

#endif
