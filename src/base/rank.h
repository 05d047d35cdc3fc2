/* This process's place in a parallel job, as its launcher has put that in the environment. */
#ifndef GPUVET_BASE_RANK_H
#define GPUVET_BASE_RANK_H

#include "base/util.h"

typedef struct {
    bool known;
    uint32_t number;
    uint32_t size; /* of the job; 0 if it is not known */
} Rank;

Rank rank_of_process(void);

static inline bool rank_has_peers(Rank rank) {
    return rank.number || rank.size > 1;
}

/* The folder for one rank's share of a recording or a capture. */
#define RANK_FOLDER "rank-"

/* list = "all" | range {"," range};  range = number ["-" number] */
bool rank_list_is_valid(const char *list);
bool rank_list_has(const char *list, uint32_t number);

#endif
