"""What a trace shows of calls, buffers, copies and launches, and its profile."""

import re
import shutil
import signal

import pytest
from trace_runs import FAILED, FINDING, PAIR, SCALE, bare

EVERYTHING = "--digest --nan --capture cap --values 1K"


def test_a_launch_has_its_sizes_and_its_typed_and_named_arguments(work):
    done = work.trace(PAIR + SCALE)
    [launch] = done.launches
    assert (launch["index"], bare(launch["kernel"])) == (1, "scale")
    assert (launch["grid"], launch["block"]) == ([4, 1, 1], [64, 1, 1])
    shown = [(a["name"], a["type"], a.get("buffer"), a.get("value")) for a in launch["args"]]
    assert shown == [
        ("out", "float*", 1, None),
        ("in", "const float*", 2, None),
        ("k", "float", None, 2),
        ("n", "int", None, 256),
    ]
    arguments = done.arguments()
    assert arguments["in"]["before"] == list(range(8))
    assert "after" not in arguments["in"]
    assert arguments["out"]["after"] == list(range(0, 16, 2))
    assert "  const float* in = buffer 2 (1024 bytes): 0 1 2 3 4 5 6 7 ...\n" in done.stderr
    assert "  after: out = buffer 1: 0 2 4 6 8 10 12 14 ...\n" in done.stderr


def test_calls_show_their_results_and_what_they_did(work):
    done = work.trace(PAIR + SCALE + "copy,x,y clear,y show,x free,x fail")
    for line in [
        r"(cuMemAlloc|clCreateBuffer)\(.*1024.*\) = (ok|0x\w+)\n  created buffer 2: .*1024 bytes",
        r"  host to device, 1024 bytes to buffer 2: 00 00 00 00 00 00 80 3f ",
        r"  device to device, 1024 bytes from buffer 1 to buffer 2: 0 2 4 6 ",
        r"  fill, 1024 bytes of buffer 1\n",
        r"  device to host, 1024 bytes from buffer 2: 0 2 4 6 ",
        r"\(.*buffer 2\) = ok\n  released buffer 2\n",
        r"\) = (CUDA_ERROR_OUT_OF_MEMORY|CL_INVALID_BUFFER_SIZE)\n",
    ]:
        assert re.search(line, done.stderr), (line, done.stderr)


def test_flags_and_sub_buffers_are_shown_and_no_flag_hides_values(opencl):
    steps = "new,x,4096,ro count,x part,p,x,1024,512 new,y,512,hidden new,z,512,wo "
    done = opencl.trace(steps + "run,scale,2,64,y,p,f:1,i:128 run,add,2,64,z,y,p", "--digest")
    assert "created buffer 1: OpenCL buffer, 4096 bytes, read-only" in done.stderr
    assert "created buffer 2: OpenCL buffer, 512 bytes, in buffer 1 + 1024" in done.stderr
    assert "no host access" in done.stderr
    assert done.arguments(1)["out"]["after"][:2] == [256, 257]
    assert done.arguments(2)["sum"]["digest_after"]["most"] == 2 * 383


def test_an_argument_shows_its_offset_and_a_null_pointer_is_a_value(work):
    done = work.trace("new,x,4096,svm count,x part,p,x,40,64 run,scale,1,1,p,0,f:1,i:0")
    arguments = done.arguments()
    assert (arguments["out"]["offset"], arguments["out"]["before"][0]) == (40, 10)
    assert arguments["in"]["value"] == "0x0"
    assert "float* out = buffer 1 + 40 (4096 bytes): 10 11 " in done.stderr


def test_a_pointer_in_a_struct_is_recognised(work):
    done = work.trace("new,x,64,svm count,x run,count_up,1,16,s:x")
    [span] = done.launches[0]["args"]
    [pointer] = span["pointers"]
    assert (span["name"], span["type"], pointer["at"], pointer["buffer"]) == ("span", "Span", 8, 1)
    typed = work.trace("new,x,64,svm count,x run,count_up,1,16,s:x", "--type arg0+8=float")
    assert typed.arguments()["span"]["pointers"][0]["after"][:3] == [1, 2, 3]


def test_local_memory_and_streams_are_shown(work):
    done = work.trace(PAIR + "run,reverse,4,64,x,l:256 finish stream,1 run,halve,4,64,x,f:0.1")
    first, second = done.launches
    assert first["stream"] != second["stream"]
    assert (first["shared"] if work.is_cuda else first["args"][1]["value"]) == 256
    # In OpenCL both are of a type that a typedef names.
    assert done.arguments(2)["k"]["value"] == 0.1
    assert done.arguments(2)["data"]["before"][:2] == [63, 62]


def test_whole_buffers_are_printed_up_to_a_limit(either):
    done = either.trace(PAIR + SCALE, "--values 600")
    assert done.arguments()["in"]["before"] == list(range(150))
    assert "      [144] 144 145 146 147 148 149 ...\n" in done.stderr
    whole = either.trace(PAIR + SCALE, "--values 4K")
    assert "      [248] 248 249 250 251 252 253 254 255\n" in whole.stderr


def test_names_alone_are_printed_on_request(either):
    done = either.trace(PAIR + SCALE + "run,add,4,64,y,x,x", "--show names")
    assert done.stderr.startswith("launch 1: scale\nlaunch 2: add\ngpuvet: ")
    assert "before" not in done.arguments()["in"]


@pytest.mark.parametrize(
    ("options", "variable", "indices"),
    [
        ("--kernel add", None, [2, 4]),
        ("--kernel scale:2 --kernel add:1", None, [2, 3]),
        ("--launch-skip 1 --launch-count 2", None, [2, 3]),
        ("", "sca:2,add:2", [3, 4]),
        ("--kernel add:1", "scale:1", [2]),
    ],
)
def test_filters_choose_launches(either, options, variable, indices):
    steps = PAIR + (SCALE + "run,add,4,64,y,x,x ") * 2
    done = either.trace(steps, options, env={"LD_KERNEL_FILTER": variable})
    assert [launch["index"] for launch in done.launches] == indices
    assert re.findall(r"^launch (\d+):", done.stderr, re.M) == [str(i) for i in indices]
    assert done.json["left_out"] == 4 - len(indices)


def test_a_bad_filter_in_the_environment_is_refused(pocl):
    done = pocl.trace(PAIR, env={"LD_KERNEL_FILTER": "scale:0"}, status=FAILED)
    assert "LD_KERNEL_FILTER" in done.stderr


def test_reading_a_buffer_that_nothing_wrote_is_a_warning(work):
    done = work.trace("new,y,1024 new,x,1024 " + SCALE * 2)
    [warning] = done.json["warnings"]
    assert (warning["argument"], warning["launch"], warning["count"]) == ("in", 1, 2)
    assert "is to read `in` (buffer 2), which nothing has written" in done.stderr


@pytest.mark.parametrize(
    "writing",
    [
        "new,x,1024 count,x",
        "new,x,1024 clear,x",
        "new,x,1024 count,y copy,x,y",
        "new,x,1024 run,mixed,4,64,x,y",
        "new,x,1024 part,p,x,512,512 count,p",
        "new,w,2048 count,w part,x,w,1024,1024",
        "new,x,1024,svm run,count_up,4,64,s:x",
        "new,x,1024,svm new,t,16,svm point,t,0,x,0 point,t,1,x,0 run,follow,1,1,t",
    ],
)
@pytest.mark.parametrize("options", ["-q", "-q --kernel scale"])
def test_a_buffer_that_may_have_been_written_gives_no_warning(either, writing, options):
    assert either.trace(f"new,y,1024 {writing} {SCALE}", options).json["warnings"] == []


def test_a_refused_launch_says_why_and_is_not_counted(work):
    done = work.trace(PAIR + "run,scale,1,1048576,y,x,f:2,i:1")
    assert re.fullmatch(r"(CL_INVALID|CUDA_ERROR)_\w+", done.launches[0]["refused"])
    assert done.json["profile"]["kernels"] == []


def test_the_profile_has_times_copies_and_memory_by_stack(work):
    steps = PAIR + "new,b,4194304 count,b repeat,3 " + SCALE + "run,add,16384,64,b,b,b "
    profile = (done := work.trace(steps + "free,b show,y free,y", "-q")).json["profile"]
    kernels = {bare(each["kernel"]): each for each in profile["kernels"]}
    assert [(kernels[name]["count"], kernels[name]["timed"]) for name in ("scale", "add")] == [
        (3, 3),
        (1, 1),
    ]
    scale = kernels["scale"]
    assert 0 < scale["mean_ns"] == scale["total_ns"] // 3 <= scale["longest_ns"] < scale["total_ns"]
    assert profile["copies"]["host_to_device"] == {"count": 2, "bytes": 1024 + (4 << 20)}
    assert profile["copies"]["device_to_host"] == {"count": 1, "bytes": 1024}
    [device] = profile["devices"]
    assert device["used"] + device["free"] == device["total"] > device["used"] > 4 << 20
    assert (
        profile["peak_bytes"] == sum(s["bytes"] for s in profile["peak_stacks"]) == 2048 + (4 << 20)
    )
    [leak] = done.json["leaks"]
    assert (leak["bytes"], leak["stack"][0]["function"]) == (1024, "device_new")


def test_a_flood_of_launches_is_counted_in_full_and_timed_as_asked(either):
    steps = PAIR + "repeat,20000 run,scale,1,1,y,x,f:2,i:1"
    for choice, timed in [("all", [20000]), ("none", [0]), ("auto", range(1000, 20000))]:
        [kernel] = either.trace(steps, f"-q --times {choice}").json["profile"]["kernels"]
        assert kernel["count"] == 20000
        assert kernel["timed"] in timed


def test_threads_keep_all_their_launches(work):
    done = work.trace(PAIR + "threads,4 repeat,50 run,scale,1,1,y,x,f:2,i:0", "--digest")
    assert sorted(launch["index"] for launch in done.launches) == list(range(1, 201))
    assert all(launch["args"][1]["before"][1] == 1 for launch in done.launches)


def test_a_trace_leaves_the_programs_results_alone(work):
    steps = PAIR + SCALE + "run,reverse,4,64,y,l:256 show,y" + ("" if work.is_cuda else " queries")
    expected = work.plain(steps)
    for options in ["-q", EVERYTHING, "--sync"]:
        assert work.trace(steps, options).stdout == expected


def test_a_quiet_recording_waits_for_nothing(work):
    """The launches stand behind a gate, so a wait would end in a note."""
    done = work.trace(PAIR + "shut " + SCALE * 3 + "open show,y", "-q -o rec --wait-limit 0")
    assert done.json["notes"] == []
    assert [bare(launch["kernel"]) for launch in done.launches[-3:]] == ["scale"] * 3


@pytest.mark.parametrize("verb", ["trace", "check"])
def test_a_wait_that_cannot_end_is_given_up(work, verb):
    steps = PAIR + "shut " + SCALE + "open show,y"
    done = work.trace(steps, "--sync --wait-limit 1", verb=verb)
    assert done.stdout == work.plain(steps)
    assert "went on without the results" in done.notes


@pytest.mark.parametrize("options", ["-q", ""])
def test_a_killed_run_keeps_every_launch(work, options):
    steps = PAIR + "threads,2 repeat,1500 " + SCALE + "kill"
    work.trace(steps, f"-o rec {options}", status=128 + signal.SIGKILL)
    done = work.verb("report", "rec", "--show", "summary")
    assert sorted(launch["index"] for launch in done.launches) == list(range(1, 3001))
    assert not done.json["data_lost"]


def test_report_says_again_what_the_trace_said(either):
    live = either.trace(PAIR + SCALE + "show,y free,x free,y", "-o rec --digest")
    again = either.verb("report", "rec")
    assert again.json == live.json
    launch = re.compile(r"^launch 1.*?took", re.M | re.S)
    assert launch.search(again.stdout)[0] == launch.search(live.stderr)[0]


@pytest.mark.skipif(not shutil.which("gdb") and not shutil.which("cuda-gdb"), reason="needs gdb")
@pytest.mark.parametrize(
    ("verb", "steps", "kind"),
    [
        (["check"], "run,scale,5,64,y,x,f:2,i:257", "out-of-bounds"),
        (["trace", "-q", "--nan"], "run,divide,4,64,y,x,x", "nan"),
    ],
)
def test_sync_stops_a_debugger_in_the_faulty_launch(either, verb, steps, kind):
    commands = ["set breakpoint pending on", "break gpuvet_finding", "run", "bt", "kill"]
    debugger = [shutil.which("gdb") or "cuda-gdb", "-q", "-batch", "-nx"]
    debugger += [word for command in commands for word in ("-ex", command)]
    words = ("new,y,1024 new,x,2048 count,x " + steps + " say,went-on").split()
    done = either.verb(*verb, "--sync", "--", *debugger, "--args", either.program, *words)
    assert done.status == FINDING, done.stdout + done.stderr
    assert re.search(rf'gpuvet_finding \(kind=\S+ "{kind}", launch=(\w+@entry=)?1,', done.stdout)
    assert " in device_run " in done.stdout
    assert "went-on" not in done.stdout


def test_cuda_names_come_from_debug_information_and_types_from_sizes(cuda):
    done = cuda.trace("templated plain rows")
    spread = [(a["name"], a["type"], a.get("value")) for a in done.launches[0]["args"]]
    assert spread == [
        ("cells", "float*", None),
        ("corner", "float2", [1.5, 2]),
        ("flip", "bool", 1),
    ]
    assert "launch 1: shapes::spread<float, 3>, grid (2,1,1), block (8,1,1)" in done.stderr
    plain = [(a["name"], a["type"], "buffer" in a) for a in done.launches[1]["args"]]
    assert plain == [("data", "void*", True), ("k", "b32", False), ("n", "b16", False)]
    assert "b32 k = 1075838976 (as float, 2.5)\n  b16 n = -3\n" in done.stderr
    assert done.json["profile"]["copies"]["host_to_device"]["bytes"] == 256


def test_a_graphs_kernels_are_listed_at_each_of_its_launches(cuda):
    done = cuda.trace("graph", "--digest")
    assert [(launch["in_graph"], launch["args"][1]["value"]) for launch in done.launches] == [
        (True, 0.5)
    ] * 2
    assert done.json["profile"]["copies"]["fill"] == {"count": 2, "bytes": 512}
    assert "graph's kernels are not read" in done.notes


def test_a_launch_that_ends_its_context_is_blamed(cuda):
    done = cuda.trace(PAIR + SCALE + "run,crash,1,1,y,x " + SCALE, status=FINDING)
    [finding] = done.json["findings"]
    assert (finding["kind"], finding["launch"]) == ("device-fault", 2)
