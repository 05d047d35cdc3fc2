"""Damaged recordings and captures, hostile names, and outputs that exist."""

import json
import random
import shutil
import struct
import tarfile
from pathlib import Path

import pytest
from trace_runs import FAILED, PAIR, SCALE

STEPS = PAIR + (SCALE + "run,reverse,4,64,y,l:256 show,y ") * 20


def stream_of(folder):
    [stream] = folder.glob("*.stream")
    return stream


def test_a_truncated_trace_gives_its_first_launches(pocl):
    pocl.record("whole", STEPS)
    shutil.copytree(pocl.folder / "whole", pocl.folder / "cut")
    stream = stream_of(pocl.folder / "cut")
    stream.write_bytes(stream.read_bytes()[:30000])
    done = pocl.verb("report", "cut")
    assert (done.status, done.json["data_lost"], "is cut short" in done.stdout) == (
        FAILED,
        True,
        True,
    )
    indices = [launch["index"] for launch in done.launches]
    assert 0 < len(indices) < 40
    assert indices == list(range(1, len(indices) + 1))
    compared = pocl.verb("diff", "whole", "cut")
    assert (compared.status, compared.json["first_difference"]) == (FAILED, None), compared.stdout
    assert "cut: data lost" in compared.stdout


@pytest.mark.slow
def test_no_damage_to_a_trace_crashes_a_reader(pocl):
    pocl.trace(
        STEPS + "new,t,16,svm run,count_up,1,1,s:t images", "-q --digest --values 64 -o whole"
    )
    shutil.copytree(pocl.folder / "whole", pocl.folder / "hurt")
    stream = stream_of(pocl.folder / "hurt")
    data = stream.read_bytes()
    places = [at for at in range(4096, len(data)) if any(data[at - at % 8 : at - at % 8 + 8])]
    chance = random.Random(4)
    for _ in range(60):
        hurt = bytearray(data)
        for at in chance.sample(places[: chance.choice([3000, len(places)])], 12):
            hurt[at] = chance.choice([0, 1, 3, 0x7F, 0xFF, chance.randrange(256)])
        stream.write_bytes(hurt)
        for words in (["report", "hurt"], ["diff", "whole", "hurt"]):
            done = pocl.verb(*words)
            assert done.status in {0, 1, 66, FAILED}, done.stderr
            assert "\x1b" not in done.stdout


def test_a_newer_trace_is_refused(pocl):
    pocl.record("rec", PAIR + SCALE)
    with (pocl.folder / "rec/manifest").open("r+b") as manifest:
        manifest.seek(8)
        manifest.write(struct.pack("<I", 99))
    done = pocl.verb("diff", "rec", "rec")
    assert (done.status, "use a newer gpuvet" in done.stderr) == (FAILED, True)


def change_manifest(case, change):
    manifest = json.loads((case / "manifest.json").read_text())
    change(manifest)
    (case / "manifest.json").write_text(json.dumps(manifest))


DAMAGE = {
    "in.in has 100 bytes where 1024": lambda case: (case / "in.in").write_bytes(bytes(100)),
    "cannot read k.in": lambda case: (case / "k.in").unlink(),
    "code.cl: No such file": lambda case: [path.unlink() for path in case.glob("code.*")],
    "manifest.json: No such file": lambda case: (case / "manifest.json").unlink(),
    "is damaged at line 1": lambda case: (case / "manifest.json").write_text('{"format": 1, "a'),
    "use a newer gpuvet": lambda case: change_manifest(case, lambda it: it.update(format=2)),
    '"grid" is not valid': lambda case: change_manifest(
        case, lambda it: it.update(grid=[-1, 1, 1])
    ),
    '"file" is not valid': lambda case: change_manifest(
        case, lambda it: it["buffers"][0].update(file="../2/out")
    ),
    '"code" is not valid': lambda case: change_manifest(case, lambda it: it.update(code="/etc/x")),
    "lies outside its buffer": lambda case: change_manifest(
        case, lambda it: it["arguments"][0].update(offset=8)
    ),
    "lacks its name, its file or its buffer": lambda case: change_manifest(
        case, lambda it: it["arguments"][0].update(buffer=9)
    ),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_case_is_named_and_the_others_run(pocl, message):
    case = pocl.capture(PAIR + SCALE * 2) / "scale/1"
    change_manifest(case, lambda it: it.update(binary=None))
    DAMAGE[message](case)
    done = pocl.verb("replay", "cap")
    assert (done.status, message in done.stdout) == (FAILED, True), done.stdout
    assert [case["result"] for case in done.json["cases"]] == ["unusable", "same"]


def test_a_short_output_is_compared_as_far_as_it_goes(pocl):
    output = pocl.capture(PAIR + SCALE) / "scale/1/out.out"
    output.write_bytes(output.read_bytes()[:402])
    done = pocl.verb("replay", "cap")
    assert (done.status, "same as far as it can be read" in done.stdout) == (FAILED, True)
    output.write_bytes(bytes(402))
    assert pocl.verb("replay", "cap").status == 1


def test_an_edited_input_is_used_and_remarked_on(pocl):
    (pocl.capture(PAIR + SCALE) / "scale/1/in.in").write_bytes(bytes(1024))
    done = pocl.verb("replay", "cap")
    assert (done.status, "in.in is not as it was captured" in done.stdout) == (1, True)


def test_a_folder_without_cases_is_refused(pocl):
    for name, message in [(".", "holds no captured launch"), ("absent", "No such file")]:
        done = pocl.verb("replay", name)
        assert (done.status, message in done.stderr) == (FAILED, True)


def test_a_prefix_cannot_leave_the_capture(pocl):
    capture = pocl.capture(PAIR + SCALE, env={"LD_KERNEL_SUBDIR_PREFIX": "../../x/\x1b"})
    assert [path.name for path in capture.glob("scale/*")] == ["_._.._x___1"]


@pytest.mark.parametrize("option", ["-o", "--capture"])
def test_an_earlier_output_is_replaced_only_on_request(pocl, option):
    pocl.trace(PAIR + SCALE * 2, f"-q {option} kept")
    before = {
        path: path.read_bytes() for path in (pocl.folder / "kept").rglob("*") if path.is_file()
    }
    refused = pocl.trace("say,ran", f"-q {option} kept", status=FAILED)
    assert (refused.stdout, "add --overwrite" in refused.stderr) == ("", True)
    assert all(path.read_bytes() == data for path, data in before.items())
    pocl.trace(PAIR + SCALE, f"-q {option} kept --overwrite")
    done = pocl.verb("report" if option == "-o" else "replay", "kept")
    assert len(done.json["launches" if option == "-o" else "cases"]) == 1


def test_overwriting_spares_the_users_own_files(pocl):
    capture = pocl.capture(PAIR + SCALE)
    own = [capture / "notes.in", capture / "scale/1/notes.txt"]
    for path in own:
        path.write_text("mine")
    pocl.capture(PAIR + SCALE, "--overwrite")
    assert [path.read_text() for path in own] == ["mine"] * 2
    assert pocl.verb("replay", "cap").status == 0


def test_a_check_does_not_replace_a_trace_and_the_two_do_not_merge(pocl):
    pocl.record("rec", PAIR + SCALE)
    pocl.trace(PAIR, "-o rec", verb="check", status=FAILED)
    pocl.trace(PAIR, "-o other", verb="check")
    assert "only one is a trace" in pocl.verb("report", "rec", "other").stderr


def test_a_stored_trace_and_capture_of_format_1_still_open(pocl):
    with tarfile.open(Path(__file__).parent / "format-1.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (pocl.folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (pocl.folder / member.name).write_bytes(archive.extractfile(member).read())
    stored = pocl.verb("report", "trace")
    assert (stored.status, stored.json["data_lost"]) == (0, False)
    assert stored.arguments()["out"]["after"][:3] == [0, 2, 4]
    # The same run today has the same hashes, and projections that show no distance.
    pocl.record("today", PAIR + SCALE)
    same = pocl.verb("diff", "trace", "today")
    assert (same.status, same.json["buffers_compared"]) == (0, 2)
    pocl.record("near", PAIR + SCALE.replace("f:2", "f:2.000001"))
    assert pocl.verb("diff", "trace", "near", "--tolerance", "1e-5").status == 0
    [case] = pocl.verb("replay", "capture", "--device", "Portable").json["cases"]
    assert case["result"] == "same"
