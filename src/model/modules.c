/* Records the executables and libraries that stacks pass through. */
#include "base/file.h"
#include "base/loader.h"
#include "base/map.h"
#include "base/vec.h"
#include "model/internal.h"
#include "record/writer.h"

#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/auxv.h>

typedef struct {
    RecordModule record;
    char *name; /* as the loader has it: empty for the program, and perhaps relative */
    uint8_t build_id[64];
    size_t build_id_size;
} Module;

typedef struct {
    const uint64_t *frames;
    size_t count;
    VEC(Module) found;
} Search;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map recorded; /* from a start address to a hash of the module that was last seen there */

static RecordModule extent_of(const struct dl_phdr_info *info) {
    RecordModule extent = {.start = UINT64_MAX, .bias = info->dlpi_addr};
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD) {
            extent.start = MIN(extent.start, extent.bias + segment->p_vaddr);
            extent.end = MAX(extent.end, extent.bias + segment->p_vaddr + segment->p_memsz);
        }
    }
    return extent;
}

/* Tools that edit libraries can leave a note's segment pointing at nothing. */
static bool is_loaded(const struct dl_phdr_info *info, const ElfW(Phdr) * notes) {
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_R &&
            notes->p_vaddr >= segment->p_vaddr &&
            notes->p_vaddr + notes->p_filesz <= segment->p_vaddr + segment->p_filesz)
            return true;
    }
    return false;
}

static void find_build_id(const ElfW(Phdr) * segment, Module *module) {
    const char *notes = (const char *)(module->record.bias + segment->p_vaddr);
    uint64_t align = segment->p_align == 8 ? 8 : 4;
    ElfW(Nhdr) note;
    for (uint64_t at = 0; at + sizeof note <= segment->p_filesz;) {
        memcpy(&note, notes + at, sizeof note);
        uint64_t content = round_up(at + sizeof note + note.n_namesz, align);
        if (content + note.n_descsz > segment->p_filesz)
            return;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= sizeof module->build_id &&
            note.n_namesz == 4 && memcmp(notes + at + sizeof note, "GNU", 4) == 0) {
            module->build_id_size = note.n_descsz;
            memcpy(module->build_id, notes + content, note.n_descsz);
        }
        at = round_up(content + note.n_descsz, align);
    }
}

/* Runs under the loader's lock, so it only copies. */
static int collect(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    Search *search = data;
    Module module = {.record = extent_of(info)};
    bool holds_frame = false;
    for (size_t i = 0; i < search->count; i++)
        holds_frame |=
            search->frames[i] > module.record.start && search->frames[i] <= module.record.end;
    if (!holds_frame)
        return 0;
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_NOTE && is_loaded(info, &info->dlpi_phdr[i]))
            find_build_id(&info->dlpi_phdr[i], &module);
    module.name = strdup(info->dlpi_name);
    if (!module.name || !vec_push(&search->found, module))
        free(module.name);
    return 0;
}

/* line = START "-" END " " ... [PATH] */
static const char *find_mapped_file(char *maps, uint64_t address) {
    for (char *line; (line = strsep(&maps, "\n"));) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        if (*rest == '-' && address >= start && address < strtoull(rest + 1, NULL, 16))
            return strchr(line, '/');
    }
    return NULL;
}

/* Only the kernel knows what a relative name meant when it was opened. */
static uint32_t path_of(const Module *module) {
    Text maps = {0};
    const char *path = NULL;
    if (module->name[0] != '/' && file_read("/proc/self/maps", &maps, NULL))
        path = find_mapped_file(maps.data, module->record.start);
    if (!path)
        path = module->name[0] ? module->name : (const char *)getauxval(AT_EXECFN);
    uint32_t id = model_string(path);
    text_free(&maps);
    return id;
}

static void record_if_new(Module *module) {
    uint64_t seed = hash_bytes(module->build_id, module->build_id_size, module->record.end);
    void *identity = (void *)hash_bytes(module->name, strlen(module->name), seed);
    pthread_mutex_lock(&lock);
    if (map_get(&recorded, module->record.start) != identity) {
        module->record.path = path_of(module);
        writer_append_tail(RECORD_MODULE, &module->record, sizeof module->record, module->build_id,
                           module->build_id_size);
        map_put(&recorded, module->record.start, identity);
    }
    pthread_mutex_unlock(&lock);
}

void modules_record(const uint64_t *frames, size_t count) {
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    Search search = {.frames = frames, .count = count};
    loader_walk(collect, &search);
    VEC_EACH (module, &search.found) {
        record_if_new(module);
        free(module->name);
    }
    vec_free(&search.found);
    pthread_setcancelstate(cancel_state, NULL);
}

static _Atomic uint64_t agent_start, agent_end;

static int find_agent(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    RecordModule extent = extent_of(info);
    if ((uintptr_t)data < extent.start || (uintptr_t)data >= extent.end)
        return 0;
    agent_start = info->dlpi_name[0] ? extent.start : extent.end;
    agent_end = extent.end;
    return 1;
}

/* Without a once-lock, which would be held while waiting for the loader. */
bool modules_is_agent(uint64_t address) {
    if (!agent_end)
        loader_walk(find_agent, &recorded);
    return address >= agent_start && address < agent_end;
}

void modules_forked(void) {
    pthread_mutex_init(&lock, NULL);
    recorded = (Map){0};
}
