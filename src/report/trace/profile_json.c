/* Adds the profile and the warnings to a result's JSON. */
#include "report/trace/profile_json.h"

static json_t *of_kernels(const Profile *profile) {
    json_t *all = json_array();
    VEC_EACH (each, &profile->kernels) {
        const KernelTimes *times = *each;
        double total = MIN(profile_total(times), 0x1p62);
        const JsonField fields[] = {
            {"kernel", json_of_text(times->kernel)},
            {"count", json_of_count(times->launches)},
            {"timed", json_of_count(times->timed)},
            {"total_ns", json_if(times->timed,
                                 json_of_count(times->timed == times->launches ? times->total
                                                                               : (uint64_t)total))},
            {"mean_ns", json_if(times->timed, json_of_count(times->total / MAX(times->timed, 1)))},
            {"longest_ns", json_if(times->timed, json_of_count(times->longest))},
            {0},
        };
        all = json_with(all, json_of_fields(fields));
    }
    return all;
}

static json_t *of_copies(const Profile *profile) {
    static const char *const keys[DIRECTION_COUNT] = {
        "host_to_device", "device_to_host", "device_to_device", "host_to_host", "fill", "map"};
    JsonField fields[DIRECTION_COUNT + 1] = {0};
    for (size_t i = 0; i < DIRECTION_COUNT; i++)
        fields[i] = (JsonField){keys[i], json_of_fields((JsonField[]){
                                             {"count", json_of_count(profile->copies[i].count)},
                                             {"bytes", json_of_count(profile->copies[i].bytes)},
                                             {0}})};
    return json_of_fields(fields);
}

static json_t *of_devices(const Profile *profile) {
    json_t *all = json_array();
    VEC_EACH (each, &profile->devices) {
        const DeviceMemory *device = *each;
        const JsonField fields[] = {
            {"name", json_of_text(device->name)},
            {"used", json_of_count(device->total - device->unused)},
            {"free", json_of_count(device->unused)},
            {"total", json_of_count(device->total)},
            {"estimated", json_boolean(device->is_estimate)},
            {0},
        };
        all = json_with(all, json_of_fields(fields));
    }
    return all;
}

static json_t *of_profile(const Profile *profile) {
    json_t *stacks = json_array(), *calls = json_array();
    VEC_EACH (holder, &profile->at_peak)
        stacks = json_with(stacks, report_json_leak(*holder));
    VEC_EACH (call, &profile->calls)
        calls = json_with(calls,
                          json_of_fields((JsonField[]){{"call", json_of_text((*call)->name)},
                                                       {"count", json_of_count((*call)->count)},
                                                       {"failed", json_of_count((*call)->failed)},
                                                       {0}}));
    const JsonField fields[] = {
        {"kernels", of_kernels(profile)},
        {"copies", of_copies(profile)},
        {"devices", of_devices(profile)},
        {"peak_bytes", json_of_count(profile->peak)},
        {"peak_stacks", stacks},
        {"calls", calls},
        {0},
    };
    return json_of_fields(fields);
}

static json_t *of_warnings(const Profile *profile) {
    json_t *all = json_array();
    VEC_EACH (each, &profile->unwritten) {
        const Unwritten *warning = *each;
        const JsonField fields[] = {
            {"kind", json_string("unwritten")},
            {"kernel", json_of_text(warning->kernel)},
            {"argument", json_of_text(warning->argument)},
            {"launch", json_of_count(warning->launch)},
            {"buffer", json_of_count(warning->buffer)},
            {"count", json_of_count(warning->count)},
            {0},
        };
        all = json_with(all, json_of_fields(fields));
    }
    return all;
}

json_t *profile_json(json_t *document, const Result *result) {
    static const char *const of_checks[] = {"clean", "checked", "not_checked", "coverage",
                                            "unchecked"};
    const JsonField fields[] = {
        {"not_traced", json_of_text(result->not_checked)},
        {"left_out", json_of_count(result->profile.left_out)},
        {"captured", json_of_count(result->profile.captured)},
        {"warnings", of_warnings(&result->profile)},
        {"profile", of_profile(&result->profile)},
        {0},
    };
    for (size_t i = 0; i < COUNT_OF(of_checks); i++)
        json_object_del(document, of_checks[i]);
    return json_joined(document, json_of_fields(fields));
}
