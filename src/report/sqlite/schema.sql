-- The tables of `report --format sqlite`. docs/exports.md describes them. A later version may add
-- tables and columns, and keeps these.
PRAGMA user_version = 1;

CREATE TABLE run (verb TEXT, command TEXT, verdict TEXT, clean INTEGER, data_lost INTEGER,
    program_status INTEGER, program_signal INTEGER, gpuvet_version TEXT);
CREATE TABLE notes (kind TEXT, text TEXT, count INTEGER);
CREATE TABLE unchecked (kernel TEXT, level TEXT, reason TEXT, launches INTEGER);
CREATE TABLE frames (stack INTEGER, depth INTEGER, function TEXT, file TEXT, line INTEGER,
    module TEXT, address TEXT, PRIMARY KEY (stack, depth)) WITHOUT ROWID;
CREATE TABLE findings (id INTEGER PRIMARY KEY, kind TEXT, message TEXT, count INTEGER, kernel TEXT,
    launch INTEGER, call TEXT, access TEXT, space TEXT, address TEXT, size INTEGER,
    byte_offset INTEGER, buffer_size INTEGER, argument TEXT, file TEXT, line INTEGER, source TEXT,
    pid INTEGER, ranks TEXT, call_stack INTEGER, allocation_stack INTEGER, free_stack INTEGER);
CREATE TABLE leaks (kind TEXT, count INTEGER, bytes INTEGER, stack INTEGER, kernel TEXT, file TEXT,
    line INTEGER);

CREATE TABLE processes (id INTEGER PRIMARY KEY, pid INTEGER, rank INTEGER, own_clock INTEGER);
CREATE TABLE buffers (process INTEGER REFERENCES processes, number INTEGER, kind TEXT,
    address TEXT, size INTEGER, on_device INTEGER, created_ns INTEGER, released_ns INTEGER,
    released INTEGER, stack INTEGER, PRIMARY KEY (process, number)) WITHOUT ROWID;
CREATE TABLE calls (process INTEGER REFERENCES processes, thread INTEGER, name TEXT,
    start_ns INTEGER, duration_ns INTEGER, failure TEXT, copy TEXT, bytes INTEGER);

-- Launches that differ only in time share a setup.
CREATE TABLE setups (id INTEGER PRIMARY KEY, kernel TEXT, grid_x INTEGER, grid_y INTEGER,
    grid_z INTEGER, block_x INTEGER, block_y INTEGER, block_z INTEGER, shared INTEGER, level TEXT,
    failure TEXT);
CREATE TABLE setup_arguments (setup INTEGER REFERENCES setups, position INTEGER, at_byte INTEGER,
    name TEXT, type TEXT, value TEXT, buffer INTEGER, byte_offset INTEGER, values_before TEXT,
    values_after TEXT);
CREATE INDEX arguments_by_setup ON setup_arguments (setup);
CREATE TABLE launch_rows (id INTEGER PRIMARY KEY, process INTEGER REFERENCES processes,
    number INTEGER, stream INTEGER, setup INTEGER REFERENCES setups, made_ns INTEGER,
    device_ns INTEGER, refused INTEGER);

CREATE VIEW launches AS
    SELECT launch_rows.id, process, number, kernel, grid_x, grid_y, grid_z, block_x, block_y,
        block_z, shared, stream, made_ns, device_ns, level, refused, failure
    FROM launch_rows JOIN setups ON setups.id = setup;
CREATE VIEW arguments AS
    SELECT id AS launch, position, at_byte, name, type, value, buffer, byte_offset, values_before,
        values_after
    FROM launch_rows JOIN setup_arguments USING (setup);
CREATE VIEW kernels AS
    SELECT kernel, count(*) AS launches, count(device_ns) AS timed,
        avg(device_ns) * count(*) AS total_ns, avg(device_ns) AS mean_ns,
        max(device_ns) AS longest_ns
    FROM launches WHERE NOT refused GROUP BY kernel;

CREATE TABLE sites (id INTEGER PRIMARY KEY, kernel TEXT, space TEXT, access TEXT, file TEXT,
    line INTEGER, source TEXT, argument TEXT, instruction INTEGER, opcode TEXT, width INTEGER,
    accesses INTEGER, bytes INTEGER, requests INTEGER, sectors INTEGER, fewest_sectors INTEGER,
    bank_conflicts INTEGER, idle_lanes INTEGER, pattern TEXT, stride INTEGER);
CREATE TABLE buffer_use (id INTEGER PRIMARY KEY, pid INTEGER, name TEXT, kernel TEXT, size INTEGER,
    read INTEGER, written INTEGER, untouched INTEGER);

CREATE TABLE batches (name TEXT, pid INTEGER, first INTEGER, instances INTEGER, recorded INTEGER,
    ended INTEGER, steps INTEGER, level TEXT);
CREATE TABLE endings (name TEXT, error_code INTEGER, error TEXT, instances INTEGER, first INTEGER);
