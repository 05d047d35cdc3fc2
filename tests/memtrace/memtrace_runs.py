"""Runs the kernels of programs/ under `gpuvet memtrace`, and reads what it recorded."""

import collections
import functools
import itertools
import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import memtrace_model as model
import pytest

UNSUPPORTED, FAILED = 77, 125
FIRST = 2  # the first launch only finds the buffers' addresses


def lanes_of(record):
    lanes = [lane for lane in range(32) if record["mask"] >> lane & 1]
    return dict(zip(lanes, (int(each, 16) for each in record["addresses"]), strict=True))


def mark_of(site):
    found = re.search(r"/\* (\S+) \*/", site["source"]["text"] or "")
    return found and found[1]


@dataclass
class Run:
    gpuvet: object
    recording: Path
    stdout: str
    stderr: str
    json: dict

    @property
    def printed(self):
        return {name: int(value) for name, value in map(str.split, self.stdout.splitlines())}

    @property
    def notes(self):
        return "\n".join(note["text"] for note in self.json["notes"])

    @property
    def is_whole(self):
        """But for the first launch."""
        losses = re.search("lack|damaged|cannot", self.notes) or self.json["data_lost"]
        return not losses and [gap["kernel"] for gap in self.json["untraced"]] == ["where"]

    def report(self, form):
        done = self.gpuvet("report", self.recording, "--format", form)
        assert done.returncode == (FAILED if self.json["data_lost"] else 0), done.stderr
        return done.stdout

    @functools.cached_property
    def trace(self):
        """The JSON lines, by their type."""
        kinds = collections.defaultdict(list)
        for line in map(json.loads, self.report("jsonl").splitlines()):
            kinds[line["type"]].append(line)
        return kinds

    def requests(self, launch=None):
        """Each record with its site."""
        sites = {site["site"]: site for site in self.trace["site"]}
        return [
            (record, sites[record["site"]])
            for record in self.trace["access"]
            if launch in (None, record["launch"])
        ]

    def warps(self, launch):
        """In the form of model.expected. Outside global memory, a block's lowest address is 0."""
        lowest = collections.defaultdict(lambda: 1 << 64)
        for record, site in self.requests(launch):
            key = (*record["block"], site["space"])
            lowest[key] = min(lowest[key], *lanes_of(record).values())
        buffers = {name: self.printed[name] for name in ("in", "out")}

        def place(address, record, space):
            if space != "global":
                return space, address - lowest[(*record["block"], space)]
            name = min(buffers, key=lambda name: (address - buffers[name]) % (1 << 64))
            return name, address - buffers[name]

        warps = collections.defaultdict(list)
        for record, site in self.requests(launch):
            lanes = {n: place(at, record, site["space"]) for n, at in lanes_of(record).items()}
            warps[tuple(record["block"]), record["warp"]].append(
                (mark_of(site), site["space"], site["access"], record["width"], lanes)
            )
        return dict(warps)

    def recomputed(self):
        """Each site's totals, from the full trace."""
        totals = collections.defaultdict(collections.Counter)
        for record, site in self.requests():
            totals[site["site"]].update(model.costs(site["space"], site["width"], lanes_of(record)))
        return {number: dict(each) for number, each in totals.items()}

    def line(self, mark):
        (line,) = [each for each in self.json["lines"] if mark_of(each) == mark]
        return line


class Tracer:
    """One API's program. Its first launch is left out unless the options choose launches."""

    def __init__(self, gpuvet, program, platform, options, folder):
        self.gpuvet, self.program, self.options = gpuvet, program, options
        self.env = {"TEST_PLATFORM": platform}
        self.folders = (folder / str(number) for number in itertools.count())
        self.has_warps, self.has_lines = platform != "Portable", "deep" not in options

    def __call__(self, steps, options="", status=0, env=None):
        recording = next(self.folders)
        result = recording.with_suffix(".json")
        words = [*self.options, *options.split()]
        words += [] if re.search("--kernel|--launch", options) else ["--launch-skip", 1]
        words += ["-o", recording, "--json", result, "--", self.program, *steps.split()]
        done = self.gpuvet("memtrace", *words, env={**self.env, **(env or {})})
        if done.returncode == UNSUPPORTED:
            pytest.skip(done.stderr.splitlines()[0])
        assert done.returncode == status, done.stderr
        return Run(self.gpuvet, recording, done.stdout, done.stderr, json.loads(result.read_text()))

    def plain_sum(self, steps):
        command, env = [self.program, *steps.split()], {**os.environ, **self.env}
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
        return int(done.stdout.split()[-1])

    def expected(self, step):
        """Machine code has no lines."""
        return {
            warp: [(each[0] if self.has_lines else None, *each[1:]) for each in requests]
            for warp, requests in model.expected(step).items()
        }
