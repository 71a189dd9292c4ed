import numpy as np
import pytest

import gpurt
from tests.support import assert_identical, random_bits, run


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((132, 68), (1, 0)),
        ((76, 261), (1, 0)),
        ((1028, 3), (1, 0)),
        ((3, 12, 5, 7), (0, 2, 3, 1)),
        ((2, 3, 8, 2, 3, 5), (4, 1, 5, 3, 0, 2)),
    ],
    ids=str,
)
def test_a_transposing_copy_moves_every_bit(device, dispatches, rng, shape, axes, dtype):
    x = random_bits(rng, shape, dtype)
    got = run(lambda x: gpurt.permute_dims(x, axes).copy(), x)
    assert_identical(got, x.transpose(axes).copy())
    assert dispatches[0].shader.name.startswith("copy/transpose")


@pytest.mark.parametrize("dtype", ["int8", "float16", "int32"])
@pytest.mark.parametrize(
    "key", [np.s_[:, 4:44, 4:40], np.s_[:, 1:41, 3:39], np.s_[::-1, 41:1:-1, 8:44]], ids=str
)
def test_transposing_into_a_view_leaves_its_neighbours(execute, rng, key, dtype):
    target, source = random_bits(rng, (3, 48, 48), dtype), random_bits(rng, (37, 43), dtype)

    def assign(target, source):
        target = target.copy()
        target[key] = source[:0:-1, 3:].T
        return target

    assert_identical(execute(assign, target, source), assign(target, source))


def test_a_permutation_of_very_many_axes_is_refused_at_once(device):
    with pytest.raises(gpurt.UnsupportedError, match=r"22 axes.*131,072 dispatches.*65,536"):
        gpurt.permute_dims(gpurt.ones((2,) * 22), range(22)[::-1]).copy()
