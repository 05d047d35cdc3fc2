/* A row of byte strings, each after its size. The bytes are private to one build of gpuvet. */
#ifndef GPUVET_BASE_PARTS_H
#define GPUVET_BASE_PARTS_H

#include "base/text.h"

void parts_add(Text *out, Span part);
/* Takes the first part off `rest`. False at the end, or if the row is damaged. */
bool parts_next(Span *rest, Span *part);

#endif
