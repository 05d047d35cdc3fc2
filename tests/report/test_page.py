"""The report page, in headless Chromium."""

import json
import os
import pty
import re
import subprocess

import pytest
from report_runs import AS_TEXT, FAILED

SHOWN = AS_TEXT.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")
GUTTER, AXIS, ROW = 150, 22, 24


def sections(page):
    return page.locator("section").evaluate_all("all => all.map(each => each.id)")


def rows(page, selector):
    cells = "all => all.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return page.locator(f"{selector} tbody tr").evaluate_all(cells)


def picture(page):
    """The left and right edges of the buffer, and of the access."""
    boxes = [page.locator(f".picture .{name}").bounding_box() for name in ("buffer", "access")]
    return [(round(box["x"]), round(box["x"] + box["width"])) for box in boxes]


def go_to_launch(page, number):
    page.get_by_label("Go to launch").fill(str(number))
    page.keyboard.press("Enter")
    return page.locator(".picked").inner_text()


def test_a_finding_has_its_source_and_a_picture(recorder, visit):
    page = visit(recorder.overrun.export("html"))
    assert sections(page) == ["findings", "memory", "kernels"]
    assert page.inner_text(".verdict.bad").strip() == "1 finding. 1 launch: 1 checked inline."
    assert page.inner_text("article h3").startswith("out-of-bounds write of 4 bytes, 0 bytes past")
    assert "out[i] = k * in[i];" in page.inner_text(".source .at")
    assert "overrun_opencl.c:" in page.inner_text("dt:text('allocated at') + dd")
    buffer, access = picture(page)
    assert access[0] == pytest.approx(buffer[1], abs=1)
    assert access[1] - access[0] > 5


def test_an_access_to_freed_memory_lies_inside_its_buffer(recorder, visit):
    page = visit(recorder.act("alloc=1000 shape=heap-freed fault=k").export("html"))
    buffer, access = picture(page)
    assert buffer[0] < access[0] < access[1] < buffer[1]
    assert page.locator(".picture .freed").count() == 1


@pytest.mark.parametrize(
    ("steps", "options", "mood", "words"),
    [
        ("launch=a", "", "good", "0 findings. 1 launch: 1 checked inline."),
        ("launch=a launch=b", "--kernel a", "partial", "1 checked inline, 1 not checked"),
        ("", "", "partial", "NOT CHECKED: "),
    ],
)
def test_only_a_whole_check_looks_clean(recorder, visit, steps, options, mood, words):
    page = visit(recorder.act(steps, options).export("html"))
    assert words in page.inner_text(f".verdict.{mood}")
    assert rows(page, "#gaps") == (
        [["b", "left out", "left out by --kernel", "1"]] if options else []
    )
    assert "findings" not in sections(page)


def test_the_programs_text_stays_text(recorder, visit):
    page = visit(recorder.hostile.export("html"))
    assert page.locator("img, a[href^=http]").count() == 0
    for place in ["article h3", "article p", ".source .at", "dl", ".picture", "#kernels", "#notes"]:
        assert SHOWN[:80] in page.text_content(place), place
    assert page.locator(".source div").all_text_contents() == ["1before", f"2{SHOWN}", "3after"]
    assert "a <b>&%20#é.cu:2" in page.inner_text("article p")
    assert not {"\x1b", "\u202e"} & set(page.text_content("main") + page.title())


def test_the_kernel_table_has_times_and_arguments(recorder, visit):
    page = visit(recorder.work.export("html"))
    assert sections(page)[:5] == ["findings", "gaps", "timeline", "memory", "kernels"]
    assert [row[:3] for row in rows(page, "#kernels")] == [
        [each["kernel"], str(each["count"]), str(each["timed"])]
        for each in recorder.work.json["profile"]["kernels"]
    ]
    page.click("#kernels summary:has-text('scale')")
    page.wait_for_selector(".setups")
    assert [row[:3] for row in rows(page, ".setups >> nth=0 >>") if row[0] in "kn"] == [
        ["k", "float", "2"],
        ["n", "int", "256"],
        ["k", "float", "3"],
        ["n", "int", "200"],
    ]


@pytest.mark.parametrize("nanoseconds", [200, 2000])
def test_the_timeline_finds_zooms_pans_and_picks(recorder, visit, nanoseconds):
    page = visit(recorder.work.with_time(3, nanoseconds).export("html"))
    canvas, ranges = page.locator("#timeline canvas"), page.locator(".range")
    whole = ranges.first.inner_text()
    assert "launch 3: add" in go_to_launch(page, 3)
    assert "stream 2" in page.inner_text(".picked")
    assert "no launch 99" in go_to_launch(page, 99)
    near = ranges.first.inner_text()
    assert ranges.all_inner_texts() == [near, near] != [whole, whole]
    # Launch 3 is still in the middle, on the row after those of the thread and stream 1.
    middle = {"x": (GUTTER + canvas.bounding_box()["width"]) / 2, "y": AXIS + 2.5 * ROW}
    canvas.click(position=middle)
    assert "launch 3: add" in page.inner_text(".picked")
    assert rows(page, ".picked")[1] == [
        "a",
        "const float*",
        "buffer 2 (1024 bytes)",
        "0 1 2 3 ...",
        "",
    ]
    seen = {whole, near}
    for act in [
        lambda: page.mouse.wheel(0, -200),
        lambda: canvas.drag_to(
            canvas, source_position=middle, target_position={**middle, "x": 300}
        ),
        lambda: canvas.press("ArrowLeft"),
    ]:
        before = ranges.first.inner_text()
        act()
        page.wait_for_function(
            "old => document.querySelector('.range').innerText != old", arg=before
        )
        seen.add(ranges.first.inner_text())
    assert len(seen) == 5
    page.click("#timeline >> text=Whole run")
    assert ranges.first.inner_text() == whole


def test_each_rank_has_its_own_rows(recorder, visit):
    page = visit(recorder.ranks.export("html"))
    assert page.locator("#timeline canvas").bounding_box()["height"] == AXIS + 2 * 3 * ROW
    assert "on ranks 0, 1" in page.inner_text("article p")
    assert "rank 0, stream 1" in go_to_launch(page, 1)


def test_memory_is_stacked_by_its_allocating_stack(recorder, visit):
    recording = recorder.act("alloc=3000 alloc-elsewhere=999 free churn=5000")
    page = visit(recording.export("html"))
    legend = rows(page, "#memory")
    assert [(row[1].split()[0], *row[3:6]) for row in legend] == [
        ("step_churn", "5,000", "1 MiB", "0 bytes"),
        ("step_alloc", "1", "2.93 KiB", "2.93 KiB"),
        ("step_alloc_elsewhere", "1", "1,000 bytes", "0 bytes"),
    ]
    colour = """canvas => [...canvas.getContext('2d').getImageData(600, 100, 1, 1).data]"""
    assert page.locator("#memory canvas").evaluate(colour) == [0x4C, 0x78, 0xC8, 255]
    assert "the peak is 1 MiB" in page.inner_text("#memory p")


def test_a_long_trace_keeps_every_launch_and_says_what_it_leaves_out(recorder, visit):
    launches = 60000
    words = f"new,y,1024 new,x,1024 count,x repeat,{launches} run,scale,1,1,y,x,f:2,i:1 finish"
    path = recorder.trace(words).export("html")
    page = visit(path)
    assert rows(page, "#kernels")[0][:2] == ["scale", "60,000"]
    assert f"launch {launches}: scale" in go_to_launch(page, launches)
    assert "calls of under" in page.inner_text("#timeline p")
    assert path.stat().st_size < 2_500_000


def test_a_memory_trace_has_ranked_lines_and_heat_maps(recorder, visit):
    page = visit(recorder.memtrace.export("html"))
    assert sections(page)[:2] == ["lines", "buffers"]
    first = rows(page, "#lines")[0]
    assert (first[0], "strided-write" in first[1]) == ("100%", True)
    assert first[2:6] == [
        "stride 128 bytes: 32 sectors a request where 4 would do",
        "8",
        "256",
        "32",
    ]
    hot = page.locator("#buffers .written").evaluate_all("all => all.map(each => each.title)")
    assert hot == ["bytes 0 to 32,767: 1.02 KiB written"]


def test_the_step_viewer_has_the_whole_state_at_each_step(recorder, visit):
    page = visit(recorder.steps.export("html", "--instance", 2))
    assert sections(page) == ["steps"]
    assert page.inner_text("select") == "instance 2 of evm"
    assert "ended after 9 steps: returned" in page.inner_text(".viewer")
    stacks = []
    for step in range(9):
        page.get_by_label("Step", exact=True).fill(str(step))
        page.keyboard.press("Enter")
        stacks.append(page.locator(".state >> nth=0 >> pre div").all_inner_texts())
        state = page.inner_text(".viewer .beside > :last-child")
        assert ("002a\n" in state + "\n", "storage at 0x2" in state) == (step >= 2, step >= 5)
    lines = recorder.steps.export("eip3155", "--instance", 2).read_text().splitlines()
    assert stacks[:-1] == [json.loads(line)["stack"][::-1] for line in lines[1:9]]
    page.click("button:text('Back')")
    assert (
        rows(page, ".viewer")[7][:4]
        == page.inner_text("tr.at").split()[:4]
        == ["7", "1", "12", "PUSH1"]
    )


def test_the_step_viewer_lists_storage_in_order(recorder, visit):
    stores_in_5_2_3 = "600160055560016002556001600355"
    words = f"--code {stores_in_5_2_3} --gas 100000 --instances 1 --backend cpu"
    page = visit(recorder.record("steps", "bin/evm-example", words).export("html"))
    page.get_by_label("Step", exact=True).fill("8")
    page.keyboard.press("Enter")
    state = page.inner_text(".viewer .beside > :last-child")
    assert re.findall(r"storage at 0x(\d)", state) == ["2", "3", "5"]


def test_the_page_has_the_steps_that_were_chosen(recorder, visit):
    page = visit(recorder.steps.export("html", "--step", "4-5"))
    assert [row[3] for row in rows(page, ".viewer")] == ["PUSH1", "SSTORE"]
    assert "has 2 of its 9 steps" in page.inner_text(".viewer")
    assert "002a" in page.inner_text(".viewer")
    path, done = recorder.steps.run("html", "--instance", 3)
    assert (done.returncode, path.exists()) == (FAILED, False)
    assert "there is no instance 3" in done.stderr


def test_pointer_paths_show_in_a_finding_and_for_a_scan(recorder, visit, gpuvet, build, tmp_path):
    keeper = "tests/scan/keeper-opencl"
    page = visit(recorder.record("check", keeper, "keep", "--leak-check full").export("html"))
    chain = page.locator("article:has-text('(1100 bytes)') .chain code").all_inner_texts()
    assert (chain[0].split()[0], chain[1:3]) == ("cache", ["+0x28", "+0x30"])
    snapshot, path = tmp_path / "snapshot", tmp_path / "paths.html"
    gpuvet(
        "snapshot", "-o", snapshot, "--", build / keeper, "keep", env={"TEST_PLATFORM": "Portable"}
    )
    target = "buffer:" + chain[-1].split()[-1]
    done = gpuvet(
        "scan", snapshot, "--target", target, "--max-offset=64", "--depth=3", "--html", path
    )
    page = visit(path)
    assert page.locator(".chain").count() == done.stdout.count("[buffer") > 0
    assert page.locator(".chain:has-text('cache') code").all_inner_texts() == chain


@pytest.mark.parametrize("form", ["html", "sqlite"])
def test_a_terminal_is_spared(recorder, gpuvet, form):
    ours, theirs = pty.openpty()
    command = [gpuvet.path, "report", recorder.hostile.path, "--format", form]
    done = subprocess.run(command, stdout=theirs, stderr=subprocess.PIPE, text=True, check=False)
    os.close(ours)
    os.close(theirs)
    assert (done.returncode, "add -o FILE" in done.stderr) == (FAILED, True)
