"""Runs `scan`, and the programs that keep buffers."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

FAILED, FINDING, NO_DEVICE = 125, 66, 77


@dataclass
class Scanner:
    gpuvet: object
    engine: str

    def __call__(self, *words, status=0):
        done = self.gpuvet("scan", *words, "--engine", self.engine, "--json", "-")
        assert done.returncode == status, done.stderr
        return done.stderr if status == FAILED else json.loads(done.stdout)

    def named(self, *words):
        return [brief(path) for path in self(*words)["paths"]]

    def number_of(self, snapshot, size):
        (number,) = (
            it["number"] for it in self(snapshot, "--list")["buffers"] if it["size"] == size
        )
        return f"buffer:{number}"


def brief(path):
    root = path["root"]
    return (root["kind"], root["symbol"] or root["module"], path["offsets"])


@dataclass
class Keeper:
    gpuvet: object
    program: Path
    platform: str
    folder: Path

    def run(self, words, ways, status):
        done = self.gpuvet(
            *words, "--", self.program, *ways.split(), env={"TEST_PLATFORM": self.platform}
        )
        if done.returncode == NO_DEVICE:
            pytest.skip("needs the platform, with SVM")
        assert (done.returncode, done.stdout) == (status, "done\n"), done.stderr
        return done

    def snapshot(self, ways, *options, status=0, name="snapshot"):
        done = self.run(["snapshot", "-o", self.folder / name, *options], ways, status)
        assert f"wrote {self.folder / name}" in done.stderr
        assert "incomplete" not in done.stderr
        return self.folder / name

    def check(self, ways, *options, status=FINDING):
        """Its text, and its findings about buffers by their sizes."""
        done = self.run(["check", "--json", self.folder / "json", *options], ways, status)
        findings = json.loads((self.folder / "json").read_text())["findings"]
        return done.stderr, {it["buffer"]["size"]: it for it in findings if it["buffer"]["size"]}
