"""Finds and runs the CUDA toolkit's programs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).resolve().parent / "programs"


def toolkit(name):
    """A program's path. Skips the test if there is none."""
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    folders = [f"{home}/bin" for home in homes if home] + os.get_exec_path()
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"needs {name}")


def succeed(*command):
    """Runs a command that must succeed, and returns its output."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, f"{' '.join(words)}\n{done.stderr[-3000:]}"
    return done.stdout


def built(build, name):
    """A file that only a build with the CUDA toolkit has. Skips the test if it is not there."""
    path = build / "tests" / name
    return path if path.exists() else pytest.skip(f"{name} is not in this build")


def assemble(path):
    """Has ptxas compile a file for the architecture that it names."""
    target = re.search(r"\.target (\w+)", path.read_text())[1]
    succeed(toolkit("ptxas"), f"-arch={target}", path, "-o", path.with_suffix(".cubin"))


class Prover:
    """Asks ptx-prove about launches of the kernels in one file."""

    def __init__(self, program, source):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([program, source], text=True, bufsize=1, **pipes)

    def proves(self, kernel, grid, block, shared, arguments):
        """A pointer is a tuple with its buffer's start and end."""
        words = [":".join(map(str, it)) if isinstance(it, tuple) else it for it in arguments]
        print(kernel, *grid, *block, shared, *words, file=self.process.stdin)
        answer = self.process.stdout.readline().strip()
        assert answer in ("proven", "doubted", "none"), answer
        return answer == "proven"

    def close(self):
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0
