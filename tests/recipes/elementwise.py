"""Recipes for the elementwise template."""

from functools import partial

import numpy as np

import gpurt
from gpurt import Image, nn
from tests import references
from tests.references.elementwise import FUNCTIONS, INTEGER_FUNCTIONS, check_exactly, integers
from tests.support import (
    DTYPES,
    assert_identical,
    assert_rounded,
    in_float64,
    normal,
    random_bits,
    run,
)

_DTYPES = DTYPES | {"INT": "int16", "INT64": "int64"}


def elementwise(rng, type, op=None, storage=None):
    dtype = _DTYPES[type]
    if storage:
        _on_images(rng, dtype, op)
    elif op is None:
        x = random_bits(rng, (7, 37), dtype)
        assert_identical(run(gpurt.Tensor.copy, x, layout="reversed"), x)
    elif op == "NONZERO" or op.startswith("TO_"):
        target = _DTYPES.get(op.removeprefix("TO_"), "bool")
        x = (rng.integers(-9, 9, (7, 37)) * 1.25).astype(dtype)
        assert_identical(run(lambda x: x.astype(target), x), x.astype(target))
    elif op == "PAD":
        _padded_product(rng)
    elif op in ("SCALE", "SCALE_SHIFT"):
        _batch_norm(rng, dtype, folded=op == "SCALE")
    elif type in DTYPES:
        FUNCTIONS[op].check(run, *_operands(rng, op, (7, 37), dtype))
    else:
        function = INTEGER_FUNCTIONS[op]
        check_exactly(run, function, *rng.choice(integers(rng, dtype), (function.arity, 7, 37)))


def _operands(rng, op, shape, dtype):
    """With some that are equal, and for the ops that look for them, some that are not finite."""
    xs = 2 * normal(rng, (FUNCTIONS[op].arity, *shape), dtype)
    xs[..., 0] = xs[0, ..., 0]
    if op.startswith(("IS_", "NAN_")):
        xs[..., :2] = np.inf, np.nan
    return xs


def _on_images(rng, dtype, op):
    def execute(function, *hosts):
        return run(lambda *xs: function(*map(Image.from_tensor, xs)), *hosts)

    if op is None:
        x = normal(rng, (2, 7, 3, 5), dtype)
        assert_identical(execute(gpurt.positive, x), x)
        return
    if op == "SCALE_SHIFT":
        hosts = normal(rng, (2, 7, 3, 5), dtype), *rng.uniform(0.5, 2, (2, 7)).astype(dtype)
        got = run(lambda x, *rest: nn.batch_norm(Image.from_tensor(x), *rest), *hosts)
        assert_rounded(got, in_float64(references.batch_norm, *hosts), dtype, error=2e-6)
        return
    xs = _operands(rng, op, (2, 7, 3, 5), dtype)
    if op == "PRELU":
        xs[1] = xs[1, :1, :, :1, :1]
    FUNCTIONS[op].check(execute, *xs)


def _padded_product(rng):
    """A product that reads its operands many times pads their rows to whole vectors."""
    a, b = (rng.integers(-9, 9, s).astype("float32") for s in [(259, 7), (7, 261)])
    assert_identical(run(gpurt.matmul, a, b), a @ b)


def _batch_norm(rng, dtype, folded):
    # Whole numbers and powers of two, which folding into float16 weights does not round.
    x, w, mean = (rng.integers(-4, 5, s).astype(dtype) for s in [(2, 8, 3, 5), (3, 8, 1, 1), 3])
    variance = np.array([0.25, 4, 16], dtype)

    def layers(library, x, w, mean, variance):
        return library.batch_norm(library.conv2d(x, w), mean, variance, eps=0)

    constants = [gpurt.constant(host) for host in (w, mean, variance)]
    got = run(lambda x: layers(nn, x, *constants), x, compiled=folded)
    want = in_float64(partial(layers, references), x, w, mean, variance)
    assert_rounded(got, want, dtype, error=1e-4)


RECIPES = {
    "elementwise/map.comp": elementwise,
}
