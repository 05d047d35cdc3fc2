"""How `check` starts a program, what it leaves alone, and its exit status."""

import json
import os
import shutil
import signal
import subprocess

import pytest


@pytest.mark.parametrize(
    ("steps", "options", "status"),
    [
        ("launch=k", [], 0),
        ("launch=k exit=3", [], 3),
        ("launch=k raise=11", [], 139),
        ("alloc=8 fault=k", [], 66),
        ("alloc=8 fault=k exit=3", [], 66),
        ("alloc=8 fault=k", ["--error-exitcode", "9"], 9),
        ("alloc=8 fault=k", ["--error-exitcode=0"], 0),
        ("launch=k exit=3", ["--error-exitcode=9"], 3),
        ("alloc=8", [], 0),
        ("alloc=8", ["--leak-check", "full"], 66),
        ("alloc=8 free", ["--leak-check", "full"], 0),
    ],
)
def test_exit_status(act, steps, options, status):
    assert act(steps, *options).status == status


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "no verb given"),
        ("chek", "unknown verb 'chek'"),
        ("--frob", "unknown option '--frob'"),
        ("check", "no command to run"),
        ("check --", "no command to run"),
        ("check --frob -- echo", "unknown option --frob"),
        ("check --json -- echo", "--json needs a value"),
        ("check --quiet=1 -- echo", "takes no value"),
        ("check --mode fast -- echo", "expected auto|guard|deep"),
        ("check --zone-budget lots -- echo", "expected a size"),
        ("check --leak-check yes -- echo", "expected no|full"),
        ("check --error-exitcode 256 -- echo", "up to 255"),
        ("check --launch-skip -1 -- echo", "whole number"),
        ("check --launch-skip 99999999999999999999 -- echo", "whole number"),
        ("check --launch-count x -- echo", "whole number"),
        ("check --kernel-name scale -- echo", "expected kne=NAME, kns=PART or regex="),
        ("check --kernel-name kns=a,kne= -- echo", "part of a kernel's name"),
        ("check --kernel-name regex=a( -- echo", "expected an extended regular expression"),
        ("check --padding 2M -- echo", "at most 1M"),
        ("--tool racecheck echo", "memcheck alone"),
        ("--log-file log --xml echo", "unknown option --xml"),
        ("check --kernel k:0 -- echo", "count from 1"),
        ("check --kernel= -- echo", "part of a kernel's name"),
        ("check --quarantine 5X -- echo", "expected a size"),
        ("check --json /missing/out -- echo", "cannot write /missing/out: No such file"),
        ("check --json /dev/full -- echo", "No space left on device"),
        ("check --log-file . -- echo", "Is a directory"),
        ("check --log-file x --json x -- echo", "give each its own file"),
        ("check -o /missing/rec -- echo", "cannot create the recording /missing/rec"),
        ("report", "no recording given"),
        ("report missing", "cannot read the recording missing"),
        ("report .", "is not a gpuvet recording"),
        ("report --format yaml .", "expected text|json"),
        ("doctor now", "takes no operand"),
        ("doctor --json /missing/out", "cannot write /missing/out"),
    ],
)
def test_bad_input_is_named_and_nothing_runs(gpuvet, tmp_path, words, message):
    done = gpuvet(*words.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (125, "")
    assert message in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("verb", ["check", "report", "doctor"])
def test_help_lists_each_verb_and_its_options(gpuvet, verb):
    assert f"  {verb} " in gpuvet("--help").stdout
    done = gpuvet(verb, "--help")
    assert done.returncode == 0
    assert "--json FILE" in done.stdout


@pytest.mark.parametrize(
    ("content", "mode", "status", "message"),
    [
        (None, 0, 127, "No such file"),
        (b"#!/bin/sh\n", 0o644, 126, "Permission denied"),
        (b"\0\1\2", 0o755, 126, "Exec format error"),
        (b"#!/missing/sh\n", 0o755, 127, "interpreter"),
        (b"exit 5\n", 0o755, 5, "NOT CHECKED"),
    ],
)
def test_a_command_is_judged_as_by_a_shell(gpuvet, tmp_path, content, mode, status, message):
    program = tmp_path / "program"
    if content:
        program.write_bytes(content)
        program.chmod(mode)
    done = gpuvet("check", "--", program)
    assert done.returncode == status
    assert message in done.stderr


def test_a_missing_command_keeps_earlier_output(gpuvet, tmp_path):
    (tmp_path / "out").write_text("earlier")
    done = gpuvet("check", "--json", tmp_path / "out", "--", "no-such-command")
    assert done.returncode == 127
    assert "no-such-command: command not found" in done.stderr
    assert (tmp_path / "out").read_text() == "earlier"


def test_a_folder_with_other_files_is_not_recorded_over(gpuvet, tmp_path):
    (tmp_path / "thesis").write_text("precious")
    done = gpuvet("check", "-o", tmp_path, "--", "echo")
    assert (done.returncode, done.stdout) == (125, "")
    assert [path.name for path in tmp_path.iterdir()] == ["thesis"]


def test_an_unusable_temporary_folder_is_named(gpuvet):
    done = gpuvet("check", "--", "echo", env={"TMPDIR": "/missing"})
    assert done.returncode == 125
    assert "set TMPDIR, or use -o" in done.stderr


def assert_not_checked(result, why):
    assert (result.json["checked"], result.json["clean"]) == (False, False)
    assert why in result.json["not_checked"]
    assert f"NOT CHECKED: {result.json['not_checked']}" in result.stderr


def test_a_static_program_is_not_checked(check, actor):
    result = check(actor.with_name("static-program"))
    assert result.status == 7
    assert_not_checked(result, "statically linked")


def test_a_program_without_a_gpu_is_not_checked(check):
    result = check("true")
    assert result.status == 0
    assert_not_checked(result, "never used a GPU")


def test_a_run_with_every_launch_left_out_is_not_checked(act):
    assert_not_checked(act("launch=k", "--kernel=other"), "none of the program's launches")


def test_the_standard_streams_and_arguments_are_the_programs(gpuvet):
    script = 'cat; printf "[%s]" "$@"; echo mine >&2'
    done = gpuvet("check", "-q", "sh", "-c", script, "sh", "--help", "", "a b", input="in\n")
    assert (done.stdout, done.stderr) == ("in\n[--help][][a b]", "mine\n")


def test_closed_standard_streams_stay_closed(toy, actor, tmp_path):
    script = '"$0" check --json "$1" -- sh -c "test ! -e /dev/fd/1 && $2 launch=k" <&- >&- 2>&-'
    subprocess.run(["sh", "-c", script, toy.path, tmp_path / "out", actor], check=True)
    assert json.loads((tmp_path / "out").read_text())["clean"]


def test_the_signal_mask_and_dispositions_are_inherited_unchanged(gpuvet):
    def arrange():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    command = ["sed", "-n", r"/^Sig\(Blk\|Ign\|Cgt\)/p", "/proc/self/status"]
    plain = subprocess.run(command, capture_output=True, text=True, preexec_fn=arrange, check=True)
    assert gpuvet("check", "--", *command, preexec_fn=arrange).stdout == plain.stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_reaches_the_program_and_the_summary_follows(toy, actor, number):
    def arrange():
        signal.signal(number, signal.SIG_DFL)

    with toy.start("check", "--", actor, "launch=k", "pause", preexec_fn=arrange) as run:
        run.stdout.readline()
        run.send_signal(number)
        assert run.wait() == 128 + number
        assert run.stderr.read().endswith("0 findings. 1 launch: 1 checked inline.\n")


def test_a_finding_shows_while_the_program_hangs(toy, actor):
    with toy.start("check", "--", actor, "alloc=8", "fault=k", "pause") as run:
        assert run.stderr.readline().startswith("gpuvet: out-of-bounds write")
        os.kill(int(run.stdout.readline()), signal.SIGKILL)
        assert run.wait() == 66
        assert "out-of-bounds" not in run.stderr.read()


def test_a_finding_shows_live_among_many_finished_processes(toy, actor):
    script = 'for i in $(seq 200); do "$0" launch=k; done; "$0" alloc=8 fault=a pause fault=b pause'
    with toy.start("check", "--", "sh", "-c", script, actor) as run:
        for kernel in "ab":
            assert any(line.startswith(f"  in {kernel},") for line in run.stderr)
            print(file=run.stdin, flush=True)
        assert run.wait() == 66
        assert "202 launches" in run.stderr.read()


def test_a_count_that_grew_after_it_was_shown_is_corrected(toy, actor):
    with toy.start("check", "--", actor, "alloc=8", "fault=k", "pause", "recount=70") as run:
        run.stderr.readline()
        run.stdin.close()
        assert "final count: 70 times in all" in run.stderr.read()


def test_text_goes_to_the_log_file_with_pid_and_rank_in_its_name(act, tmp_path):
    options = ["--log-file", tmp_path / "log-%p-%r-%%", "-o", tmp_path / "rec-%p"]
    result = act("alloc=8 fault=k", *options, env={"OMPI_COMM_WORLD_RANK": "3"})
    pid = result.findings[0]["pid"]
    assert result.stderr == ""
    assert "out-of-bounds" in (tmp_path / f"log-{pid}-3-%").read_text()
    assert (tmp_path / f"rec-{pid}/manifest").exists()


def test_quiet_keeps_the_status_and_json(act):
    result = act("alloc=8 fault=k", "-q")
    assert (result.status, result.stderr, len(result.findings)) == (66, "", 1)


@pytest.mark.parametrize(
    ("options", "checked"),
    [
        ("", [1, 2, 3, 4, 5]),
        ("--kernel scale", [1, 3, 4]),
        ("--kernel scale:2", [3]),
        ("--kernel blas::scale", [4]),
        ("--kernel scale:1 --kernel fill", [1, 2, 5]),
        ("--launch-skip 3", [4, 5]),
        ("--launch-count 2", [1, 2]),
        ("--launch-skip 1 --launch-count 2", [2, 3]),
        ("--kernel scale --launch-skip 1 --launch-count 1", [3]),
    ],
)
def test_filters_choose_launches(act, options, checked):
    kernels = ["scale", "fill", "scale", "_ZN4blas5scaleEPf", "fill"]
    steps = " ".join(f"line={line} fault={name}" for line, name in enumerate(kernels, 1))
    result = act(f"alloc=8 file=k.cu {steps}", *options.split())
    assert [finding["launch"] for finding in result.findings] == checked
    left_out = len(kernels) - len(checked)
    assert result.coverage == {"inline": len(checked), "deep": 0, "guard": 0, "none": left_out}
    assert sum(gap["launches"] for gap in result.json["unchecked"]) == left_out


def test_the_mode_reaches_the_agent_and_is_not_inherited(act):
    assert act("launch=k", "--mode", "guard").coverage["guard"] == 1
    assert act("launch=k", env={"GPUVET_MODE": "1"}).coverage["inline"] == 1


@pytest.mark.parametrize(
    ("options", "variable", "value"),
    [
        (["--mode", "deep"], "GPUVET_MODE", 2),
        ([], "GPUVET_ZONE_BUDGET", 1 << 30),
        (["--zone-budget", "64M"], "GPUVET_ZONE_BUDGET", 64 << 20),
    ],
)
def test_a_setting_reaches_the_program(check, options, variable, value):
    assert check("printenv", variable, options=options).stdout == f"{value}\n"


@pytest.mark.parametrize(("size", "kinds"), [("1K", ["use-after-free"]), ("0", [])])
def test_the_quarantine_has_the_size_given(act, size, kinds):
    result = act("alloc=8 free copy=8", "--quarantine", size)
    assert [finding["kind"] for finding in result.findings] == kinds


@pytest.mark.parametrize(("options", "in_zone"), [([], True), (["--no-front-zones"], False)])
def test_front_zones_can_be_turned_off(act, options, in_zone):
    result = act(f"alloc=8 free={2**64 - 8}", *options)
    assert (result.findings[0]["offset"] == -8) == in_zone


def test_gpuvet_runs_from_an_awkward_path(toy, actor, tmp_path):
    prefix = tmp_path / "my tools: $HOME"
    shutil.copytree(toy.path.parent.parent, prefix)
    done = toy("check", "--", actor, "launch=k", executable=prefix / "bin/gpuvet")
    assert done.stderr == "gpuvet: 0 findings. 1 launch: 1 checked inline.\n"


@pytest.mark.parametrize("words", [["check", "--", "echo"], ["doctor"]])
def test_a_missing_agent_is_a_failure(gpuvet, tmp_path, words):
    (tmp_path / "bin").mkdir()
    done = gpuvet(*words, executable=shutil.copy(gpuvet.path, tmp_path / "bin"))
    assert done.returncode == 125
    assert "cannot read the agent" in done.stdout + done.stderr


def test_doctor_gives_a_remedy_for_all_that_does_not_work(gpuvet, tmp_path):
    done = gpuvet("doctor", "--json", tmp_path / "out", env={"GPUVET_CACHE_DIR": "/dev/null/x"})
    checks = {row["name"]: row for row in json.loads((tmp_path / "out").read_text())["checks"]}
    assert done.returncode == 0
    assert {"cuda-support", "cuda-driver", "opencl-loader", "opencl-inline"} < set(checks)
    assert (checks["agent"]["state"], checks["cache"]["state"]) == ("ok", "missing")
    for row in checks.values():
        assert row["text"] in done.stdout
        assert row["state"] == "ok" or row["remedy"] in done.stdout


def deep_level(gpuvet, **env):
    unset = dict.fromkeys(["GPUVET_SANITIZER_LIBRARY", "LD_LIBRARY_PATH", "CUDA_HOME", "PATH"])
    checks = json.loads(gpuvet("doctor", "--json", "-", env=unset | env).stdout)["checks"]
    return next(row for row in checks if row["name"] == "deep-level")


def test_doctor_looks_for_the_patching_library_in_order(gpuvet, actor, tmp_path):
    folders = ["named", "loader", "real", "kit/compute-sanitizer", "home/compute-sanitizer"]
    libraries = [tmp_path / folder / "libsanitizer-public.so" for folder in folders]
    for library in libraries:
        library.parent.mkdir(parents=True)
        shutil.copy(actor.with_name("libtoy-driver.so"), library)
    (tmp_path / "real/compute-sanitizer").touch()
    (tmp_path / "kit/bin").mkdir()
    (tmp_path / "kit/bin/compute-sanitizer").symlink_to(tmp_path / "real/compute-sanitizer")
    env = {
        "GPUVET_SANITIZER_LIBRARY": libraries[0],
        "LD_LIBRARY_PATH": tmp_path / "loader",
        "PATH": f"/missing::{tmp_path}/kit/bin",
        "CUDA_HOME": tmp_path / "home",
    }
    for library in libraries:
        assert library.samefile(deep_level(gpuvet, **env)["text"])
        env.pop("GPUVET_SANITIZER_LIBRARY", None)
        library.unlink()


def test_doctor_names_a_patching_library_that_is_not_there(gpuvet):
    row = deep_level(gpuvet, GPUVET_SANITIZER_LIBRARY="/missing/lib.so")
    assert row["state"] == "missing"
    assert "/missing/lib.so" in row["text"]
    assert "cuda-sanitizer-api" in row["remedy"]
