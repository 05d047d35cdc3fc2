/* Names, opens and writes the output files. */
#include "cli/output.h"

#include "base/file.h"
#include "base/rank.h"
#include "cli/colour.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The name ends at a brace. */
static void put_variable(Text *text, const char *start) {
    char *name = strndup(start, strcspn(start, "}"));
    const char *value = name ? getenv(name) : NULL;
    text->failed |= !name;
    text_puts(text, value ? value : "");
    free(name);
}

bool output_expand(const char *pattern, pid_t pid, char path[PATH_MAX], Error *error) {
    Text text = {0};
    for (const char *at = pattern; *at; at++) {
        if (starts_with(at, "%q{") && strchr(at, '}')) {
            put_variable(&text, at + 3);
            at = strchr(at, '}');
            continue;
        }
        bool code = at[0] == '%' && at[1] && strchr("pr%", at[1]);
        at += code;
        if (code && *at == 'p')
            text_printf(&text, "%d", (int)pid);
        else if (code && *at == 'r')
            text_put_number(&text, rank_of_process().number);
        else
            text_append(&text, at, 1);
    }
    bool fits = text.data && !text.failed && text.size < PATH_MAX;
    if (fits)
        memcpy(path, text.data, text.size + 1);
    text_free(&text);
    return fits || error_set(error, "cannot write %.100s: %s", pattern, strerror(ENAMETOOLONG));
}

/* Opening these again would give a second position in a file that the program writes too. */
static int standard_stream(const char *path) {
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    return strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO : -1;
}

static bool open_file(Output *output) {
    const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
    output->fd = open(output->path, flags | O_EXCL, 0666);
    output->created = output->fd >= 0;
    if (!output->created)
        output->fd = open(output->path, flags, 0666);
    output->open = output->fd >= 0;
    /* A device that takes no data refuses even an empty write. */
    return output->open && write(output->fd, "", 0) == 0;
}

bool output_open(Output *output, const char *pattern, pid_t pid, Error *error) {
    if (!pattern)
        return true;
    if (!output_expand(pattern, pid, output->path, error))
        return false;
    output->fd = standard_stream(output->path);
    output->open = output->standard = output->fd >= 0;
    return output->standard || open_file(output) ||
           error_set(error, "cannot write %.400s: %s", output->path, strerror(errno));
}

static bool is_regular(const Output *output, struct stat *info) {
    return output->open && !output->standard && fstat(output->fd, info) == 0 &&
           S_ISREG(info->st_mode);
}

bool output_distinct(const Output *a, const Output *b, Error *error) {
    struct stat first, second;
    if (is_regular(a, &first) && is_regular(b, &second) && first.st_dev == second.st_dev &&
        first.st_ino == second.st_ino)
        return error_set(error, "two outputs would go to %.400s; give each its own file", a->path);
    return true;
}

bool output_may_replace(const char *path, bool overwrite, Error *error) {
    return !path || overwrite || access(path, F_OK) != 0 ||
           error_set(error, "%.300s is there already; add --overwrite to replace it", path);
}

bool output_spares(const Output *output, const char *input, Error *error) {
    struct stat written, read;
    if (is_regular(output, &written) && stat(input, &read) == 0 && written.st_dev == read.st_dev &&
        written.st_ino == read.st_ino)
        return error_set(error, "an output would overwrite %.400s; give it another file", input);
    return true;
}

void output_start(Output *output) {
    struct stat info;
    if (!output->started && is_regular(output, &info) && ftruncate(output->fd, 0) != 0)
        output->cause = errno;
    if (!output->started)
        output->has_colour = output->open && colour_is_wanted(output->fd);
    output->started = true;
}

void output_put(Output *output, const Text *text) {
    Text painted = {.failed = text->failed};
    output_start(output);
    if (output->has_colour) {
        colour_paint(text_span(text), &painted);
        text = &painted;
    }
    if (output->open && !output->cause) {
        if (text->failed)
            output->cause = ENOMEM;
        else if (!file_write_all(output->fd, text->data, text->size))
            output->cause = errno;
    }
    text_free(&painted);
}

void output_write(Output *output, Text *text) {
    output_put(output, text);
    text_free(text);
}

bool output_close(Output *output, Error *error) {
    if (output->open && !output->standard && close(output->fd) != 0 && !output->cause)
        output->cause = errno;
    if (output->created && !output->started)
        unlink(output->path);
    output->open = output->created = false;
    /* With standard error gone there is nobody to tell, and the status should stay the program's.
     */
    if (!output->cause || (output->standard && output->fd == STDERR_FILENO))
        return true;
    return error_set(error, "cannot write %.400s: %s",
                     output->standard ? "to standard output" : output->path,
                     strerror(output->cause));
}
