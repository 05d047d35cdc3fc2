/* The command line, help and failure messages of any verb. */
#include "cli/verb.h"

#include "base/escape.h"
#include "base/file.h"
#include "cli/manual.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int verb_fail(const char *format, ...) {
    Text message = {0}, shown = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    escape_line(&shown, "gpuvet: %s", message.failed ? format : message.data);
    fputs(shown.failed ? "gpuvet: out of memory\n" : shown.data, stderr);
    text_free(&message);
    text_free(&shown);
    return STATUS_FAILED;
}

int verb_misused(const Verb *verb, const char *problem) {
    verb_fail("%s", problem);
    fprintf(stderr, "usage: gpuvet %s %s\n`gpuvet %s --help` lists the options.\n", verb->name,
            verb->usage, verb->name);
    return STATUS_FAILED;
}

int verb_print(const Text *text) {
    if (text->failed)
        return verb_fail("out of memory");
    if (!file_write_all(STDOUT_FILENO, text->data, text->size))
        return verb_fail("cannot write to standard output: %s", strerror(errno));
    return 0;
}

static int print_help(const Verb *verb) {
    Text text = {0};
    manual_verb(verb, &text);
    int status = verb_print(&text);
    text_free(&text);
    return status;
}

size_t verb_parse(const Verb *verb, char **words, void *target) {
    size_t operands = 0;
    bool ended = false;
    Error error;
    for (char **at = words; *at;) {
        if (ended || **at != '-' || strcmp(*at, "-") == 0) {
            words[operands++] = *at++;
            ended |= verb->runs_command;
        } else if (strcmp(*at, "--") == 0) {
            ended = true;
            at++;
        } else if (strcmp(*at, "--help") == 0 || strcmp(*at, "-h") == 0) {
            exit(print_help(verb));
        } else if (!options_take(verb->options, &at, target, &error)) {
            exit(verb_misused(verb, error.text));
        }
    }
    words[operands] = NULL;
    return operands;
}
