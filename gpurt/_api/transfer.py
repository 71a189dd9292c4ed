"""Moves data between the host and a device."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt._api.execute import apply, shared_context
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DType
from gpurt._core.errors import ArgumentError
from gpurt._core.host_copy import row_major
from gpurt._core.spec import dense
from gpurt._graph.capture import active_recorder, recording
from gpurt._ops.copying import COPY
from gpurt._runtime.context import Context
from gpurt._runtime.storage import allocate, region_of, require_bindable

_NUMBER_BYTES = 8
_dense = lru_cache(maxsize=1024)(dense)


def upload(context: Context, host: NDArray[Any], dtype: DType, *, constant: bool) -> Tensor:
    """Happens at once, even while a function is being captured."""
    require_bindable("asarray", host.size * dtype.itemsize, context.caps)
    data = row_major(host, dtype).ravel().view(np.uint8)
    with context.lock:
        storage = allocate(context, data.size)
        if data.size:
            context.stream.upload(data, region_of(storage))
    storage.constant = constant
    if constant and data.size <= _NUMBER_BYTES:
        storage.content = data.tobytes()
    if constant and active_recorder():  # Each capture uploads it again, but they keep one copy.
        storage.digest = sha256(data.data).digest()
    return Tensor(storage, _dense(host.shape, dtype))


def is_readable(x: Tensor) -> bool:
    return x._storage.region is not None and (x._storage.constant or not active_recorder())


def require_eager(op: str) -> None:
    if active_recorder():
        raise ArgumentError(
            f"{op}: the shape of its result depends on the data, but a compiled function replays "
            "fixed shapes. Call it outside gpurt.compile, or keep the shape with gpurt.where."
        )


def download(x: Tensor) -> NDArray[Any]:
    return download_all((x,))[0]


def download_all(tensors: Sequence[Tensor]) -> list[NDArray[Any]]:
    """Small tensors of one device cost a single wait."""
    sources, hosts, transfers = [*map(_in_row_major_order, tensors)], [], []
    for x in sources:
        region, host = region_of(x._storage), np.empty(x._spec.shape, x._spec.dtype)
        hosts.append(host)
        if host.size:
            transfers.append((region, host.ravel().view(np.uint8)))
    if transfers:
        context = shared_context("download", sources)
        with context.lock:
            context.stream.download(transfers)
    return hosts


def _in_row_major_order(x: Tensor) -> Tensor:
    if active_recorder() and not is_readable(x):
        raise ArgumentError(
            "compile: a tensor's values cannot be read inside a compiled function, as later calls "
            "replay it without running Python. Read them outside, or make it a gpurt.constant."
        )
    if x._spec.offset or not x._spec.is_contiguous:
        with recording(None):
            return apply(COPY, x, dtype=x.dtype, order=None)
    return x


def verify(evidence: Tensor, check: Callable[[NDArray[Any]], None]) -> None:
    """Calls `check` on a small, fresh result: now, or after each run of a compiled function."""
    if recorder := active_recorder():
        recorder.check(evidence._storage, evidence._spec, check)
    else:
        check(download(evidence))
