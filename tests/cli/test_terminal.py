"""Colour, the help, the manual page and bash's completion."""

import contextlib
import os
import pty
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

VERBS = [
    "check",
    "trace",
    "memtrace",
    "steps",
    "replay",
    "diff",
    "snapshot",
    "scan",
    "report",
    "instrument",
    "doctor",
]
DOCS = Path(__file__).parents[2] / "docs"


def on_terminal(gpuvet, words, env):
    ours, theirs = pty.openpty()
    call = gpuvet.invocation(words, {"TERM": "xterm", "NO_COLOR": None, **env})
    with subprocess.Popen(**call, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while block := os.read(ours, 65536):
                shown += block
    os.close(ours)
    return shown.decode().replace("\r\n", "\n")


@pytest.mark.parametrize(
    ("env", "has_colour"),
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour_is_for_terminals(toy, actor, tmp_path, env, has_colour):
    words = ["check", "-o", tmp_path / "rec", "--", actor, "alloc=8", "fault=\x1b[5mk"]
    shown, plain = on_terminal(toy, words, env), toy(*words, env=env).stderr
    assert "\x1b" not in plain
    assert re.sub(r"\x1b\[(0|1|2|33|1;31)m", "", shown) == plain
    assert shown.startswith("\x1b[1;31mgpuvet: out-of-bounds write") == has_colour
    assert ("\x1b" in on_terminal(toy, ["report", tmp_path / "rec"], env)) == has_colour
    assert "\x1b" not in on_terminal(toy, ["report", tmp_path / "rec", "--format", "json"], env)


def test_a_log_file_has_no_colour(toy, actor, tmp_path):
    on_terminal(
        toy, ["check", "--log-file", tmp_path / "log", "--", actor, "alloc=8", "fault=k"], {}
    )
    assert (tmp_path / "log").read_text().startswith("gpuvet: out-of-bounds")


def options_of(gpuvet, verb):
    return re.findall(r"^  (?:-\w, |    )(--[\w-]+)", gpuvet(verb, "--help").stdout, re.M)


def test_the_overview_has_every_verb_and_the_version_is_one_line(gpuvet):
    assert re.findall(r"^  ([a-z]+)  ", gpuvet("--help").stdout, re.M) == VERBS
    assert re.fullmatch(r"gpuvet \d+\.\d+\.\d+\n", gpuvet("--version").stdout)


@pytest.mark.parametrize("verb", VERBS)
def test_the_examples_of_each_verb_are_accepted(gpuvet, tmp_path, verb):
    examples = re.findall(
        r"^  (gpuvet .*)", gpuvet(verb, "--help").stdout.split("examples:")[1], re.M
    )
    assert len(examples) >= 2
    for example in examples:
        words = shlex.split(example)[1:]
        # The options before --help are parsed, and nothing is run.
        own = words[: words.index("--")] if "--" in words else words
        done = gpuvet(*own, "--help", cwd=tmp_path)
        assert (words[0], done.returncode, done.stderr) == (verb, 0, ""), example


@pytest.mark.parametrize("verb", VERBS)
def test_each_verb_has_a_page_and_each_option_is_in_the_docs(gpuvet, verb):
    text = (DOCS / f"{verb}.md").read_text() + (DOCS / "check.md").read_text()
    brief = {"--output": "-o", "--quiet": "-q", "--help": ""}
    assert [
        name for name in options_of(gpuvet, verb) if f"`{brief.get(name, name)}" not in text
    ] == []


def test_the_manual_page_has_every_option(gpuvet, build):
    if not shutil.which("mandoc"):
        pytest.skip("needs mandoc")
    page = build / "share/gpuvet.1"
    done = subprocess.run(
        ["mandoc", "-Werror", "-Tascii", page], capture_output=True, text=True, check=True
    )
    text = re.sub(".\b", "", done.stdout)
    parts = dict(zip(VERBS, re.split(r"^   gpuvet \w+$", text, flags=re.M)[1:], strict=True))
    for verb, part in parts.items():
        assert [name for name in options_of(gpuvet, verb) if name not in part] == ["--help"]
    assert "gpuvet check -- ./app input.dat" in parts["check"]


@pytest.mark.parametrize(
    ("words", "offers"),
    [
        (["s"], ["steps", "snapshot", "scan"]),
        (["check", "--le"], ["--leak-check"]),
        (["check", "--mode", ""], ["auto", "guard", "deep"]),
        (["check", "--mode", "=", "g"], ["guard"]),
        (["check", "--mode", "="], ["auto", "guard", "deep"]),
        (["check", "--kernel", "k", ":", "2", "-q", "--pad"], ["--padding"]),
        (["report", "rec", "--format", "s"], ["sarif", "sqlite"]),
        (["report", "rec", "-o", "--f"], []),
        (["check", "-o", "rec", "--", "ctes"], ["ctest"]),
        (["check", "./app", "--le"], []),
        (["chek", "--"], []),
    ],
)
def test_completion(build, words, offers):
    script = (
        """source "$0"; COMP_WORDS=(gpuvet "$@"); COMP_CWORD=$#; _gpuvet; echo "${COMPREPLY[@]}" """
    )
    command = ["bash", "-c", script, build / "share/gpuvet.bash", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (list(dict.fromkeys(done.stdout.split())), done.stderr) == (offers, "")
