/* Picks the instance and the steps to show, and says what the format cannot. */
#include "cli/instance.h"

#include "analysis/steps/compare.h"
#include "cli/verb.h"
#include "report/steps/state.h"

#include <inttypes.h>

bool instance_option(const Option *option, const char *value, void *field, Error *error) {
    Choice *choice = field;
    choice->is_given = true;
    return option_number(option, value, &choice->first, error);
}

bool instance_steps_option(const Option *option, const char *value, void *field, Error *error) {
    (void)option;
    Choice *choice = field;
    choice->is_given = true;
    return (options_take_range(&value, UINT64_MAX - 1, &choice->first, &choice->last) && !*value) ||
           error_set(error, OPTIONS_EXPECT_RANGE);
}

bool instance_write(Rendering *rendering, const Result *result, Choice instance, Choice steps,
                    Error *error) {
    const Stepping *all = &result->stepping;
    const Format *format = rendering->format;
    if (!instance.is_given && batches_next_recorded(all, &instance.first) && all->recorded > 1)
        verb_fail("this is instance %" PRIu64 "; --instance chooses another", instance.first);
    VEC_EACH (note, &result->notes)
        if ((*note)->kind == NOTE_LOSS)
            verb_fail("data lost: %s", (*note)->text);
    Playback playback = {0};
    bool is_good =
        playback_open(&playback, all, instance.first, error) &&
        (playback_is_full(&playback) || !format->needs_gas ||
         error_set(error, "--format %s needs the gas, which `steps --level short` leaves out",
                   format->name)) &&
        steps_narrow(&playback, steps, error);
    if (is_good) {
        rendering_start(rendering, false);
        format->steps(&playback, &rendering->writer);
        rendering_flush(rendering);
        is_good = compare_is_sound(&playback, error);
    }
    if (is_good && !playback.is_whole)
        verb_fail("incomplete: the end of instance %" PRIu64 " was not recorded", instance.first);
    playback_free(&playback);
    return is_good;
}
