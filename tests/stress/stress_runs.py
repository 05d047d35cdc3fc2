"""Runs the stress program of either API. programs/ has its steps."""

import json
from dataclasses import dataclass
from pathlib import Path

THREADS = 32
FINDING, FAILED = 66, 125
AWKWARD = "größe 日本 (1)"


@dataclass
class Stress:
    gpuvet: object
    api: str
    program: Path
    env: dict

    def words(self, verb, steps, *options):
        return [*verb.split(), *options, "--", self.program, *steps.split()]

    def __call__(self, verb, steps, *options, env=None, **more):
        """The finished process, with its result as `json`."""
        out = next(self.gpuvet.results)
        words = self.words(verb, steps, "--json", out, *options)
        done = self.gpuvet(*words, env={**self.env, **(env or {})}, **more)
        done.json = json.loads(out.read_text(encoding="utf-8"))
        assert done.json["program_status"] == 0, done.stderr
        return done

    def start(self, verb, steps, *options, env=None, **more):
        words = self.words(verb, steps, *options)
        return self.gpuvet.start(*words, env={**self.env, **(env or {})}, **more)


def assert_clean(done, launches, level="inline"):
    assert (done.returncode, done.json["clean"], done.json["leaks"]) == (0, True, []), done.stderr
    assert done.json["coverage"][level] == sum(done.json["coverage"].values()) == launches


def assert_overruns(done, count, launches, level="inline"):
    found = [
        (each["kind"], each["kernel"], each["offset"], each["buffer"]["size"], each["count"])
        for each in done.json["findings"]
    ]
    assert found == [("out-of-bounds", "fill", 1000, 1000, count)], done.stderr
    assert (done.returncode, done.json["data_lost"]) == (FINDING, False)
    assert done.json["coverage"][level] == sum(done.json["coverage"].values()) == launches
