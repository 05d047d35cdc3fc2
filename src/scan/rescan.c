/* Follows a path forwards from the root of the same name. */
#include "scan/rescan.h"

#include "base/map.h"

static uint64_t hash_string(const char *string) {
    return hash_bytes(string, strlen(string), 0);
}

/* A module is known by its file's name, so that it may have been moved or rebuilt. A root without
 * an address is also known by its offset. */
static uint64_t likeness(const Snapshot *snapshot, const Root *root, bool with_offset) {
    const uint64_t same[] = {
        root->kind, hash_string(basename(snapshot_string(snapshot, root->name))),
        root->kind == ROOT_MODULE ? 0 : hash_string(snapshot_string(snapshot, root->symbol)),
        with_offset, with_offset ? root->range.start - root->base : 0};
    return hash_bytes(same, sizeof same, 0);
}

/* Of several that are alike, the first counts. */
static bool find_twins(Rescan *rescan, const Snapshot *first) {
    Snapshot *second = &rescan->snapshot;
    Map known = {0};
    bool is_good = (rescan->twins = (const Root **)calloc(first->roots.count + 1, sizeof(Root *)));
    for (size_t i = second->roots.count; is_good && i-- > 0;) {
        Root *root = &second->roots.items[i];
        is_good = map_put(&known, likeness(second, root, false), root) &&
                  map_put(&known, likeness(second, root, true), root);
    }
    for (size_t i = 0; is_good && i < first->roots.count; i++) {
        const Root *root = &first->roots.items[i];
        rescan->twins[i] =
            map_get(&known, likeness(first, root, root->range.start >= SNAPSHOT_NOWHERE));
    }
    map_free(&known);
    return is_good;
}

bool rescan_prepare(Rescan *rescan, const Snapshot *first, unsigned alignment, Budget *budget,
                    Error *error) {
    if (!find_twins(rescan, first))
        return error_set(error, "out of memory");
    return map_build(&rescan->snapshot, alignment, true, budget, &rescan->forward, error);
}

/* A start that is no root can only be looked for at the same address. */
bool rescan_holds(const Rescan *rescan, const Snapshot *first, uint64_t target,
                  const ScanPair *pairs, size_t length) {
    const Root *root = snapshot_root_at(first, pairs->location),
               *twin = root ? rescan->twins[root - first->roots.items] : NULL;
    if (root && !twin)
        return false;
    uint64_t address = root ? twin->base + (pairs->location - root->base) : pairs->location;
    for (size_t i = 0; i < length; i++) {
        uint64_t at = map_lower(&rescan->forward, address);
        if (at == rescan->forward.count || rescan->forward.pairs[at].value != address)
            return false;
        address =
            rescan->forward.pairs[at].location + (uint64_t)path_offset(pairs, length, i, target);
    }
    return address == rescan->target;
}

void rescan_free(Rescan *rescan) {
    snapshot_free(&rescan->snapshot);
    map_release(&rescan->forward);
    free((void *)rescan->twins);
}
