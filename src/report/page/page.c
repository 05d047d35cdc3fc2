/* Puts a page together, with the result and the source around its findings. */
#include "report/page/page.h"

#include "base/embed.h"
#include "report/json.h"
#include "report/rerun.h"
#include "report/text_finding.h"
#include "symbols/source.h"

enum { AROUND = 3, MOST_WITH_SOURCE = 500 };

EMBED(page_style, "report/page/page.css");
EMBED(page_elements, "report/page/elements.js");
EMBED(page_summary, "report/page/summary.js");
EMBED(page_findings, "report/page/findings.js");
EMBED(page_paths, "report/page/paths.js");
EMBED(page_plot, "report/page/plot.js");
EMBED(page_timeline, "report/page/timeline.js");
EMBED(page_chart, "report/page/memory.js");
EMBED(page_kernels, "report/page/kernels.js");
EMBED(page_memtrace, "report/page/memtrace.js");
EMBED(page_viewer, "report/page/steps.js");
EMBED(page_main, "report/page/main.js");

/* In JSON a "<" stands only in strings, and without one nothing can end the element. */
static int append_inert(const char *bytes, size_t size, void *data) {
    TraceWriter *writer = data;
    for (const char *end = bytes + size, *angle; bytes < end; bytes = angle + 1) {
        angle = memchr(bytes, '<', (size_t)(end - bytes));
        text_append(&writer->out, bytes, (size_t)((angle ? angle : end) - bytes));
        if (!angle)
            break;
        text_puts(&writer->out, "\\u003c");
    }
    writer_settle(writer);
    return 0;
}

void page_write(TraceWriter *writer, json_t *data) {
    const char *const scripts[] = {page_elements, page_summary,  page_findings, page_paths,
                                   page_plot,     page_timeline, page_chart,    page_kernels,
                                   page_memtrace, page_viewer,   page_main};
    Text *out = &writer->out;
    data = json_joined(data, JSON_OBJECT_OF({"version", json_string(GPUVET_VERSION)}));
    text_puts(out, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                   "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                   "style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">\n"
                   "<meta name=\"viewport\" content=\"width=device-width\">\n"
                   "<link rel=\"icon\" href=\"data:,\">\n<title>gpuvet</title>\n<style>\n");
    text_puts(out, page_style);
    text_puts(out,
              "</style>\n<body>\n<noscript>This page needs JavaScript. `gpuvet report` prints "
              "its result as text.</noscript>\n<script type=\"application/json\" id=\"data\">");
    if (!data || json_dump_callback(data, append_inert, writer, JSON_COMPACT | JSON_ENSURE_ASCII))
        out->failed = true;
    json_decref(data);
    text_puts(out, "</script>\n<script>\n'use strict';\n");
    for (size_t i = 0; i < COUNT_OF(scripts); i++)
        text_puts(out, scripts[i]);
    text_puts(out, "</script>\n</body>\n</html>\n");
}

/* A file whose line is not the recorded one is another file, or has been edited. */
static json_t *of_context(const Finding *finding) {
    char *own = finding->file && finding->source ? source_line(finding->file, finding->line) : NULL;
    bool is_same = own && strcmp(own, finding->source) == 0;
    free(own);
    uint32_t first = finding->line - MIN(finding->line - 1, AROUND);
    json_t *lines = json_array();
    for (uint32_t line = first; is_same && line - first <= finding->line - first + AROUND; line++) {
        char *text = source_line(finding->file, line);
        lines = json_with(lines, json_of_text(text ? text : ""));
        free(text);
    }
    return json_if(is_same, JSON_OBJECT_OF({"first", json_integer(first)}, {"lines", lines}));
}

static json_t *of_wordings(const Result *result) {
    json_t *all = json_array();
    for (size_t i = 0; i < result->findings.count; i++) {
        const Finding *finding = result->findings.items[i];
        Text headline = {0};
        text_headline(&headline, finding);
        all = json_with(all, JSON_OBJECT_OF({"headline", json_of_line(&headline)},
                                            {"context", i < MOST_WITH_SOURCE ? of_context(finding)
                                                                             : json_null()}));
    }
    return all;
}

bool export_page(const Export *job, Error *error) {
    const Result *result = job->result;
    json_t *instances = result->kind == RUN_STEPS ? page_steps(job, error) : json_array();
    if (!instances)
        return false;
    Text command = {0}, verdict = {0};
    rerun_words(&command, result->command);
    report_verdict(result, &verdict);
    page_write(
        job->writer,
        JSON_OBJECT_OF({"command", json_of_line(&command)}, {"verdict", json_of_line(&verdict)},
                       {"result", report_json_document(result)}, {"wordings", of_wordings(result)},
                       {"activity", page_activity(result->timeline)},
                       {"memory", page_memory(result->timeline)}, {"instances", instances}));
    return true;
}
