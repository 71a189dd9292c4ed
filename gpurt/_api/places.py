"""Works out where the elements that index arrays pick lie, checks the indices, and gathers."""

from collections.abc import Sequence
from functools import partial, reduce
from math import gcd
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpurt._api.arithmetic import add
from gpurt._api.execute import apply, apply_into, new_tensor, shared_context
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import download, is_readable, upload, verify
from gpurt._core.dtypes import int64, uint32, uint64
from gpurt._core.errors import IndexingError
from gpurt._core.indexing import host_indices
from gpurt._core.spec import Spec, dense
from gpurt._graph.capture import active_recorder
from gpurt._ops.indexing import GATHER, LOCATE, fault_count
from gpurt._runtime.storage import require_bindable

Indices = Tensor | NDArray[Any]


class Index(NamedTuple):
    """Integers that pick along an axis. They broadcast to the result's shape."""

    values: Indices
    size: int
    stride: int
    # For messages. It is None for values that are known to be in range, which go unchecked.
    axis: int | None
    wraps: bool = True  # Whether negative values count from the end.


class Places(NamedTuple):
    """The elements of `view` in the storage of `x`, each displaced by one of the `offsets`."""

    x: Tensor
    view: Spec
    offsets: Tensor
    aligned: bool  # Whether every offset is a multiple of 4.
    # Under `compile`, which raises only after a run: nonzero where an index was out of range.
    faults: tuple[Tensor, ...]

    def gather(self) -> Tensor:
        return apply(GATHER, self.x, self.offsets, view=self.view, aligned=self.aligned)


def as_indices(op: str, value: Any) -> Indices:
    indices = value if isinstance(value, Tensor) else host_indices(value)
    if indices.dtype.kind not in "iu":
        raise IndexingError(f"{op}: indices must be integers, but their dtype is {indices.dtype}.")
    return indices


def along(x: Tensor, axis: int, values: Indices, *, checked: bool = True) -> Index:
    return Index(values, x.shape[axis], x._spec.strides[axis], axis if checked else None)


def locate(op: str, x: Tensor, view: Spec, indices: Sequence[Index]) -> Places:
    """`view` has the result's shape, and addresses `x` as if every index were 0."""
    context = shared_context(op, [x, *(i.values for i in indices if isinstance(i.values, Tensor))])
    terms, faults = [], []
    if any(0 in index.values.shape for index in indices):  # NumPy then checks none of them.
        terms.append(new_tensor(op, context, dense(view.shape, uint32)))
        indices = ()
    for at, index in enumerate(indices):
        base, values = 0 if at else view.offset, index.values
        if isinstance(values, Tensor) and active_recorder() and is_readable(values):
            values = download(values)  # So that no run has to wait for a check.
        if isinstance(values, Tensor):
            offsets, evidence = _locate_on_device(op, values, index, base)
            terms.append(offsets)
            faults += [evidence] if active_recorder() and index.axis is not None else []
        else:
            require_bindable(op, values.size * uint32.itemsize, context.caps)
            _require_in_range(op, index, values)
            host = np.asarray(base + values.astype(int64) % index.size * index.stride)
            terms.append(upload(context, host, uint32, constant=True))
    aligned = gcd(view.offset, *(index.stride for index in indices)) % 4 == 0
    return Places(x, view._replace(offset=0), reduce(add, terms), aligned, tuple(faults))


def _locate_on_device(op: str, values: Tensor, index: Index, base: int) -> tuple[Tensor, Tensor]:
    if not index.size:
        raise IndexingError(f"{op}: cannot pick from axis {index.axis}, whose size is 0.")
    context, wide = values._storage.context, int64 if values.dtype.kind == "i" else uint64
    offsets = new_tensor(op, context, dense(values.shape, uint32))
    faults = new_tensor(op, context, dense((fault_count(values.size),), wide))
    axis = {"size": index.size, "wrap": index.size * index.wraps, "stride": index.stride}
    apply_into(LOCATE, (offsets, faults), (values,), base=base, **axis)
    if index.axis is not None:
        # A capture keeps the check, which must not keep the indices.
        verify(faults, partial(_require_in_range, op, index._replace(values=np.empty(0))))
    return offsets, faults


def _require_in_range(op: str, index: Index, values: NDArray[Any]) -> None:
    wrong = values[(values < -index.size * index.wraps) | (values >= index.size)]
    if wrong.size:
        raise IndexingError(
            f"{op}: index {wrong[0]} is out of range for axis {index.axis}, whose size is "
            f"{index.size}."
        )
