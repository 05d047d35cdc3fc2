"""Inline checks: the faults that only they find, and the programs that they must leave alone."""

import re
import shutil
from unittest.mock import ANY

import pytest
from opencl_cases import ACCESSES, IN_PTX, INLINE_FAULTS, READ_IN, READER
from opencl_runs import (
    FULL,
    SOURCES,
    assert_inline,
    assert_one_finding,
    assert_unchanged,
    plain,
    value,
)
from random_sources import Kernel

ARGUMENTS = "global int *out, global int *in, constant int *table, local int *scratch, int shift"
LINES = (SOURCES / "accesses.cl").read_text().splitlines()
ONLY_POCL = pytest.mark.parametrize("platform", ["Portable"], indirect=True)


def reader(body, before=""):
    return f"{before}\nkernel void reader({ARGUMENTS}) {{\nint id = get_global_id(0);\n{body}\n}}\n"


OVERREAD = reader("out[id] = in[id + shift];")


@pytest.fixture
def given(checked, cases, monkeypatch):
    """Checks the kernel `reader` of a source. A correct run must equal a plain one."""

    def run(source, options="", twin="correct", **more):
        monkeypatch.setenv("TEST_SOURCE", source)
        monkeypatch.setenv("TEST_OPTIONS", options)
        result = checked(cases, "given_source", twin, **more)
        if twin == "correct":
            assert_unchanged(result, cases, "given_source", twin)
        return result

    return run


def assert_guarded(result, reason):
    assert (result.coverage["guard"], result.coverage["inline"]) == (1, 0), result.stderr
    assert reason in result.stderr


def test_every_kernel_is_listed():
    assert re.findall(r"^kernel void (\w+)", "\n".join(LINES), re.M) == list(ACCESSES)


def test_each_access_is_found_at_its_line(checked, cases, platform):
    result = checked(cases, "named_kernels", "faulty", env={"TEST_KERNELS": " ".join(ACCESSES)})
    assert [finding["kernel"] for finding in result.findings] == list(ACCESSES), result.stderr
    for finding, (name, facts) in zip(result.findings, ACCESSES.items(), strict=True):
        expected = facts | (IN_PTX.get(name, {}) if platform == "NVIDIA" else {})
        assert {path: value(finding, path) for path in expected} == expected, name
        line = LINES[finding["source"]["line"] - 1]
        assert f"// {name}" in line
        assert finding["source"]["text"] == line
    assert result.json["program_status"] == 0


def test_their_twins_are_clean_and_unchanged(checked, cases, monkeypatch):
    monkeypatch.setenv("TEST_KERNELS", " ".join(ACCESSES))
    result = checked(cases, "named_kernels", "correct", options=FULL)
    assert_unchanged(result, cases, "named_kernels", "correct")
    assert result.json["clean"], result.stderr
    assert result.coverage["inline"] == len(ACCESSES)


@pytest.mark.parametrize("name", INLINE_FAULTS)
def test_fault_and_its_twin(checked, cases, name):
    faulty, correct = (checked(cases, name, twin, options=FULL) for twin in ("faulty", "correct"))
    assert_one_finding(faulty, INLINE_FAULTS[name])
    assert_unchanged(correct, cases, name, "correct")
    assert_inline(correct)
    assert correct.json["clean"], correct.stderr


def test_a_saved_binary_runs_plain_and_is_still_checked(checked, cases, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_BINARY", str(tmp_path / "binary"))
    command = (cases, "read_in_a_saved_binary")
    assert_unchanged(checked(*command, "correct"), *command, "correct")
    assert b"gpuvet" not in (tmp_path / "binary").read_bytes()
    assert_one_finding(checked(*command, "faulty"), READER | {"buffer.argument": ANY})


def test_a_binary_from_elsewhere(checked, cases, platform, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_BINARY", str(tmp_path / "binary"))
    monkeypatch.setenv("GPUVET_CACHE_DIR", str(tmp_path))
    reference = plain(cases, "read_in_a_saved_binary", "correct")
    result = checked(cases, "read_in_a_saved_binary", "correct")
    assert (result.status, result.stdout) == (0, reference.stdout)
    if platform == "NVIDIA":
        assert_inline(result)
    else:
        assert_guarded(result, "it was given as a binary")


def test_a_build_error_reaches_the_program_unchanged(checked, cases, monkeypatch):
    monkeypatch.setenv("TEST_SOURCE", reader("out[id] = missing;"))
    outputs = [run(cases, "given_source", "correct").stdout for run in (plain, checked)]
    assert re.match(r"-11: .*:4:\d+: .*missing", outputs[0], re.S)
    assert len({re.sub(r"tempfile\w+", "", output) for output in outputs}) == 1


MACROS = """
#ifdef cl_khr_fp16
    out[1] = 1;
#endif
#if defined(cl_khr_fp64) && __OPENCL_VERSION__ >= 120
    out[2] = sizeof(1.0);
#endif
#if defined(__SPIR__) || defined(__AVX2__) || defined(cl_intel_subgroups)
    out[3] = 1;
#endif
#ifdef __FAST_RELAXED_MATH__
    out[4] = 1;
#endif
#ifdef FP_FAST_FMAF
    out[5] = 1;
#endif
    out[6] = __OPENCL_C_VERSION__;
    out[7] = __OPENCL_VERSION__;
"""
UNCHANGED = {
    "the device's macros": (reader(MACROS), ""),
    "another standard": (reader(MACROS), "-cl-std=CL3.0 -cl-fast-relaxed-math"),
    "single precision": (reader("out[id] = sizeof(1.0);"), "-cl-single-precision-constant"),
    "definitions": (reader("out[id] = A + B + F(id);"), "-DA=2 -D B -DF(x)=(x*3) -w -Werror"),
    "quotes": (reader("out[id] = sizeof(TEXT);"), '-DTEXT="12"'),
    "a sine of a large angle": (reader("out[id] = 999 * (sin(id * 1e9f) + cos(id * 1e22));"), ""),
    "no optimisation": (OVERREAD, "-cl-opt-disable"),
    "a byte order mark": ("\ufeff" + OVERREAD[1:].replace("\n", "\r\n"), ""),
    "printf": (reader('if (id == 5) printf("%s %d %v2hlf\\n", "at", in[id], (float2)(1));'), ""),
    "fences": (reader("out[id] = 1; mem_fence(CLK_GLOBAL_MEM_FENCE); atom_inc(in);"), ""),
    "half precision": (reader("out[id] = as_int(half_divide(half_exp((float2)id), 3).y);"), ""),
    "a kernel that calls one": (
        reader("other(out + id);", "kernel void other(global int *p) { *p = 4; }"),
        "",
    ),
    "an inline function": (
        reader("out[id] = twice(id);", "inline int twice(int x) { return 2 * x; }"),
        "",
    ),
    "one before the start": (reader("global int *p = in - 1; out[id] = p[id + 1];"), ""),
    "a difference of pointers": (reader("out[(in - out) + id] = 2; out[id] = 1;"), ""),
    "an aligned address": (reader("out[id] = *(global int *)((size_t)(in + id) & ~15UL);"), ""),
    "the offset of a local field": (
        reader(
            "local struct { int a[2]; float b; } s;\n"
            "out[id] = (local char *)&s.b - (local char *)&s;"
        ),
        "",
    ),
    "a local array rounded up": (
        reader("local char own[99]; out[id] = ((size_t)own | 3) - (size_t)own > 9;"),
        "",
    ),
    "other kernels with few arguments": (
        reader("out[id] = 1;", "kernel void none(void) {}\nkernel void one(int a) {}"),
        "",
    ),
    "a float3 at the end": (reader("out[id] = vload3(id / 4, in + 16).z;"), ""),
    "a union": (
        reader("union { int4 v; char c[16]; } u; u.v = in[id]; out[id] = u.c[id % 16];"),
        "",
    ),
}


@pytest.mark.parametrize(("source", "options"), UNCHANGED.values(), ids=UNCHANGED)
@pytest.mark.slow
def test_the_twin_computes_the_same(given, source, options):
    assert_inline(given(source, options))


def test_a_part_with_an_empty_kernel_is_linked(checked, cases, monkeypatch):
    before = '#include "seven.h"\nkernel void none(void) {}\nkernel void one(int a) {}'
    monkeypatch.setenv("TEST_SOURCE", reader("out[id] = in[id + shift] + SEVEN * TWO;", before))
    assert_unchanged(checked(cases, "given_part", "correct"), cases, "given_part", "correct")
    assert_one_finding(checked(cases, "given_part", "faulty"), {"access": "read", "offset": 256})


# PoCL 3 miscompiles the first few unless their joins are kept.
@pytest.mark.parametrize("seed", [10, 34, 59, 90, 116, 1, 2, 3])
def test_a_random_kernel_computes_and_reports_what_it_should(checked, cases, platform, seed):
    kernel = Kernel(seed)
    for twin in ("correct", "faulty"):
        result = checked(cases, "given_source", twin, env={"TEST_SOURCE": kernel.source})
        output, lines = kernel.expect(twin == "faulty")
        found = {finding["source"]["line"] for finding in result.findings}
        assert_inline(result)
        assert result.stdout == output
        if platform == "NVIDIA":  # whose compiler has merged and removed accesses
            assert bool(found) == bool(lines), result.stderr
        else:
            assert found == lines, result.stderr


# PoCL before 7 miscompiles the first if it adds barriers to a loop.
@pytest.mark.parametrize("seed", [207, 34])
def test_a_random_kernel_computes_what_it_should_in_a_memory_trace(gpuvet, cases, platform, seed):
    kernel = Kernel(seed)
    env = {"TEST_SOURCE": kernel.source}
    done = gpuvet("memtrace", "--", cases, "given_source", "correct", env=env)
    assert "1 traced inline" in done.stderr
    assert done.stdout == kernel.expect(False)[0]


def test_a_header_on_disk_is_read_each_time(given, tmp_path):
    header = tmp_path / "fetch.h"
    source = reader("out[id] = fetch(in, id + shift);", '#include "fetch.h"')
    for line, gap in [(2, ""), (3, "\n")]:
        header.write_text(f"{gap}int fetch(global int *p, int at) {{\nreturn p[at] + {line};\n}}\n")
        result = given(source + f"// {line}", f"-I {tmp_path}", "faulty")
        assert_one_finding(result, READ_IN | {"source.line": line, "source.file": str(header)})


@ONLY_POCL
def test_a_changed_header_is_not_taken_from_the_cache(given, tmp_path):
    source = reader("out[id] = VALUE;", '#include "value.h"')
    for number in (1, 2):
        (tmp_path / "value.h").write_text(f"#define VALUE {number}\n")
        assert_inline(given(source, f"-I{tmp_path}"))


@ONLY_POCL
def test_a_constant_index_is_not_optimised_away(given):
    result = given(
        reader("int own[4] = {id}; if (shift) own[4] = 1; out[id] = own[0];"), "", "faulty"
    )
    assert_one_finding(result, {"space": "local", "offset": 16, "count": 64})


@ONLY_POCL
def test_a_loop_that_waits_for_a_skipped_read_ends(given):
    result = given(
        reader("if (!id) while (shift && !((volatile global int *)in)[64]) {}"), "", "faulty"
    )
    assert_one_finding(result, {"access": "read", "offset": 256})
    assert "went on faulting without end" in result.stderr


FALLBACKS = {
    "an option": (OVERREAD, "-DF(x)='x'", "drivers differ on the quotes in -DF(x)"),
    "our compiler fails": (reader("out[id] = _cl_abs(id);"), "", "<source>:4:"),
    "recursion": (
        reader("out[id] = sum(id % 2);", "int sum(int n) { return n ? n + sum(n - 1) : 0; }"),
        "",
        "sum calls itself",
    ),
}


@ONLY_POCL
@pytest.mark.parametrize(("source", "options", "reason"), FALLBACKS.values(), ids=FALLBACKS)
def test_what_cannot_be_instrumented_is_guarded(given, source, options, reason):
    assert_guarded(given(source, options), reason)


@ONLY_POCL
def test_the_widest_vectors_give_the_same_results_at_either_level(given):
    result = given(reader("out[id] = 1000 * cos((double16)(id)).s9;"))
    assert result.json["clean"]


@ONLY_POCL
def test_without_clang_the_guard_still_finds_an_overrun(given):
    source = reader("out[id + shift] = 1;")
    result = given(source, "", "faulty", env={"GPUVET_CLANG": "no-such-clang"})
    assert_guarded(result, "cannot run no-such-clang")
    assert_one_finding(result, {"access": "write", "offset": 256, "thread": None})


@ONLY_POCL
def test_without_the_helper_the_summary_says_why(gpuvet, build, cases, platform, tmp_path):
    for part in ("bin/gpuvet", "lib/gpuvet/libgpuvet-agent.so"):
        (tmp_path / part).parent.mkdir(parents=True)
        shutil.copy(build / part, tmp_path / part)
    bare = type(gpuvet)(tmp_path / "bin/gpuvet", tmp_path)
    assert_guarded(bare.check(cases, "past_the_end", "faulty"), "built without clang-15")


@ONLY_POCL
def test_a_second_run_needs_no_compiler(given, tmp_path):
    env = {"GPUVET_CACHE_DIR": tmp_path / "cache"}
    assert_inline(given(OVERREAD, env=env))
    (tmp_path / "ld").symlink_to(shutil.which("ld"))
    assert_one_finding(given(OVERREAD, "", "faulty", env=env | {"PATH": tmp_path}), READER)
