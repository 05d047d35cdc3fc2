"""Legal kernels compute the same under gpuvet, in their quick copies and in their precise ones.

GPUVET_TEST_SEEDS=100:200 tries other random programs. GPUVET_CUDA_ARCH is as for CMake.
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import random_kernels
from ptx_tools import PROGRAMS, succeed, toolkit

pytestmark = pytest.mark.gpu

PROBE_BYTES = 37 * 4
BUILDS = {
    "optimised": (["-O3", "-lineinfo"], "0:10"),
    "debug": (["-G"], "10:14"),
}


def sources(seeds, folder):
    yield PROGRAMS / "shapes.cu"
    for seed in range(*map(int, os.environ.get("GPUVET_TEST_SEEDS", seeds).split(":"))):
        path = folder / f"random_{seed}.cu"
        path.write_text(random_kernels.program(seed))
        yield path


def output_problems(done, wanted):
    got = done.stdout.splitlines()
    if len(got) != len(wanted):
        yield f"{len(got)} of {len(wanted)} kernels ran: {done.stderr[-1500:]}"
    for line, plain in zip(got, wanted, strict=False):
        if line != plain:
            yield f"{line}, but without gpuvet {plain}"
    if done.coverage != {"inline": len(wanted), "deep": 0, "guard": 0, "none": 0}:
        yield f"levels are {done.coverage}: {done.json['unchecked']}"


def is_stray_read(finding):
    facts = (finding["kind"], finding["access"], finding["buffer"]["size"])
    return facts == ("out-of-bounds", "read", PROBE_BYTES)


def false_alarm(finding):
    fields = ("kind", "access", "space", "kernel", "source", "offset", "buffer", "thread")
    return "false alarm: " + ", ".join(str(finding[field]) for field in fields)


def mode_problems(done, mode, wanted):
    yield from output_problems(done, wanted)
    expected = [found for found in done.findings if mode == "stray" and is_stray_read(found)]
    yield from [false_alarm(found) for found in done.findings if found not in expected][:5]
    blamed = {found["kernel"].partition("(")[0] for found in expected}
    missed = {line.partition(":")[0] for line in wanted} - blamed
    if mode == "stray" and missed:
        yield f"no stray read is found in {sorted(missed)}"


def memtrace_problems(gpuvet, program, wanted):
    """Totals alone are counted by other code than those of a full trace."""
    counts = []
    for options in ([], ["--full"]):
        path = program.with_name("memtrace.json")
        done = gpuvet("memtrace", "--json", path, *options, "--", program, "legal")
        if changed := set(wanted) ^ set(done.stdout.splitlines()):
            yield f"results differ under memtrace {options}: {sorted(changed)}"
        totals = json.loads(path.read_text())["totals"]
        counts.append((totals["accesses"], totals["bytes"]))

    if counts[0] != counts[1]:
        yield f"the counts of accesses and bytes differ: {counts}"


@pytest.mark.parametrize("build_kind", BUILDS)
def test_results_are_a_plain_runs_and_only_stray_reads_are_found(gpuvet, tmp_path, build_kind):
    flags, seeds = BUILDS[build_kind]
    arch = os.environ.get("GPUVET_CUDA_ARCH", "90")
    nvcc = [toolkit("nvcc"), "-std=c++17", f"-arch=sm_{arch}", f"-I{PROGRAMS}", *flags]

    def problems_of(source):
        program = tmp_path / source.stem / "program"
        program.parent.mkdir()
        check = type(gpuvet)(gpuvet.path, program.parent).check  # one for each thread
        succeed(*nvcc, source, "-o", program)
        wanted = succeed(program, "legal").splitlines()
        assert wanted
        return [
            f"{source.name}, {mode}: {problem}"
            for mode in ("legal", "detached", "stray")
            for problem in mode_problems(check(program, mode), mode, wanted)
        ] + [f"{source.name}: {problem}" for problem in memtrace_problems(gpuvet, program, wanted)]

    with ThreadPoolExecutor(min(os.cpu_count(), 12)) as pool:
        found = pool.map(problems_of, sources(seeds, tmp_path))
        problems = [problem for some in found for problem in some]
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)
