"""A module beyond the limits of docs/limits.md runs as it was."""

import pytest
from test_front import assert_not_rewritten

SWITCHES = "T: .branchtargets " + ", ".join(f"L{i}" for i in range(2000)) + ";"
SWITCHES += "".join(f"L{i}: brx.idx x, T;" for i in range(2000))
BODIES = {"too complex": ".reg .b32 x;" + SWITCHES, "nested too deeply": "{" * 999 + "}" * 999}


@pytest.mark.parametrize("reason", BODIES)
def test_ptx_beyond_a_limit_gets_the_guard(run, folder, tmp_path, reason):
    ptx = (folder / "kernels.ptx").read_text() + f".func more() {{ {BODIES[reason]} }}\n"
    (tmp_path / "kernels.ptx").write_text(ptx)
    assert_not_rewritten(run(f"load data:{tmp_path / 'kernels.ptx'}"), reason)
