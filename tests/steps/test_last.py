"""With --last, steps are spread out in an instance's buffer. None of that shows in a recording."""

import pytest


@pytest.mark.parametrize("longest", [0, 60, 200, 500])
@pytest.mark.parametrize("buffer", ["12K", "20K", "32K", "128K"])
def test_steps_of_any_length_come_out_as_they_went_in(uneven, longest, buffer):
    whole, ends = uneven([1000, longest]), uneven([1000, longest], f"--last 50 --buffer {buffer}")
    assert ends.json["complete"]
    assert ends.diff(whole) is None
    assert ends.cuevm(5) == whole.cuevm(5, "--step", "955-1004")


def test_a_step_may_pop_many_words(uneven):
    """Its opcode is that number."""
    steps = uneven([1000, 0]).cuevm(3)
    heights = [len(step["stack"]["data"]) for step in steps]
    assert max(step["opcode"] for step in steps) > 16
    for step, before, after in zip(steps[1:], heights, heights[1:], strict=False):
        assert 0 <= after - (before - step["opcode"]) <= 2


def test_gaps_take_no_room_from_steps_that_fit_without_them(uneven):
    tight, roomy = (uneven([5000, 80], f"--last 50 --buffer {size}") for size in ("24K", "128K"))
    assert tight.json["bytes"] == roomy.json["bytes"] < 24 * 20000


def test_a_stray_write_into_a_buffer_does_not_stop_the_program(uneven):
    assert uneven([1000, 200, "stray"], "--last 50").stdout == "done\n"
