"""The OpenCL front, on PoCL and on NVIDIA's platform."""

import os
import platform as machine
from pathlib import Path

import pytest
from opencl_cases import (
    FAULTS,
    INLINE_DIFFERENCES,
    INLINE_FAULTS,
    KERNEL_FAULTS,
    LEGAL,
    OTHERS,
    UNCHECKED,
    UNCHECKED_BY_GUARD,
)
from opencl_runs import (
    FULL,
    GUARD,
    SOURCES,
    UNSUPPORTED,
    assert_inline,
    assert_one_finding,
    assert_unchanged,
    plain,
)

LOADERS = {
    "system": Path(f"/usr/lib/{machine.machine()}-linux-gnu/libOpenCL.so.1"),
    "toolkit": Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "lib64/libOpenCL.so.1",
}


@pytest.fixture(params=LOADERS)
def loader(request, monkeypatch):
    """The path of an OpenCL loader, which linked programs then get too."""
    path = LOADERS[request.param]
    if not path.exists():
        pytest.skip(f"there is no {path}")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(path.parent), prepend=":")
    return path


def is_marked(frame):
    source = SOURCES / Path(frame["file"] or "").name
    return source.is_file() and "// FAULT" in source.read_text().splitlines()[frame["line"] - 1]


def test_every_case_is_listed(cases):
    assert sorted(plain(cases).stdout.split()) == sorted(
        [*FAULTS, *INLINE_FAULTS, *LEGAL, *UNCHECKED, *UNCHECKED_BY_GUARD, *OTHERS]
    )


@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_found_at_its_line(checked, cases, name):
    leaks = FAULTS[name]["kind"] == "leak"
    result = checked(cases, name, "faulty", options=FULL if leaks else [])
    if name == "copy_of_one_red_zone_to_another":
        assert result.findings.pop()["access"] == "write"
    assert_one_finding(result, FAULTS[name] | INLINE_DIFFERENCES.get(name, {}))
    if name in KERNEL_FAULTS:
        assert_inline(result)
    assert result.json["program_status"] == 0, result.stderr
    stacks = result.findings[0]["stacks"]
    assert any(map(is_marked, stacks["allocation" if leaks else "call"])), result.stderr
    assert stacks["allocation"]
    assert bool(stacks["free"]) == (FAULTS[name]["kind"] in ("use-after-free", "double-free"))


@pytest.mark.parametrize("name", FAULTS)
def test_correct_twin_is_unchanged(checked, cases, name):
    result = checked(cases, name, "correct", options=FULL)
    assert_unchanged(result, cases, name, "correct")
    assert result.stdout.endswith("done\n")


@pytest.mark.parametrize("name", KERNEL_FAULTS)
def test_red_zones_alone_find_an_overrun(checked, cases, name):
    faulty, correct = (checked(cases, name, twin, options=GUARD) for twin in ("faulty", "correct"))
    assert_one_finding(faulty, FAULTS[name])
    assert (correct.status, correct.coverage["inline"]) == (0, 0), correct.stderr


@pytest.mark.parametrize("name", UNCHECKED_BY_GUARD)
def test_inline_checks_cover_what_red_zones_cannot(checked, cases, name):
    guarded, inline = (checked(cases, name, "correct", options=mode) for mode in (GUARD, []))
    assert UNCHECKED_BY_GUARD[name] in guarded.stderr
    assert (guarded.json["clean"], inline.json["clean"]) == (False, True)
    assert_unchanged(guarded, cases, name, "correct")
    assert inline.stdout == guarded.stdout


@pytest.mark.parametrize("options", [[], GUARD], ids=["inline", "guard"])
@pytest.mark.parametrize("name", LEGAL)
def test_legal_oddity_is_clean_and_unchanged(checked, cases, name, options):
    result = checked(cases, name, "correct", options=options)
    assert_unchanged(result, cases, name, "correct")
    assert result.json["clean"], result.stderr


@pytest.mark.parametrize("name", UNCHECKED)
def test_what_is_not_checked_is_not_called_clean(checked, cases, name):
    result = checked(cases, name, "correct")
    assert_unchanged(result, cases, name, "correct")
    assert UNCHECKED[name] in result.stderr
    assert not result.json["clean"]


def test_a_launch_with_a_released_buffer_is_refused(checked, cases):
    result = checked(cases, "launch_after_release", "faulty", options=["--quarantine", "0"])
    assert_one_finding(result, FAULTS["launch_after_release"])
    assert result.stdout == "launch(kernel, COUNT): -38\ndone\n"
    assert sum(result.coverage.values()) == 0


def test_damage_by_a_filtered_launch_is_not_blamed_on_the_next(checked, cases):
    options = [*GUARD, "--kernel", "store:1", "--kernel", "store:3"]
    result = checked(cases, "three_of_six_launches", "faulty", options=options)
    assert result.findings == []
    assert (result.coverage["guard"], result.coverage["none"]) == (2, 4)


def test_overruns_are_found_without_front_zones(checked, cases):
    result = checked(cases, "svm_past_the_end", "faulty", options=[*GUARD, "--no-front-zones"])
    assert_one_finding(result, FAULTS["svm_past_the_end"])


@pytest.mark.parametrize(("level", "options"), [("inline", []), ("guard", GUARD)])
def test_memory_stays_flat_over_many_launches(checked, cases, level, options):
    result = checked(cases, "many_launches", "correct", options=options)
    assert result.coverage[level] == 30000
    assert int(result.stdout.split()[0]) < 20000 * 8


@pytest.mark.parametrize("way", ["both", "preload", "layer"])
@pytest.mark.parametrize("client", ["linked", "plugin", "by-name", "by-path"])
def test_each_call_is_seen_once(checked, gpuvet, programs, loader, client, way):
    if way == "layer" and "honours layers" not in gpuvet("doctor").stdout:
        pytest.skip("this loader ignores layers")
    opener = programs / "opencl-opener"
    command = {
        "linked": [programs / "opencl-cases", "past_the_end"],
        "plugin": [opener, "plugin", programs / "libopencl-plugin.so", "past_the_end"],
        "by-name": [opener, "loader", loader.name],
        "by-path": [opener, "loader", loader],
    }[client]
    unset = {"both": [], "preload": ["-u", "OPENCL_LAYERS"], "layer": ["-u", "LD_PRELOAD"]}[way]
    faulty, correct = (
        checked("env", *unset, *command, twin, options=FULL) for twin in ("faulty", "correct")
    )
    assert_one_finding(faulty, FAULTS["past_the_end"])
    assert (correct.status, correct.json["clean"]) == (0, True), correct.stderr
    assert correct.coverage == {"inline": 1, "deep": 0, "guard": 0, "none": 0}


def test_a_program_without_a_loader_finds_no_opencl(check, programs):
    assert check(programs / "opencl-opener", "absent").status == 0


def test_an_idle_agent_only_forwards(platform, build, cases, monkeypatch):
    command = (cases, "buffer_queries", "correct")
    reference = plain(*command)
    if reference.returncode == UNSUPPORTED:
        pytest.skip(reference.stderr)
    for variable in ("LD_PRELOAD", "OPENCL_LAYERS"):
        monkeypatch.setenv(variable, str(build / "lib/gpuvet/libgpuvet-agent.so"))
    idle = plain(*command)
    assert (idle.returncode, idle.stdout) == (0, reference.stdout)
