"""Capturing launches, and replaying them."""

import json
import resource
import shutil
import struct

import pytest
from trace_runs import FAILED, FINDING, PAIR, SCALE, SOURCES

FLOATS = struct.pack("<256f", *range(256))
TABLE = "new,a,512,svm new,b,512,svm new,t,16,svm count,a point,t,0,a,16 point,t,1,b,4 "


def replay(work, *options, status=0, folder="cap", **more):
    done = work.verb("replay", folder, *options, **more)
    assert done.status == status, done.stdout + done.stderr
    return done


def results(done):
    return [case["result"] for case in done.json["cases"]]


def edited(work, old, new):
    """A copy of the kernels' source with one change."""
    name = "work_cuda.cu" if work.is_cuda else "work.cl"
    text = (SOURCES / name).read_text()
    assert old in text
    shutil.copy(SOURCES / "work.h", work.folder)
    (work.folder / name).write_text(text.replace(old, new))
    return name


def test_a_case_has_the_files_of_the_foreign_layout(work):
    capture = work.capture(PAIR + SCALE + "run,add,4,64,y,x,x " + SCALE, "--kernel scale:2")
    assert [path.relative_to(capture).as_posix() for path in capture.glob("*/*")] == ["scale/2"]
    case = capture / "scale/2"
    sizes = "<64,1,1><4,1,1>" if work.is_cuda else "<64><4>"
    assert (case / "problem_size").read_text() == sizes
    assert (case / "in.in").read_bytes() == FLOATS
    assert (case / "k.in").read_bytes() == struct.pack("<f", 2)
    assert (case / "n.in").read_bytes() == struct.pack("<i", 256)
    assert (case / "out.in").read_bytes() == struct.pack("<256f", *range(0, 512, 2))
    assert (case / "out.out").read_bytes() == (case / "out.in").read_bytes()
    assert not (case / "in.out").exists()
    manifest = json.loads((case / "manifest.json").read_text())
    assert (manifest["launch"], manifest["number"], manifest["finished"]) == (3, 2, True)


def test_the_foreign_variables_choose_and_name_cases(either):
    env = {"LD_KERNEL_FILTER": "scale:1,add:1", "LD_KERNEL_SUBDIR_PREFIX": "run7"}
    capture = either.capture(PAIR + SCALE * 2 + "run,add,4,64,y,x,x", env=env)
    found = sorted(path.relative_to(capture).as_posix() for path in capture.glob("*/*"))
    assert found == ["add/run7_1", "scale/run7_1"]


CASES = {
    "plain": PAIR + SCALE + "run,add,256,0,y,x,x",
    "aliased": PAIR + "run,add,4,64,x,x,x run,scale,4,64,x,x,f:3,i:256",
    "offsets": "new,w,8192 count,w part,a,w,1024,1024 part,b,w,4096,1024 run,add,4,64,a,b,w",
    "null": PAIR + "run,scale,1,1,y,0,f:1,i:0",
    "shared": PAIR + "run,reverse,4,64,x,l:256",
    "struct": "new,x,256,svm count,x run,count_up,1,64,s:x",
    "pointers": TABLE + "run,follow,1,64,t",
    "flags": "new,y,1024,hidden new,x,1024,ro new,z,1024,wo count,x "
    + SCALE
    + "run,add,4,64,z,x,y",
}


@pytest.mark.parametrize("name", CASES)
def test_a_replay_gives_the_captured_outputs(work, name):
    work.capture(CASES[name]).rename(work.folder / "moved")
    done = replay(work, "--repeat", 3, folder="moved")
    assert results(done) == ["same"] * CASES[name].count("run,")
    assert all(0 < case["least_ns"] <= case["median_ns"] for case in done.json["cases"])


def test_images_and_samplers_are_replayed(opencl):
    capture = opencl.capture("images")
    assert (capture / "blur/1/problem_size").read_text() == "<4,2><2,4>"
    assert results(replay(opencl)) == ["same"]
    done = replay(opencl, "--code", edited(opencl, "at + 1", "at + 2"), status=1)
    assert done.json["cases"][0]["differences"][0]["name"] == "out"


def test_build_options_are_kept_and_included_files_are_not_needed(opencl):
    (opencl.folder / "extra.h").write_text("#define PLANT\n")
    steps = "new,x,4096 count,x run,add,16,64,x,x,x"
    opencl.capture(steps, env={"WORK_OPTIONS": f"-DEXTRA -I{opencl.folder}"})
    (opencl.folder / "extra.h").unlink()
    assert results(replay(opencl)) == ["same"]
    assert results(replay(opencl, "--build-options", "-DPLANT")) == ["same"]
    assert results(replay(opencl, "--build-options", "", status=1)) == ["different"]


def test_edited_source_is_swapped_in_and_the_largest_difference_is_named(either):
    either.capture(PAIR + SCALE)
    code = edited(either, "k * in[i]", "k * in[i] + (i == 100 ? 0.5f : i == 9 ? 0.25f : 0)")
    done = replay(either, "--code", code, status=1)
    [difference] = done.json["cases"][0]["differences"]
    assert (difference["name"], difference["different"], difference["index"]) == ("out", 2, 100)
    assert "largest difference 0.5 at [100]: 200 was captured, and now it is 200.5" in done.stdout


@pytest.mark.parametrize(
    ("value", "options", "status"),
    [
        (10.001, [], 1),
        (10.001, ["--tolerance", "1e-3"], 0),
        (10.001, ["--tolerance", "1e-5"], 1),
        (10.001, ["--abs-tolerance", "0.01"], 0),
        (float("nan"), ["--tolerance", "1e30", "--abs-tolerance", "1e30"], 1),
        (float("inf"), ["--tolerance", "1"], 1),
    ],
)
def test_a_tolerance_applies_to_numbers_alone(pocl, value, options, status):
    with (pocl.capture(PAIR + SCALE) / "scale/1/out.out").open("r+b") as output:
        output.seek(20)
        output.write(struct.pack("<f", value))
    done = replay(pocl, *options, status=status)
    assert done.json["cases"][0]["differences"][0]["index"] == 5


def test_a_captured_nan_is_the_same_as_a_new_one(either):
    either.capture(PAIR + "run,divide,4,64,y,x,x")
    assert results(replay(either, "--tolerance", "1e-6")) == ["same"]


def test_code_that_does_not_build_or_fit_is_refused(pocl):
    pocl.capture(PAIR + SCALE)
    done = replay(pocl, "--code", edited(pocl, "k * in[i]", "k * nothing"), status=FAILED)
    assert "nothing" in done.stdout
    done = replay(
        pocl, "--code", edited(pocl, "float k, int n)", "float k, int n, int m)"), status=FAILED
    )
    assert "takes 5 arguments, and 4 were captured" in done.stdout
    done = replay(pocl, "--code", edited(pocl, "void scale", "void other"), status=FAILED)
    assert "none of the captured kernels" in done.stderr


def test_a_launch_that_crashes_is_captured_and_stops_no_other_case(either):
    capture = either.capture(PAIR + SCALE + "run,crash,1,1,y,x", status=None)
    assert (capture / "crash/1/in.in").read_bytes() == FLOATS
    assert results(replay(either, status=1)) == ["failed", "same"]
    mended = edited(either, "(in[1] * 64) = ", "(out + 1) = ")
    done = replay(either, "--code", mended, "--kernel", "crash")
    assert results(done) == ["ran"]
    assert "never ended" in done.stdout


def test_a_launch_without_end_is_stopped(pocl):
    pocl.capture(PAIR + SCALE)
    endless = edited(pocl, "if (i < n)", "while (((volatile global float *)in)[1])")
    done = replay(pocl, "--code", endless, "--time-limit", 1, status=1)
    assert "did not end in 1 s" in done.stdout


@pytest.mark.parametrize(("count", "status"), [(250, 0), (251, FINDING)])
def test_a_replay_can_be_checked(work, count, status):
    work.capture(f"new,y,1000 new,x,1024 count,x run,scale,4,64,y,x,f:2,i:{count}")
    done = work.verb("check", "--leak-check", "full", "--", work.gpuvet.path, "replay", "cap")
    assert done.status == status, done.stderr
    assert done.json["coverage"]["inline"] == 1
    assert [(each["kind"], each["offset"]) for each in done.json["findings"]] == [
        ("out-of-bounds", 1000)
    ] * bool(status)


def test_a_capture_stays_within_its_limit(pocl):
    done = pocl.trace(PAIR + SCALE * 3, "-q --capture cap --capture-limit 4K")
    assert (done.json["captured"], "--capture-limit is reached" in done.notes) == (1, True)
    assert results(replay(pocl)) == ["same"]


def test_a_capture_that_cannot_be_written_does_not_stop_the_program(pocl):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8 << 20, 8 << 20))

    steps = "new,x,16777216 run,halve,1,1,x,f:1 say,done"
    done = pocl.trace(steps, "-q --capture cap", status=FAILED, preexec_fn=limit)
    assert (done.stdout, "File too large" in done.stderr) == ("done\n", True)


@pytest.mark.parametrize("kind", ["", "async", "managed"])
def test_cuda_buffers_come_back_at_their_old_addresses(cuda, kind):
    cuda.capture(TABLE.replace("svm", kind) + "run,follow,1,64,t")
    # Once in about a hundred processes, the driver's own mappings take an address.
    tries = (cuda.verb("replay", "cap", "--addresses", "old") for _ in range(3))
    old = next(done for done in tries if "is taken" not in done.stdout)
    assert (results(old), old.json["cases"][0]["remarks"]) == (["same"], "")
    new = replay(cuda, "--addresses", "new")
    assert (results(new), "new addresses" in new.stdout) == (["same"], True)


def test_module_variables_are_restored_and_compared(cuda):
    capture = cuda.capture("variables")
    manifest = json.loads((capture / "weigh/2/manifest.json").read_text())
    assert {"weights", "target", "calls"} <= {each["variable"] for each in manifest["buffers"]}
    assert results(replay(cuda)) == ["same", "same"]
    done = replay(cuda, "--code", edited(cuda, "(&calls, 1)", "(&calls, 2)"), status=1)
    assert "`calls`: " in done.stdout


def test_cooperative_launches_templates_and_large_shared_memory_are_replayed(cuda):
    cuda.capture("together templated plain " + PAIR + "run,reverse,4,64,x,l:60000")
    assert results(replay(cuda)) == ["same"] * 4


def test_edited_ptx_is_swapped_in(cuda):
    ptx = (cuda.capture(PAIR + SCALE) / "scale/1/code.ptx").read_text()
    (cuda.folder / "same.ptx").write_text(ptx)
    (cuda.folder / "other.ptx").write_text(ptx.replace("mul.f32", "add.f32"))
    assert results(replay(cuda, "--code", "same.ptx")) == ["same"]
    assert results(replay(cuda, "--code", "other.ptx", status=1)) == ["different"]
