"""Ctrl-C and other signals to the whole process group."""

import contextlib
import fcntl
import json
import os
import signal
import sys
import termios
import time
from pathlib import Path

import pytest
from stress_runs import THREADS

# Prints the name of each signal that it gets, up to the first SIGTERM.
LISTENER = """
import signal as s, sys, os
wanted = {s.SIGHUP, s.SIGINT, s.SIGUSR1, s.SIGTERM}
s.pthread_sigmask(s.SIG_BLOCK, wanted)
if "alone" in sys.argv:
    os.setpgid(0, 0)
print("ready", flush=True)
while (number := s.sigwait(wanted)) != s.SIGTERM:
    print(s.Signals(number).name, flush=True)
"""


@contextlib.contextmanager
def terminal():
    """Gives the arguments that start a process in the foreground there, and a way to type."""
    keyboard, line = os.openpty()

    def arrange():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fcntl.ioctl(line, termios.TIOCSCTTY, 0)

    try:
        yield {"start_new_session": True, "preexec_fn": arrange}, lambda: os.write(keyboard, b"\3")
    finally:
        os.close(keyboard)
        os.close(line)


def members(group):
    """The processes of a group that have not ended."""
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, own = path.read_bytes().rpartition(b")")[2].split()[:3]
            if int(own) == group and state != b"Z":
                found.append(int(path.parent.name))
    return found


@pytest.mark.parametrize("way", ["typed", "sent"])
def test_ctrl_c_ends_busy_threads_and_leaves_a_summary_and_no_litter(stress, tmp_path, way):
    (tmp_path / "tmp").mkdir()
    # A large quarantine would hold more events than the fake driver has.
    options = ["--json", tmp_path / "out", "--quarantine", "64K"]
    env = {"TMPDIR": tmp_path / "tmp"}
    with (
        terminal() as (how, type_it),
        stress.start("check", "endless", *options, env=env, **how) as run,
    ):
        assert run.stdout.readline() == "working\n"
        type_it() if way == "typed" else os.killpg(run.pid, signal.SIGINT)
        assert run.wait() == 128 + signal.SIGINT
        assert "gpuvet: 0 findings" in run.stderr.read().splitlines()[-1]
    result = json.loads((tmp_path / "out").read_text())
    assert (result["program_signal"], result["data_lost"]) == (signal.SIGINT, False)
    assert result["coverage"]["inline"] >= THREADS
    assert (os.listdir(tmp_path / "tmp"), members(run.pid)) == ([], [])


@pytest.mark.parametrize("way", ["typed", "sent"])
def test_the_program_gets_each_signal_once(gpuvet, way):
    """gpuvet is stopped until the program has had the signal, or two might merge into one."""
    words = ["check", "--", sys.executable, "-S", "-c", LISTENER]
    with terminal() as (how, type_it), gpuvet.start(*words, **how) as run:
        assert run.stdout.readline() == "ready\n"
        for _ in range(2):
            run.send_signal(signal.SIGSTOP)
            os.waitpid(run.pid, os.WUNTRACED)
            type_it() if way == "typed" else os.killpg(run.pid, signal.SIGINT)
            assert run.stdout.readline() == "SIGINT\n"
            os.killpg(run.pid, signal.SIGHUP)
            assert run.stdout.readline() == "SIGHUP\n"
            run.send_signal(signal.SIGCONT)
            for number in (signal.SIGUSR1, signal.SIGINT):
                run.send_signal(number)
                assert run.stdout.readline() == f"{number.name}\n"
        run.terminate()
        assert (run.stdout.read(), run.wait()) == ("", 0)


def test_a_program_that_has_left_the_group_still_gets_its_signals(gpuvet):
    words = ["check", "--", sys.executable, "-S", "-c", LISTENER, "alone"]
    with gpuvet.start(*words, start_new_session=True) as run:
        assert run.stdout.readline() == "ready\n"
        os.killpg(run.pid, signal.SIGUSR1)
        assert run.stdout.readline() == "SIGUSR1\n"
        os.killpg(run.pid, signal.SIGTERM)
        assert (run.stdout.read(), run.wait()) == ("", 0)


def test_nothing_outlives_a_gpuvet_that_is_killed(gpuvet, tmp_path):
    words = ["check", "-o", tmp_path / "rec", "--", sys.executable, "-S", "-c", LISTENER]
    with gpuvet.start(*words, start_new_session=True) as run:
        assert run.stdout.readline() == "ready\n"
    for _ in range(3000):
        if not members(run.pid):
            break
        time.sleep(0.01)
    assert members(run.pid) == []
