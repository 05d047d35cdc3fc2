"""Runs the two machines under `gpuvet steps`, and reads their recordings."""

import itertools
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

FAILED, NO_DEVICE = 125, 77
# The machine's name for each, and the OpenCL platform.
BACKENDS = {
    "host": ("cpu", ""),
    "pocl": ("opencl", "Portable"),
    "nvidia": ("opencl", "NVIDIA"),
    "cuda": ("cuda", ""),
}


def split(words):
    return words.split() if isinstance(words, str) else list(words)


@dataclass
class Recording:
    gpuvet: object
    path: Path
    stdout: str = ""
    stderr: str = ""
    json: dict | None = None

    def report(self, *options, status=0):
        done = self.gpuvet("report", self.path, *options)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    def cuevm(self, instance=0, *options):
        return json.loads(self.report("--format", "cuevm", "--instance", instance, *options))

    def eip3155(self, instance=0, *options):
        text = self.report("--format", "eip3155", "--instance", instance, *options)
        return [json.loads(line) for line in text.splitlines()]

    def diff(self, other, *options):
        """The first difference, or None."""
        done = self.gpuvet(
            "diff", self.path, getattr(other, "path", other), "--json", "-", *options
        )
        assert done.returncode in (0, 1), done.stderr
        found = json.loads(done.stdout)["first_difference"]
        assert done.returncode == (found is not None)
        return found


class Machine:
    def __init__(self, kind, backend, gpuvet, build, folder):
        name, platform = BACKENDS[backend]
        self.gpuvet, self.is_gpu = gpuvet, backend in ("nvidia", "cuda")
        self.env = {"EVM_PLATFORM": platform, "TEST_PLATFORM": platform}
        self.paths = (folder / str(number) for number in itertools.count())
        if kind == "evm":
            self.start = [build / "bin/evm-example", "--backend", name]
        else:
            program = build / "tests/steps" / (f"{kind}-cuda" if backend == "cuda" else kind)
            self.start = [program, name.replace("cpu", "host")]
        if not self.start[0].exists():
            pytest.skip(f"{self.start[0].name} is not built")

    def command(self, words):
        return [str(word) for word in (*self.start, *split(words))]

    def plain(self, words):
        env = {**os.environ, **self.env}
        options = {"capture_output": True, "text": True, "errors": "replace", "timeout": 300}
        return subprocess.run(self.command(words), env=env, check=False, **options)

    def __call__(self, words, options="", status=0, env=None, keeps=True):
        path, result = next(self.paths), next(self.paths)
        done = self.gpuvet(
            *("steps", "--json", result, *(["-o", path] if keeps else []), *split(options), "--"),
            *self.command(words),
            env={**self.env, **(env or {})},
        )
        if done.returncode == NO_DEVICE:
            pytest.skip(done.stderr.splitlines()[0])
        assert done.returncode == status, done.stderr
        return Recording(
            self.gpuvet, path, done.stdout, done.stderr, json.loads(result.read_text())
        )

    def file(self, content):
        path = next(self.paths)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def hex_lines(self, pieces):
        return self.file("".join(f"0x{piece.hex()}\n" for piece in pieces))


def wide(number):
    return f"0x{number:064x}"


def address(number):
    return f"0x{number:040x}"


def require_same_steps(got, wanted, what):
    """Names the first step that differs, since whole traces are too long to read."""
    for number, (own, other) in enumerate(zip(got, wanted, strict=False)):
        assert own == other, f"step {number} of {what}"
    assert len(got) == len(wanted), what
