"""Compares a replay with eager mode."""

import numpy as np

import gpurt
from gpurt._runtime.profiling import profiling


def replayed(device, function, *arguments, rtol=0):
    """The events of a compiled call, whose results and arguments then match an eager one's."""
    fast, ours, theirs = gpurt.compile(function), *([x.copy() for x in arguments] for _ in "ab")
    fast(*(x.copy() for x in arguments))
    with profiling(device._context) as profile:
        results = fast(*ours)
    for got, want in zip([*results, *ours], [*function(*theirs), *theirs], strict=True):
        got, want = (x.to_tensor() if isinstance(x, gpurt.Image) else x for x in (got, want))
        if rtol:
            np.testing.assert_allclose(got.numpy(), want.numpy(), rtol, strict=True)
        else:
            np.testing.assert_array_equal(got.numpy(), want.numpy(), strict=True)
    return profile.events
