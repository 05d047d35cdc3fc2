/* Reads the command line and the files that it names. */
#include "input.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { LARGEST_PIECE = 1 << 30, DEFAULT_MEMORY = 64 << 20, LARGEST_MEMORY = 1 << 30 };

static const char usage[] =
    "usage: evm-example --code HEX --gas N [OPTION]...\n\n"
    "Runs one contract in many instances. `gpuvet steps -o REC -- evm-example ...` records "
    "them.\n\n"
    "  --code HEX            the contract\n"
    "  --code-file FILE      in its place: a line of hex for each instance\n"
    "  --gas N               for each instance\n"
    "  --input HEX           the call data of all instances\n"
    "  --calldata FILE       in its place: a line of hex for each instance\n"
    "  --instances N         default 1, or the lines of those files\n"
    "  --storage KEY=VALUE   a slot that is set at the start, in hex; repeatable\n"
    "  --memory BYTES        an instance's most memory, and as much for storage (default 64 MiB)\n"
    "  --backend NAME        cpu (default), opencl or cuda; $EVM_PLATFORM picks OpenCL's platform\n"
    "  --quiet               print no line for each instance\n"
    "  --time                print the steps and the seconds that they took\n";

void fail(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("evm-example: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(status);
}

void *reallocate(void *old, size_t size) {
    void *block = realloc(old, size + !size);
    if (!block)
        fail(EVM_STATUS_FAILED, "out of memory");
    return block;
}

size_t bytes_add(Bytes *bytes, const void *data, size_t size) {
    size_t at = (bytes->size + 7) / 8 * 8;
    if (!bytes->data || at + size > bytes->capacity)
        bytes->data = reallocate(bytes->data, bytes->capacity = 2 * (at + size));
    memset(bytes->data + bytes->size, 0, at + size - bytes->size);
    if (data)
        memcpy(bytes->data + at, data, size);
    bytes->size = at + size;
    return at;
}

/* Leaves the digits alone, without the spaces and the 0x around them. Returns what is wrong. */
static const char *find_digits(const char **text, size_t *size) {
    while (*size && isspace((u8)(*text)[*size - 1]))
        --*size;
    for (; *size && isspace((u8) * *text); --*size)
        ++*text;
    size_t prefix = *size >= 2 && **text == '0' && tolower((u8)(*text)[1]) == 'x' ? 2 : 0;
    *text += prefix;
    *size -= prefix;
    for (size_t i = 0; i < *size; i++)
        if (!isxdigit((u8)(*text)[i]))
            return "it has a character that is no hex digit";
    return NULL;
}

static u8 digit_value(char digit) {
    return (u8)(isdigit((u8)digit) ? digit - '0' : tolower((u8)digit) - 'a' + 10);
}

static const char *add_piece(Input *input, Pieces *pieces, const char *text, size_t length) {
    const char *problem = find_digits(&text, &length);
    if (problem || length % 2 || length / 2 > LARGEST_PIECE)
        return problem ? problem : length % 2 ? "it has an odd number of digits" : "it is too long";
    size_t size = length / 2;
    int is_code = pieces == &input->code;
    size_t offset = bytes_add(&input->bytes, NULL, is_code ? 2 * size + EVM_PADDING : size);
    u8 *bytes = input->bytes.data + offset;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (u8)(digit_value(text[2 * i]) << 4 | digit_value(text[2 * i + 1]));
    for (size_t pc = 0; is_code && pc < size; pc++) {
        bytes[size + EVM_PADDING + pc] = bytes[pc] == OP_JUMPDEST;
        pc += bytes[pc] > OP_PUSH0 && bytes[pc] < OP_DUP1 ? bytes[pc] - OP_PUSH0 : 0;
    }
    if (!(pieces->count & (pieces->count - 1)))
        pieces->items = reallocate(pieces->items, (2 * pieces->count + 1) * sizeof *pieces->items);
    pieces->items[pieces->count++] = (struct Piece){offset, (u32)size};
    return NULL;
}

/* Blank lines at the end are left out. Elsewhere one is an empty piece, as 0x is. */
static void add_lines(Input *input, Pieces *pieces, const char *path) {
    FILE *file = fopen(path, "r");
    char *line = NULL;
    size_t capacity = 0, filled = 0;
    for (ssize_t length; file && (length = getline(&line, &capacity, file)) >= 0;) {
        size_t mark = !pieces->count && strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        const char *problem = add_piece(input, pieces, line + mark, (size_t)length - mark);
        if (problem)
            fail(EVM_STATUS_FAILED, "%s:%zu: %s", path, pieces->count + 1, problem);
        filled = line[mark + strspn(line + mark, " \t\r\n")] ? pieces->count : filled;
    }
    if (!file || ferror(file))
        fail(EVM_STATUS_FAILED, "cannot read %s: %s", path, strerror(errno));
    if (!filled)
        fail(EVM_STATUS_FAILED, "%s is empty", path);
    fclose(file);
    free(line);
    pieces->count = filled;
    pieces->file = path;
}

static void take_pieces(Input *input, Pieces *pieces, const char *option, int is_file) {
    if (pieces->count)
        fail(EVM_STATUS_FAILED, "--%s: the %s is given twice", option,
             pieces == &input->code ? "code" : "call data");
    const char *problem = is_file ? NULL : add_piece(input, pieces, optarg, strlen(optarg));
    if (problem)
        fail(EVM_STATUS_FAILED, "--%s: %s", option, problem);
    if (is_file)
        add_lines(input, pieces, optarg);
}

static Word parse_word(const char *text, size_t length) {
    Word word = word_of(0);
    if (find_digits(&text, &length) || !length || length > 64)
        fail(EVM_STATUS_FAILED, "--storage: expected KEY=VALUE, each of at most 64 hex digits");
    for (size_t i = 0; i < length; i++)
        word = word_or(word_shift_left(word, 4), word_of(digit_value(text[i])));
    return word;
}

static void take_slot(Bytes *storage) {
    size_t length = strcspn(optarg, "=");
    const char *rest = optarg + length + !!optarg[length];
    Word value = parse_word(rest, strlen(rest));
    Entry entry = {parse_word(optarg, length), value, value, 0, 0, 0};
    for (size_t at = 0; at < storage->size; at += sizeof entry)
        if (memcmp(storage->data + at, &entry.key, sizeof entry.key) == 0)
            fail(EVM_STATUS_FAILED, "--storage: a key is given twice");
    bytes_add(storage, &entry, sizeof entry);
}

static u64 parse_number(const char *option, u64 least, u64 most) {
    char *end;
    u64 number = strtoull(optarg, &end, strncasecmp(optarg, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((u8)*optarg) || *end || number < least || number > most)
        fail(EVM_STATUS_FAILED, "--%s: expected a number from %llu to %llu", option, least, most);
    return number;
}

static const Backend *parse_backend(void) {
    static const Backend *const backends[] = {&cpu_backend,
#ifdef EVM_WITH_OPENCL
                                              &opencl_backend,
#endif
#ifdef EVM_WITH_CUDA
                                              &cuda_backend,
#endif
                                              NULL};
    for (const Backend *const *backend = backends; *backend; backend++)
        if (strcmp((*backend)->name, optarg) == 0)
            return *backend;
    if (strcmp(optarg, "opencl") == 0 || strcmp(optarg, "cuda") == 0)
        fail(EVM_STATUS_NO_DEVICE, "--backend: this build has no %s", optarg);
    fail(EVM_STATUS_FAILED, "--backend: expected cpu, opencl or cuda");
}

static void take_option(Input *input, int letter, const char *name) {
    // clang-format off
    switch (letter) {
    case 'c': case 'C': take_pieces(input, &input->code, name, letter == 'C'); break;
    case 'd': case 'D': take_pieces(input, &input->data, name, letter == 'D'); break;
    case 'g': input->gas = parse_number(name, 0, ~0ULL >> 1); break;
    case 'n': input->instances = parse_number(name, 1, ~0U); break;
    case 'm': input->memory = parse_number(name, 0, LARGEST_MEMORY); break;
    case 's': take_slot(&input->storage); break;
    case 'b': input->backend = parse_backend(); break;
    case 'q': input->is_quiet = 1; break;
    case 't': input->is_timed = 1; break;
    case 'h': exit(fputs(usage, stdout) < 0);
    default: fail(EVM_STATUS_FAILED, "--help lists the options");
    }
    // clang-format on
}

static void count_instances(Input *input) {
    const Pieces *both[] = {&input->code, &input->data};
    for (int i = 0; i < 2 && !input->instances; i++)
        input->instances = both[i]->file ? both[i]->count : 0;
    input->instances += !input->instances;
    for (int i = 0; i < 2; i++)
        if (both[i]->file && both[i]->count < input->instances)
            fail(EVM_STATUS_FAILED, "%s has lines for %zu of the %llu instances", both[i]->file,
                 both[i]->count, input->instances);
}

Input input_read(int count, char **words) {
    static const struct option options[] = {{"code", 1, NULL, 'c'},
                                            {"code-file", 1, NULL, 'C'},
                                            {"input", 1, NULL, 'd'},
                                            {"calldata", 1, NULL, 'D'},
                                            {"gas", 1, NULL, 'g'},
                                            {"instances", 1, NULL, 'n'},
                                            {"memory", 1, NULL, 'm'},
                                            {"storage", 1, NULL, 's'},
                                            {"backend", 1, NULL, 'b'},
                                            {"quiet", 0, NULL, 'q'},
                                            {"time", 0, NULL, 't'},
                                            {"help", 0, NULL, 'h'},
                                            {0}};
    Input input = {&cpu_backend, .gas = ~0ULL, .memory = DEFAULT_MEMORY};
    for (int letter, index = 0; (letter = getopt_long(count, words, "h", options, &index)) >= 0;)
        take_option(&input, letter, options[index].name);
    if (optind < count || !input.code.count || input.gas == ~0ULL)
        fail(EVM_STATUS_FAILED, "%s; --help lists the options",
             optind < count ? "it takes only options" : "it needs --code and --gas");
    if (!input.data.count)
        add_piece(&input, &input.data, "", 0);
    count_instances(&input);
    return input;
}

void input_free(Input *input) {
    free(input->bytes.data);
    free(input->storage.data);
    free(input->code.items);
    free(input->data.items);
}
