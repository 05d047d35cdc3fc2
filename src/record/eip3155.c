/* Tells steps from the other lines of a trace, and reads their numbers in any notation. */
#include "record/eip3155.h"

#include "record/json_load.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

enum { IN_BYTES, IN_UTF16_LITTLE, IN_UTF16_BIG };
enum { NOTHING = EOF - 1, LONGEST_LINE = 64 << 20, WORD_DIGITS = 64 };

const char *eip_field_name(EipField field) {
    static const char *const names[] = {"pc",      "op",      "depth",  "gas",
                                        "gasCost", "memSize", "refund", "gasUsed",
                                        "stack",   "memory",  "output"};
    _Static_assert(COUNT_OF(names) == EIP_FIELDS, "a name for each field");
    return names[field];
}

bool eip_open(EipReader *reader, const char *path, Error *error) {
    reader->path = path;
    if (!(reader->file = fopen(path, "re")))
        return error_set(error, "cannot read %.300s: %s", path, strerror(errno));
    int first = getc(reader->file), second = getc(reader->file);
    reader->encoding = first == 0xff && second == 0xfe   ? IN_UTF16_LITTLE
                       : first == 0xfe && second == 0xff ? IN_UTF16_BIG
                                                         : IN_BYTES;
    reader->ahead[0] = reader->encoding ? NOTHING : first;
    reader->ahead[1] = reader->encoding ? NOTHING : second;
    return true;
}

void eip_close(EipReader *reader) {
    if (reader->file)
        fclose(reader->file);
    vec_free(&reader->line.stack);
    Text *texts[] = {&reader->line.bytes, &reader->line.error, &reader->text, &reader->quoted};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        text_free(texts[i]);
}

static int next_character(EipReader *reader) {
    int unit = reader->ahead[0];
    if (unit != NOTHING) {
        reader->ahead[0] = reader->ahead[1];
        reader->ahead[1] = NOTHING;
        return unit;
    }
    unit = getc_unlocked(reader->file);
    int second = reader->encoding && unit != EOF ? getc_unlocked(reader->file) : 0;
    if (unit == EOF || second == EOF)
        return EOF;
    return reader->encoding == IN_UTF16_BIG ? unit << 8 | second : second << 8 | unit;
}

/* Nothing that matters is outside ASCII, so a byte order mark is text before a step, like any. */
static bool next_line(EipReader *reader) {
    Text *text = &reader->text;
    text_clear(text);
    text_puts(text, "");
    int unit;
    while ((unit = next_character(reader)) != EOF && unit != '\n' && unit != '\r' &&
           text->size < LONGEST_LINE)
        text_append(text, &(char){unit && unit < 0x80 ? (char)unit : '?'}, 1);
    int next = unit == '\r' ? next_character(reader) : '\n';
    if (next != '\n') {
        reader->ahead[1] = reader->ahead[0];
        reader->ahead[0] = next;
    }
    reader->line.number++;
    return unit != EOF || text->size;
}

/* Jansson's integers end at 63 bits, so each bare number becomes a string that starts with #. */
static void quote_numbers(const char *text, Text *out) {
    text_clear(out);
    while (*text) {
        size_t size = 1;
        bool is_number = isdigit((unsigned char)*text) || *text == '-';
        while (is_number && text[size] &&
               (isalnum((unsigned char)text[size]) || strchr(".+-", text[size])))
            size++;
        while (*text == '"' && text[size] && text[size++] != '"')
            size += text[size - 1] == '\\' && text[size];
        text_puts(out, is_number ? "\"#" : "");
        text_append(out, text, size);
        text_puts(out, is_number ? "\"" : "");
        text += size;
    }
}

static int digit_value(char digit) {
    return isdigit((unsigned char)digit)    ? digit - '0'
           : isxdigit((unsigned char)digit) ? tolower((unsigned char)digit) - 'a' + 10
                                            : 16;
}

static bool take_prefix(const char **text) {
    bool has_prefix = strncasecmp(*text, "0x", 2) == 0;
    *text += has_prefix ? 2 : 0;
    return has_prefix;
}

/* number = "0x" hex | decimal | 64 hex digits in quotes, with a letter or a leading zero */
static bool parse_word(const json_t *value, GpuvetWord *out) {
    const char *text = json_string_value(value);
    if (!text)
        return false;
    bool is_padded = strlen(text) == WORD_DIGITS && *text != '#' &&
                     (*text == '0' || text[strspn(text, "0123456789")]);
    text += *text == '#';
    bool has_prefix = take_prefix(&text);
    unsigned base = has_prefix || is_padded ? 16 : 10;
    *out = (GpuvetWord){{0}};
    for (const char *at = text; *at; at++) {
        unsigned __int128 carry = (unsigned)digit_value(*at);
        if (carry >= base)
            return false;
        for (size_t i = 0; i < COUNT_OF(out->limbs); i++, carry >>= 64)
            out->limbs[i] = (uint64_t)(carry += (unsigned __int128)out->limbs[i] * base);
        if (carry)
            return false;
    }
    return *text || has_prefix;
}

/* Hex, whole or as a list of parts. */
static bool parse_bytes(const json_t *value, Text *out) {
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!parse_bytes(json_array_get(value, i), out))
            return false;
    const char *text = json_string_value(value);
    if (!text)
        return json_is_array(value);
    for (take_prefix(&text); *text; text += 2) {
        if (digit_value(text[0]) > 15 || digit_value(text[1]) > 15)
            return false;
        text_append(out, &(char){(char)(digit_value(text[0]) << 4 | digit_value(text[1]))}, 1);
    }
    return !out->failed;
}

/* Returns NULL, or what was expected. */
static const char *parse_field(EipLine *line, EipField field, const json_t *value) {
    GpuvetWord word;
    if (field > EIP_STACK)
        return parse_bytes(value, &line->bytes) ? NULL : "bytes in hex";
    if (field < EIP_STACK) {
        if (!parse_word(value, &word) || word.limbs[1] | word.limbs[2] | word.limbs[3])
            return "a whole number of at most 64 bits";
        line->numbers[field] = word.limbs[0];
        return NULL;
    }
    bool is_good = json_is_array(value);
    for (size_t i = 0; is_good && i < json_array_size(value); i++)
        is_good = parse_word(json_array_get(value, i), &word) && vec_push(&line->stack, word);
    return is_good ? NULL : "a list of whole numbers of at most 256 bits";
}

static bool parse_fields(EipLine *line, const json_t *object, bool is_step, Error *why) {
    line->present = 0;
    line->stack.count = 0;
    text_clear(&line->bytes);
    text_clear(&line->error);
    for (EipField field = 0; field < EIP_FIELDS; field++) {
        const json_t *value = json_object_get(object, eip_field_name(field));
        if (is_step == (field == EIP_GAS_USED || field == EIP_OUTPUT))
            continue;
        if ((!value || json_is_null(value)) && field <= EIP_OP)
            return error_set(why, "the step has no \"%s\"", eip_field_name(field));
        const char *expected = value && !json_is_null(value) ? parse_field(line, field, value) : "";
        if (expected && *expected)
            return error_set(why, "\"%s\" is not %s", eip_field_name(field), expected);
        line->present |= (uint32_t)!expected << field;
    }
    const char *error = json_string_value(json_object_get(object, "error"));
    text_puts(&line->error, error ? error : "");
    return true;
}

/* Where the line's object starts, if it is one of the trace's or the stump of one; else NULL. */
static const char *find_object(const char *text) {
    const char *start = strchr(text, '{');
    if (strstr(text, "\"pc\"") || strstr(text, "\"op\"") || strstr(text, "\"gasUsed\""))
        return strstr(text, "{\"") ? strstr(text, "{\"") : start ? start : text;
    if (start != text + strspn(text, " \t?"))
        return NULL;
    const char *key = start + 1 + strspn(start + 1, " \t");
    return (!*key || *key == '"') && !strchr(key, '}') ? start : NULL;
}

/* geth gives a step a second time, with the error, if it fails while it runs. */
static bool is_repeat(EipReader *reader) {
    const EipLine *line = &reader->line;
    bool is_same =
        reader->has_step && memcmp(reader->before, line->numbers, sizeof reader->before) == 0;
    memcpy(reader->before, line->numbers, sizeof reader->before);
    reader->has_step = true;
    return is_same && line->error.size;
}

/* EIP_END stands for a line to pass over. */
static EipKind take_object(EipReader *reader, const json_t *object, Error *why) {
    bool is_step = json_object_get(object, "pc") ||
                   (json_object_get(object, "op") && json_object_get(object, "stack"));
    if (!is_step && (!json_object_get(object, "gasUsed") || reader->has_summary ||
                     reader->before[EIP_DEPTH] > 1))
        return EIP_END;
    if (is_step && reader->has_summary)
        error_describe(why, "a second trace begins; give each transaction a file of its own");
    if (reader->has_summary || !parse_fields(&reader->line, object, is_step, why))
        return EIP_FAILED;
    reader->has_summary = !is_step && reader->has_step;
    return !is_step            ? reader->has_step ? EIP_SUMMARY : EIP_END
           : is_repeat(reader) ? EIP_END
                               : EIP_STEP;
}

static EipKind take_line(EipReader *reader, Error *why) {
    if (reader->text.failed || reader->text.size >= LONGEST_LINE) {
        error_describe(why, "the line is too long: the limit is 64 MiB");
        return EIP_FAILED;
    }
    const char *start = find_object(reader->text.data);
    if (!start)
        return EIP_END;
    quote_numbers(start, &reader->quoted);
    json_error_t cause;
    json_t *object = json_load_limited(text_span(&reader->quoted),
                                       JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &cause);
    EipKind kind = EIP_FAILED;
    if (!json_is_object(object))
        error_describe(why, "expected one whole JSON object: %s",
                       object ? "it is a list" : cause.text);
    else if (strchr(reader->quoted.data + cause.position, '{'))
        error_describe(why, "expected one JSON object, and it has more");
    else
        kind = take_object(reader, object, why);
    json_decref(object);
    return kind;
}

EipKind eip_next(EipReader *reader, Error *error) {
    while (next_line(reader)) {
        Error why;
        EipKind kind = take_line(reader, &why);
        if (kind == EIP_FAILED)
            error_describe(error, "%.250s, line %" PRIu64 ": %.200s", reader->path,
                           reader->line.number, why.text);
        if (kind != EIP_END)
            return kind;
    }
    if (ferror(reader->file))
        error_describe(error, "cannot read %.300s: %s", reader->path, strerror(errno));
    else if (!reader->has_step)
        error_describe(error,
                       "%.300s is neither a recording nor an EIP-3155 trace: no line has a step",
                       reader->path);
    return ferror(reader->file) || !reader->has_step ? EIP_FAILED : EIP_END;
}
