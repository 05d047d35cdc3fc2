/* Saves a manifest as a row of sized arrays, and reads it back. */
#include "manifest/manifest.h"

#include "base/parts.h"

uint32_t manifest_add_string(Manifest *manifest, Span string) {
    if (!manifest->strings.size)
        text_append(&manifest->strings, "", 1);
    if (!string.size)
        return 0;
    size_t offset = manifest->strings.size;
    text_append(&manifest->strings, string.data, string.size);
    text_append(&manifest->strings, "", 1);
    return (uint32_t)offset;
}

#define SAVE_VEC(out, v)                                                                           \
    parts_add(out, (Span){(const char *)(v).items, (v).count * sizeof *(v).items})

void manifest_save(const Manifest *manifest, Text *out) {
    parts_add(out, (Span){(const char *)&manifest->facts, sizeof manifest->facts});
    parts_add(out, text_span(&manifest->code));
    parts_add(out, text_span(&manifest->strings));
    SAVE_VEC(out, manifest->kernels);
    SAVE_VEC(out, manifest->parameters);
    SAVE_VEC(out, manifest->sites);
    SAVE_VEC(out, manifest->probes);
    SAVE_VEC(out, manifest->steps);
    SAVE_VEC(out, manifest->variables);
}

static bool load_text(Span *rest, Text *text) {
    Span part;
    if (!parts_next(rest, &part))
        return false;
    text_append(text, part.data, part.size);
    return !text->failed;
}

static bool load_items(Span *rest, void *items_address, size_t *count, size_t item_size) {
    Text bytes = {0};
    bool loaded = load_text(rest, &bytes);
    memcpy(items_address, (void *)&bytes.data, sizeof bytes.data);
    *count = bytes.size / item_size;
    return loaded;
}

#define LOAD_VEC(rest, v) load_items(rest, (void *)&(v).items, &(v).count, sizeof *(v).items)

bool manifest_load(Manifest *manifest, Span saved) {
    Span facts;
    if (!parts_next(&saved, &facts) || facts.size != sizeof manifest->facts)
        return false;
    memcpy(&manifest->facts, facts.data, facts.size);
    return load_text(&saved, &manifest->code) && load_text(&saved, &manifest->strings) &&
           LOAD_VEC(&saved, manifest->kernels) && LOAD_VEC(&saved, manifest->parameters) &&
           LOAD_VEC(&saved, manifest->sites) && LOAD_VEC(&saved, manifest->probes) &&
           LOAD_VEC(&saved, manifest->steps) && LOAD_VEC(&saved, manifest->variables);
}

void manifest_remember(const Manifest *manifest, const CacheKey *key) {
    Text saved = {0};
    manifest_save(manifest, &saved);
    if (!saved.failed)
        cache_put(key, saved.data, saved.size);
    text_free(&saved);
}

bool manifest_recall(Manifest *manifest, const CacheKey *key) {
    Text saved = {0};
    bool done = cache_get(key, &saved) && manifest_load(manifest, text_span(&saved));
    text_free(&saved);
    if (!done) {
        manifest_free(manifest);
        *manifest = (Manifest){0};
    }
    return done;
}

const ManifestKernel *manifest_kernel(const Manifest *manifest, const char *name) {
    VEC_EACH (kernel, &manifest->kernels)
        if (strcmp(manifest_string(manifest, kernel->name), name) == 0)
            return kernel;
    return NULL;
}

void manifest_free(Manifest *manifest) {
    text_free(&manifest->code);
    text_free(&manifest->strings);
    vec_free(&manifest->kernels);
    vec_free(&manifest->parameters);
    vec_free(&manifest->sites);
    vec_free(&manifest->probes);
    vec_free(&manifest->steps);
    vec_free(&manifest->variables);
}
