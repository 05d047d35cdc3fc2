"""Runs the CUDA programs under gpuvet: each fault gives its finding, and each twin gives none."""

import fcntl
import re
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import cuda_runs
import pytest
from cuda_cases import CASES, FAULTY, built_as, damage, fill
from cuda_model import Batch, batch_faults, batch_twins, marked_lines
from cuda_runs import FINDING, SKIPPED, TIME_LIMIT

pytestmark = pytest.mark.gpu

DEBUG = [
    case for name in ("access", "origins", "stored", "legal") for case in built_as(f"{name}-debug")
]
HEAP_DEBUG = built_as("heap-debug")
DEBUG_FAULTY = [case for case in DEBUG if case.faults and not case.optimised and not case.dies]
RUNTIMES = [
    case
    for build in ("runtime-shared", "runtime-per-thread")
    for case in built_as(build, "overrun", "calls_on_default_stream", "many_threads")
]


class Programs:
    """Runs cases. A run that gpuvet did not see through to its report fails here."""

    def __init__(self, build, lock):
        self.build = build
        self.lock = lock

    def command(self, program, names, twin):
        path = self.build / "tests/cuda" / program
        if not path.exists():
            pytest.skip(f"{program} is not in this build")
        return [path, names, twin]

    def take_whole_device(self):
        fcntl.flock(self.lock, fcntl.LOCK_EX)

    def plain(self, program, names):
        done = cuda_runs.run(self.command(program, names, "good"))
        if done.status == SKIPPED:
            pytest.skip(done.stderr.strip())
        require(done.status == 0, "the twin fails without gpuvet", done)
        return done

    def checked(self, program, names, twin, *options):
        done = cuda_runs.check(self.build, self.command(program, names, twin), *options)
        require(done.report, "gpuvet wrote no report", done)
        if done.report["program_status"] == SKIPPED:
            self.plain(program, names)
            require(False, "the case gives up only under gpuvet", done)
        require(not done.report["data_lost"], "data was lost", done)
        if "libsanitizer-public.so is not found" in remarks(done):
            pytest.skip("needs NVIDIA's patching library")
        return done


@pytest.fixture
def programs(build, tmp_path_factory, request):
    """Holds a share of the device, by a lock that all workers of a run see."""
    folder = tmp_path_factory.getbasetemp()
    if hasattr(request.config, "workerinput"):
        folder = folder.parent
    with (folder / "device.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield Programs(build, lock)


def require(condition, problem, done):
    if not condition:
        pytest.fail(f"{problem}\n{done}", pytrace=False)


def place_of(frame):
    return (Path(frame["file"]).name, frame["line"]) if frame["file"] else None


def differences(fault, finding):
    """How a finding departs from the expected one, in words."""
    buffer = finding["buffer"]
    fields = {
        "kind": (fault.kind, finding["kind"]),
        "line": (fault.mark and marked_lines()["fault", fault.mark], place_of(finding["source"])),
        "access": (fault.access, finding["access"]),
        "space": (fault.space, finding["space"]),
        "offset": (fault.offset, finding["offset"]),
        "buffer size": (fault.size, buffer["size"]),
        "count": (fault.count, finding["count"]),
        "width": (fault.width, finding["size"]),
        "argument": (fault.argument, buffer["argument_index"]),
        "memory": (fault.memory, buffer["kind"]),
        "on host": (fault.on_host, finding["kernel"] is None),
        "launch": (fault.launch, finding["launch"]),
    }

    def fits(wanted, got):
        if isinstance(wanted, range):
            return got is not None and got in wanted
        return wanted is None or got == wanted

    return [
        f"{name} is {got}, not {wanted}"
        for name, (wanted, got) in fields.items()
        if not fits(wanted, got)
    ]


def require_findings(done, faults, dies=False):
    """Each fault has its finding, and there is no other but for the device's fault at a death."""
    left, problems = list(done.report["findings"]), []
    for fault in faults:
        near = [
            found
            for found in left
            if len(faults) == 1 or not any(d.startswith("line") for d in differences(fault, found))
        ]
        if not near:
            problems.append(f"{fault.mark}: no {fault.kind} finding")
            continue
        best = min(near, key=lambda found, fault=fault: len(differences(fault, found)))
        left.remove(best)
        problems += [f"{fault.mark}: {text}" for text in differences(fault, best)]
    problems += [
        f"false {found['kind']} at {place_of(found['source'])}"
        for found in left
        if not (dies and found["kind"] == "device-fault")
    ]
    require(not problems, "\n".join(problems), done)
    require(done.status == (FINDING if faults else 0), "wrong exit status", done)


def levels_of(done):
    return {level for level, launches in done.report["coverage"].items() if launches}


def output_by_case(text):
    return {name: lines for lines, name in re.findall(r"(?ms)(.*?)^(\w+) finished\n", text)}


def require_same_output(done, plain):
    got, wanted = output_by_case(done.stdout), output_by_case(plain.stdout)
    changed = [
        f"{name}: {got.get(name)!r:.400}, plain {lines!r:.400}"
        for name, lines in wanted.items()
        if got.get(name) != lines
    ]
    require(done.stdout == plain.stdout, "\n".join(["output differs", *changed[:4]]), done)
    added = set(done.stderr.splitlines()) - set(plain.stderr.splitlines())
    foreign = [line for line in added if not line.startswith(("gpuvet: ", " "))]
    require(not foreign, "standard error has text from neither the program nor gpuvet", done)


def remarks(done):
    """All that gpuvet says beside findings."""
    notes = [note["text"] for note in done.report["notes"]]
    return "\n".join(notes + [gap["reason"] or "" for gap in done.report["unchecked"]])


@pytest.mark.parametrize("batch", batch_twins(CASES + DEBUG + HEAP_DEBUG + RUNTIMES), ids=str)
def test_twins_are_clean_and_give_a_plain_runs_output(programs, batch):
    case = batch.first
    plain = programs.plain(case.program, batch.names)
    options = [] if case.leaks else ["--leak-check", "full"]
    done = programs.checked(case.program, batch.names, "good", *options, *case.options)
    require_findings(done, [])
    require_same_output(done, plain)
    if any(member.launches for member in batch.cases):
        require(levels_of(done) == set(case.levels), f"levels are not {case.levels}", done)
        require(done.report["clean"] or case.partial, "not called clean", done)
    require(not done.report["clean"] or "none" not in case.levels, "called clean", done)


# In a memory trace a dependent launch does not start early, which CUDA never promises.
TRACED = [case for case in CASES + DEBUG if case.name != "dependent_launch_still_overlaps"]


@pytest.mark.parametrize("batch", batch_twins(TRACED, 60), ids=str)
def test_twins_give_a_plain_runs_output_in_a_memory_trace(programs, batch):
    case = batch.first
    plain = programs.plain(case.program, batch.names)
    command = programs.command(case.program, batch.names, "good")
    done = cuda_runs.check(programs.build, command, "--full", verb="memtrace")
    require(done.status == 0, "the trace failed", done)
    require_same_output(done, plain)
    trace = done.report["trace"]
    if trace and done.report["complete"]:
        require(trace["records"] == done.report["totals"]["requests"], "records are missing", done)


@pytest.mark.parametrize(
    "batch",
    [Batch((case,)) for case in FAULTY + RUNTIMES + HEAP_DEBUG if case.faults and not case.unseen]
    + batch_faults(DEBUG_FAULTY),
    ids=str,
)
def test_fault_is_found(programs, batch):
    case = batch.first
    faults = [fault for member in batch.cases for fault in member.faults]
    options = ["--leak-check", "full"] if faults[0].kind == "leak" else []
    done = programs.checked(case.program, batch.names, "bad", *options, *case.options)
    require_findings(done, faults, case.dies)
    require(levels_of(done) <= set(case.levels), f"levels are not {case.levels}", done)
    require(case.dies or done.report["program_status"] == 0, "the program did not go on", done)


@pytest.mark.parametrize("case", [case for case in FAULTY if case.unseen], ids=str)
def test_fault_that_its_level_cannot_see_is_not_said_to_be_checked_for(programs, case):
    done = programs.checked(case.program, case.name, "bad")
    require(not done.report["clean"] or levels_of(done) == {"guard"}, "called clean", done)
    require(done.report["findings"] or remarks(done), "no reason is given", done)


@pytest.mark.parametrize(
    ("mode", "program"),
    [
        *(
            ("guard", program)
            for program in ("allocations", "lifetimes", "graphs", "launches", "clusters", "driver")
        ),
        ("deep", "machine_code"),
        ("deep", "libraries"),
    ],
)
def test_twins_are_unchanged_in_other_modes(programs, mode, program):
    batch = Batch(tuple(c for c in built_as(program) if not c.alone and not c.uncompared))
    plain = programs.plain(program, batch.names)
    done = programs.checked(program, batch.names, "good", "--mode", mode)
    require_findings(done, [])
    require_same_output(done, plain)
    require(mode in levels_of(done), f"no launch counts as {mode}", done)


def test_command_in_a_guards_finding_pins_down_the_instruction(programs):
    done = programs.checked("machine_code", "past_the_end", "bad")
    words = shlex.split(done.report["findings"][0]["rerun"])
    done = programs.checked("machine_code", "past_the_end", "bad", *words[2 : words.index("--")])
    require_findings(done, [damage(2)])
    (finding,) = done.report["findings"]
    require(finding["thread"] == [250, 0, 0], "wrong thread", done)
    require("at offset 0x" in finding["detail"], "no instruction", done)


@pytest.mark.parametrize("program", ["driver-dlsym", "driver-proc-address"])
def test_driver_opened_at_run_time_is_checked(programs, program):
    cases = [
        case
        for case in built_as(program)
        if [fault.mark for fault in case.faults] == ["fill"] and not case.unseen
    ]
    names = Batch(tuple(cases)).names
    plain = programs.plain(program, names)
    done = programs.checked(program, names, "good", "--leak-check", "full")
    require_findings(done, [])
    require_same_output(done, plain)
    done = programs.checked(program, names, "bad")
    require_findings(done, [fill(count=sum(case.faults[0].count for case in cases))])


@pytest.mark.parametrize(
    ("program", "name", "roles"),
    [
        ("allocations", "device", {"call": "launched", "allocation": "allocated"}),
        (
            "lifetimes",
            "write_after_free",
            {"call": "launched", "allocation": "allocated", "free": "freed"},
        ),
        ("lifetimes", "double_free", {"call": "fault", "allocation": "allocated", "free": "freed"}),
    ],
    ids=["overrun", "use_after_free", "double_free"],
)
def test_stacks_begin_at_the_programs_own_lines(programs, program, name, roles):
    done = programs.checked(program, name, "bad")
    require(len(done.report["findings"]) == 1, "not one finding", done)
    for stack, role in roles.items():
        frames, wanted = done.report["findings"][0]["stacks"][stack], marked_lines()[role, name]
        require(frames and place_of(frames[0]) == wanted, f"{stack} is not at {wanted}", done)
        require(frames[-1]["function"] == "main", f"{stack} does not end in main", done)


def test_finding_names_kernel_launch_thread_and_argument(programs):
    done = programs.checked("access", "read_past_end,write_4_bytes", "bad")
    got = [
        (found["launch"], found["block"], found["thread"], found["buffer"]["argument"])
        for found in done.report["findings"]
    ]
    # Without the source at hand, only a template's parameters have names.
    first = [(1, [0, 0, 0], [249, 0, 0], name) for name in ("in", "arg1")]
    require(len(got) == 2 and got[0] in first, f"got {got}", done)
    require(got[1] == (2, [0, 0, 0], [63, 0, 0], "out"), f"got {got}", done)
    for text in ("out-of-bounds read of 4 bytes, 0 bytes past the end", "in load(float*, "):
        require(text in done.stderr, f"the text lacks {text!r}", done)


def test_finding_names_block_and_thread_in_three_dimensions(programs):
    done = programs.checked("launches", "mixed_arguments", "bad")
    got = [(found["block"], found["thread"]) for found in done.report["findings"]]
    require(got == [([1, 2, 1], [3, 1, 1])], f"got {got}", done)


def test_finding_without_line_information_says_how_to_get_it(programs):
    done = programs.checked("driver", "without_line_information", "bad")
    require_findings(done, [replace(fill(), mark=None)])
    require(done.report["findings"][0]["source"]["file"] is None, "there is a line", done)
    require("-lineinfo" in done.stderr, "no hint", done)


@pytest.mark.parametrize(
    ("program", "name", "text"),
    [
        ("features", "texture", "tex"),
        ("clusters", "tensor_map_copy", "tensor"),
        ("runtime", "ipc", "--no-front-zones"),
    ],
)
def test_what_is_not_covered_is_named(programs, program, name, text):
    done = programs.checked(program, name, "good")
    require(text in remarks(done) and text in done.stderr, f"nothing names {text}", done)


@pytest.mark.parametrize("name", ["truncated_ptx", "corrupt_fat_binary"])
def test_malformed_image_gets_a_message_and_the_next_is_checked(programs, name):
    done = programs.checked("driver", name, "bad")
    require_findings(done, [fill()])
    require(remarks(done), "nothing is said of the image", done)


def test_overrun_is_found_without_front_zones(programs):
    done = programs.checked("runtime", "ipc,overrun", "bad", "--no-front-zones")
    require_findings(done, [fill()])
    require("--no-front-zones" not in remarks(done), "the option is still suggested", done)


# Launch K of the five overruns a buffer of K floats.
@pytest.mark.parametrize(
    ("options", "size", "checked"),
    [
        ("--kernel clear", 8, 2),
        ("--kernel fill:2", 12, 1),
        ("--launch-skip 3 --launch-count 1", 16, 1),
    ],
)
def test_filters_choose_launches(programs, options, size, checked):
    done = programs.checked("launches", "five_launches", "bad", *options.split())
    require_findings(done, [replace(fill(size, count=checked), mark=None)])
    coverage = done.report["coverage"]
    require((coverage["inline"], coverage["none"]) == (checked, 5 - checked), "wrong counts", done)


def test_leak_is_only_summarised_by_default(programs):
    done = programs.checked("lifetimes", "leak_in_loop", "bad")
    require_findings(done, [])
    got = [
        (leak["count"], leak["bytes"], place_of(leak["stack"][0])) for leak in done.report["leaks"]
    ]
    require(got == [(3, 3000, marked_lines()["fault", "leak_in_loop"])], f"got {got}", done)


def test_rewritten_module_is_cached_and_a_damaged_cache_is_harmless(
    programs, tmp_path, monkeypatch
):
    monkeypatch.setenv("GPUVET_CACHE_DIR", str(tmp_path))

    def run_and_list_cache():
        require_findings(programs.checked("runtime", "overrun", "bad"), [fill()])
        return {path: path.stat().st_ino for path in tmp_path.rglob("*") if path.is_file()}

    cached = run_and_list_cache()
    assert cached
    assert run_and_list_cache() == cached
    for path in cached:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    run_and_list_cache()


@pytest.mark.parametrize(
    ("name", "case"),
    [("runtime", "fault_in_running_kernel"), ("machine_code", "damage_in_running_kernel")],
)
def test_finding_shows_while_its_kernel_still_runs(programs, build, name, case):
    program = programs.command(name, case, "bad")
    command = [build / "bin/gpuvet", "check", "--", *program]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with cuda_runs.started(command, **pipes) as process, cuda_runs.limited(process, TIME_LIMIT):
        text = ""
        for line in process.stdout:
            text += line
            if "out-of-bounds write" in line:
                process.stdin.close()
        status = process.wait()
    assert f"{case} finished" in text, text
    assert "still running: 0" not in text, text
    assert status == FINDING, text


# The program allocates and frees 1 MiB a hundred times.
@pytest.mark.parametrize(("cap", "addresses"), [("256M", range(100, 101)), ("8M", range(4, 50))])
def test_quarantine_holds_as_much_as_its_cap(programs, cap, addresses):
    done = programs.checked("lifetimes", "count_addresses", "good", "--quarantine", cap)
    require_findings(done, [])
    require(int(done.stdout.split()[0]) in addresses, f"addresses are not in {addresses}", done)


def test_quarantine_is_given_back_before_an_allocation_fails(programs):
    programs.take_whole_device()
    done = programs.checked("lifetimes", "quarantine_given_back", "good", "--quarantine", "1024G")
    require_findings(done, [])
