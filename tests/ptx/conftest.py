"""Fixtures for the tests of the PTX passes."""

import contextlib

import pytest
from ptx_tools import Prover, built


@pytest.fixture(scope="module")
def prover_for(build):
    """Starts a prover for a file of PTX."""
    program = built(build, "ptx/ptx-prove")
    with contextlib.ExitStack() as stack:
        yield lambda source: stack.enter_context(contextlib.closing(Prover(program, source)))
