#!/usr/bin/env python3
"""Runs the CUDA test cases under gpuvet and compute-sanitizer, and prints what each finds.

Starting a process under a checker is slow, so cases share one where they can. A report belongs to
the case whose function is in its host stack. A miss or a false alarm counts only in a run of
the case alone.
"""

import argparse
import itertools
import json
import os
import re
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/cuda"))

import cuda_runs
from cuda_cases import CASES
from cuda_model import Batch, Case, batch_faults, batch_twins

from tools import GPUVET, PEER, print_table

BEST = f"{PEER}, best flags"
PEER_FLAGS = {
    PEER: [],
    BEST: [
        "--padding=4096",
        "--leak-check=full",
        "--track-stream-ordered-races=all",
        "--check-cache-control",
    ],
}
# These change nothing in what the peer detects, and let it go on to the next case.
SHARING_FLAGS = ["--destroy-on-device-error=kernel", "--print-limit=0"]
TOOLS = [GPUVET, *PEER_FLAGS]
TIME_LIMIT = 30
MOST_SHARED_REPORTS = 300

# What the first line of a report in the peer's log means. The first match counts.
PEER_LINES = {
    "none": r"COMPUTE-SANITIZER|\w+ SUMMARY|Target application|Warning|Error: process didn't",
    "broken": r"Error|Internal Sanitizer Error",
    "leak": r"Leaked",
    "device": r"Program hit .*\(error 7(00|1[4-9])\)",
    "call": r"Program hit",
    "access": r"",
}
# Copies of the peer that run at once must not share the ten ports that each may use.
ports = itertools.count(20000, 10)

REPORTED, SILENT, FAILED, SKIPPED = "reported", "silent", "failed", "skipped"


@dataclass
class Seen:
    """One run: the sort and the text of each report."""

    run: cuda_runs.Run
    reports: list[tuple[str, str]]
    is_whole: bool  # the tool ran to its end


def under_gpuvet(build: Path, batch: Batch, twin: str) -> Seen:
    command = [build / "tests/cuda" / batch.first.program, batch.names, twin]
    options = ["--leak-check", "full", *batch.first.options]
    done = cuda_runs.check(build, command, *options, limit=TIME_LIMIT)
    findings = done.report.get("findings", [])
    return Seen(done, [(one["kind"], json.dumps(one)) for one in findings], bool(done.report))


def under_peer(build: Path, batch: Batch, twin: str, flags: list[str]) -> Seen:
    command = [build / "tests/cuda" / batch.first.program, batch.names, twin]
    flags = [f"--port={next(ports)}", *flags, *(SHARING_FLAGS if len(batch.cases) > 1 else [])]
    done = cuda_runs.run([PEER, *flags, *command], TIME_LIMIT)
    reports = [
        (next(sort for sort, pattern in PEER_LINES.items() if re.match(pattern, text)), text)
        for text in re.split(r"(?m)^========= (?=\S)", done.stdout)[1:]
    ]
    is_whole = "ERROR SUMMARY" in done.stdout and all(sort != "broken" for sort, _ in reports)
    return Seen(done, reports, is_whole)


def is_reported(tool: str, case: Case, twin: str, sorts: set[str]) -> bool:
    """gpuvet must give each fault's kind; the peer anything of its sort, however described."""
    if twin == "good":  # some twins make calls fail on purpose
        return bool(sorts - {"none", "broken", "call"} - ({"leak"} if case.leaks else set()))
    if tool == GPUVET:
        return {fault.kind for fault in case.faults} <= sorts
    first = case.faults[0]
    if first.kind == "leak":
        return "leak" in sorts
    is_call = first.on_host or (first.kind.endswith("-free") and first.access is None)
    return bool(sorts & {"access", "call" if is_call else "device"})


def judge(tool: str, batch: Batch, twin: str, seen: Seen) -> dict[Case, str]:
    """The verdicts that a run allows. Those of the other cases need another."""
    if len(batch.cases) == 1:
        case = batch.first
        if "skipped: " in seen.run.stderr:
            return {case: SKIPPED}
        if is_reported(tool, case, twin, {sort for sort, _ in seen.reports}):
            return {case: REPORTED}
        has_ended = twin == "bad" or f"{case.name} finished" in seen.run.stdout
        return {case: SILENT if seen.is_whole and has_ended else FAILED}
    verdicts = {}
    has_strays = any(sort == "access" and "case_" not in text for sort, text in seen.reports)
    for case in batch.cases:
        sorts = {sort for sort, text in seen.reports if re.search(rf"case_{case.name}\b", text)}
        has_ended = bool(re.search(rf"(?m)^{case.name} finished", seen.run.stdout))
        # A dead context is every later case's too.
        is_found = is_reported(tool, case, twin, sorts - {"device"})
        if twin == "bad" and is_found:
            verdicts[case] = REPORTED
        elif twin == "good" and has_ended and not is_found and not has_strays:
            verdicts[case] = SILENT
        if not has_ended:
            break
    return verdicts


@dataclass
class Results:
    """Verdicts by tool, twin and case. With a file, a run that is cut short can be taken up."""

    path: Path | None
    verdicts: dict[tuple[str, str, str], str] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def load(self) -> None:
        if self.path and self.path.exists():
            for tool, twin, case, verdict in map(json.loads, self.path.read_text().splitlines()):
                self.verdicts[tool, twin, case] = verdict

    def add(self, tool: str, twin: str, case: Case, verdict: str) -> None:
        with self.lock:
            self.verdicts[tool, twin, str(case)] = verdict
            if self.path:
                with self.path.open("a") as out:
                    print(json.dumps([tool, twin, str(case), verdict]), file=out)

    def of(self, tool: str, twin: str, case: Case) -> str | None:
        return self.verdicts.get((tool, twin, str(case)))


def measure(build: Path, results: Results, tool: str, twin: str, batch: Batch) -> None:
    """Runs a batch, then alone the cases that it left in doubt, and then those never reached."""
    if tool == GPUVET:
        seen = under_gpuvet(build, batch, twin)
    else:
        seen = under_peer(build, batch, twin, PEER_FLAGS[tool])
    verdicts = judge(tool, batch, twin, seen)
    for case, verdict in verdicts.items():
        results.add(tool, twin, case, verdict)
        if verdict == FAILED or (verdict == REPORTED and twin == "good"):
            print(f"\n{tool}, {case} ({twin}): {verdict}: {seen.run}", file=sys.stderr)
    reached = len(re.findall(r"(?m)^\w+ finished", seen.run.stdout)) + 1
    for case in batch.cases[:reached]:
        if case not in verdicts:
            measure(build, results, tool, twin, Batch((case,)))
    if batch.cases[reached:]:
        measure(build, results, tool, twin, Batch(batch.cases[reached:]))


def batches(tool: str, twin: str, cases: list[Case]) -> list[Batch]:
    """gpuvet would merge two cases' faults on one line. The peer prints every report."""

    def needs_process(case: Case) -> bool:
        is_loud = any((fault.count or 0) > MOST_SHARED_REPORTS for fault in case.faults)
        is_leak = any(fault.kind == "leak" for fault in case.faults)
        return case.alone or (twin == "bad" and (case.dies or is_leak or is_loud))

    shared = [case for case in cases if not needs_process(case)]
    alone = [Batch((case,)) for case in cases if needs_process(case)]
    if tool == GPUVET:
        return alone + (batch_faults(shared) if twin == "bad" else batch_twins(shared, len(cases)))
    programs = dict.fromkeys(case.program for case in shared)
    return [Batch(tuple(c for c in shared if c.program == name)) for name in programs] + alone


def measure_all(
    build: Path, results: Results, cases: list[Case], tools: list[str], jobs: int
) -> None:
    with ThreadPoolExecutor(jobs) as pool:
        pending = []
        for twin, tool in itertools.product(("bad", "good"), tools):
            wanted = [case for case in cases if case.faults or twin == "good"]
            left = [case for case in wanted if not results.of(tool, twin, case)]
            pending += [
                pool.submit(measure, build, results, tool, twin, batch)
                for batch in batches(tool, twin, left)
            ]
        for future in pending:
            future.result()


def print_results(results: Results, cases: list[Case], tools: list[str]) -> None:
    """Prints a row for each group of faults, and then the totals."""
    columns = {tool: [tool] for tool in tools}
    if PEER in tools:  # padding hides a copy that overruns, which the driver would have refused
        columns[f"{PEER}, in either run"] = list(PEER_FLAGS)

    def row(title: str, members: list[Case], twin: str, verdict: str = REPORTED) -> list[str]:
        counts = [
            sum(any(results.of(tool, twin, case) == verdict for tool in some) for case in members)
            for some in columns.values()
        ]
        return [title, str(len(members)), *map(str, counts)]

    skipped = [c for c in cases if any(results.of(t, "good", c) == SKIPPED for t in tools)]
    cases = [case for case in cases if case not in skipped]
    faulty = [case for case in cases if case.faults]
    rows = [
        row(group, [case for case in faulty if case.group == group], "bad")
        for group in dict.fromkeys(case.group for case in faulty)
    ]
    rows.append([f"**{cell}**" for cell in row("All faults", faulty, "bad")])
    rows.append(row("Faulty runs that broke off without a report", faulty, "bad", FAILED))
    rows.append(row("False alarms on correct cases", cases, "good"))
    rows.append(row("Correct cases that broke off", cases, "good", FAILED))
    print_table("Faults found", ["Faults", "Cases", *columns], rows)
    print(f"\ncannot run here, and left out: {' '.join(map(str, skipped))}", file=sys.stderr)
    for tool in tools:
        missed = [str(case) for case in faulty if results.of(tool, "bad", case) != REPORTED]
        print(f"\n{tool} missed: {' '.join(missed) or 'nothing'}", file=sys.stderr)


def main() -> int:
    """Prints the table on standard output, and its details on standard error."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, 12), metavar="N")
    parser.add_argument("--only", default="", metavar="TEXT", help="cases with TEXT in the name")
    parser.add_argument("--tools", choices=["all", "gpuvet", "peer"], default="all")
    parser.add_argument(
        "--keep", type=Path, metavar="FILE", help="verdicts to go on from, and add to"
    )
    options = parser.parse_args()
    build = options.build.resolve()
    tools = {"all": TOOLS, "gpuvet": [GPUVET], "peer": list(PEER_FLAGS)}[options.tools]
    cases = [
        case
        for case in CASES
        if options.only in str(case)
        and not case.uncompared
        and (build / "tests/cuda" / case.program).exists()
    ]
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    if not cases:
        parser.error(f"{build} has no such cases; build its target cuda_test_programs")
    if PEER in tools and not shutil.which(PEER):
        parser.error(f"{PEER} is not on PATH")
    trial = cuda_runs.run([build / "tests/cuda/access", "write_past_end", "good"])
    if trial.status != 0:
        print(f"detection: the cases need an NVIDIA GPU that they run on: {trial}", file=sys.stderr)
        return 1
    results = Results(options.keep)
    results.load()
    measure_all(build, results, cases, tools, options.jobs)
    print_results(results, cases, tools)
    return 0


if __name__ == "__main__":
    sys.exit(main())
