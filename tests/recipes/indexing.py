"""Recipes for ranges, gathers and scatters."""

import numpy as np

import gpurt
from tests.support import DTYPES, assert_identical, random_bits, run

_DTYPES = DTYPES | {"INT": "int16", "INT64": "int64"}
_REDUCTIONS = {
    "ADD": ("add", np.add),
    "MUL": ("multiply", np.multiply),
    "VMAX": ("max", np.maximum),
    "VMIN": ("min", np.minimum),
}


def ramp(rng, type):
    start, step = rng.integers(2**54, 2**56, 2).tolist() if type == "INT64" else rng.random(2)
    want = np.array([step * at - start for at in range(37)], _DTYPES[type])
    stop = 36 * step - start + (1 if type == "INT64" else step / 2)
    assert_identical(gpurt.arange(-start, stop, step, want.dtype).numpy(), want)


def move(rng, direction="GATHER", type="INT"):
    x, values = (random_bits(rng, (rows, 7), _DTYPES[type]) for rows in (11, 37))
    indices = rng.integers(-11, 11, 37)

    def moved(x, indices, values):
        if direction == "GATHER":
            return x[indices]
        x[indices] = values
        return x

    assert_identical(run(moved, x, indices, values), moved(x.copy(), indices, values))


def fold(rng, op, type):
    reduce, ufunc = _REDUCTIONS[op]
    # Sums and products of these floats are exact, so their order does not matter.
    x, values = (
        rng.choice(np.float32([-2, -1, 0.5, 1]), shape)
        if type == "FP32"
        else random_bits(rng, shape, _DTYPES[type]) | 1
        for shape in [(3, 7), (131, 7)]
    )
    indices = rng.integers(-3, 3, 131)
    got = run(lambda *xs: gpurt.index_put(*xs, reduce=reduce), x, indices, values)
    ufunc.at(x, indices, values)
    assert_identical(got, x)


RECIPES = {
    "elementwise/ramp.comp": ramp,
    "indexing/fold.comp": fold,
    "indexing/keep_last.comp": lambda rng: move(rng, "SCATTER"),
    "indexing/locate.comp": move,
    "indexing/move.comp": move,
}
