/* Follows one stream's file, for the reader. */
#ifndef GPUVET_RECORD_FOLLOW_H
#define GPUVET_RECORD_FOLLOW_H

#include "base/vec.h"
#include "record/layout.h"
#include "record/reader.h"

/* A chunk that may have more to give. */
typedef struct {
    uint64_t offset;
    uint32_t lane, size;
    uint32_t done, published;
    bool sealed;
} Cursor;

typedef struct {
    RecordStream stream;
    char *path;
    uint64_t first_chunk, next_chunk; /* 0 until the header has been read */
    uint64_t end;
    uint64_t spent; /* bytes of chunks that were read to their end, and still take space */
    uint64_t quiet_polls, modules;
    VEC(Cursor) cursors;
} Follower;

typedef struct {
    RecordHandler *handler;
    void *data;
    size_t count;
    bool consume;
    VEC(uint8_t) chunk, tail; /* only their room is used */
} Delivery;

/* Delivers the stream's new records. `last` says that what is missing now will not come. */
void follow_poll(Follower *follower, Delivery *delivery, bool last);
/* Opens a regular file, or returns -1 with errno set. Never waits. */
int follow_open(const char *path);
/* Reads a header, no larger than a stream's, that its writer may be changing. */
bool follow_read_settled(int fd, void *out, size_t size, uint64_t offset);

#endif
