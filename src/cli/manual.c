/* Writes the help and the manual page. */
#include "cli/manual.h"

#define PURPOSE "finds memory errors in unmodified CUDA and OpenCL programs"

typedef struct {
    const char *term, *meaning;
} Entry;

static const Entry own_options[] = {
    {"--version", "print the version"},
    {"--manual", "print the manual page, for `man -l -`"},
    {"--completion", "print the completion for bash, for `source`"},
    {0},
};

static const Entry statuses[] = {
    {"66", "There is a finding, even if the program then crashed. --error-exitcode changes it."},
    {"The program's own, or 128 + signal",
     "There is none. That does not say that anything was checked: the summary and `clean` in the "
     "JSON do."},
    {"1", "diff or replay found a difference."},
    {"125", "gpuvet failed: a bad option, unreadable input, no space, or lost data."},
    {"126, 127", "The command cannot be run, or is not found."},
    {0},
};

static const Entry variables[] = {
    {"GPUVET_CACHE_DIR", "The folder for rewritten kernels. The default is $XDG_CACHE_HOME/gpuvet, "
                         "or else ~/.cache/gpuvet."},
    {"GPUVET_SANITIZER_LIBRARY", "NVIDIA's patching library, for --mode deep."},
    {"NO_COLOR", "With any value, text on a terminal has no colour."},
    {"TMPDIR", "The folder for a recording that is not kept."},
    {0},
};

static void put_examples(const Example *examples, Text *out) {
    text_puts(out, "\nexamples:\n");
    for (; examples->command; examples++)
        text_printf(out, "  # %s\n  %s\n", examples->purpose, examples->command);
}

void manual_overview(const Verb *const *verbs, Text *out) {
    text_puts(out, "gpuvet " PURPOSE ".\n\nusage: gpuvet VERB [OPTION]...\n"
                   "       gpuvet [OPTION]... PROGRAM [ARGUMENT]...    a check, in "
                   "compute-sanitizer's place\n\n");
    const Example first[] = {verbs[0]->examples[0], {0}};
    for (const Verb *const *verb = verbs; *verb; verb++)
        text_printf(out, "  %-14s%s\n", (*verb)->name, (*verb)->summary);
    text_puts(out, "\n");
    for (const Entry *entry = own_options; entry->term; entry++)
        text_printf(out, "  %-14s%s\n", entry->term, entry->meaning);
    put_examples(first, out);
    text_puts(out, "\n`gpuvet VERB --help` has a verb's options and examples.\n");
}

void manual_verb(const Verb *verb, Text *out) {
    static const Option help[] = {{"help", "h", NULL, NULL, 0, "print this text"}, {0}};
    text_printf(out, "gpuvet %s: %s\n\nusage: gpuvet %s %s\n\n", verb->name, verb->summary,
                verb->name, verb->usage);
    options_describe(verb->options, out);
    options_describe(help, out);
    put_examples(verb->examples, out);
}

/* So that what is shown can be typed, and no line is taken for a request. */
static void put_roff(Text *out, const char *before, const char *text, const char *after) {
    static const char *const escapes[] = {"\\-", "\\e", "\\(aq", "\\(ga", "\\(ti", "\\(ha"};
    static const char special[] = "-\\'`~^";
    text_puts(out, before);
    text_puts(out, *text == '.' ? "\\&" : "");
    for (; *text; text++) {
        const char *found = strchr(special, *text);
        if (found)
            text_puts(out, escapes[found - special]);
        else
            text_append(out, text, 1);
    }
    text_puts(out, after);
}

static void put_entries(Text *out, const char *heading, const Entry *entry) {
    put_roff(out, ".SH ", heading, "\n");
    for (; entry->term; entry++) {
        put_roff(out, ".TP\n\\fB", entry->term, "\\fR\n");
        put_roff(out, "", entry->meaning, "\n");
    }
}

static void put_verb(Text *out, const Verb *verb) {
    put_roff(out, ".SS gpuvet ", verb->name, "\n");
    put_roff(out, "\\fBgpuvet ", verb->name, "\\fR ");
    put_roff(out, "", verb->usage, "\n");
    put_roff(out, ".PP\nIts job is to ", verb->summary, ".\n");
    for (const Option *option = verb->options; option->name; option++) {
        text_puts(out, ".TP\n");
        if (option->brief)
            put_roff(out, "\\fB\\-", option->brief, "\\fR, ");
        put_roff(out, "\\fB\\-\\-", option->name, "\\fR");
        if (option->value)
            put_roff(out, " \\fI", option->value, "\\fR");
        put_roff(out, "\n", option->help, "\n");
    }
    for (const Example *example = verb->examples; example->command; example++) {
        put_roff(out, ".PP\nTo ", example->purpose, ":\n");
        put_roff(out, ".RS\n.nf\n", example->command, "\n.fi\n.RE\n");
    }
}

void manual_page(const Verb *const *verbs, Text *out) {
    text_puts(out, ".TH GPUVET 1 \"\" \"gpuvet " GPUVET_VERSION "\"\n.nh\n.ad l\n"
                   ".SH NAME\ngpuvet \\- " PURPOSE "\n"
                   ".SH SYNOPSIS\n\\fBgpuvet\\fR \\fIVERB\\fR [\\fIOPTION\\fR]...\n.br\n"
                   "\\fBgpuvet\\fR [\\fIOPTION\\fR]... \\fIPROGRAM\\fR [\\fIARGUMENT\\fR]...\n"
                   ".SH DESCRIPTION\n"
                   "gpuvet runs a program with no rebuild, and shows what that did to GPU memory.\n"
                   "The program keeps its standard streams and signals, and gpuvet's own text goes "
                   "to standard error.\n"
                   "Without a verb it is a check in the manner of compute\\-sanitizer, as "
                   "\\fBctest \\-T memcheck\\fR runs it.\n");
    put_entries(out, "OPTIONS", own_options);
    text_puts(out, ".SH VERBS\n");
    for (; *verbs; verbs++)
        put_verb(out, *verbs);
    put_entries(out, "EXIT STATUS", statuses);
    put_entries(out, "ENVIRONMENT", variables);
    text_puts(out, ".SH SEE ALSO\nThe manual is in \\fIshare/doc/gpuvet\\fR, under the prefix that "
                   "gpuvet is installed in.\n");
}
