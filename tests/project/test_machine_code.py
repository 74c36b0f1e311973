"""What the CUDA kernels compile to."""

import importlib.util
from pathlib import Path

import pytest

from voxops import _core
from voxops._runtime import HAS_CUDA

pytestmark = pytest.mark.skipif(
    not (HAS_CUDA and importlib.util.find_spec("triton")), reason="needs the kernels and cuobjdump"
)


def test_no_kernel_divides_64_bit_integers():
    """Each such division is a call of about a hundred instructions. `Divisor` multiplies."""
    from gpu.machine_code import wide_divisions

    divisions = wide_divisions(Path(_core.__file__))
    assert len(divisions) > 100
    assert [kernel for kernel, count in divisions.items() if count] == []
