"""Copies large host arrays on several cores, as one reaches only a part of the memory's speed."""

from contextvars import copy_context
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt._core.dtypes import DType
from gpurt._core.spec import ceil_div
from gpurt._core.threads import parallel_map

_PART_BYTES = 1 << 20  # Less is copied before a sleeping thread wakes.
_MOST_THREADS = 8


def copy_into(target: NDArray[Any], source: NDArray[Any]) -> None:
    """`target[...] = source`, for arrays of one shape. `target` is row-major."""
    if source.nbytes < 2 * _PART_BYTES:
        target[...] = source
        return
    if source.flags.c_contiguous:
        target, source = target.reshape(-1), source.reshape(-1)
    target, source = target.squeeze(), source.squeeze()
    step = ceil_div(len(source), source.nbytes // _PART_BYTES)
    caller = copy_context()  # It holds `np.errstate`.

    def copy(start: int) -> None:
        part = slice(start, start + step)
        caller.copy().run(target.__setitem__, part, source[part])

    parallel_map(copy, range(0, len(source), step), _MOST_THREADS)


def row_major(host: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """`host` itself, if it is row-major and of that dtype."""
    if host.dtype == dtype and host.flags.c_contiguous:
        return host
    converted = np.empty(host.shape, dtype)
    copy_into(converted, host)
    return converted
