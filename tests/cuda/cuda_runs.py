"""Runs the programs, plain or under a checker, within a time limit."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

TIME_LIMIT = 60
SKIPPED = 77
FINDING = 66


@dataclass
class Run:
    """What a command gave. `status` is None if it ran out of time."""

    command: list[str]
    status: int | None
    stdout: str
    stderr: str
    report: dict[str, Any] = field(default_factory=dict)  # gpuvet's JSON

    def __str__(self) -> str:
        ending = "ran out of time" if self.status is None else f"status {self.status}"
        parts = [" ".join(self.command[-3:]), ending, brief(self.stderr, 30), brief(self.stdout, 6)]
        return "\n".join(part for part in parts if part)


def brief(text: str, most: int) -> str:
    """At most about `most` lines, from both ends."""
    lines = [line[:200] for line in text.splitlines()]
    if len(lines) > most:
        lines[most // 2 : -most // 2] = ["..."]
    return "\n".join(lines)


@contextlib.contextmanager
def started(command: Sequence[object], **streams: Any) -> Iterator["subprocess.Popen[str]"]:
    """Starts a command and afterwards ends what is left of it, which could keep the GPU busy."""
    words = [str(word) for word in command]
    with subprocess.Popen(words, start_new_session=True, errors="replace", **streams) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def limited(process: "subprocess.Popen[str]", seconds: float) -> Iterator[None]:
    """Ends a process that takes too long."""
    limit = threading.Timer(seconds, os.killpg, [process.pid, signal.SIGKILL])
    limit.start()
    try:
        yield
    finally:
        limit.cancel()


def run(command: Sequence[object], limit: float = TIME_LIMIT) -> Run:
    """Runs a command without input. Output goes to files, so that a timeout loses none."""
    with (
        tempfile.TemporaryFile("w+", errors="replace") as out,
        tempfile.TemporaryFile("w+", errors="replace") as err,
    ):
        status = None
        with (
            started(command, stdin=subprocess.DEVNULL, stdout=out, stderr=err) as process,
            contextlib.suppress(subprocess.TimeoutExpired),
        ):
            status = process.wait(limit)
        out.seek(0)
        err.seek(0)
        return Run([str(word) for word in command], status, out.read(), err.read())


def check(
    build: Path,
    command: Sequence[object],
    *options: object,
    limit: float = TIME_LIMIT,
    verb: str = "check",
) -> Run:
    """Runs a command under gpuvet."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.json"
        done = run([build / "bin/gpuvet", verb, "--json", path, *options, "--", *command], limit)
        if path.exists() and path.stat().st_size:
            done.report = json.loads(path.read_bytes())
    return done
