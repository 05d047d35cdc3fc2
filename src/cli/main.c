/* The gpuvet command: picks the verb. */
#include "cli/manual.h"

#include <fcntl.h>
#include <unistd.h>

static const Verb *const verbs[] = {
    &check_verb,    &trace_verb, &memtrace_verb, &steps_verb,      &replay_verb, &diff_verb,
    &snapshot_verb, &scan_verb,  &report_verb,   &instrument_verb, &doctor_verb, NULL,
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

int main(int argc, char **argv) {
    occupy_standard_streams();
    if (argc < 2)
        return verb_fail("no verb given; `gpuvet --help` lists them");
    const char *word = argv[1];
    for (const Verb *const *verb = verbs; *verb; verb++)
        if (strcmp(word, (*verb)->name) == 0)
            return (*verb)->run(argv + 2);
    if (*word == '-' ? options_have(check_verb.options, word) : strchr(word, '/') != NULL)
        return check_stand_in(argv + 1);

    Text text = {0};
    if (strcmp(word, "--version") == 0)
        text_puts(&text, "gpuvet " GPUVET_VERSION "\n");
    else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        manual_overview(verbs, &text);
    else if (strcmp(word, "--manual") == 0)
        manual_page(verbs, &text);
    else if (strcmp(word, "--completion") == 0)
        manual_completion(verbs, &text);
    else
        return verb_fail("unknown %s '%s'; `gpuvet --help` lists the verbs",
                         *word == '-' ? "option" : "verb", word);
    int status = verb_print(&text);
    text_free(&text);
    return status;
}
