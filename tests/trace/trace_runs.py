"""Runs the verbs that make and read traces."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

UNSUPPORTED, FINDING, FAILED = 77, 66, 125
SOURCES = Path(__file__).parent / "programs"
# Buffers 1 and 2, and a launch that leaves twice the second in the first.
PAIR = "new,y,1024 new,x,1024 count,x "
SCALE = "run,scale,4,64,y,x,f:2,i:256 "


@dataclass
class Done:
    status: int
    stdout: str
    stderr: str
    json: dict | None

    @property
    def launches(self):
        assert self.json, self.stderr
        return self.json["launches"]

    @property
    def notes(self):
        return "\n".join(note["text"] for note in self.json["notes"])

    def arguments(self, launch=1):
        return {each["name"]: each for each in self.launches[launch - 1]["args"]}


def bare(kernel):
    return kernel.split("(")[0]


@dataclass
class Worker:
    """Everything runs in `folder`, so tests name their files briefly."""

    gpuvet: object
    program: Path
    platform: str | None
    folder: Path

    @property
    def is_cuda(self):
        return self.platform is None

    def environment(self, env=None):
        return {"TEST_PLATFORM": self.platform, **(env or {})}

    def verb(self, verb, *words, env=None, **more):
        path = self.folder / "result.json"
        path.unlink(missing_ok=True)
        done = self.gpuvet(
            verb, "--json", path, *words, env=self.environment(env), cwd=self.folder, **more
        )
        if done.returncode == UNSUPPORTED:
            pytest.skip(done.stderr.splitlines()[0])
        text = path.read_text(encoding="utf-8") if path.exists() else ""
        return Done(done.returncode, done.stdout, done.stderr, json.loads(text or "null"))

    def trace(self, steps, options="", status=0, verb="trace", **more):
        done = self.verb(verb, *options.split(), "--", self.program, *steps.split(), **more)
        assert status is None or done.status == status, done.stderr
        return done

    def record(self, name, steps, options="", **more):
        return self.trace(steps, f"-q --digest -o {name} {options}", **more)

    def capture(self, steps, options="", **more):
        self.trace(steps, f"-q --capture cap {options}", **more)
        return self.folder / "cap"

    def plain(self, steps):
        env = {**os.environ, "TEST_PLATFORM": self.platform or ""}
        command = [self.program, *steps.split()]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
