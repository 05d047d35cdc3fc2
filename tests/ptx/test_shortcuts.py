"""No proof or quick check loses a finding, or changes what a correct launch computes.

GPUVET_TEST_SEEDS=100:110 tries other programs. GPUVET_CUDA_ARCH is as for CMake.
"""

import itertools
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from generated_launches import ROUNDS, Program
from ptx_tools import succeed, toolkit

SEEDS = range(*map(int, os.environ.get("GPUVET_TEST_SEEDS", "0:3").split(":")))
MODES = {"with shortcuts": [], "without": ["--no-shortcuts"]}


class Subject:
    """A program that is built, and the checksums of its plain run."""

    def __init__(self, seed, program, folder):
        self.seed, self.program, self.folder = seed, program, folder
        folder.mkdir()
        program.write(folder)
        arch = os.environ.get("GPUVET_CUDA_ARCH", "90")
        flags = ["-std=c++17", "-lineinfo", f"-arch=sm_{arch}", f"-I{Path(__file__).parent}"]
        succeed(toolkit("nvcc"), *flags, folder / "program.cu", "-o", folder / "program")
        self.checksums = set(succeed(folder / "program", folder / "0.plan").splitlines())
        assert len(self.checksums) == len(program.plans[0])

    def check(self, gpuvet, plan, mode):
        # Without a quarantine, a shorter buffer may get the address of the one that fitted.
        options = MODES[mode] + ["--quarantine", "0"] * (plan % 2)
        scratch = self.folder / f"{plan} {mode}"
        scratch.mkdir()
        check = type(gpuvet)(gpuvet.path, scratch).check  # one for each thread
        return check(self.folder / "program", self.folder / f"{plan}.plan", options=options)


def counts_of(done):
    counts = Counter()
    for found in done.findings if done.json else []:
        kernel, line = found["kernel"] or found["call"], (found["source"] or {}).get("line")
        counts[kernel, line, found["kind"], found["access"], found["space"]] += found["count"]
    return counts


def has_finished(done):
    return bool(done.json) and done.json["program_status"] == 0


def run_problems(subject, plan, done):
    launches = [launch for launch, _ in subject.program.plans[plan]]
    if not has_finished(done):
        last = [line for line in done.stderr.splitlines() if "failed: " in line or "at: " in line]
        yield f"status {done.status}: {' '.join(last) or done.stderr[-400:]}"
        return
    lines = done.stdout.splitlines()
    if changed := sorted(set(lines) - subject.checksums):
        yield f"results differ from a plain run's: {changed}"
    if len(lines) != sum(not launch.change for launch in launches):
        yield f"only {len(lines)} correct launches ran"
    notes = [note["text"] for note in done.json["notes"] if note["kind"] != "note"]
    if done.coverage["inline"] != len(launches) or done.json["unchecked"] or notes:
        yield f"not all is checked: {done.coverage} {done.json['unchecked'][:2]} {notes[:2]}"


def finding_problems(program, plan, runs):
    """The compiler may merge or hoist accesses, so the model does not say how many reports."""
    expected = program.expected(plan)
    counts = {mode: counts_of(done) for mode, done in runs.items() if has_finished(done)}
    last = {launch.kernel.name: (launch, way) for launch, way in program.plans[plan]}
    for finding in sorted(expected.union(*counts.values()), key=str):
        seen = {mode: found[finding] for mode, found in counts.items()}
        is_expected = finding in expected
        if len(set(seen.values())) <= 1 and all(bool(n) == is_expected for n in seen.values()):
            continue
        kernel, line, *facts = finding
        text = f"{kernel}:{line} {' '.join(map(str, facts))}, "
        text += f"{'expected' if is_expected else 'not expected'}, reports {seen}"
        if kernel in last:
            launch, way = last[kernel]
            homes = "+".join(array.home for array in launch.kernel.arrays)
            text += f"; {homes}, {way}, {launch.change or 'correct'}"
        yield text


def problems_of(subject, runs):
    for plan in range(1 + ROUNDS):
        both = {mode: runs[subject, plan, mode] for mode in MODES}
        place = f"seed {subject.seed} plan {plan}"
        for mode, done in both.items():
            yield from (f"{place} {mode}: {text}" for text in run_problems(subject, plan, done))
        yield from (f"{place}: {text}" for text in finding_problems(subject.program, plan, both))


@pytest.mark.gpu
def test_findings_are_the_models_with_and_without_shortcuts(gpuvet, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_CACHE_PATH", str(tmp_path / "driver-cache"))
    with ThreadPoolExecutor(min(os.cpu_count(), 12)) as pool:
        builds = [pool.submit(Subject, seed, Program(seed), tmp_path / str(seed)) for seed in SEEDS]
        subjects = [build.result() for build in builds]
        runs = {}
        for plans in ([0], range(1, 1 + ROUNDS)):  # the first fills the caches for the rest
            jobs = list(itertools.product(subjects, plans, MODES))
            results = pool.map(lambda job: job[0].check(gpuvet, *job[1:]), jobs)
            runs |= zip(jobs, results, strict=True)
    problems = [problem for subject in subjects for problem in problems_of(subject, runs)]
    if problems:
        heading = f"{len(problems)} mismatches; the programs and plans are in {tmp_path}"
        pytest.fail("\n".join([heading, *problems]), pytrace=False)


def test_the_usual_programs_have_every_kind_of_fault_and_none_in_their_correct_launches():
    programs = [Program(seed) for seed in range(3)]
    faults = {
        found[2:]
        for program in programs
        for plan in range(1 + ROUNDS)
        for found in program.expected(plan)
    }
    for space in ("global", "shared", "local"):
        assert ("out-of-bounds", "read", space) in faults
        assert ("out-of-bounds", "write", space) in faults
        assert ("out-of-bounds", "atomic", space) in faults or space == "local"
        assert ("misaligned", "read", space) in faults
    assert not any(program.expected(0) for program in programs)
