/* What the verbs' tables say, as --help, as a manual page and as bash's completion. */
#ifndef GPUVET_CLI_MANUAL_H
#define GPUVET_CLI_MANUAL_H

#include "cli/verb.h"

/* Each list of verbs ends in NULL. */
void manual_overview(const Verb *const *verbs, Text *out);
void manual_verb(const Verb *verb, Text *out);
void manual_page(const Verb *const *verbs, Text *out);
void manual_completion(const Verb *const *verbs, Text *out);

#endif
