"""Runs a benchmark's program alone or under a tool, and makes sure that its figures count."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cuda_runs

NO_GPU = 77
TIME_LIMIT = 120
PEER = "compute-sanitizer"
SIMULATOR = "oclgrind"
PLAIN = "plain"
GPUVET = "gpuvet"
GUARD = "gpuvet --mode guard"
DEEP = "gpuvet --mode deep"
# The mode of each, and the levels at which its launches must count for a time to mean anything.
MODES = {GPUVET: ("auto", {"inline"}), GUARD: ("guard", {"guard"}), DEEP: ("deep", {"deep"})}
TRACE = "gpuvet trace -q -o"
TIMED = "gpuvet trace -q -o --times all"
DIGEST = "gpuvet trace -q -o --digest"
TRACE_OPTIONS = {TRACE: [], TIMED: ["--times", "all"], DIGEST: ["--digest"]}
TOTALS = "gpuvet memtrace"
DEEP_TOTALS = "gpuvet memtrace, without PTX"
# Its kernels are PyTorch's own, of which most have no PTX.
MOSTLY_GUARDED = "transformer.py"
# Inline checks leave these out, and no product on tensor cores does without them.
TENSOR_INSTRUCTIONS = ("ldmatrix", "stmatrix", "wgmma", "wmma")
Rows = list[list[str]]
Ratios = dict[str, dict[str, float]]


def print_table(title: str, heading: list[str], rows: list[list[str]]) -> None:
    """Prints a table whose first column is text and whose others are numbers."""
    print(f"\n### {title}\n")
    for row in [heading, ["---"] + ["---:"] * (len(heading) - 1), *rows]:
        print("| " + " | ".join(row) + " |", flush=True)


class BenchError(Exception):
    """A run failed, or its figures would not mean what the table says."""


class NoGpuError(Exception):
    """The programs found no device."""


def ratios_to_plain(runs: dict[str, Rows]) -> Ratios:
    """Each tool's times as multiples of the plain ones. A row has a name, a time and a checksum."""
    plain = {name: float(took) for name, took, _ in runs[PLAIN]}
    return {
        tool: {name: float(took) / plain[name] for name, took, _ in rows}
        for tool, rows in runs.items()
        if tool != PLAIN and rows
    }


def print_ratios(title: str, plain: Rows, ratios: Ratios) -> None:
    """A tool's mean is over the rows that it has."""
    columns = ratios.values()
    table = [
        [
            name,
            f"{float(took):.3f}",
            *(f"{own[name]:.2f}" if name in own else "" for own in columns),
        ]
        for name, took, _ in plain
    ]
    means = [f"**{statistics.geometric_mean(own.values()):.2f}**" for own in columns]
    print_table(
        f"{title}, as a multiple of the plain time",
        ["", "Plain (ms)", *ratios],
        [*table, ["**geometric mean**", "", *means]] if len(table) > 1 else table,
    )


def require_same_results(runs: dict[str, Rows]) -> None:
    plain = {name: checksum for name, _, checksum in runs[PLAIN]}
    changed = [
        f"{name} under {tool}"
        for tool, rows in runs.items()
        for name, _, checksum in rows
        if checksum != plain[name]
    ]
    if changed:
        raise BenchError(f"results differ from a plain run's: {', '.join(changed)}")


def compare_times(title: str, runs: dict[str, Rows]) -> None:
    print_ratios(title, runs[PLAIN], ratios_to_plain(runs))
    require_same_results(runs)


@dataclass
class Bench:
    """Runs the programs of one build under each of `tools`."""

    build: Path
    tools: list[str]
    device: str = ""

    def among(self, wanted: Iterable[str]) -> list[str]:
        return [tool for tool in wanted if tool in self.tools]

    def command(self, tool: str, program: str, report: Path) -> list[object]:
        """The start of a command line, with which the tool writes its verdict to `report`."""
        is_script = program.endswith(".py")
        command: list[object] = []
        if tool in MODES:
            command += [self.build / "bin/gpuvet", "check", "--mode", MODES[tool][0]]
            command += ["--json", report, "--"]
        elif tool in TRACE_OPTIONS:
            command += [self.build / "bin/gpuvet", "trace", "-q", "-o", report]
            command += [*TRACE_OPTIONS[tool], "--"]
        elif tool in (TOTALS, DEEP_TOTALS):
            command += [self.build / "bin/gpuvet", "memtrace", "--json", report, "--"]
        elif tool == PEER:
            command += [PEER, "--error-exitcode", 1, "--log-file", report]
            command += ["--report-api-errors", "no"] if is_script else []
        elif tool == SIMULATOR:
            command += [SIMULATOR, "--log", report]
        if is_script:
            return [*command, sys.executable, Path(__file__).with_name(program)]
        if not (self.build / "bench" / program).exists():
            raise NoGpuError(f"{program} is not built, and needs the CUDA toolkit")
        return [*command, self.build / "bench" / program]

    def run(self, tool: str, program: str, *arguments: object) -> list[list[str]]:
        """Returns the fields of each line of figures that the program printed."""
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder) / "report"
            result = cuda_runs.run([*self.command(tool, program, report), *arguments], TIME_LIMIT)
            require_success(tool, program, result, report)
        first, *lines = result.stdout.splitlines()
        self.device = first.removeprefix("device ")
        return [line.split()[1:] for line in lines]

    @contextlib.contextmanager
    def talk(self, tool: str, program: str) -> Iterator[Callable[[str], list[str]]]:
        """Starts a program that answers each line of its input with a line of figures."""
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
            report = Path(folder) / "report"
            command = self.command(tool, program, report)
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            with cuda_runs.started(command, **pipes) as process:

                def finish() -> None:
                    with cuda_runs.limited(process, TIME_LIMIT):
                        process.communicate()
                    errors.seek(0)
                    result = cuda_runs.Run([program], process.returncode, "", errors.read())
                    require_success(tool, program, result, report)

                def ask(question: str) -> list[str]:
                    assert process.stdin
                    assert process.stdout
                    with contextlib.suppress(BrokenPipeError):
                        os.write(process.stdin.fileno(), f"{question}\n".encode())
                    with cuda_runs.limited(process, TIME_LIMIT):
                        for line in process.stdout:
                            if not line.startswith("device "):
                                return line.split()
                            self.device = line.removeprefix("device ").strip()
                    finish()
                    raise BenchError(f"{program} ({tool}) ended too soon")

                yield ask
                finish()


def require_success(tool: str, program: str, result: cuda_runs.Run, report: Path) -> None:
    """Raises an error unless the run's figures count."""
    if result.status == NO_GPU:
        raise NoGpuError(result.stderr.strip())
    if result.status != 0:
        log = report.read_text() if tool == PEER and report.exists() else ""
        raise BenchError(f"{program} ({tool}) failed: {result}\n{cuda_runs.brief(log, 30)}")
    if tool in TRACE_OPTIONS and not any(report.glob("*.stream")):
        raise BenchError(f"{program} ({tool}) was not recorded")
    if tool in (TOTALS, DEEP_TOTALS) and not (seen := json.loads(report.read_text()))["complete"]:
        raise BenchError(f"{program} ({tool}) was not traced in full: {seen['notes']}")
    if tool in MODES:
        levels = {"inline", "guard"} if program == MOSTLY_GUARDED else MODES[tool][1]
        require_levels(f"{program} ({tool})", json.loads(report.read_text()), levels)


def lacks_only_tensor_checks(report: dict[str, Any]) -> bool:
    """Whether the run would have been clean without those instructions."""
    gaps = [gap["reason"] for gap in report["unchecked"] if gap["level"] == "inline"]
    return (
        bool(gaps)
        and all(part.startswith(TENSOR_INSTRUCTIONS) for gap in gaps for part in gap.split(", "))
        and all(note["kind"] == "note" for note in report["notes"])
        and not (report["findings"] or report["data_lost"])
    )


def require_levels(run: str, report: dict[str, Any], levels: set[str]) -> None:
    """A time counts only if every launch was checked as fully as its level can."""
    used = {level for level, launches in report["coverage"].items() if launches}
    if not used <= levels or not (report["clean"] or lacks_only_tensor_checks(report)):
        facts = f"{report['coverage']} {report['notes']} {report['unchecked'][:5]}"
        raise BenchError(f"{run} was not checked in full: {facts}")
    for gap in report["unchecked"]:
        if gap["level"] == "inline":
            print(f"bench: not checked in {gap['kernel']}: {gap['reason']}", file=sys.stderr)
