"""Every tiling is right in every layout, at sizes that leave ragged tiles on each side."""

from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt._api.execute import apply
from gpurt._ops.convolution.forward import CONVOLUTIONS
from gpurt._ops.matmul import MATMUL
from gpurt._ops.tiling import TILINGS, fits
from gpurt._ops.window import Window
from tests import references
from tests.support import FLOATS, assert_sums, normal, require_bindings, run


def name_of(tiling):
    return "-".join(map(str, tiling))


@pytest.fixture(params=TILINGS, ids=name_of)
def tiling(request, device, require_algorithm):
    tiling = request.param
    require_algorithm(tiling.algorithm)
    if not fits(device.capabilities, tiling):
        pytest.skip("the tile is past this device's shared memory, registers or matrix shapes")
    return tiling


def _cases(device, tiling, at):
    """Dtypes and splits. A CPU compiles slowly, so there the tests of a tiling take turns."""
    dtypes = ["float16"] if tiling.algorithm == "cooperative" else FLOATS
    cases = [(dtype, tiling._replace(splits=splits)) for splits in (1, 3) for dtype in dtypes]
    return [cases[at % len(cases)]] if device.capabilities.kind == "cpu" else cases


# Whether b lies along k, how far sizes pass whole tiles, and the layout.
OPERANDS = {
    "ab-aligned": (False, 8, "aligned_slice"),
    "abT-aligned": (True, 8, "aligned_slice"),
    "ab-ragged": (False, 3, "odd_slice"),
    "abT-ragged": (True, 3, "odd_slice"),
}


@pytest.mark.slow
@pytest.mark.parametrize(("turned", "spare", "layout"), OPERANDS.values(), ids=OPERANDS)
def test_matmul(device, dispatches, rng, tiling, turned, spare, layout):
    def product(tiling, a, b):
        return apply(MATMUL, a, b.mT if turned else b, algorithm=tiling)

    m, n, k = tiling.m, tiling.n, tiling.k
    sizes = [(2, m + 1, 8 * k + spare, n + spare), (3, 1, 3 * k + spare, spare)]
    if device.capabilities.kind != "cpu":
        sizes += [(1, 9 * m + 5, 5 * k + spare, 2 * n + spare), (1, m, k, n), (1, 5, spare, spare)]
        sizes += [(2, 2 * m - 1, 6 * k, 3 * n), (2, m + 3, 6 * k, n + spare)]
    for dtype, split in _cases(device, tiling, turned + spare % 2 * 2):
        for batch, rows, depth, columns in sizes:
            a = normal(rng, (batch, rows, depth), dtype)
            b = normal(rng, (batch, depth, columns), dtype)
            got = run(partial(product, split), a, b.mT.copy() if turned else b, layout=layout)
            assert_sums(got, np.matmul, a, b)
        names = [d.shader.name for d in dispatches if tiling.algorithm in d.shader.name]
        assert any("PARTIAL" in name for name in names) or split.splits == 1


def test_operands_that_are_reused_much_are_packed_and_not_read_ragged(device, dispatches, rng):
    a, b = normal(rng, (259, 19), "float16"), normal(rng, (19, 261), "float16")
    assert_sums(run(gpurt.matmul, a, b), np.matmul, a, b)
    assert sum("PAD" in dispatch.shader.name for dispatch in dispatches) == 2


@pytest.mark.slow
def test_convolution_with_bias_and_residual(device, rng, tiling):
    require_bindings(5)
    window = Window((3, 2), stride=(2, 1), before=(1, 2), after=(1, 2), dilation=(1, 2))

    def reference(x, w, bias, residual):
        y = references.conv2d(x, w, None, window.stride, window.before, window.dilation, groups=2)
        return references.relu(y + bias + residual)

    sizes = [(21, tiling.n + 3), (tiling.k + 5, 5)]
    if device.capabilities.kind != "cpu":
        sizes += [(2 * tiling.k, tiling.n + 8), (3, 8)]
    for dtype, split in _cases(device, tiling, 0):
        options = {"window": window, "groups": 2, "algorithm": split, "activation": "RELU"}
        for channels, filters in sizes:
            shapes = (3, 2 * channels, 13, 11), (2 * filters, channels, 3, 2)
            shapes += (2 * filters, 1, 1), (3, 2 * filters, 7, 13)
            hosts = [normal(rng, shape, dtype) for shape in shapes]
            got = run(lambda *xs, options=options: apply(CONVOLUTIONS[2], *xs, **options), *hosts)
            assert_sums(got, reference, *hosts)
