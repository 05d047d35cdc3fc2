/* Takes one step for each word of its command line. A step's fields have commas between them, and a
 * buffer's name is one letter.
 *
 *   new,B,SIZE[,KIND]   part,B,WHOLE,OFFSET,SIZE   free,B   clear,B   copy,TO,FROM   show,B
 *   count,B[,STEP]      floats from 0 on           hex,B,OFFSET,BYTES
 *   noise,B             bytes from 0 to 63         point,TABLE,SLOT,B,OFFSET
 *   run,KERNEL,GROUPS,GROUP,ARGUMENT...            stream,N   repeat,N   threads,N
 *   finish   shut   open   kill   say,TEXT
 *
 * An argument is a buffer, "0", i:INT, u:HEX, f:FLOAT, l:BYTES of local memory, or s:B for a
 * struct. */
#include "work.h"

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FIELDS = 16, MOST_THREADS = 8 };

static Memory buffers[128];
static int stream;
static long repeats = 1, threads;

static Memory *named(const char *name) {
    return &buffers[name ? *name & 127 : 0];
}

static size_t number(const char *text) {
    return text ? strtoull(text, NULL, 0) : 0;
}

static void *allocate(size_t size) {
    void *bytes = calloc(1, size + 1);
    if (!bytes)
        abort();
    return bytes;
}

static Argument parse_argument(const char *text) {
    Argument argument = {.size = 8};
    union {
        int whole;
        float real;
        uint64_t bits;
        struct {
            long count;
            char *data;
        } span;
    } value = {0};
    if (!text[1])
        return *text == '0' ? argument : (Argument){.memory = named(text)};
    if (*text == 'l')
        return (Argument){.local = number(text + 2)};
    if (*text == 'i')
        value.whole = (int)strtol(text + 2, NULL, 0);
    if (*text == 'f')
        value.real = strtof(text + 2, NULL);
    if (*text == 'u')
        value.bits = strtoull(text + 2, NULL, 16);
    if (*text == 's') {
        value.span.count = (long)named(text + 2)->size / 4;
        value.span.data = named(text + 2)->address;
    }
    argument.size = *text == 's' ? 16 : *text == 'u' ? 8 : 4;
    memcpy(argument.bytes, &value, argument.size);
    return argument;
}

static void *run_repeatedly(void *run) {
    for (long i = 0; i < repeats; i++)
        device_run(run);
    return NULL;
}

static void run(char **fields) {
    Run wanted = {fields[1], stream, number(fields[2]), .group = number(fields[3])};
    for (char **field = fields + 4; *field; field++)
        wanted.arguments[wanted.count++] = parse_argument(*field);
    pthread_t others[MOST_THREADS];
    long count = threads;
    for (long i = 0; i < count; i++)
        pthread_create(&others[i], NULL, run_repeatedly, &wanted);
    run_repeatedly(&wanted);
    for (long i = 0; i < count; i++)
        pthread_join(others[i], NULL);
    repeats = 1;
    threads = 0;
}

static void write_pattern(const Memory *memory, bool is_noise, float step) {
    char *bytes = allocate(memory->size);
    for (size_t i = 0; i < memory->size; i++)
        bytes[i] = (char)(i * i / 7 % 64);
    for (size_t i = 0; !is_noise && i < memory->size / 4; i++)
        memcpy(bytes + 4 * i, &(float){(float)i * step}, 4);
    device_write(memory, 0, bytes, memory->size);
    free(bytes);
}

static void write_hex(const Memory *memory, size_t offset, const char *digits) {
    size_t size = digits ? strlen(digits) / 2 : 0;
    char *bytes = allocate(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)strtol((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
    device_write(memory, offset, bytes, size);
    free(bytes);
}

static void show(const Memory *memory) {
    unsigned char *bytes = allocate(memory->size);
    uint64_t hash = 0;
    device_read(memory, bytes);
    for (size_t i = 0; i < memory->size; i++)
        hash = hash * 31 + bytes[i];
    printf("%016llx\n", (unsigned long long)hash);
    free(bytes);
}

#define IS(name) (strcmp(fields[0], name) == 0)

static bool take_buffer_step(char **fields) {
    Memory *memory = named(fields[1]);
    if (IS("new"))
        *memory = device_new(number(fields[2]), fields[3] ? fields[3] : "");
    else if (IS("part"))
        *memory = device_part(named(fields[2]), number(fields[3]), number(fields[4]));
    else if (IS("free"))
        device_free(memory);
    else if (IS("clear"))
        device_clear(memory);
    else if (IS("copy"))
        device_copy(memory, named(fields[2]));
    else if (IS("show"))
        show(memory);
    else if (IS("count") || IS("noise"))
        write_pattern(memory, IS("noise"), fields[2] ? strtof(fields[2], NULL) : 1);
    else if (IS("hex"))
        write_hex(memory, number(fields[2]), fields[3]);
    else if (IS("point"))
        device_write(memory, 8 * number(fields[2]),
                     &(char *){named(fields[3])->address + number(fields[4])}, 8);
    else
        return false;
    return true;
}

static bool take_step(char **fields) {
    if (IS("finish"))
        device_finish();
    else if (IS("shut") || IS("open"))
        device_gate(IS("shut"));
    else if (IS("kill"))
        raise(SIGKILL);
    else if (!fields[1])
        return device_step(fields[0]);
    else if (IS("run"))
        run(fields);
    else if (IS("stream"))
        stream = (int)number(fields[1]);
    else if (IS("repeat"))
        repeats = (long)number(fields[1]);
    else if (IS("threads"))
        threads = (long)number(fields[1]) - 1;
    else if (IS("say"))
        puts(fields[1]);
    else
        return take_buffer_step(fields);
    return true;
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    device_open();
    for (int i = 1; i < argc; i++) {
        char *fields[MOST_FIELDS] = {0}, *rest = argv[i];
        for (int count = 0; rest && count + 1 < MOST_FIELDS; count++)
            fields[count] = strsep(&rest, ",");
        if (!fields[0] || !take_step(fields)) {
            fprintf(stderr, "there is no step %s\n", argv[i]);
            return 2;
        }
    }
    device_finish();
    device_close();
    return 0;
}
