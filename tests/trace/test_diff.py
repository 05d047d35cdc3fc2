"""Where two traces first differ."""

import pytest
from trace_runs import FAILED, PAIR, SCALE, bare

START = "new,x,4096 new,y,4096 new,z,4096 count,x,0.37 "
FIRST = "run,scale,16,64,y,x,f:1.7,i:1024 "
SECOND = "run,add,16,64,z,x,y "
THIRD = "run,reverse,16,64,z,l:256 "
CHAIN = START + FIRST + SECOND + THIRD


def diff(work, first, second, options=""):
    """Records two lists of steps, unless they are recorded already."""
    for name, steps in [("a", first), ("b", second)]:
        if steps:
            work.record(name, steps, "--overwrite")
    return work.verb("diff", "a", "b", *options.split())


def place(done):
    assert done.status == 1, done.stdout + done.stderr
    found = done.json["first_difference"]
    return found["launch"], bare(found["kernel"]), found["argument"], found["inputs_equal"]


def assert_same(done):
    assert (done.status, done.json["first_difference"]) == (0, None), done.stdout + done.stderr
    assert done.json["buffers_not_compared"] == 0 < done.json["buffers_compared"]


def test_two_runs_of_one_program_do_not_differ(work):
    done = diff(work, CHAIN, CHAIN)
    assert_same(done)
    assert "no difference. 3 launches paired, 6 buffers compared." in done.stdout


def test_a_planted_mistake_is_laid_at_its_launch(opencl):
    opencl.record("b", CHAIN, env={"WORK_OPTIONS": "-DPLANT"})
    done = diff(opencl, CHAIN, None)
    assert place(done) == (2, "add", "sum", True)
    assert "its inputs were still equal" in done.stdout
    assert "mostly in elements 640 to 703" in done.stdout


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (CHAIN.replace("f:1.7", "f:1.8"), (1, "scale", "k", False)),
        (START + "hex,x,400,01 " + FIRST + SECOND + THIRD, (1, "scale", "in", False)),
        (START + FIRST + "hex,y,9,07 " + SECOND + THIRD, (2, "add", "b", False)),
        (START + FIRST + SECOND + "clear,z " + THIRD, (3, "reverse", "data", False)),
        (CHAIN.replace("reverse,16,64", "reverse,32,32"), (3, "reverse", "data", True)),
    ],
)
def test_the_first_argument_that_differs_is_named(either, other, expected):
    assert place(diff(either, CHAIN, other)) == expected


@pytest.mark.parametrize(
    "extra",
    [
        "new,w,4096 run,scale,16,64,w,x,f:9,i:1024 ",
        "new,w,4096 repeat,200 run,add,16,64,w,w,w ",
        "run,scale,16,64,z,x,f:9,i:1024 ",  # into a buffer that is overwritten later
    ],
)
def test_extra_launches_are_allowed_for(either, extra):
    longer = START + extra + FIRST + SECOND + THIRD
    done = diff(either, CHAIN, longer)
    assert_same(done)
    assert (done.json["paired"], done.json["only_in_first"]) == (3, 0)
    assert_same(either.verb("diff", "b", "a"))


def test_a_difference_is_found_past_an_extra_launch_of_the_same_kernel(either):
    again = "run,scale,16,64,z,y,f:2,i:1024"
    warm_up = "new,w,4096 run,scale,16,64,w,x,f:9,i:1024 "
    done = diff(
        either, START + warm_up + FIRST + again, START + FIRST + again.replace("f:2", "f:3")
    )
    assert place(done) == (3, "scale", "k", False)
    assert done.json["first_difference"]["other_launch"] == 2


def test_streams_may_interleave_in_any_way(either):
    start = START + "count,y,2 finish "
    x, y = "stream,0 run,halve,16,64,x,f:0.5 ", "stream,1 run,halve,16,64,y,f:{} "
    assert_same(
        diff(
            either,
            start + x + y.format(3) + x + y.format(5),
            start + y.format(3) + y.format(5) + x + x,
        )
    )
    done = diff(either, None, start + y.format(3) + y.format(6) + x + x)
    assert place(done) == (4, "halve", "k", False)
    assert done.json["first_difference"]["other_launch"] == 2


def test_a_tolerance_lets_rounding_pass_but_not_a_mistake(pocl):
    pocl.record("b", CHAIN, env={"WORK_OPTIONS": "-DFUZZ"})
    done = diff(pocl, CHAIN, None)
    assert place(done) == (2, "add", "sum", True)
    assert 2e-8 < done.json["first_difference"]["distance"] < 3e-7
    assert_same(diff(pocl, None, None, "--tolerance 1e-6"))
    assert_same(diff(pocl, None, None, "--abs-tolerance 1e-3"))
    pocl.record("b", CHAIN, "--overwrite", env={"WORK_OPTIONS": "-DFUZZ -DPLANT"})
    assert place(diff(pocl, None, None, "--tolerance 1e-6")) == (2, "add", "sum", True)


@pytest.mark.parametrize("change", ["hex,x,40,0000c07f", "run,reverse,16,64,x,l:256"])
def test_no_tolerance_hides_a_nan_or_values_in_another_order(pocl, change):
    done = diff(pocl, START + FIRST, START + change + " " + FIRST, "--tolerance 1e-3")
    assert place(done) == (1, "scale", "in", False)


def test_bytes_that_nothing_wrote_do_not_count(work):
    half = "new,y,1024 new,x,1024 count,x run,scale,4,64,y,x,f:2,i:100"
    assert_same(diff(work, half, "new,s,1024 noise,s free,s " + half))


def test_stored_pointers_are_compared_by_what_they_point_to(work):
    def steps(offset, more=""):
        buffers = f"new,a,512,svm new,b,512,svm new,t,16,svm count,a {more} "
        return buffers + f"point,t,0,a,{offset} point,t,1,b,0 run,follow,1,64,t"

    assert_same(diff(work, steps(16), "new,s,8192,svm " + steps(16)))
    assert place(diff(work, None, steps(32)))[:3] == (1, "follow", "table")
    done = diff(work, None, steps(16, "hex,a,100,01"))
    assert place(done)[:3] == (1, "follow", "table")
    assert "in a buffer that its stored pointers lead to" in done.stdout


def test_without_digests_it_says_what_it_could_not_compare(pocl):
    for name in "ab":
        pocl.trace(PAIR + SCALE, f"-q -o {name}")
    done = diff(pocl, None, None)
    assert (done.status, done.json["buffers_not_compared"]) == (0, 2)
    assert "NOT COMPARED" in done.stdout
    assert "no difference in what could be compared" in done.stdout


def test_kernels_of_other_names_can_be_paired(pocl):
    done = diff(pocl, PAIR + "run,add,4,64,y,x,x", PAIR + "run,divide,4,64,y,x,x")
    assert done.json["first_difference"]["kind"] == "kernels"
    assert place(diff(pocl, None, None, "--rename add=divide")) == (1, "add", "sum", True)


def test_a_launch_that_crashed_in_one_run_is_a_difference(pocl):
    pocl.record("a", PAIR + "run,crash,1,1,y,x", env={"WORK_OPTIONS": "-DMENDED"})
    pocl.record("b", PAIR + "run,crash,1,1,y,x", status=139)
    done = diff(pocl, None, None)
    assert place(done) == (1, "crash", "out", True)
    assert "ended in only one of the runs" in done.stdout


def test_only_traces_can_be_compared(pocl):
    pocl.trace(PAIR, "-o a", verb="check")
    done = pocl.verb("diff", "a", "a")
    assert (done.status, "a is not a trace" in done.stderr) == (FAILED, True)


@pytest.mark.gpu
@pytest.mark.parametrize("api", ["pocl", "nvidia"])
def test_cuda_against_opencl(worker, api):
    cuda, opencl = worker("cuda"), worker(api)
    cuda.record("a", CHAIN)
    opencl.record("b", CHAIN.replace("add,16,64", "add,1024,0"), env={"WORK_OPTIONS": "-DFUZZ"})
    assert_same(diff(cuda, None, None))
    assert place(diff(cuda, None, None, "--tolerance 0")) == (2, "add", "sum", True)
    opencl.record("b", CHAIN, "--overwrite", env={"WORK_OPTIONS": "-DFUZZ -DPLANT"})
    assert place(diff(cuda, None, None)) == (2, "add", "sum", True)
