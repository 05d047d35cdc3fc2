/* What a verb is, and the services that all verbs share. A verb costs one file, one declaration
 * here and one row in main.c. The CLI has one thread. */
#ifndef GPUVET_CLI_VERB_H
#define GPUVET_CLI_VERB_H

#include "cli/options.h"

enum {
    STATUS_DIFFERENT = 1,
    STATUS_FINDING = 66,
    STATUS_FAILED = 125, /* gpuvet itself failed */
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL = 128, /* plus the signal */
};

typedef struct {
    const char *purpose; /* what follows "to" */
    const char *command;
} Example;

typedef struct {
    const char *name;
    const char *usage;       /* what follows the name: "[OPTION]... FILE" */
    const char *summary;     /* a phrase for the list of verbs */
    const Option *options;   /* ends in a zeroed row */
    const Example *examples; /* likewise */
    bool runs_command;       /* the first operand ends the options */
    /* `words` are those after the verb's name, and end in NULL. Returns the exit status. */
    int (*run)(char **words);
} Verb;

extern const Verb check_verb, diff_verb, doctor_verb, instrument_verb, memtrace_verb, replay_verb,
    report_verb, scan_verb, snapshot_verb, steps_verb, trace_verb;

/* The `run` for a command line without a verb, as compute-sanitizer has. */
int check_stand_in(char **words);

/* Parses the options into `target`, and moves the operands to the front of `words`, ended by NULL.
 * Returns their number. Exits after --help, and with STATUS_FAILED after a bad option. */
size_t verb_parse(const Verb *verb, char **words, void *target);
/* Prints "gpuvet: " and the message, escaped, to standard error. Returns STATUS_FAILED. */
int verb_fail(const char *format, ...) PRINTF_LIKE(1, 2);
/* The same for a mistake on the command line: adds the verb's usage. */
int verb_misused(const Verb *verb, const char *problem);
/* Writes to standard output. Returns 0, or STATUS_FAILED after a message. */
int verb_print(const Text *text);

#endif
