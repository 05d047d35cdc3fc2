"""gpuvet in compute-sanitizer's place: its options, and `ctest -T memcheck`."""

import re
import subprocess
from xml.etree import ElementTree

import pytest

LAUNCHES = [
    "alloc=8",
    *(f"fault={name}" for name in ["_Z3addPf", "add_2", "add_10", "mul", "add_2"]),
]


def counts(done):
    return {finding["kernel"]: finding["launch"] for finding in done.findings}


@pytest.mark.parametrize(
    ("options", "first_launches"),
    [
        ("--kernel-name kne=add_2", {"add_2": 2}),
        ("--kernel-name kernel_name=add", {}),
        ("--kernel-name kns=3add,kernel_substring=mu", {"add(float*)": 1, "mul": 4}),
        (r"--kernel-name regex=^add_\d{2,}$ --kernel-name kne=mul", {"add_10": 3, "mul": 4}),
        (r"--kernel-name regex=_[\d]$", {"add_2": 2}),
        ("--kernel-name-exclude kns=add", {"mul": 4}),
        ("--kernel-name kns=add_ --kernel-name-exclude regex=2$", {"add_10": 3}),
        ("--kernel-name kns=add_ --launch-skip 1 --launch-count 1", {"add_10": 3}),
        ("--kernel-name kns=add_ -s 2 -c 0", {"add_2": 5}),
    ],
)
def test_filters_have_their_meaning(act, options, first_launches):
    done = act(" ".join(LAUNCHES), *options.split())
    assert counts(done) == first_launches
    assert (done.json["clean"], "left out by --kernel-name" in done.stderr) == (False, True)


@pytest.mark.parametrize(("limit", "printed"), [(2, 2), (0, 4), (4, 4)])
def test_the_print_limit_cuts_only_the_text(act, limit, printed):
    done = act(" ".join(LAUNCHES), "--print-limit", limit)
    assert (done.stderr.count("gpuvet: out-of-bounds"), len(done.findings)) == (printed, 4)
    assert ("--print-limit leaves out 2 findings" in done.stderr) == (printed == 2)
    assert "gpuvet: 4 findings." in done.stderr


@pytest.mark.parametrize(
    ("target", "found"), [("all", {"child", "root"}), ("application-only", {"root"})]
)
def test_target_processes(act, target, found):
    steps = "alloc=8 fork exec alloc=8 fault=child exit exec alloc=8 fault=root"
    done = act(steps, "--target-processes", target)
    assert set(counts(done)) == found
    assert ("left out by --target-processes" in done.stderr) == (target != "all")


@pytest.mark.parametrize(
    ("options", "steps", "status", "last_line"),
    [
        ("", "launch=k exit=3", 3, "========= ERROR SUMMARY: 0 errors"),
        ("", "", 0, "========= NOT CHECKED"),
        ("--leak-check full", "alloc=8 fault=k", 66, "========= ERROR SUMMARY: 2 errors"),
        ("--error-exitcode 1", "alloc=8 fault=k", 1, "========= ERROR SUMMARY: 1 error"),
        ("--error-exitcode 0", "alloc=8 fault=k exit=3", 3, "========= ERROR SUMMARY: 1 error"),
        ("-q", "alloc=8 fault=k", 66, "========= ERROR SUMMARY: 1 error"),
        ("-q", "launch=k", 0, ""),
    ],
)
def test_a_command_line_needs_no_verb(toy, actor, options, steps, status, last_line):
    done = toy(*options.split(), actor, *steps.split())
    assert (done.returncode, done.stderr.strip().split("\n")[-1]) == (status, last_line)
    assert ("gpuvet: out-of-bounds write" in done.stderr) == ("fault" in steps)


def test_a_files_name_can_have_a_variable(toy, actor, tmp_path):
    name = tmp_path / "%q{JOB}-%q{UNSET}-%%q{JOB}-%q{"
    toy("--log-file", name, actor, "launch=k", env={"JOB": "a%p", "UNSET": None})
    assert [path.name for path in tmp_path.iterdir()] == ["a%p--%q{JOB}-%q{"]


def memcheck(gpuvet, folder, tests, *settings):
    """The status of `ctest -T memcheck`, the tests that failed, and the defects of each."""
    lines = ["cmake_minimum_required(VERSION 3.20)", "project(sample NONE)", "include(CTest)"]
    lines += [f"add_test(NAME {name} COMMAND {command})" for name, command in tests.items()]
    (folder / "CMakeLists.txt").write_text("\n".join(lines))
    checker = [f"-DMEMORYCHECK_COMMAND={gpuvet.path}", "-DMEMORYCHECK_TYPE=CudaSanitizer"]
    subprocess.run(
        ["cmake", "-B", "build", *checker, *settings], cwd=folder, capture_output=True, check=True
    )
    done = subprocess.run(
        ["ctest", "-T", "memcheck"],
        cwd=folder / "build",
        capture_output=True,
        text=True,
        check=False,
    )
    (report,) = folder.glob("build/Testing/*/DynamicAnalysis.xml")
    defects = {
        test.findtext("Name"): {each.get("type"): int(each.text) for each in test.iter("Defect")}
        for test in ElementTree.parse(report).getroot().findall("DynamicAnalysis/Test")
    }
    failed = set(re.findall(r"- (\S+) \(Failed\)", done.stdout))
    return done.returncode, failed, {name: found for name, found in defects.items() if found}


def test_ctest_counts_each_kind_of_defect(toy, actor, build, tmp_path):
    tests = {
        "correct": f"{actor} alloc=8 launch=k free",
        "no-gpu": "true",
        "faulty": f"{actor} alloc=8 fault=a fault=b shape=read fault=c free free",
        "leaky": f"{actor} alloc=8 launch=k",
        "forger": f'{actor} "note=a\\n========= Forged" launch=k',
        "static": build / "tests/agent/static-program",
    }
    status, failed, defects = memcheck(toy, tmp_path, tests)
    assert (status != 0, failed) == (True, {"faulty", "leaky", "static"})
    assert defects == {
        "faulty": {"Out-of-bounds write": 2, "Out-of-bounds read": 1, "Double-free": 1},
        "leaky": {"Memory leak": 1},
        "static": {"Not checked": 1},
    }


@pytest.fixture(params=["opencl", pytest.param("cuda", marks=pytest.mark.gpu)])
def work(request, build, monkeypatch):
    """The program of tests/trace/programs/work.c."""
    program = build / f"tests/trace/work-{request.param}"
    monkeypatch.setenv("TEST_PLATFORM", "Portable")
    if not program.exists() or subprocess.run([program], check=False).returncode:
        pytest.skip(f"{program.name} cannot run")
    return program


def test_ctest_on_a_real_runtime(gpuvet, work, tmp_path):
    tests = {
        name: f"{work} new,x,64 run,mark_float,1,1,x,i:{index},u:1 finish"
        for name, index in {"correct": 15, "faulty": 16}.items()
    }
    _, *results = memcheck(gpuvet, tmp_path, tests, "-DMEMORYCHECK_COMMAND_OPTIONS=--leak-check no")
    assert results == [{"faulty"}, {"faulty": {"Out-of-bounds write": 1}}]


@pytest.mark.parametrize(("index", "offsets"), [(15, []), (25000, [100000])])
def test_padding_lets_the_guard_see_further(check, work, index, offsets):
    steps = ["new,x,64", f"run,mark_float,1,1,x,i:{index},u:12345678", "finish"]
    done = check(work, *steps, options=["--mode", "guard", "--padding", "100004"])
    assert [finding["offset"] for finding in done.findings] == offsets
    assert done.coverage["guard"] == 1
