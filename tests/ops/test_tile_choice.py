"""Which kernels and tiles products take, on devices that are not here."""

import numpy as np
import pytest

from gpurt._compiler.library import can_compile
from gpurt._core.spec import dense
from gpurt._ops.convolution.forward import CONVOLUTIONS
from gpurt._ops.gemm import reciprocals
from gpurt._ops.matmul import MATMUL
from gpurt._ops.plan import Plan
from gpurt._ops.tile_choice import choose_tiling
from gpurt._ops.tiling import Problem
from gpurt._ops.window import Window
from gpurt._runtime.pipelines import require_support
from tests.ops.paper_devices import DEVICES, lowered

SIZES = [(1, 1, 1), (1, 1000, 2048), (49, 512, 4608), (197, 769, 771), (4096, 4096, 4096)]


@pytest.mark.parametrize("dtype", [np.dtype("float32"), np.dtype("float16")], ids=str)
@pytest.mark.parametrize("name", DEVICES)
def test_what_is_chosen_fits_the_device(name, dtype):
    caps = DEVICES[name]
    if caps.matrix_shapes and not can_compile("CooperativeMatrixKHR"):
        pytest.skip("the shader compiler lacks CooperativeMatrixKHR")
    dispatches = []
    for m, n, k in SIZES:
        dispatches += lowered(
            caps, MATMUL, dense((m, k), dtype), dense((k, n), dtype), algorithm=None
        )
        image, filters = dense((1, k // 9 + 1, m + 2, 3), dtype), (n, k // 9 + 1, 3, 3)
        options = {"window": Window((3, 3)), "groups": 1, "algorithm": None}
        dispatches += lowered(caps, CONVOLUTIONS[2], image, dense(filters, dtype), **options)
    for dispatch in dispatches:
        require_support(dispatch.shader, dispatch.constants, caps)
    uses_matrices = any("cooperative" in dispatch.shader.name for dispatch in dispatches)
    assert uses_matrices == (bool(caps.matrix_shapes) and dtype == "float16")


def test_a_small_deep_product_is_spread_over_a_large_device():
    caps, problem = DEVICES["large"], Problem(1, 49, 512, 512, taps=9)
    tiling = choose_tiling(Plan("test", caps, 3), problem, np.dtype("float16"), "nt", None)
    assert tiling.splits * tiling.slices > 1
    assert tiling.workgroups(problem) > caps.compute_units / 2


def test_reciprocals_divide_exactly_below_two_to_the_31(rng):
    divisors = [1, 2, 3, 7, 2**16 + 1, 2**30 + 1, 2**31 - 1, *rng.integers(1, 2**20, 200).tolist()]
    for divisor, reciprocal in zip(divisors, reciprocals(*divisors), strict=True):
        last = (2**31 - 1) // divisor * divisor
        assert reciprocal < 2**32
        for n in (0, divisor - 1, divisor, last - 1, last, 2**31 - 1):
            assert 2 * n * reciprocal >> 32 >> (divisor - 1).bit_length() == n // divisor
