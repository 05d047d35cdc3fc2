/* Reads the variables that launchers set, so that no MPI library is needed. */
#include "base/rank.h"

#include <ctype.h>
#include <stdlib.h>

/* Where one launcher starts another, the inner one knows better, and so comes first. */
static const struct {
    const char *rank, *size;
    const char *mark; /* a further variable that must be set, or NULL */
} launchers[] = {
    {"RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", NULL},
    {"PMIX_RANK", "SLURM_NTASKS", NULL},
    {"PMI_RANK", "PMI_SIZE", NULL},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", NULL},
    {"RANK", "WORLD_SIZE", NULL},
    {"SLURM_PROCID", "SLURM_NTASKS", NULL},
};

/* Returns what follows the number, or NULL. */
static const char *read_number(const char *text, uint32_t *out) {
    if (!text || !isdigit((unsigned char)*text))
        return NULL;
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    *out = (uint32_t)number;
    return number <= INT32_MAX ? end : NULL;
}

static bool read_variable(const char *name, uint32_t *out) {
    uint32_t number;
    const char *end = read_number(getenv(name), &number);
    if (end && !*end)
        *out = number;
    return end && !*end;
}

Rank rank_of_process(void) {
    Rank rank = {0};
    for (size_t i = 0; !rank.known && i < COUNT_OF(launchers); i++) {
        if ((launchers[i].mark && !getenv(launchers[i].mark)) ||
            !read_variable(launchers[i].rank, &rank.number))
            continue;
        rank.known = true;
        read_variable(launchers[i].size, &rank.size);
    }
    return rank;
}

static bool read_list(const char *list, uint32_t number, bool *has) {
    *has = strcmp(list, "all") == 0;
    if (*has)
        return true;
    for (const char *at = list;; at++) {
        uint32_t first = 0;
        at = read_number(at, &first);
        uint32_t last = first;
        if (at && *at == '-')
            at = read_number(at + 1, &last);
        if (!at || last < first)
            return false;
        *has |= number >= first && number <= last;
        if (*at != ',')
            return !*at;
    }
}

bool rank_list_is_valid(const char *list) {
    bool has;
    return read_list(list, 0, &has);
}

bool rank_list_has(const char *list, uint32_t number) {
    bool has;
    return read_list(list, number, &has) && has;
}
