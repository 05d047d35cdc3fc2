/* Has nvcc compile edited source. It takes the file that the kernel came from, host code and all.
 */
#include "base/file.h"
#include "replay/cuda/cuda.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static bool run(char *const *words, Error *error) {
    pid_t pid;
    int ending, cause = posix_spawnp(&pid, "nvcc", NULL, NULL, words, environ);
    if (cause)
        return error_set(error, "cannot run nvcc: %s; put it on PATH, or give --code as PTX",
                         strerror(cause));
    return (waitpid(pid, &ending, 0) == pid && !ending) ||
           error_set(error, "nvcc could not compile the source");
}

static bool compile(const ReplayOptions *options, unsigned arch, char *output, Error *error) {
    char target[32];
    Text source = {0};
    snprintf(target, sizeof target, "-arch=sm_%u", arch);
    text_printf(&source, "%s%s", *options->code == '-' ? "./" : "", options->code);
    char *more = strdup(options->options ? options->options : "");
    char *const fixed[] = {"nvcc", "-fatbin", "-lineinfo", source.data, "-o", output};
    VEC(char *) words = {0};
    bool good = more && !source.failed && (strstr(more, "arch") || vec_push(&words, target));
    for (char *rest = more, *word; good && (word = strsep(&rest, " "));)
        good = !*word || vec_push(&words, word);
    char **all = good ? (char **)calloc(COUNT_OF(fixed) + words.count + 1, sizeof *all) : NULL;
    for (size_t i = 0; all && i < COUNT_OF(fixed) + words.count; i++)
        all[i] = i < COUNT_OF(fixed) ? fixed[i] : words.items[i - COUNT_OF(fixed)];
    good = all ? run(all, error) : error_set(error, "out of memory");
    free((void *)all);
    vec_free(&words);
    free(more);
    text_free(&source);
    return good;
}

static bool make(const ReplayOptions *options, unsigned arch, Text *out, Error *error) {
    char output[PATH_MAX];
    snprintf(output, sizeof output, "%s/gpuvet-XXXXXX", file_temporary_folder());
    int fd = mkstemp(output);
    if (fd < 0)
        return error_set(error, "cannot write in %.300s: %s; set TMPDIR", file_temporary_folder(),
                         strerror(errno));
    close(fd);
    bool good = compile(options, arch, output, error) && file_read(output, out, error);
    unlink(output);
    return good;
}

const Text *compile_source(Session *session, unsigned arch) {
    static Text compiled;
    static Error failure;
    static unsigned made_for;
    static bool is_good;
    if (made_for != arch) {
        text_free(&compiled);
        is_good = make(session->options, arch, &compiled, &failure);
        made_for = arch;
    }
    if (!is_good)
        *session->error = failure;
    return is_good ? &compiled : NULL;
}
