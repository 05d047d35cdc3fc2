"""The trace viewer's events, SARIF and SQLite, each in a program that reads them."""

import itertools
import json
import re
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest
from report_runs import AS_TEXT, FAILED, FINDING, Recording

ROOT = Path(__file__).parents[2]


def events(recording, phase, category=None):
    every = recording.parsed("perfetto")["traceEvents"]
    return [each for each in every if (each["ph"], each.get("cat")) == (phase, category)]


def test_events_have_each_launch_with_its_time_and_arguments(recorder):
    slices = events(recorder.work, "X", "launch")
    assert [(it["name"], it["args"]["launch"], round(it["dur"] * 1000)) for it in slices] == [
        (it["kernel"], it["index"], it["device_ns"]) for it in recorder.work.json["launches"]
    ]
    assert slices[0]["args"]["arguments"][2:] == ["k = 2", "n = 256"]
    assert slices[5]["args"]["arguments"][1] == "span at byte 8 = buffer 1 (1024 bytes)"
    for first, second in itertools.pairwise(sorted(slices, key=lambda it: (it["tid"], it["ts"]))):
        assert first["tid"] != second["tid"] or first["ts"] + first["dur"] <= second["ts"] + 1e-3
    live = [each["args"]["bytes"] for each in events(recorder.work, "C")]
    assert live == [1024, 2048, 6144, 2048]
    assert max(live) == recorder.work.json["profile"]["peak_bytes"]
    (finding,) = events(recorder.work, "i", "finding")
    assert (finding["ts"], finding["tid"]) == (slices[6]["ts"], slices[6]["tid"])


def test_a_launch_that_was_not_timed_says_so(recorder):
    untimed = recorder.trace("new,y,1024 run,scale,4,64,y,y,f:2,i:256", "--times none")
    assert [(it["dur"], it["args"]["timed"]) for it in events(untimed, "X", "launch")] == [
        (0, False)
    ]


def test_a_checks_launches_stand_in_order_and_steps_are_refused(recorder):
    (launch,) = events(recorder.hostile, "X", "launch")
    assert (launch["args"]["level"], launch["name"][:60]) == ("inline", AS_TEXT[:60])
    assert "not in time" in events(recorder.hostile, "M")[1]["args"]["name"]
    path, done = recorder.steps.run("perfetto")
    assert (done.returncode, path.exists(), "gpuvet trace" in done.stderr) == (FAILED, False, True)


def test_chromiums_performance_panel_loads_the_events(recorder, browser):
    page = browser.new_page()
    page.goto("devtools://devtools/bundled/trace_app.html")
    rows = page.evaluate(
        """async text => {
            const engine = await import('./models/trace/trace.js');
            const model = engine.TraceModel.Model.createWithAllHandlers();
            await model.parse(JSON.parse(text).traceEvents);
            const {Meta, Renderer} = model.parsedTrace().data || model.parsedTrace();
            return [...Renderer.processes].flatMap(([pid, {threads}]) => [...threads.values()].map(
                row => [Meta.processNames.get(pid).args.name, row.name,
                        row.entries.filter(it => it.cat == 'launch').map(it => it.name)]));
        }""",
        recorder.ranks.export("perfetto").read_text(),
    )
    page.close()
    assert sorted(map(tuple, rows)) == [
        (rank, *row)
        for rank in ["rank 0", "rank 1, by its own clock"]
        for row in [
            ("stream 1", ["scale", "scale", "count_up", "divide"]),
            ("stream 2", ["add"] * 3),
            ("thread 1", []),
        ]
    ]


def run_of(recording, **more):
    log = recording.parsed("sarif", **more)
    assert (log["version"], len(log["runs"])) == ("2.1.0", 1)
    return log["runs"][0]


def place_of(location):
    physical = location["physicalLocation"]
    return physical["artifactLocation"], physical["region"]["startLine"]


def test_sarif_places_a_finding_in_a_file_of_the_checkout(recorder):
    run = run_of(recorder.overrun, cwd=ROOT)
    (result,) = run["results"]
    stacks = recorder.overrun.json["findings"][0]["stacks"]
    file = {"uri": "examples/overrun_opencl.c", "uriBaseId": "%SRCROOT%"}
    assert run["originalUriBaseIds"] == {"%SRCROOT%": {"uri": ROOT.resolve().as_uri() + "/"}}
    assert (result["ruleId"], result["level"], result["occurrenceCount"]) == (
        "out-of-bounds",
        "error",
        6,
    )
    assert result["ruleId"] in [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    # The kernel is a string in that file, so its launch stands for it.
    assert place_of(result["locations"][0]) == (file, stacks["call"][0]["line"])
    assert result["message"]["text"].endswith(r"of its source: out\[i\] = k * in\[i\];")
    assert place_of(result["relatedLocations"][1]) == (file, stacks["allocation"][0]["line"])
    assert run["invocations"][0]["executionSuccessful"]


def test_a_sarif_reader_counts_the_results(recorder, tmp_path):
    pytest.importorskip("sarif")
    for name in ("overrun", "memtrace", "work"):
        shutil.copy(getattr(recorder, name).export("sarif"), tmp_path / f"{name}.sarif")
    command = [sys.executable, "-m", "sarif", "summary", tmp_path]
    summary = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.findall(r"^(\w+): (\d+)$", summary, re.M) == [
        ("error", "2"),
        ("warning", "0"),
        ("note", "1"),
    ]
    assert "stride 128 bytes" in summary


def test_sarif_keeps_the_programs_text_inert(recorder):
    (result,) = run_of(recorder.hostile, cwd=recorder.folder)["results"]
    artifact, line = place_of(result["locations"][0])
    assert re.fullmatch(r"[\w.%]+", artifact["uri"], re.ASCII)
    assert (unquote(artifact["uri"]), line) == ("a <b>&%20#é.cu", 2)
    assert result["locations"][0]["physicalLocation"]["region"]["snippet"]["text"] == AS_TEXT
    assert r"\[a\](http://b){{0}}" in result["message"]["text"]


def test_a_fingerprint_outlives_a_move_of_its_line(recorder):
    def fingerprint(steps):
        (result,) = run_of(recorder.act("alloc=64 file=k.cu " + steps))["results"]
        return result["partialFingerprints"]

    assert (
        fingerprint("line=3 fault=a")
        == fingerprint("line=9 fault=a")
        != fingerprint("line=3 fault=b")
    )


def test_sarif_of_a_run_that_checked_nothing_is_no_success(recorder):
    run = run_of(recorder.act("launch=a", "--kernel b"))
    (invocation,) = run["invocations"]
    assert (run["results"], invocation["executionSuccessful"]) == ([], False)
    said = [(it["level"], it["message"]["text"]) for it in invocation["toolExecutionNotifications"]]
    assert [level for level, _ in said] == ["error", "warning"]
    assert ("NOT CHECKED" in said[0][1], "left out by --kernel" in said[1][1]) == (True, True)


@pytest.fixture
def database():
    opened = []

    def connect(recording):
        opened.append(sqlite3.connect(recording.export("sqlite")))
        assert opened[-1].execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert opened[-1].execute("PRAGMA foreign_key_check").fetchall() == []
        return lambda sql, own=opened[-1]: own.execute(sql).fetchall()

    yield connect
    for each in opened:
        each.close()


def test_the_database_agrees_with_the_json_of_a_trace(recorder, database):
    ask, known = database(recorder.work), recorder.work.json
    assert ask("SELECT number, kernel, grid_x, block_x, stream, device_ns FROM launches") == [
        (it["index"], it["kernel"], it["grid"][0], it["block"][0], it["stream"], it["device_ns"])
        for it in known["launches"]
    ]
    assert ask(
        "SELECT kernel, launches, round(total_ns) FROM kernels ORDER BY total_ns DESC, 1"
    ) == [(it["kernel"], it["count"], it["total_ns"]) for it in known["profile"]["kernels"]]
    assert ask("SELECT name, buffer, value, values_after FROM arguments WHERE launch = 1") == [
        ("out", 1, "buffer 1 (1024 bytes)", "0 2 4 6 ..."),
        ("in", 2, "buffer 2 (1024 bytes)", None),
        ("k", None, "2", None),
        ("n", None, "256", None),
    ]
    assert ask("SELECT at_byte, buffer FROM arguments WHERE launch = 6") == [(None, None), (8, 1)]
    assert ask("SELECT number, size, released, released_ns > created_ns FROM buffers") == [
        (1, 1024, 0, None),
        (2, 1024, 0, None),
        (3, 4096, 1, 1),
    ]
    copies = known["profile"]["copies"]["host_to_device"]
    assert ask("SELECT count(*), sum(bytes) FROM calls WHERE copy = 'host to device'") == [
        (copies["count"], copies["bytes"])
    ]


def test_the_database_keeps_the_programs_text_as_values(recorder, database):
    ask = database(recorder.hostile)
    assert ask("SELECT kernel, argument, source, byte_offset FROM findings") == [
        (AS_TEXT,) * 3 + (1000,)
    ]
    assert ask("SELECT text FROM notes") == [(AS_TEXT,)]
    assert ask("SELECT kernel, level FROM launches") == [(AS_TEXT, "inline")]
    assert ask("SELECT verb, clean FROM run") == [("check", 0)]
    assert ask(
        "SELECT function FROM findings JOIN frames ON stack = allocation_stack ORDER BY depth"
    ) == [("step_alloc",), ("main",)]


def test_the_documented_schema_is_the_real_one(recorder, database):
    ask = database(recorder.steps)
    text = (ROOT / "docs/exports.md").read_text().split("## sqlite")[1]
    documented = {
        name: re.findall(r"`(\w+)`", columns)
        for name, columns in re.findall(r"^\| `(\w+)` \|[^|]*\|([^|]*)\|$", text, re.M)
    }
    inner = {"setups", "setup_arguments", "launch_rows"}
    names = {name for (name,) in ask("SELECT name FROM sqlite_master WHERE type != 'index'")}
    assert documented == {
        name: [column[1] for column in ask(f"PRAGMA table_info({name})")] for name in names - inner
    }
    assert ask("SELECT error, instances FROM endings") == [("returned", 3)]


def test_each_documented_query_finds_something(recorder, database):
    (block,) = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/exports.md").read_text(), re.S)
    asks = [database(each) for each in (recorder.work, recorder.memtrace)]
    queries = block.strip().split("\n\n")
    assert len(queries) >= 5
    assert [query for query in queries if not any(ask(query) for ask in asks)] == []


def test_a_database_can_go_to_a_pipe_and_leaves_no_temporary_file(recorder, gpuvet, tmp_path):
    command = [gpuvet.path, "report", recorder.hostile.path, "--format", "sqlite"]
    done = subprocess.run(command, capture_output=True, env={"TMPDIR": tmp_path}, check=False)
    assert (done.returncode, list(tmp_path.iterdir())) == (FINDING, [])
    assert done.stdout == recorder.hostile.export("sqlite").read_bytes()
    path, done = recorder.hostile.run("sqlite", env={"TMPDIR": tmp_path / "absent"})
    assert (done.returncode, path.exists(), "TMPDIR" in done.stderr) == (FAILED, False, True)


@pytest.mark.parametrize("form", ["html", "perfetto", "sarif", "sqlite"])
def test_a_cut_recording_is_exported_as_incomplete(recorder, gpuvet, tmp_path, form):
    whole = recorder.trace(
        "new,y,1024 repeat,2000 run,scale,1,1,y,y,f:2,i:1 finish", path=tmp_path / "r"
    )
    (stream,) = whole.path.glob("*.stream")
    stream.write_bytes(stream.read_bytes()[:200_000])
    path, done = Recording(gpuvet, whole.path).run(form, "--json", tmp_path / "also.json")
    assert (done.returncode, "incomplete" in done.stderr) == (FAILED, True)
    assert b"data was lost" in path.read_bytes()
    assert 0 < len(json.loads((tmp_path / "also.json").read_text())["launches"]) < 2000
