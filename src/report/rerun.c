/* Words a command so that it can be pasted into a shell. */
#include "report/rerun.h"

#include "base/escape.h"

#define PLAIN "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+.,:/@%="

static bool is_shown_as_it_is(const char *word) {
    Text shown = {0};
    escape_line(&shown, "%s", word);
    bool same = !shown.failed && shown.size == strlen(word) + 1 && !strchr(word, '\t');
    text_free(&shown);
    return same;
}

static void put_word(Text *line, const char *word) {
    if (*word && *word != '=' && !word[strspn(word, PLAIN)]) {
        text_printf(line, "%s%s", line->size ? " " : "", word);
        return;
    }
    bool is_text = is_shown_as_it_is(word);
    text_printf(line, "%s%s", line->size ? " " : "", is_text ? "'" : "$'");
    for (const char *at = word; *at; at++) {
        if (is_text && *at == '\'')
            text_puts(line, "'\\''");
        else if (is_text || *at == ' ' || strchr(PLAIN, *at))
            text_append(line, at, 1);
        else
            text_printf(line, "\\%03o", (unsigned char)*at);
    }
    text_puts(line, "'");
}

/* --kernel looks for its text in the mangled name, and gives colons and newlines a meaning. */
static void put_filter(Text *line, const Finding *finding) {
    const char *symbol = finding->aliases[ALIAS_SYMBOL], *bare = finding->aliases[ALIAS_BARE];
    if (!symbol)
        return;
    const char *name = bare && *bare && strstr(symbol, bare) ? bare : symbol;
    Text filter = {0};
    text_append(&filter, name, strcspn(name, ":\n"));
    if (filter.size) {
        text_puts(line, " --kernel");
        put_word(line, filter.data);
    }
    text_free(&filter);
}

void rerun_words(Text *line, const char *const *words) {
    for (; words && *words; words++)
        put_word(line, *words);
}

void rerun_command(Text *line, const Finding *finding) {
    if (!finding->rerun)
        return;
    text_puts(line, "gpuvet check --mode deep");
    put_filter(line, finding);
    text_puts(line, " --");
    rerun_words(line, finding->rerun);
}
