import pytest

from gpurt import nn
from tests import references
from tests.support import (
    FLOATS,
    LAYOUTS,
    assert_sums,
    normal,
    run,
)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "shapes",
    [
        [(5, 19), (7, 19)],
        [(5, 19), (7, 19), (7,)],
        [(2, 3, 24), (8, 24), (8,)],
        [(19,), (7, 19), (7,)],
        [(5, 19), (7, 19), ()],
        [(2, 5, 19), (7, 19), (5, 1)],
        [(5, 19), (19,), ()],
        [(19,), (19,)],
        [(0, 19), (7, 19), (7,)],
        [(5, 0), (7, 0), (7,)],
    ],
    ids=str,
)
def test_linear(execute, rng, shapes, dtype):
    hosts = [normal(rng, shape, dtype) for shape in shapes]
    assert_sums(execute(nn.linear, *hosts), references.linear, *hosts)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_linear_reads_its_bias_in_any_layout(device, rng, layout):
    hosts = [normal(rng, shape) for shape in [(5, 24), (8, 24), (5, 8)]]
    assert_sums(
        run(nn.linear, *hosts, layout=["dense", "dense", layout]), references.linear, *hosts
    )
