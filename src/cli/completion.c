/* Writes bash's completion: a function with the verbs' tables, and completion.bash, which asks it.
 */
#include "base/embed.h"
#include "cli/manual.h"

EMBED(completion_script, "cli/completion.bash");

static void put_names(const Verb *verb, Text *out) {
    text_printf(out, "    %s) echo '%s --help", verb->name, verb->runs_command ? "runs" : "reads");
    for (const Option *option = verb->options; option->name; option++)
        text_printf(out, " --%s", option->name);
    text_puts(out, "' ;;\n");
}

static void put_value(const Verb *verb, const Option *option, Text *out) {
    text_printf(out, "    %s--%s", verb->name, option->name);
    if (option->brief)
        text_printf(out, "|%s-%s", verb->name, option->brief);
    text_printf(out, ") echo '%s' ;;\n", option->value);
}

void manual_completion(const Verb *const *verbs, Text *out) {
    text_puts(out, "# Completion for gpuvet " GPUVET_VERSION ", from `gpuvet --completion`.\n\n"
                   "_gpuvet_table() {\n    case $1 in\n    '') echo '--help --version");
    for (const Verb *const *verb = verbs; *verb; verb++)
        text_printf(out, " %s", (*verb)->name);
    text_puts(out, "' ;;\n");
    for (; *verbs; verbs++) {
        put_names(*verbs, out);
        for (const Option *option = (*verbs)->options; option->name; option++)
            if (option->value)
                put_value(*verbs, option, out);
    }
    text_puts(out, "    esac\n}\n\n");
    text_puts(out, completion_script);
}
