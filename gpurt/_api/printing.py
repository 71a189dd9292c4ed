"""Tensors as text, under NumPy's print options."""

import sys
from typing import Any

import numpy as np

from gpurt._api.tensor import Tensor
from gpurt._api.transfer import download, is_readable
from gpurt._core.spec import Spec


def as_repr(x: Tensor) -> str:
    if not is_readable(x):
        return f"Tensor(shape={x.shape}, dtype={x.dtype})"
    values = _values(x, separator=", ", prefix="Tensor(", suffix=",")
    shape_is_hidden = _is_summarised(x) or (not x.size and x.ndim > 1)
    extras = f"shape={x.shape}, " * shape_is_hidden + f"dtype={x.dtype})"
    text = f"Tensor({values},"
    fits = len(text.rpartition("\n")[2]) + len(extras) < np.get_printoptions()["linewidth"]
    return text + (" " if fits else "\n       ") + extras


def as_str(x: Tensor) -> str:
    if not is_readable(x):
        return as_repr(x)
    return _values(x) if x.ndim else str(download(x))


def _is_summarised(x: Tensor) -> bool:
    return x.size > np.get_printoptions()["threshold"]


def _values(x: Tensor, **style: Any) -> str:
    if not _is_summarised(x):
        return np.array2string(download(x), threshold=sys.maxsize, **style)
    # Of a long axis, only both ends are read, with an element more each for NumPy to leave out.
    kept = np.get_printoptions()["edgeitems"] + 1
    shape: list[int] = []
    strides: list[int] = []
    squeezed = x.squeeze()  # Or the split axes could pass the most that NumPy takes.
    for size, stride in zip(squeezed.shape, squeezed._spec.strides, strict=True):
        shape += [2, kept] if size > 2 * kept else [size]
        strides += [(size - kept) * stride, stride] if size > 2 * kept else [stride]
    ends = Tensor(x._storage, Spec(tuple(shape), tuple(strides), x._spec.offset, x.dtype))
    host = download(ends).reshape([min(size, 2 * kept) for size in x.shape])
    return np.array2string(host, threshold=0, **style)
