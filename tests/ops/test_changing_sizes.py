"""Sizes that change from call to call need few pipelines, as each takes long to compile."""

import numpy as np
import pytest

from gpurt._core.spec import dense
from gpurt._ops.copying import COPY
from gpurt._ops.matmul import MATMUL
from gpurt._ops.normalization import LAYER_NORM, SOFTMAX
from gpurt._ops.reduction import SUM
from tests.ops.paper_devices import DEVICES, lowered
from tests.runtime.support import capabilities

FLOAT = np.dtype("float32")
LARGE = DEVICES["large"]


def pipelines(caps, op, *inputs, **attributes):
    dispatches = lowered(caps, op, *inputs, **attributes)
    return {(dispatch.shader.name, dispatch.constants) for dispatch in dispatches}


def floats(*shape):
    return dense(shape, FLOAT)


# The most pipelines for the lengths 1 to 256, and an op with its operands at one length.
CASES = {
    "softmax": (8, lambda n: (SOFTMAX, [floats(2, 12, n, n)], {"axis": 3})),
    "group norm": (
        13,
        lambda n: (
            LAYER_NORM,
            [floats(2, 3, 2, 2 * n), floats(6)],
            {"ndim": 2, "eps": 0, "groups": 3},
        ),
    ),
    "sum": (6, lambda n: (SUM, [floats(n + 1, n + 1)], {"axes": (1,), "dtype": FLOAT})),
    "transpose": (
        2,
        lambda n: (
            COPY,
            [floats(1 + n % 3, 512, n + 1).permute((0, 2, 1))],
            {"dtype": FLOAT, "order": None},
        ),
    ),
}


@pytest.mark.parametrize("caps", [LARGE, capabilities(kind="cpu")], ids=["gpu", "cpu"])
@pytest.mark.parametrize("name", CASES)
def test_all_lengths_share_a_few_pipelines(caps, name):
    most, case = CASES[name]
    made = set()
    for op, inputs, attributes in map(case, range(1, 257)):
        made |= pipelines(caps, op, *inputs, **attributes)
    assert len(made) <= most


def test_a_large_softmax_keeps_a_pipeline_that_fits_its_lines():
    few, many = (
        [pipelines(LARGE, SOFTMAX, floats(lines, length), axis=1) for length in (80, 96)]
        for lines in (100, 1_000_000)
    )
    assert few[0] == few[1]
    assert many[0] != many[1]


def test_trivial_products_take_the_kernel_of_small_ones():
    made = [
        pipelines(LARGE, MATMUL, floats(12, rows, depth), floats(12, depth, 32), algorithm=None)
        for rows, depth in [(1, 4), (4, 4), (8, 32), (32, 32), (60, 60)]
    ]
    assert all(each == made[-1] for each in made)
