/* The gpuvet command: picks the verb. */
#include "cli/verb.h"

#include <fcntl.h>
#include <unistd.h>

static const Verb *const verbs[] = {
    &check_verb,    &trace_verb, &memtrace_verb, &steps_verb,      &replay_verb, &diff_verb,
    &snapshot_verb, &scan_verb,  &report_verb,   &instrument_verb, &doctor_verb,
};

/* Otherwise a file of ours could take the number of a closed standard stream, and get its text.
 * The stand-ins close on exec, so a program finds its streams as they were. */
static void occupy_standard_streams(void) {
    int fd;
    do
        fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

static void describe(Text *text) {
    text_puts(text, "gpuvet finds memory errors in unmodified CUDA and OpenCL programs.\n\n"
                    "usage: gpuvet VERB [OPTION]...\n       gpuvet --help | --version\n\n");
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        text_printf(text, "  %-12s%s\n", verbs[i]->name, verbs[i]->summary);
    text_puts(text, "\n`gpuvet VERB --help` lists a verb's options.\n");
}

int main(int argc, char **argv) {
    occupy_standard_streams();
    if (argc < 2)
        return verb_fail("no verb given; `gpuvet --help` lists them");
    const char *word = argv[1];
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (strcmp(word, verbs[i]->name) == 0)
            return verbs[i]->run(argv + 2);

    Text text = {0};
    if (strcmp(word, "--version") == 0)
        text_puts(&text, "gpuvet " GPUVET_VERSION "\n");
    else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        describe(&text);
    else
        return verb_fail("unknown %s '%s'; `gpuvet --help` lists the verbs",
                         *word == '-' ? "option" : "verb", word);
    int status = verb_print(&text);
    text_free(&text);
    return status;
}
