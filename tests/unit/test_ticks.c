/* The quick clock. */
#include "support.h"

#include "base/clock.h"
#include "base/ticks.h"

/* Reads the clock each millisecond for a while, with this many ticks to a nanosecond. */
static void run(Ticker *ticker, Moment *now, uint64_t speed, int milliseconds) {
    for (int i = 0; i < milliseconds; i++) {
        *now = (Moment){now->ticks + speed * NS_PER_MS, now->time + NS_PER_MS};
        ticks_anchor(ticker, now->ticks - 50, now->time, now->ticks + 50);
    }
}

TEST(ticks_fill_in_once_their_rate_is_steady) {
    Ticker ticker = {0};
    Moment now = {7, 5 * NS_PER_S};
    run(&ticker, &now, 2, 20);
    assert_int_equal(ticker.reach, 0);
    run(&ticker, &now, 2, 1);
    assert_int_equal(ticks_at(&ticker, now.ticks + 2000), now.time + 1000);
    assert_int_equal(ticks_at(&ticker, now.ticks + 1000), now.time + 1000);
}

TEST(a_counter_that_changes_pace_jumps_or_stands_still_is_not_trusted) {
    for (int fault = 0; fault < 4; fault++) {
        Ticker ticker = {0};
        Moment now = {0, NS_PER_S};
        run(&ticker, &now, 2, 31);
        assert_int_not_equal(ticker.reach, 0);
        now.ticks = (uint64_t[]){now.ticks, now.ticks, 0, 2 * now.ticks}[fault];
        run(&ticker, &now, (uint64_t[]){3, 0, 2, 2}[fault], 10);
        assert_int_equal(ticker.reach, 0);
        run(&ticker, &now, 2, 20);
        assert_int_not_equal(ticker.reach, 0);
    }
}

TEST(an_interrupted_reading_is_no_anchor) {
    Ticker ticker = {0};
    Moment now = {0, NS_PER_S};
    run(&ticker, &now, 2, 31);
    ticks_anchor(&ticker, now.ticks + 100, now.time + 100, now.ticks + NS_PER_MS);
    assert_int_equal(ticker.reach, 0);
}

TEST(it_keeps_to_the_clock_and_never_goes_back) {
    Ticker ticker = {0};
    uint64_t slack = 20 * NS_PER_US, end = clock_ns() + 200 * NS_PER_MS;
    for (uint64_t latest = 0; latest < end;) {
        uint64_t before = clock_ns(), time = ticks_ns(&ticker);
        assert_in_range(time, MAX(latest, before - slack), clock_ns() + slack);
        latest = time;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ticks_fill_in_once_their_rate_is_steady),
        cmocka_unit_test(a_counter_that_changes_pace_jumps_or_stands_still_is_not_trusted),
        cmocka_unit_test(an_interrupted_reading_is_no_anchor),
        cmocka_unit_test(it_keeps_to_the_clock_and_never_goes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
