/* Fills an SQLite database row by row. Values are always bound, and never part of the SQL. After
 * the first failure all calls do nothing, so a caller checks once. Not thread-safe. */
#ifndef GPUVET_REPORT_SQLITE_DATABASE_H
#define GPUVET_REPORT_SQLITE_DATABASE_H

#include "base/error.h"
#include "base/map.h"
#include "report/json_value.h"
#include "report/trace/writer.h"

#include <limits.h>
#include <sqlite3.h>

typedef struct {
    char path[PATH_MAX];
    int fd;
    sqlite3 *handle;
    Map statements; /* by the address of the table's name */
    sqlite3_stmt *row;
    int column;
    bool has_failed;
    Error *error;
} Database;

/* In a private temporary file. */
void database_open(Database *database, const char *schema, Error *error);
/* Appends the file's bytes to the writer, unless something has failed, and removes the file. */
bool database_close(Database *database, TraceWriter *writer);

/* A row takes a value for each of the table's columns, in their order. */
void database_row(Database *database, const char *table);
void database_number(Database *database, uint64_t number);
void database_number_if(Database *database, bool is_known, uint64_t number);
/* NULL and the empty string are null. */
void database_text(Database *database, const char *text);
/* The values at these paths, which are written as "kind source.line". An array is its JSON. */
void database_values(Database *database, const json_t *object, const char *paths);
void database_insert(Database *database);

#endif
