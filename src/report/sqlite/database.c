/* Makes the file, and binds and inserts rows. */
#include "report/sqlite/database.h"

#include "base/escape.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static void fail(Database *database, const char *cause) {
    if (!database->has_failed)
        error_set(database->error,
                  "cannot make the database in %.300s: %s; TMPDIR names the folder",
                  file_temporary_folder(), cause);
    database->has_failed = true;
}

static void expect(Database *database, int status) {
    if (status != SQLITE_OK && status != SQLITE_DONE)
        fail(database, sqlite3_errstr(status));
}

static void execute(Database *database, const char *sql) {
    if (!database->has_failed)
        expect(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL));
}

/* The file has no journal, so it needs no name once it is open, and no signal can leave it behind.
 */
void database_open(Database *database, const char *schema, Error *error) {
    *database = (Database){.error = error};
    snprintf(database->path, sizeof database->path, "%s/gpuvet-XXXXXX", file_temporary_folder());
    database->fd = mkostemp(database->path, O_CLOEXEC);
    if (database->fd < 0) {
        fail(database, strerror(errno));
        return;
    }
    expect(database, sqlite3_open_v2(database->path, &database->handle,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, "unix-none"));
    execute(database, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
    execute(database, schema);
    unlink(database->path);
}

static void copy_out(Database *database, TraceWriter *writer) {
    char block[1 << 16];
    ssize_t got;
    while ((got = read(database->fd, block, sizeof block)) > 0) {
        text_append(&writer->out, block, (size_t)got);
        writer_settle(writer);
    }
    if (got < 0)
        fail(database, strerror(errno));
}

bool database_close(Database *database, TraceWriter *writer) {
    size_t cursor = 0;
    for (MapEntry *entry; (entry = map_next(&database->statements, &cursor));)
        sqlite3_finalize(entry->value);
    map_free(&database->statements);
    execute(database, "COMMIT");
    sqlite3_close(database->handle);
    if (!database->has_failed)
        copy_out(database, writer);
    if (database->fd >= 0)
        close(database->fd);
    return !database->has_failed;
}

static sqlite3_stmt *prepare(Database *database, Text *sql) {
    sqlite3_stmt *statement = NULL;
    expect(database, sql->failed
                         ? SQLITE_NOMEM
                         : sqlite3_prepare_v2(database->handle, sql->data, -1, &statement, NULL));
    text_free(sql);
    return statement;
}

static sqlite3_stmt *prepare_insert(Database *database, const char *table) {
    Text sql = {0};
    text_printf(&sql, "SELECT * FROM %s", table);
    sqlite3_stmt *all = prepare(database, &sql);
    text_printf(&sql, "INSERT INTO %s VALUES (?", table);
    for (int i = 1; i < sqlite3_column_count(all); i++)
        text_puts(&sql, ", ?");
    text_puts(&sql, ")");
    sqlite3_finalize(all);
    return prepare(database, &sql);
}

void database_row(Database *database, const char *table) {
    database->column = 0;
    database->row = map_get(&database->statements, (uintptr_t)table);
    if (database->row || database->has_failed || !(database->row = prepare_insert(database, table)))
        return;
    if (!map_put(&database->statements, (uintptr_t)table, database->row)) {
        sqlite3_finalize(database->row);
        expect(database, SQLITE_NOMEM);
    }
}

static void bind_integer(Database *database, bool is_known, int64_t number) {
    if (!database->has_failed)
        expect(database, is_known ? sqlite3_bind_int64(database->row, ++database->column, number)
                                  : sqlite3_bind_null(database->row, ++database->column));
}

void database_number_if(Database *database, bool is_known, uint64_t number) {
    bind_integer(database, is_known, (int64_t)MIN(number, INT64_MAX));
}

void database_number(Database *database, uint64_t number) {
    database_number_if(database, true, number);
}

void database_text(Database *database, const char *text) {
    if (!text || !*text || database->has_failed) {
        bind_integer(database, false, 0);
        return;
    }
    Text valid = {0};
    escape_utf8(&valid, text);
    expect(database, valid.failed ? SQLITE_NOMEM
                                  : sqlite3_bind_text(database->row, ++database->column, valid.data,
                                                      -1, SQLITE_TRANSIENT));
    text_free(&valid);
}

static void bind_value(Database *database, const json_t *value) {
    char *array = json_is_array(value) ? json_dumps(value, JSON_COMPACT) : NULL;
    if (json_is_integer(value) || json_is_boolean(value))
        bind_integer(database, true, json_integer_value(value) + json_is_true(value));
    else
        database_text(database, array ? array : json_string_value(value));
    free(array);
}

void database_values(Database *database, const json_t *object, const char *paths) {
    for (const json_t *value = object; *paths; paths += *paths != '\0') {
        char key[32];
        size_t size = strcspn(paths, ". ");
        snprintf(key, sizeof key, "%.*s", (int)size, paths);
        value = json_object_get(value, key);
        paths += size;
        if (*paths != '.') {
            bind_value(database, value);
            value = object;
        }
    }
}

void database_insert(Database *database) {
    if (database->has_failed)
        return;
    expect(database, database->column == sqlite3_bind_parameter_count(database->row)
                         ? sqlite3_step(database->row)
                         : SQLITE_MISUSE);
    sqlite3_reset(database->row);
}
