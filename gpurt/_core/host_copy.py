"""Copies large host arrays on several cores, as one reaches only a part of the memory's speed."""

from contextvars import copy_context
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt._core.dtypes import DType
from gpurt._core.spec import ceil_div
from gpurt._core.threads import CORES, parallel_map

# Threads start one after another, each in the time that it takes to copy this much. So the best
# count is the square root of the work, in this unit.
_WAKING_BYTES = 256 << 10
_FEWEST_THREADS, _MOST_THREADS = 3, 8  # Waiting for the last also takes a wake-up.
_CONVERSION_COST = 4  # Against a plain copy.


def copy_into(target: NDArray[Any], source: NDArray[Any]) -> None:
    """`target[...] = source`, for arrays of one shape. `target` is row-major."""
    work = source.nbytes * (1 if source.dtype == target.dtype else _CONVERSION_COST)
    if (threads := isqrt(work // _WAKING_BYTES)) < _FEWEST_THREADS:
        target[...] = source
        return
    if source.flags.c_contiguous:
        target, source = target.reshape(-1), source.reshape(-1)
    target, source = target.squeeze(), source.squeeze()
    step = ceil_div(len(source), min(threads, _MOST_THREADS, CORES))
    caller = copy_context()  # It holds `np.errstate`.

    def copy(start: int) -> None:
        part = slice(start, start + step)
        caller.copy().run(target.__setitem__, part, source[part])

    parallel_map(copy, range(0, len(source), step))


def row_major(host: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """`host` itself, if it is row-major and of that dtype."""
    if host.dtype == dtype and host.flags.c_contiguous:
        return host
    converted = np.empty(host.shape, dtype)
    copy_into(converted, host)
    return converted
