/* Turns what a checked kernel reports into a finding. */
#include "opencl/inline/flights.h"

#include <inttypes.h>
#include <stdio.h>

static ManifestSite site_of(const Manifest *manifest, const GvReport *report) {
    uint64_t index = channel_site(report->site);
    return index < manifest->sites.count ? manifest->sites.items[index] : (ManifestSite){0};
}

const char *ocl_flight_file(const Manifest *manifest, ManifestSite site) {
    const char *file = manifest_string(manifest, site.file);
    return !site.file ? NULL : units_is_unnamed(file) ? SOURCE_NAME : file;
}

/* NVIDIA's compiler writes "kernel_$_name". */
uint32_t ocl_flight_variable(const Manifest *manifest, uint32_t offset) {
    const char *name = manifest_string(manifest, offset), *mark = strstr(name, "_$_");
    return *name ? model_string(mark ? mark + strlen("_$_") : name) : 0;
}

static void describe_origin(const Flight *flight, const GvReport *report, ManifestSite site,
                            RecordFinding *finding) {
    const Manifest *manifest = &flight->twin->manifest;
    uint64_t number = site.argument ? site.argument : report->buffer;
    uint64_t variable = number - GV_FIRST_VARIABLE;
    if (number && number <= flight->kernel->count) {
        finding->argument = (uint32_t)number;
        finding->buffer_name = flight->kernel->parameters[number - 1].name_id;
    } else if (variable < manifest->variables.count) {
        finding->buffer_name = ocl_flight_variable(manifest, manifest->variables.items[variable]);
    } else {
        finding->buffer_name = ocl_flight_variable(manifest, site.variable);
    }
    uint64_t size = report->bounds.hi - report->bounds.lo;
    if (!size || report->bounds.hi == GV_HIGHEST_ADDRESS)
        return;
    const Argument *argument =
        finding->argument ? ocl_arguments_find(&flight->arguments, finding->argument) : NULL;
    Buffer buffer = {.size = size, .kind = OBJECT_VARIABLE}, block;
    if (argument && argument->memory)
        buffer = argument->memory->buffer;
    else if (report->space == GV_GLOBAL && model_buffer_find(report->bounds.lo, &block) &&
             block.base == report->bounds.lo)
        buffer = block;
    else if (report->space == GV_GLOBAL)
        buffer.kind = OBJECT_CL_BUFFER;
    finding->address = buffer.base + (report->address - report->bounds.lo);
    model_buffer_describe(&buffer, finding);
    finding->address = buffer.base ? finding->address : 0;
}

static uint32_t describe_item(const Flight *flight, const GvReport *report) {
    uint64_t id[3];
    for (int axis = 0; axis < 3; axis++)
        id[axis] = flight->offset[axis] + (uint64_t)report->block[axis] * report->extent[axis] +
                   report->thread[axis];
    char text[128];
    snprintf(text, sizeof text,
             "that is the work-item with the global id (%" PRIu64 ",%" PRIu64 ",%" PRIu64 ")",
             id[0], id[1], id[2]);
    return model_string(text);
}

void ocl_flight_report(const Flight *flight, const GvReport *report, uint64_t *id) {
    const Manifest *manifest = &flight->twin->manifest;
    ManifestSite site = site_of(manifest, report);
    const char *file = ocl_flight_file(manifest, site);
    if (report->fault == GV_FAULT_UNTRACKED) {
        channel_note_untracked(file, site.line);
        return;
    }
    RecordFinding finding = channel_finding(report);
    finding.size = report->size ? report->size : finding.size;
    finding.kernel = model_kernel_id(flight->launch.kernel);
    finding.stack = flight->launch.stack;
    finding.file = model_string(file);
    finding.line = site.line;
    finding.detail = describe_item(flight, report);
    describe_origin(flight, report, site, &finding);
    Span line = file ? units_line(text_span(&flight->twin->units),
                                  manifest_string(manifest, site.file), site.line)
                     : (Span){0};
    *id = model_finding_with_source(&finding, line);
}
