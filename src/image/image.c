/* Tells the kinds of image apart, and chooses among a fat binary's entries as the driver does. */
#include "image/image.h"

#include "image/embedded.h"
#include "image/fatbin.h"

#define WRAPPER_MAGIC 0x466243b1U
enum { WRAPPER_DEVICE_LINKED = 2 };

typedef struct {
    uint32_t magic, version;
    const char *fatbin;
} Wrapper;

typedef struct {
    unsigned arch;
    bool force_ptx;
} Device;

static const char no_ptx[] = "the module has no PTX";
static const char other_ptx[] = "the module's PTX is for another architecture";
static const char relocatable[] = "the module is relocatable code that is not linked yet";

static bool without_ptx(Image *image, const char *why) {
    image_free(image);
    image->why_no_ptx = why;
    return true;
}

/* Plain PTX runs on all later devices; machine code and family PTX on later ones of the same major
 * version; and what is specific to an architecture on that alone. */
static bool runs_on(const FatbinEntry *entry, unsigned arch) {
    if (!arch)
        return true;
    if (entry->suffix == SUFFIX_ARCH)
        return entry->arch == arch;
    bool portable = entry->kind == FATBIN_PTX && entry->suffix == SUFFIX_NONE;
    return entry->arch <= arch && (portable || entry->arch / 10 == arch / 10);
}

static const FatbinEntry *best_entry(const Fatbin *fatbin, FatbinKind kind, unsigned arch) {
    const FatbinEntry *best = NULL;
    for (size_t i = 0; i < fatbin->entries.count; i++) {
        const FatbinEntry *entry = &fatbin->entries.items[i];
        if (entry->kind == kind && runs_on(entry, arch) &&
            (!best || entry->arch > best->arch ||
             (entry->arch == best->arch && entry->suffix > best->suffix)))
            best = entry;
    }
    return best;
}

static bool is_ptx_for(const FatbinEntry *entry, unsigned arch, ArchSuffix suffix) {
    return entry->kind == FATBIN_PTX && entry->arch == arch && entry->suffix == suffix;
}

static bool take_ptx(const Fatbin *fatbin, unsigned arch, ArchSuffix suffix, Image *out,
                     Error *error) {
    const FatbinEntry *ptx = NULL;
    for (size_t i = 0; i < fatbin->entries.count; i++) {
        const FatbinEntry *entry = &fatbin->entries.items[i];
        if (!is_ptx_for(entry, arch, suffix))
            continue;
        if (entry->relocatable)
            return without_ptx(out, relocatable);
        if (entry->encrypted)
            return without_ptx(out, "the module's PTX is encrypted");
        if (ptx)
            return without_ptx(out, "the module's PTX is in several parts");
        ptx = entry;
    }
    if (!ptx)
        return without_ptx(out, other_ptx);
    if (!fatbin_unpack(fatbin, ptx, &out->ptx, error))
        return false;
    out->ptx.size = strlen(out->ptx.data); /* without the padding */
    return out->ptx.size || error_set(error, "the fat binary's PTX is empty");
}

static bool take_embedded(const ElfFile *cubin, const char *otherwise, Image *out, Error *error) {
    if (!embedded_ptx(cubin, &out->ptx, error))
        return false;
    return (out->ptx.size && strstr(out->ptx.data, ".version")) || without_ptx(out, otherwise);
}

static bool holds_ptx_for(const Fatbin *fatbin, unsigned arch, ArchSuffix suffix) {
    for (size_t i = 0; i < fatbin->entries.count; i++)
        if (is_ptx_for(&fatbin->entries.items[i], arch, suffix))
            return true;
    return false;
}

static const char *why_no_entry(const Fatbin *fatbin) {
    return best_entry(fatbin, FATBIN_PTX, 0) ? other_ptx : no_ptx;
}

/* PTX without the cubin's suffix may lack what the cubin was built for, so it is not its source. */
static bool take_source_of(const Fatbin *fatbin, const FatbinEntry *cubin, Image *out,
                           Error *error) {
    if (!fatbin_unpack(fatbin, cubin, &out->cubin, error))
        return false;
    ElfFile elf;
    if (!elf_file_open((Span){out->cubin.data, out->cubin.size}, &elf))
        return error_set(error, "the fat binary's machine code is damaged");
    if (elf.header.e_type == ET_REL)
        return without_ptx(out, relocatable);
    unsigned source = cubin_virtual_arch(&elf);
    source = source ? source : cubin->arch;
    if (holds_ptx_for(fatbin, source, cubin->suffix))
        return take_ptx(fatbin, source, cubin->suffix, out, error);
    return take_embedded(&elf, why_no_entry(fatbin), out, error);
}

/* Decides from the headers, where it can, since images without PTX can be huge. */
static bool choose(const Fatbin *fatbin, Device device, Image *out, Error *error) {
    const FatbinEntry *ptx = best_entry(fatbin, FATBIN_PTX, device.arch);
    const FatbinEntry *cubin = best_entry(fatbin, FATBIN_CUBIN, device.arch);
    if (cubin && !device.force_ptx && (ptx ? device.arch : cubin->named))
        return take_source_of(fatbin, cubin, out, error);
    if (!ptx)
        return without_ptx(out, why_no_entry(fatbin));
    return take_ptx(fatbin, ptx->arch, ptx->suffix, out, error);
}

static bool open_fatbin(Source source, Device device, Image *out, Error *error) {
    Fatbin fatbin;
    bool opened = fatbin_open(source, &fatbin, error) && choose(&fatbin, device, out, error);
    fatbin_free(&fatbin);
    return opened;
}

static bool open_wrapper(Source source, Device device, Image *out, Error *error) {
    Wrapper wrapper;
    if (!source_read(source, 0, &wrapper, sizeof wrapper))
        return error_set(error, "the fat binary's wrapper is cut short");
    if (!open_fatbin((Source){wrapper.fatbin, IMAGE_UNKNOWN_SIZE}, device, out, error))
        return false;
    if (!out->ptx.size && wrapper.version == WRAPPER_DEVICE_LINKED)
        out->why_no_ptx = "the module is device-linked, which leaves no PTX";
    return true;
}

/* Moves `module` to `out` if it has kernels, and otherwise keeps its reason. */
static bool keep_module(Image *module, Image *out, Error *error) {
    if (!module->ptx.size || !strstr(module->ptx.data, ".entry")) {
        if (!out->ptx.size && module->why_no_ptx && out->why_no_ptx == no_ptx)
            out->why_no_ptx = module->why_no_ptx;
        return true;
    }
    if (out->ptx.size)
        return error_set(error, "the file holds several modules with kernels; name one object "
                                "file, or extract their PTX with cuobjdump -xptx all");
    *out = *module;
    *module = (Image){0};
    return true;
}

/* A host file has a fat binary for each source file, with zeros between them. */
static bool open_host_file(const ElfFile *elf, Device device, Image *out, Error *error) {
    Span section = elf_file_section(elf, ".nv_fatbin");
    if (!section.size && elf_file_section(elf, "__nv_relfatbin").size)
        return without_ptx(out, relocatable);
    if (!section.size)
        return error_set(error, "it is a host program or library without CUDA code");
    bool opened = without_ptx(out, no_ptx);
    for (size_t at = 0; opened && at < section.size;) {
        if (!section.data[at]) {
            at++;
            continue;
        }
        Fatbin fatbin;
        Image module = {0};
        opened = fatbin_open((Source){section.data + at, section.size - at}, &fatbin, error) &&
                 choose(&fatbin, device, &module, error) && keep_module(&module, out, error);
        at += fatbin.size;
        image_free(&module);
        fatbin_free(&fatbin);
    }
    return opened;
}

/* A cubin ends with its tables of sections and segments. */
static uint64_t cubin_size(const Elf64_Ehdr *header) {
    return MAX(header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr),
               header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr));
}

static bool open_cubin(Source source, const Elf64_Ehdr *header, Device device, Image *out,
                       Error *error) {
    uint64_t size = source.size == IMAGE_UNKNOWN_SIZE ? cubin_size(header) : source.size;
    if (!source_copy(source, 0, size, &out->cubin, error))
        return false;
    ElfFile elf;
    if (!elf_file_open((Span){out->cubin.data, out->cubin.size}, &elf))
        return error_set(error, "the cubin is damaged or cut short");
    if (header->e_type == ET_REL)
        return without_ptx(out, relocatable);
    /* The driver will refuse it, and PTX in its place would hide that. */
    if (!runs_on(&(FatbinEntry){.kind = FATBIN_CUBIN, .arch = cubin_arch(&elf)}, device.arch))
        return without_ptx(out, "the module's machine code is for another architecture");
    return take_embedded(&elf, no_ptx, out, error);
}

static bool open_elf(Source source, Device device, Image *out, Error *error) {
    ElfFile elf;
    bool sized = source.size != IMAGE_UNKNOWN_SIZE;
    if (sized ? !elf_file_open(source, &elf)
              : !source_read(source, 0, &elf.header, sizeof elf.header))
        return error_set(error, "the ELF file is damaged or cut short");
    if (elf.header.e_machine == EM_CUDA)
        return open_cubin(source, &elf.header, device, out, error);
    if (!sized)
        return error_set(error, "the image is an ELF file, but not a cubin");
    return open_host_file(&elf, device, out, error);
}

static bool open_text(Source source, Image *out, Error *error) {
    Text *ptx = &out->ptx;
    if (!source_copy_text(source, ptx, error))
        return false;
    while (ptx->size && !ptx->data[ptx->size - 1])
        ptx->size--;
    if (strlen(ptx->data) != ptx->size || !strstr(ptx->data, ".version"))
        return error_set(error, "it is not a fat binary, a cubin, or PTX with a .version line");
    return true;
}

static bool open_any(Source source, Device device, Image *out, Error *error) {
    if (!source.data || !source.size)
        return error_set(error, "the image is empty");
    uint32_t magic;
    if (!source_read(source, 0, &magic, sizeof magic))
        return open_text(source, out, error);
    if (magic == FATBIN_MAGIC)
        return open_fatbin(source, device, out, error);
    /* A wrapper holds a pointer, which means nothing in a file. */
    if (magic == WRAPPER_MAGIC && source.size == IMAGE_UNKNOWN_SIZE)
        return open_wrapper(source, device, out, error);
    if (memcmp(&magic, ELFMAG, SELFMAG) == 0)
        return open_elf(source, device, out, error);
    return open_text(source, out, error);
}

bool image_open(const void *data, size_t size, unsigned arch, bool force_ptx, Image *out,
                Error *error) {
    *out = (Image){0};
    bool opened = open_any((Source){data, size}, (Device){arch, force_ptx}, out, error);
    if (!opened)
        without_ptx(out, "the module's image is malformed");
    return opened;
}

void image_free(Image *image) {
    text_free(&image->ptx);
    text_free(&image->cubin);
}

static bool has_magic(Source source, const void *magic) {
    char start[4];
    return source_read(source, 0, start, sizeof start) && memcmp(start, magic, sizeof start) == 0;
}

bool image_copy(const void *data, Text *out, Error *error) {
    Source source = {data, IMAGE_UNKNOWN_SIZE};
    Wrapper wrapper;
    Elf64_Ehdr header;
    if (has_magic(source, &(uint32_t){WRAPPER_MAGIC}) &&
        source_read(source, 0, &wrapper, sizeof wrapper))
        source.data = wrapper.fatbin;
    if (has_magic(source, ELFMAG) && source_read(source, 0, &header, sizeof header))
        return source_copy(source, 0, cubin_size(&header), out, error);
    if (!has_magic(source, &(uint32_t){FATBIN_MAGIC}))
        return source_copy_text(source, out, error);
    Fatbin fatbin;
    bool copied =
        fatbin_open(source, &fatbin, error) && source_copy(source, 0, fatbin.size, out, error);
    fatbin_free(&fatbin);
    return copied;
}

const char *image_suffix(Span image) {
    return has_magic(image, &(uint32_t){FATBIN_MAGIC}) ? ".fatbin"
           : has_magic(image, ELFMAG)                  ? ".cubin"
                                                       : ".ptx";
}

bool image_running(Span image, unsigned arch, Text *out) {
    if (!has_magic(image, &(uint32_t){FATBIN_MAGIC}))
        return source_copy(image, 0, image.size, out, NULL);
    Fatbin fatbin;
    const FatbinEntry *entry = NULL;
    if (fatbin_open(image, &fatbin, NULL) && !(entry = best_entry(&fatbin, FATBIN_CUBIN, arch)))
        entry = best_entry(&fatbin, FATBIN_PTX, arch);
    bool found = entry && fatbin_unpack(&fatbin, entry, out, NULL);
    fatbin_free(&fatbin);
    return found;
}
