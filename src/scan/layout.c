/* Finds the roots: each module's data, and each thread's stack, registers and own variables. */
#include "scan/layout.h"

#include "record/follow.h"

#include <elf.h>
#include <errno.h>
#include <unistd.h>

enum { PAGE = 4096, MOST_HEADERS = 64, RED_ZONE = 128, START_BYTES = 16 << 10 };

#if defined(__x86_64__)
static const char *const register_names[] = {"r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10",
                                             "r9",  "r8",  "rax", "rcx", "rdx", "rsi", "rdi"};
enum { STACK_REGISTER = 19, THREAD_REGISTER = 21 };
#else
static const char *const register_names[] = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",
                                             "x8",  "x9",  "x10", "x11", "x12", "x13", "x14", "x15",
                                             "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23",
                                             "x24", "x25", "x26", "x27", "x28", "x29"};
enum { STACK_REGISTER = 31, THREAD_REGISTER = 0 };
#endif

void layout_take_registers(ThreadState *thread, const elf_gregset_t registers) {
    memcpy(thread->registers, registers, sizeof thread->registers);
    thread->has_registers = true;
    thread->stack = registers[STACK_REGISTER];
    thread->local = THREAD_REGISTER ? registers[THREAD_REGISTER] : 0;
}

void layout_take_vector(Layout *layout, Span auxiliary) {
    for (size_t at = 0; at + sizeof(Elf64_auxv_t) <= auxiliary.size; at += sizeof(Elf64_auxv_t)) {
        Elf64_auxv_t entry;
        memcpy(&entry, auxiliary.data + at, sizeof entry);
        layout->stack_mark = entry.a_type == AT_RANDOM ? entry.a_un.a_val : layout->stack_mark;
        layout->program_headers =
            entry.a_type == AT_PHDR ? entry.a_un.a_val : layout->program_headers;
    }
}

void layout_free(Layout *layout) {
    VEC_EACH (mapping, &layout->mappings)
        free(mapping->path);
    vec_free(&layout->mappings);
    vec_free(&layout->threads);
}

static const Mapping *mapping_at(const Layout *layout, uint64_t address) {
    const Mapping *low = layout->mappings.items;
    for (size_t count = layout->mappings.count; count > 1; count -= count / 2)
        low += low[count / 2].range.start <= address ? count / 2 : 0;
    return layout->mappings.count && scan_holds(&low->range, 1, address) ? low : NULL;
}

/* LLVM is a driver's compiler, and its data is full of stale pointers. */
static uint32_t owner_of(const char *path) {
    static const struct {
        const char *prefix;
        uint32_t flags;
    } owners[] = {
        {"libgpuvet-agent", ROOT_OF_GPUVET},
        {"libcuda.so", ROOT_OF_DRIVER},
        {"libnvidia-", ROOT_OF_DRIVER},
        {"libcudart.", ROOT_OF_DRIVER},
        {"libOpenCL.", ROOT_OF_DRIVER},
        {"libpocl", ROOT_OF_DRIVER},
        {"libLLVM", ROOT_OF_DRIVER},
        {"libclang", ROOT_OF_DRIVER},
        {"libsanitizer-public", ROOT_OF_DRIVER},
        {"libc.so", ROOT_OF_LIBC},
        {"libc-2", ROOT_OF_LIBC},
        {"ld-", ROOT_OF_LIBC},
        {"libpthread", ROOT_OF_LIBC},
    };
    for (size_t i = 0; i < COUNT_OF(owners); i++)
        if (starts_with(basename(path), owners[i].prefix))
            return owners[i].flags;
    return 0;
}

/* A core file may lack the page, and then the module's own file has it. */
static bool read_first_page(const Snapshot *snapshot, const Mapping *mapping, char page[PAGE]) {
    if (snapshot_read(snapshot, page, PAGE, mapping->range.start) && *page)
        return memcmp(page, ELFMAG, SELFMAG) == 0;
    int fd = snapshot->facts.moment == TAKEN_AS_CORE && !starts_with(mapping->path, "/dev/")
                 ? follow_open(mapping->path)
                 : -1;
    bool is_module = fd >= 0 && read(fd, page, PAGE) > 0 && memcmp(page, ELFMAG, SELFMAG) == 0;
    if (fd >= 0)
        close(fd);
    return is_module;
}

static void find_build_id(const char page[PAGE], const Elf64_Phdr *segment, Text *out) {
    uint64_t end = segment->p_offset < PAGE
                       ? segment->p_offset + MIN(segment->p_filesz, PAGE - segment->p_offset)
                       : 0;
    Elf64_Nhdr note;
    for (uint64_t at = segment->p_offset; at < end && end - at >= sizeof note;
         at += round_up(note.n_descsz, 4)) {
        memcpy(&note, page + at, sizeof note);
        at += sizeof note + round_up(note.n_namesz, 4);
        for (uint64_t i = at; note.n_type == NT_GNU_BUILD_ID && i < MIN(at + note.n_descsz, end);
             i++)
            text_printf(out, "%02x", (uint8_t)page[i]);
    }
}

/* Returns the size of its thread-local variables. A file that is mapped whole, and was not loaded,
 * has nothing where its data would be. */
static uint64_t add_module(const Layout *layout, const Mapping *mapping, Snapshot *snapshot) {
    char page[PAGE];
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_HEADERS];
    if (!read_first_page(snapshot, mapping, page))
        return 0;
    memcpy(&header, page, sizeof header);
    size_t count = MIN(header.e_phnum, MOST_HEADERS);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phoff > PAGE - count * sizeof *segments)
        return 0;
    memcpy(segments, page + header.e_phoff, count * sizeof *segments);
    uint64_t lowest = UINT64_MAX, local = 0;
    Text id = {0};
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        lowest =
            segment->p_type == PT_LOAD ? MIN(lowest, segment->p_vaddr - segment->p_offset) : lowest;
        local = segment->p_type == PT_TLS ? round_up(segment->p_memsz, MAX(segment->p_align, 1))
                                          : local;
        if (segment->p_type == PT_NOTE && !id.size)
            find_build_id(page, segment, &id);
    }
    Root root = {.base = mapping->range.start,
                 .bias = mapping->range.start - lowest,
                 .kind = ROOT_MODULE,
                 .flags = owner_of(mapping->path),
                 .name = snapshot_add_string(snapshot, "%s", mapping->path),
                 .symbol = id.size ? snapshot_add_string(snapshot, "%s", id.data) : 0};
    text_free(&id);
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        root.range = (ScanRange){root.bias + segment->p_vaddr,
                                 root.bias + segment->p_vaddr + segment->p_memsz};
        const Mapping *data = mapping_at(layout, root.range.start);
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W && data &&
            (data != mapping || data->is_writable) &&
            (!data->path || *data->path == '[' || strcmp(data->path, mapping->path) == 0))
            snapshot_add(snapshot, roots, root);
    }
    return local;
}

/* A thread's start routine is the first code outside the C library that the top of its stack names.
 */
static uint32_t owner_of_thread(const Layout *layout, const Snapshot *snapshot, ScanRange stack) {
    uint64_t words[START_BYTES / sizeof(uint64_t)];
    size_t count = MIN(sizeof words, stack.end - stack.start) / sizeof *words;
    if (!snapshot_read(snapshot, words, count * sizeof *words, stack.end - count * sizeof *words))
        return 0;
    while (count--) {
        const Mapping *code = mapping_at(layout, words[count]);
        if (code && code->is_code && code->path && owner_of(code->path) != ROOT_OF_LIBC)
            return owner_of(code->path);
    }
    return 0;
}

/* A stack that the program has allocated may lie in a larger mapping. The C library keeps a
 * thread's own data at its top. */
static void add_thread(const Layout *layout, const ThreadState *thread, uint64_t local_size,
                       Snapshot *snapshot) {
    size_t number = (size_t)(thread - layout->threads.items) + 1;
    bool is_held = thread->id == snapshot->facts.thread;
    uint64_t pointer = is_held ? snapshot->facts.stack : thread->stack - RED_ZONE;
    const Mapping *mapping = mapping_at(layout, is_held ? pointer : thread->stack);
    Root root = {.kind = ROOT_STACK, .name = snapshot_add_string(snapshot, "thread %zu", number)};
    if (mapping) {
        bool has_local = thread->local > pointer && thread->local < mapping->range.end;
        root.range = (ScanRange){MAX(pointer, mapping->range.start), mapping->range.end};
        root.range.end =
            has_local ? MIN(root.range.end, round_up(thread->local + 1, PAGE)) : root.range.end;
        bool is_first = scan_holds(&root.range, 1, layout->stack_mark);
        root.base = is_first ? layout->stack_mark : root.range.end;
        root.flags = is_first || is_held ? 0 : owner_of_thread(layout, snapshot, root.range);
        snapshot_add(snapshot, roots, root);
    }
    if (local_size && !is_held && thread->local > local_size &&
        !scan_holds(&root.range, 1, thread->local))
        snapshot_add(snapshot, roots,
                     (Root){{thread->local - local_size, thread->local},
                            thread->local,
                            0,
                            ROOT_THREAD_LOCAL,
                            root.flags,
                            root.name,
                            0});
    root.kind = ROOT_REGISTER;
    for (size_t i = 0; thread->has_registers && !is_held && i < COUNT_OF(register_names); i++) {
        root.symbol = snapshot_add_string(snapshot, "%s", register_names[i]);
        snapshot_add_loose_root(snapshot, root, 0, thread->registers[i]);
    }
}

/* An agent has named its own thread's roots before that thread's number was known. Those of its
 * variables have their module as the symbol. */
static void name_held_thread(const Layout *layout, Snapshot *snapshot) {
    size_t number = 1;
    while (number < layout->threads.count &&
           layout->threads.items[number - 1].id != snapshot->facts.thread)
        number++;
    VEC_EACH (root, &snapshot->roots) {
        if (!root->name && root->kind != ROOT_VARIABLE)
            root->name = snapshot_add_string(snapshot, "thread %zu", number);
        if (root->kind == ROOT_THREAD_LOCAL)
            root->flags = owner_of(snapshot_string(snapshot, root->symbol));
    }
}

static int by_age(const void *left, const void *right, void *first) {
    uint32_t a = ((const ThreadState *)left)->id - *(uint32_t *)first,
             b = ((const ThreadState *)right)->id - *(uint32_t *)first;
    return (a > b) - (a < b);
}

void layout_apply(Layout *layout, Snapshot *snapshot) {
    uint64_t local_size = 0;
    if (layout->threads.count)
        qsort_r(layout->threads.items, layout->threads.count, sizeof(ThreadState), by_age,
                &snapshot->facts.pid);
    name_held_thread(layout, snapshot);
    VEC_EACH (mapping, &layout->mappings) {
        if (mapping->range.end <= SNAPSHOT_NOWHERE)
            snapshot_add(snapshot, ranges, mapping->range);
        if (mapping->is_writable && (!mapping->path || strcmp(mapping->path, "[heap]") == 0))
            snapshot_add(snapshot, heaps, mapping->range);
        uint64_t local = mapping->path && *mapping->path == '/' && !mapping->offset
                             ? add_module(layout, mapping, snapshot)
                             : 0;
        local_size = scan_holds(&mapping->range, 1, layout->program_headers) ? local : local_size;
    }
    VEC_EACH (buffer, &snapshot->buffers)
        if (!mapping_at(layout, buffer->address))
            snapshot_add(snapshot, ranges, snapshot_buffer_range(buffer));
    VEC_EACH (thread, &layout->threads)
        add_thread(layout, thread, local_size, snapshot);
    snapshot_settle(snapshot);
}

bool layout_open(const char *path, Snapshot *out, Error *error) {
    *out = SNAPSHOT_EMPTY;
    char start[EI_NIDENT];
    if ((out->fd = follow_open(path)) < 0)
        return error_set(error, "cannot read %.300s: %s", path,
                         errno == EINVAL ? "it is not a file; `gpuvet snapshot -o FILE` makes one"
                                         : strerror(errno));
    ssize_t size = read(out->fd, start, sizeof start);
    if (size >= SELFMAG && memcmp(start, ELFMAG, SELFMAG) == 0)
        return core_load(out, path, error);
    if (size > 0 && snapshot_is_one(start, (size_t)size))
        return snapshot_load(out, path, error);
    return error_set(
        error, "%.300s is %s", path,
        size ? "neither a snapshot nor an ELF core file; unpack a core that is compressed"
             : "empty");
}
