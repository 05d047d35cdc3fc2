/* Shortens C++ names. What tells PyTorch's kernels apart is in their first template arguments, so
 * parameters go first, then the arguments' scopes, then what is nested deeply, and last the end. */
#include "report/short_name.h"

#include "types/demangle.h"

#include <limits.h>
#include <stdlib.h>

#define ANONYMOUS "(anonymous namespace)::"
#define WORD "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

enum { WIDTH = 100 };

typedef struct {
    int depth;        /* brackets that are nested deeper hold only "..." */
    bool drop_scopes; /* of names within brackets */
} Cut;

/* The bracket that closes the one at `open`, or the end of the text. */
static const char *closing(const char *open) {
    for (int depth = 0; *open; open++) {
        depth += (strchr("<({", *open) != NULL) - (strchr(">)}", *open) != NULL);
        if (!depth)
            break;
    }
    return open;
}

/* Unlike a cast, as in "(Mode)1", a list of parameters follows a name. */
static bool opens_parameters(const char *name, const char *at) {
    return *at == '(' && at > name && strchr(WORD ">)", at[-1]);
}

static void put_cut(Text *out, const char *name, Cut cut) {
    int depth = 0;
    for (const char *at = name; *at && out->size <= WIDTH && !out->failed;) {
        size_t word = strspn(at, WORD);
        bool opens = strchr("<({", *at);
        if (starts_with(at, ANONYMOUS)) {
            at += strlen(ANONYMOUS);
        } else if (word && depth && cut.drop_scopes && starts_with(at + word, "::")) {
            at += word + 2;
        } else if (opens && (depth >= cut.depth || opens_parameters(name, at))) {
            const char *end = closing(at);
            text_printf(out, "%c%s", *at, end > at + 1 ? "..." : "");
            depth++;
            at = end;
        } else {
            depth += opens - (depth && strchr(">)}", *at));
            text_append(out, at, MAX(word, 1));
            at += MAX(word, 1);
        }
    }
}

void short_name(Text *line, const char *name) {
    static const Cut cuts[] = {{INT_MAX, false}, {INT_MAX, true}, {2, true}};
    if (strlen(name) <= WIDTH) {
        text_puts(line, name);
        return;
    }
    name += starts_with(name, "void ") ? strlen("void ") : 0;
    Text text = {0};
    for (size_t i = 0; i < COUNT_OF(cuts) && (!i || text.size > WIDTH); i++) {
        text_free(&text);
        put_cut(&text, name, cuts[i]);
    }
    text_append(line, text.data, MIN(text.size, WIDTH));
    text_puts(line, text.size > WIDTH ? "..." : "");
    line->failed |= text.failed;
    text_free(&text);
}

void short_names_in(Text *line, const char *sentence) {
    for (const char *at = sentence; *at;) {
        size_t size = MAX(strspn(at, WORD), 1);
        char *symbol = starts_with(at, "_Z") ? strndup(at, size) : NULL;
        char *name = symbol ? demangle(symbol, DEMANGLE_FULL) : NULL;
        if (name)
            short_name(line, name);
        else
            text_append(line, at, size);
        free(symbol);
        free(name);
        at += size;
    }
}
