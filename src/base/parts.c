#include "base/parts.h"

void parts_add(Text *out, Span part) {
    text_append(out, &part.size, sizeof part.size);
    text_append(out, part.data, part.size);
}

bool parts_next(Span *rest, Span *part) {
    if (rest->size < sizeof part->size)
        return false;
    memcpy(&part->size, rest->data, sizeof part->size);
    part->data = rest->data + sizeof part->size;
    if (part->size > rest->size - sizeof part->size)
        return false;
    *rest = (Span){part->data + part->size, rest->size - sizeof part->size - part->size};
    return true;
}
