"""What the OpenCL tests ask of a run."""

import functools
import subprocess
from pathlib import Path

SOURCES = Path(__file__).parent / "programs"
UNSUPPORTED = 77
FULL = ["--leak-check", "full"]
GUARD = ["--mode", "guard"]


def plain(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


def value(finding, path):
    return functools.reduce(dict.get, path.split("."), finding)


def assert_one_finding(result, expected):
    assert len(result.findings) == 1, result.stderr
    assert {path: value(result.findings[0], path) for path in expected} == expected, result.stderr
    assert result.status == 66


def assert_unchanged(result, *command):
    reference = plain(*command)
    assert result.findings == [], result.stderr
    assert (result.status, result.stdout) == (0, reference.stdout), (result, reference)


def assert_inline(result):
    assert result.coverage["inline"] == sum(result.coverage.values()) > 0, result.stderr
