"""What differs for the PTX of NVIDIA's OpenCL."""

import subprocess

import pytest
from ptx_tools import assemble, built

MODULE = """\
.version 8.3
.target sm_90, texmode_independent
.address_size 64
.global .align 4 .b8 NAME[24] = {1, 2, 3};
.entry pick(.param .u64 .ptr .global .align 4 out, .param .u64 at) {
.reg .b64 a, b, c; .reg .b32 x;
ld.param.u64 a, [out]; ld.param.u64 b, [at]; mov.u64 c, NAME; add.s64 c, c, b;
ld.global.u32 x, [c]; st.global.u32 [a], x; ret;
}
"""


@pytest.fixture
def instrument(build, tmp_path):
    built(build, "ptx/ptx-inspect")

    def run(variable):
        (tmp_path / "in.ptx").write_text(MODULE.replace("NAME", variable))
        command = [build / "bin/gpuvet", "instrument", "in.ptx", "-o", "out.ptx"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


def test_a_table_of_the_mathematical_functions_is_no_state(instrument, tmp_path):
    result = instrument("__cudart_i2opi_f")
    assert result.returncode == 0, result.stderr
    assemble(tmp_path / "out.ptx")


def test_a_variable_of_the_program_is_not_duplicated(instrument):
    result = instrument("counters")
    assert result.returncode != 0
    assert "it has the program-scope variable counters" in result.stderr
