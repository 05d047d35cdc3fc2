/* Follows a path forwards from the root of the same name. */
#include "scan/rescan.h"

/* A module is known by its file's name, so that it may have been moved or rebuilt. */
static bool are_alike(const Snapshot *first, const Root *a, const Snapshot *second, const Root *b) {
    return a->kind == b->kind &&
           strcmp(basename(snapshot_string(first, a->name)),
                  basename(snapshot_string(second, b->name))) == 0 &&
           (a->kind == ROOT_MODULE ||
            strcmp(snapshot_string(first, a->symbol), snapshot_string(second, b->symbol)) == 0) &&
           (a->range.start < SNAPSHOT_NOWHERE ||
            a->range.start - a->base == b->range.start - b->base);
}

bool rescan_prepare(Rescan *rescan, const Snapshot *first, unsigned alignment, Budget *budget,
                    Error *error) {
    if (!(rescan->twins = (const Root **)calloc(first->roots.count + 1, sizeof(const Root *))))
        return error_set(error, "out of memory");
    for (size_t i = 0; i < first->roots.count; i++)
        for (size_t j = 0; !rescan->twins[i] && j < rescan->snapshot.roots.count; j++)
            if (are_alike(first, &first->roots.items[i], &rescan->snapshot,
                          &rescan->snapshot.roots.items[j]))
                rescan->twins[i] = &rescan->snapshot.roots.items[j];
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
