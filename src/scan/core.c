/* Reads an ELF core file as a snapshot. */
#include "scan/layout.h"

#include <gelf.h>
#include <inttypes.h>
#include <sys/stat.h>

#if defined(__x86_64__)
enum { OWN_MACHINE = EM_X86_64 };
#else
enum { OWN_MACHINE = EM_AARCH64 };
#endif
enum { LARGEST_NOTES = 1 << 28 };

static int by_start(const void *left, const void *right) {
    uint64_t a = ((const Mapping *)left)->range.start, b = ((const Mapping *)right)->range.start;
    return (a > b) - (a < b);
}

/* files = count, page size, {start, end, page}, {path}. gdb leaves out the segments of some. */
static void take_files(Layout *layout, Snapshot *snapshot, Span note) {
    uint64_t head[2], entry[3];
    size_t segments = layout->mappings.count;
    if (note.size < sizeof head || !segments)
        return;
    memcpy(head, note.data, sizeof head);
    size_t name = sizeof head + MIN(head[0], note.size) * sizeof entry;
    for (size_t i = 0; i < head[0] && name < note.size; i++) {
        memcpy(entry, note.data + sizeof head + i * sizeof entry, sizeof entry);
        size_t length = strnlen(note.data + name, note.size - name);
        Mapping file = {{entry[0], entry[1]},
                        entry[2] * head[1],
                        strndup(note.data + name, length),
                        .is_code = true};
        Mapping *known = bsearch(&file, layout->mappings.items, segments, sizeof file, by_start);
        name += length + 1;
        if (known && !known->path) {
            known->path = file.path;
            known->offset = file.offset;
        } else if (known || !vec_push(&layout->mappings, file)) {
            snapshot->failed |= !known;
            free(file.path);
        }
    }
    qsort(layout->mappings.items, layout->mappings.count, sizeof(Mapping), by_start);
}

static void take_note(Layout *layout, Snapshot *snapshot, uint32_t type, Span note) {
    prstatus_t status;
    prpsinfo_t process;
    if (type == NT_PRSTATUS && note.size >= sizeof status) {
        memcpy(&status, note.data, sizeof status);
        ThreadState thread = {.id = (uint32_t)status.pr_pid};
        layout_take_registers(&thread, status.pr_reg);
        snapshot->failed |= !vec_push(&layout->threads, thread);
    } else if (type == NT_PRPSINFO && note.size >= sizeof process) {
        memcpy(&process, note.data, sizeof process);
        snapshot->facts.pid = (uint32_t)process.pr_pid;
    } else if (type == NT_AUXV) {
        layout_take_vector(layout, note);
    } else if (type == NT_FILE) {
        take_files(layout, snapshot, note);
    }
}

static void take_notes(Elf *elf, const GElf_Phdr *segment, Layout *layout, Snapshot *snapshot) {
    Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)segment->p_offset,
                                          MIN(segment->p_filesz, LARGEST_NOTES), ELF_T_NHDR);
    GElf_Nhdr note;
    for (size_t at = 0, name, body; data && (at = gelf_getnote(data, at, &note, &name, &body));)
        if (note.n_namesz == sizeof "CORE" &&
            memcmp((char *)data->d_buf + name, "CORE", sizeof "CORE") == 0)
            take_note(layout, snapshot, note.n_type,
                      (Span){(char *)data->d_buf + body, note.n_descsz});
}

/* Returns the bytes that the file lacks. */
static uint64_t take_segment(const GElf_Phdr *segment, uint64_t file_size, Layout *layout,
                             Snapshot *snapshot) {
    uint64_t start = segment->p_vaddr, wanted = MIN(segment->p_filesz, segment->p_memsz);
    if (start >= SNAPSHOT_NOWHERE || segment->p_memsz >= SNAPSHOT_NOWHERE || start % sizeof start ||
        (layout->mappings.count &&
         start < layout->mappings.items[layout->mappings.count - 1].range.end))
        return 0;
    uint64_t size =
        MIN(wanted, file_size - MIN(segment->p_offset, file_size)) / sizeof start * sizeof start;
    snapshot->failed |= !vec_push(&layout->mappings, (Mapping){{start, start + segment->p_memsz},
                                                               0,
                                                               NULL,
                                                               segment->p_flags & PF_R,
                                                               segment->p_flags & PF_W,
                                                               segment->p_flags & PF_X});
    if (size && (segment->p_flags & PF_W || !(segment->p_flags & PF_X)))
        snapshot_add(snapshot, extents, (Extent){start, size, segment->p_offset});
    return wanted - size;
}

bool core_load(Snapshot *snapshot, const char *path, Error *error) {
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(snapshot->fd, ELF_C_READ, NULL);
    GElf_Ehdr header = {0};
    GElf_Phdr segment;
    struct stat info = {0};
    size_t count = 0;
    Layout layout = {0};
    uint64_t missing = 0;
    fstat(snapshot->fd, &info);
    bool is_own = gelf_getehdr(elf, &header) && header.e_machine == OWN_MACHINE &&
                  gelf_getclass(elf) == ELFCLASS64;
    if (is_own && header.e_type == ET_CORE)
        elf_getphdrnum(elf, &count);
    for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &segment); i++)
        missing += segment.p_type == PT_LOAD
                       ? take_segment(&segment, (uint64_t)info.st_size, &layout, snapshot)
                       : 0;
    for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &segment); i++)
        if (segment.p_type == PT_NOTE)
            take_notes(elf, &segment, &layout, snapshot);
    elf_end(elf);
    snapshot->facts.moment = TAKEN_AS_CORE;
    if (missing)
        snapshot_add_note(snapshot,
                          "the core file is cut short, and lacks %" PRIu64
                          " bytes of memory; see `ulimit -c`",
                          missing);
    bool has_threads = layout.threads.count, fits = snapshot_fits(snapshot, (uint64_t)info.st_size);
    if (fits)
        layout_apply(&layout, snapshot);
    layout_free(&layout);
    if (header.e_type && header.e_type != ET_CORE)
        return error_set(error, "%.300s is a program or a library, and not a core file", path);
    if (header.e_type && !is_own)
        return error_set(error, "%.300s is the core file of another kind of processor", path);
    if (!fits)
        return error_set(error, "the core file %.300s is damaged: its segments overlap", path);
    if (!has_threads)
        return error_set(error,
                         "the core file %.300s is cut short or damaged: its list of threads and "
                         "modules is missing",
                         path);
    return !snapshot->failed || error_set(error, "out of memory");
}
