/* Runs clang, and the translator to SPIR-V. */
#include "base/file.h"
#include "base/parts.h"
#include "base/pipe.h"
#include "spir/spir.h"

#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

typedef VEC(char *) Words;

/* No pass may run yet, since an optimiser deletes the accesses that it finds out of bounds. */
static char *const fixed_options[] = {"-x",
                                      "cl",
                                      "-target",
                                      "spir64-unknown-unknown",
                                      "-emit-llvm",
                                      "-c",
                                      "-o",
                                      "-",
                                      "-w",
                                      "-O2",
                                      "-Xclang",
                                      "-disable-llvm-passes",
                                      "-Xclang",
                                      "-no-opaque-pointers",
                                      "-Xclang",
                                      "-disable-lifetime-markers",
                                      "-gline-tables-only",
                                      "-fdebug-compilation-dir=.",
                                      "-fno-discard-value-names",
                                      "-fno-crash-diagnostics",
                                      "-fno-color-diagnostics",
                                      "-cl-kernel-arg-info"};

static char *tool(const char *variable, char *usual) {
    char *chosen = getenv(variable);
    return chosen && *chosen ? chosen : usual;
}

static char *copy_of(Span text) {
    char *copy = strndup(text.data, text.size);
    if (!copy)
        fail("out of memory");
    return copy;
}

static void put_named(Text *out, Span name, Span text) {
    size_t mark = span_starts(text, "\xef\xbb\xbf") ? 3 : 0;
    text_printf(out, "#line 1 \"%.*s\"\n", SPAN_ARGS(name));
    text_append(out, text.data + mark, text.size - mark);
    if (out->failed)
        fail("out of memory");
}

static bool write_header(const char *folder, Span name, Span text, Error *error) {
    Text path = {0}, named = {0};
    text_printf(&path, "%s/%.*s", folder, SPAN_ARGS(name));
    put_named(&named, name, text);
    if (path.failed || strstr(path.data + strlen(folder), "/../"))
        return error_set(error, "the header %.*s would lie outside its folder", SPAN_ARGS(name));
    char *slash = strrchr(path.data, '/');
    *slash = '\0';
    bool done = file_make_folders(path.data, error);
    *slash = '/';
    done = done && file_write(path.data, named.data, named.size, error);
    text_free(&path);
    text_free(&named);
    return done;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

void compile_source(Span request, Text *out) {
    Span options, prelude, name, text;
    if (!parts_next(&request, &options) || !parts_next(&request, &prelude) ||
        !parts_next(&request, &name) || !parts_next(&request, &text))
        fail("the request is damaged");
    Text source = {0};
    text_append(&source, prelude.data, prelude.size);
    put_named(&source, name, text);
    Words words = {0};
    PUSH(&words, tool("GPUVET_CLANG", "clang-15"));
    for (size_t i = 0; i < COUNT_OF(fixed_options); i++)
        PUSH(&words, fixed_options[i]);
    char folder[PATH_MAX];
    bool has_headers = request.size, done = true;
    snprintf(folder, sizeof folder, "%s/gpuvet-XXXXXX", file_temporary_folder());
    /* Ctrl-C ends clang, and must not end this before the folder is gone. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    if (has_headers && !mkdtemp(folder))
        fail("cannot write in %s: %s", file_temporary_folder(), strerror(errno));
    if (has_headers) {
        PUSH(&words, "-I");
        PUSH(&words, folder);
    }
    for (Span option; parts_next(&options, &option);)
        PUSH(&words, copy_of(option));
    PUSH(&words, "-");
    PUSH(&words, NULL);
    Error error;
    while (done && parts_next(&request, &name) && parts_next(&request, &text))
        done = write_header(folder, name, text, &error);
    done = done && pipe_through(words.items, environ, text_span(&source), out, &error);
    if (has_headers)
        nftw(folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (!done)
        fail("%s", error.text);
    vec_free(&words);
}

void compile_to_spirv(const char *version, Text *code) {
    char limit[64];
    snprintf(limit, sizeof limit, "--spirv-max-version=%s", version);
    char *words[] = {tool("GPUVET_LLVM_SPIRV", "llvm-spirv-15"), limit, "-o", "-", "-", NULL};
    Text translated = {0};
    Error error;
    if (!pipe_through(words, environ, text_span(code), &translated, &error))
        fail("%s", error.text);
    text_free(code);
    *code = translated;
}
