import numpy as np
import pytest

import gpurt
from tests.support import assert_identical, random_bits, run


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
@pytest.mark.parametrize("layout", ["dense", "channels_last", "reversed_rows", "transposed"])
def test_joins_move_every_bit(device, rng, dtype, layout):
    for axis in (1, 3):
        shapes = [np.insert([3, 4, 8], axis, size) for size in (4, 16, 0, 8, 4, 12, 4, 1)]
        parts = [random_bits(rng, tuple(shape), dtype) for shape in shapes]
        for some in (parts[:2], parts[:-1], parts):
            got = run(lambda *xs, axis=axis: gpurt.concat(xs, axis), *some, layout=layout)
            assert_identical(got, np.concatenate(some, axis))
