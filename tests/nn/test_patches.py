from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import nn
from tests.references import convolution as references
from tests.support import FLOATS, LAYOUTS, assert_identical, assert_sums, normal, run

# The images' shape, and the window.
CASES = {
    "overlapping": ((2, 5, 7, 9), {"kernel_size": 3, "padding": 1}),
    "patches": ((1, 4, 8, 6), {"kernel_size": 2, "stride": 2}),
    "uneven": (
        (3, 1, 11, 8),
        {"kernel_size": (2, 3), "dilation": (3, 2), "padding": ((0, 2), 1), "stride": (2, 4)},
    ),
    "no_images": ((0, 3, 4, 4), {"kernel_size": 2}),
}


def check(execute, rng, case, dtype, layout="dense"):
    shape, window = CASES[case]
    x = normal(rng, shape, dtype)
    columns = execute(partial(nn.unfold, **window), x, layout=layout)
    assert_identical(columns, references.unfold(x, **window))

    columns = normal(rng, columns.shape, dtype)
    options = {"output_size": shape[2:], **window}
    got = execute(partial(nn.fold, **options), columns, layout=layout)
    assert_sums(got, partial(references.fold, **options), columns)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("case", CASES)
def test_geometry(execute, rng, case, dtype):
    check(execute, rng, case, dtype)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(device, rng, layout):
    check(run, rng, "patches", "float32", layout)


def test_fold_undoes_unfold_without_a_batch_axis(execute, rng):
    x = normal(rng, (3, 4, 6))
    x[0, 0, 0], x[2, 3, 5] = np.nan, np.inf
    got = execute(lambda x: nn.fold(nn.unfold(x, 2, stride=2), (4, 6), 2, stride=2), x)
    np.testing.assert_array_equal(got, x, strict=True)


@pytest.mark.parametrize("shape", [(1, 7, 9), (1, 8, 8)])
def test_fold_names_the_shape_that_it_needs(device, shape):
    with pytest.raises(gpurt.ShapeError, match=r"fold: .* 3 x 3 windows .*\(N, C \* 4, 9\)"):
        nn.fold(gpurt.ones(shape), 4, 2)


def test_fold_refuses_sums_that_would_be_cut_short(device):
    columns = gpurt.broadcast_to(gpurt.ones(()), (1, 100 * 100, 100 * 100))
    with pytest.raises(gpurt.UnsupportedError, match="fold: sums at most 8,192 terms"):
        nn.fold(columns, 199, 100)
