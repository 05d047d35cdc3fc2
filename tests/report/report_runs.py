"""Makes each recording once, and reports it in any format."""

import functools
import itertools
import json
import shutil
import struct
from dataclasses import dataclass
from pathlib import Path

import pytest

FINDING, NO_DEVICE, FAILED = 66, 77, 125
# Markup, SQL, a SARIF link and placeholder, a terminal's escape, reversed text and broken UTF-8.
HOSTILE = (
    "</script><!--<img src=x onerror=alert(1)>\"');DROP TABLE run;--[a](http://b){0}\\"
    "\x1b[2J\u202e\udcff"
)
AS_TEXT = HOSTILE.replace("\udcff", "\\xff")
# Two streams, a buffer that is freed, a struct with a pointer, and a NaN in launch 7.
WORK = (
    "new,y,1024,svm new,x,1024 count,x run,scale,4,64,y,x,f:2,i:256 stream,1 new,z,4096 "
    "repeat,3 run,add,4,64,z,x,y repeat,1 finish stream,0 run,scale,4,64,y,x,f:3,i:200 "
    "run,count_up,1,1,s:y free,z run,divide,4,64,y,x,x show,y"
)
# Stores 42 in memory and 1 in slot 2, and returns.
EVM_CODE = "602a600052600160025560206000f3"
TIME_RECORD, TIME_SIZE = 22, 24
NAMES = itertools.count()


@dataclass
class Recording:
    gpuvet: object
    path: Path

    def run(self, form, *options, **more):
        out = self.path.parent / f"{next(NAMES)}.{form}"
        return out, self.gpuvet("report", self.path, "--format", form, "-o", out, *options, **more)

    def export(self, form, *options, **more):
        out, done = self.run(form, *options, **more)
        assert (done.returncode, done.stderr) == (FINDING if self.json["findings"] else 0, "")
        return out

    def parsed(self, form, *options, **more):
        return json.loads(self.export(form, *options, **more).read_text(encoding="ascii"))

    def with_time(self, launch, nanoseconds):
        """A copy in which that launch took so long."""
        path = shutil.copytree(self.path, self.path.parent / f"recording-{next(NAMES)}")
        [stream] = path.glob("*.stream")
        start = struct.pack("<HHIQ", TIME_RECORD, TIME_SIZE, 0, launch)
        before, after = stream.read_bytes().split(start)
        stream.write_bytes(before + start + struct.pack("<Q", nanoseconds) + after[8:])
        return Recording(self.gpuvet, path)

    @functools.cached_property
    def json(self):
        return json.loads(self.run("json")[0].read_text())


@dataclass
class Recorder:
    gpuvet: object
    toy: object
    build: Path
    folder: Path

    def record(self, verb, program, words="", options="", *, path=None, env=None, tool=None):
        path = path or self.folder / f"recording-{next(NAMES)}"
        words = words.split() if isinstance(words, str) else words
        if not (self.build / program).exists():
            pytest.skip(f"{program} is not built")
        done = (tool or self.gpuvet)(
            *[verb, "-q", "-o", path, *options.split(), "--", self.build / program, *words],
            env={"TEST_PLATFORM": "Portable", **(env or {})},
        )
        if done.returncode == NO_DEVICE:
            pytest.skip("needs PoCL")
        assert done.returncode in (0, FINDING), done.stderr
        return Recording(self.gpuvet, path)

    def act(self, words, options=""):
        return self.record("check", "tests/agent/actor", words, options, tool=self.toy)

    def trace(self, words, options="", **more):
        return self.record("trace", "tests/trace/work-opencl", words, options, **more)

    @functools.cached_property
    def overrun(self):
        return self.record("check", "examples/overrun-opencl")

    @functools.cached_property
    def hostile(self):
        """Every name, and the line of source, is HOSTILE."""
        source = self.folder / "a <b>&%20#é.cu"
        source.write_bytes(f"before\n{HOSTILE}\nafter\n".encode(errors="surrogateescape"))
        texts = [f"{step}={HOSTILE}" for step in ("name", "detail", "note", "fault")]
        return self.act(["alloc=1000", f"file={source}", "line=2", *texts])

    @functools.cached_property
    def work(self):
        return self.trace(WORK, "--nan --values 16 --times all")

    @functools.cached_property
    def ranks(self):
        path = self.folder / "ranks"
        for rank in range(2):
            job = {"SLURM_PROCID": rank, "SLURM_NTASKS": 2}
            recording = self.trace(WORK, "--nan --times all", path=path, env=job)
        return recording

    @functools.cached_property
    def memtrace(self):
        return self.record("memtrace", "tests/memtrace/patterns-opencl", "strided:4,1,1:64,1,1:32")

    @functools.cached_property
    def steps(self):
        words = f"--code {EVM_CODE} --gas 100000 --instances 3 --backend cpu"
        return self.record("steps", "bin/evm-example", words)
