"""Digests, and the search for the first NaN."""

import math
import struct

import pytest
from trace_runs import FAILED, FINDING, PAIR, SCALE, bare

MASK = 2**64 - 1


def hash_of(data):
    """As docs/recording-format.md defines it."""
    total = 0
    padded = data + bytes(-len(data) % 8)
    for index, (word,) in enumerate(struct.iter_unpack("<Q", padded)):
        term = word * (index * 0x9E3779B97F4A7C16 + 0xD6E8FEB86659FD93) & MASK
        term = (term ^ term >> 32) * 0xBF58476D1CE4E5B9 & MASK
        total += term ^ term >> 32
    return f"{total & MASK:016x}"


def values_of(kind, data):
    if kind == "bfloat16":
        data = b"".join(b"\0\0" + data[i : i + 2] for i in range(0, len(data), 2))
    code = {"half": "<e", "bfloat16": "<f", "float": "<f", "double": "<d"}[kind]
    return [value for (value,) in struct.iter_unpack(code, data)]


@pytest.mark.parametrize(
    ("kind", "size", "offset"),
    [
        ("half", 1006, 2),
        ("half", 70002, 0),
        ("bfloat16", 4098, 0),
        ("float", 4, 0),
        ("float", 5004, 4),
        ("float", 2400012, 0),
        ("double", 80008, 8),
        ("int8", 1003, 3),
    ],
)
def test_a_digest_has_the_hash_and_the_summaries_of_the_bytes(work, kind, size, offset):
    steps = f"new,w,{size + offset},svm noise,w part,x,w,{offset},1 run,scale,1,1,0,x,f:0,i:0"
    done = work.trace(steps, f"-q --digest --type arg1={kind}")
    assert done.json["notes"] == []
    digest = done.arguments()["in"]["digest_before"]
    data = bytes(i * i // 7 % 64 for i in range(offset, offset + size))
    assert digest["hash"] == hash_of(data)
    if kind != "int8":
        values = values_of(kind, data)
        assert (digest["least"], digest["most"]) == (min(values), max(values))
        assert digest["sum"] == pytest.approx(math.fsum(values), rel=1e-11)


@pytest.mark.parametrize("kind", ["half", "bfloat16", "float", "double"])
@pytest.mark.parametrize("values", [[-3, -0.5, -96], [2, -8, 0.25, -1, 5], [math.inf, -4, 2]])
def test_a_digests_extremes_heed_signs_and_pass_over_infinity(either, kind, values):
    code = {"half": "<e", "bfloat16": "<f", "float": "<f", "double": "<d"}[kind]
    each = [struct.pack(code, value)[2 * (kind == "bfloat16") :] for value in values]
    data = b"".join(each)
    steps = f"new,x,{len(data)} hex,x,0,{data.hex()} run,scale,1,1,0,x,f:0,i:0"
    digest = either.trace(steps, f"-q --digest --type arg1={kind}").arguments()["in"]
    finite = [value for value in values if math.isfinite(value)]
    found = [digest["digest_before"][key] for key in ("least", "most", "sum")]
    assert found == [min(finite), max(finite), sum(finite)]


def test_the_host_digests_an_image_as_the_device_would(opencl):
    digest = opencl.trace("images", "-q --digest").arguments()["in"]["digest_before"]
    assert digest["hash"] == hash_of(struct.pack("<256f", *range(256)))
    assert (digest["sum"], digest["most"]) == (255 * 128, 255)


def test_the_first_launch_that_makes_a_nan_is_the_one_finding(work):
    steps = PAIR + SCALE + "new,z,1024 run,divide,4,64,z,x,y run,add,4,64,y,z,x"
    done = work.trace(steps, "--nan --show summary", status=FINDING)
    [finding] = done.json["findings"]
    assert (finding["kind"], finding["launch"], bare(finding["kernel"])) == ("nan", 2, "divide")
    assert (finding["buffer"]["argument"], finding["offset"], finding["count"]) == ("out", 0, 1)
    assert "NaN first appears, at offset 0 of `out` (1024 bytes)" in done.stderr
    assert "its inputs were finite" in done.stderr


def test_its_twin_without_a_nan_has_no_finding(work):
    steps = PAIR + "hex,x,0,0000803f " + SCALE + "new,z,1024 run,divide,4,64,z,x,y"
    done = work.trace(steps, "-q --nan")
    assert (done.json["findings"], done.json["notes"]) == ([], [])


# The bytes of an element, and its NaN, its infinity and its largest finite value.
BITS = {
    "half": (2, "7c01", "fc00", "7bff"),
    "bfloat16": (2, "7f81", "7f80", "7f7f"),
    "float": (4, "7f800001", "ff800000", "7f7fffff"),
    "double": (8, "7ff0000000000001", "7ff0000000000000", "7fefffffffffffff"),
}


@pytest.mark.parametrize("kind", BITS)
def test_nan_and_infinity_are_told_apart_in_each_type(either, kind):
    size, nan, infinity, largest = BITS[kind]
    is_untyped = kind == "bfloat16" and not either.is_cuda
    kernel, hint = ("bytes", "--type bfloat16") if is_untyped else (kind, "")
    steps = "new,x,4096 " + " ".join(
        f"run,mark_{kernel},1,1,x,i:{index},u:{bits}"
        for index, bits in [(1, largest), (301, infinity), (77, nan)]
    )
    for option, launch, index in [("--nan", 3, 77), ("--inf", 2, 301)]:
        [finding] = either.trace(steps, f"-q {option} {hint}", status=FINDING).json["findings"]
        assert (finding["launch"], finding["offset"]) == (launch, index * size)


@pytest.mark.parametrize(
    ("hint", "is_found"),
    [
        ("", False),
        ("--type half", True),
        ("--type bfloat16", False),
        ("--type mark_bytes:arg0=half", True),
        ("--type other:arg0=half", False),
        ("--type void=half", True),
        ("--type half --type arg0=int16", False),
    ],
)
def test_types_that_cannot_be_known_can_be_given(either, hint, is_found):
    done = either.trace("new,x,64 run,mark_bytes,1,1,x,i:3,u:7e00", f"-q --nan {hint}", status=None)
    assert done.status == (FINDING if is_found else 0)
    assert ("unknown type were not searched" in done.notes) == (
        hint in {"", "--type other:arg0=half"}
    )


def test_a_bad_type_is_refused(pocl):
    assert "expected half, bfloat16" in pocl.trace("", "--type quad", status=FAILED).stderr


@pytest.mark.parametrize("steps", ["hex,x,8,0000c07f " + SCALE, "run,scale,4,64,y,x,f:nan,i:256"])
def test_a_launch_that_was_given_a_nan_is_not_blamed(either, steps):
    done = either.trace(PAIR + steps, "-q --nan")
    assert "was given NaN in" in done.notes


def test_a_nan_from_a_mask_of_infinities_is_found(either):
    steps = PAIR + "hex,x,0,0000803f000080ff run,divide,4,64,y,x,x"
    [finding] = either.trace(steps, "-q --nan", status=FINDING).json["findings"]
    assert (finding["offset"], finding["detail"]) == (4, "its inputs held infinities, but no NaN")


def test_integers_and_stale_bytes_are_not_taken_for_nan(work):
    stale = "new,s,1024 hex,s,0,ffffffffffffffff free,s new,y,1024 run,halve,4,64,y,f:2 "
    shared = "new,w,2048,svm part,m,w,1024,1024 run,mixed,4,64,w,m"
    done = work.trace(stale + shared, "-q --nan")
    assert (done.json["findings"], done.json["notes"]) == ([], [])


def test_the_padding_of_a_vector_of_three_is_not_a_value(opencl):
    done = opencl.trace("new,x,1024 run,triples,1,64,x", "-q --nan --digest")
    assert done.arguments()["out"]["digest_after"]["sum"] == 6 * 64


def test_stored_pointers_pass_their_type_on(cuda):
    steps = "new,a,256 new,b,256 new,t,16 count,a point,t,0,a,0 point,t,1,b,0 run,follow,1,64,t"
    done = cuda.trace(steps, "--nan --digest")
    assert "after: table leads to buffer 2: 1 2 3 " in done.stderr
