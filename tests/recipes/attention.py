"""Calls that reach the variants of fused attention."""

from functools import partial

from gpurt import nn
from tests.references.attention import attention, weight_rounding
from tests.support import DTYPES, assert_rounded, normal, run


def attend(depth, rng, precision, mask=None, sums=None, rounds_weights=False):
    keys = 9001 if sums else 37  # So many keys are split on any device.
    shapes = (2, 5, depth), (2, keys, depth), (2, keys, 9)
    hosts = [normal(rng, shape, DTYPES[precision]) for shape in shapes]
    hosts += [rng.random((5, keys)) < 0.7] if mask else []
    got = run(partial(nn.scaled_dot_product_attention, algorithm="fused"), *hosts)
    error = weight_rounding(*hosts) if rounds_weights else 2e-6
    assert_rounded(got, attention(*hosts), DTYPES[precision], error=error)


_TOO_DEEP = 515  # For the registers of matrix units.
RECIPES = {
    "attention/cooperative.comp": partial(attend, 7, rounds_weights=True),
    "attention/stream.comp": partial(attend, _TOO_DEEP),
    "attention/merge.comp": partial(attend, _TOO_DEEP, sums="PARTIAL"),
}
