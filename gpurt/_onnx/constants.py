"""A model's constants. Small ones stay on the host for folding, and each is uploaded once."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any

import numpy as np

from gpurt._api.creation import constant
from gpurt._api.hardware import Device, context_of
from gpurt._api.joining import split
from gpurt._api.manipulation import broadcast_to
from gpurt._api.operands import converted, scalar
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DTYPES, DType, float16, float32
from gpurt._graph.capture import recording
from gpurt._onnx.definition import Host
from gpurt._onnx.graph import Value
from gpurt._onnx.host_memory import HostMemory
from gpurt._onnx.precision import Peak, peak_of
from gpurt._onnx.ranges import Ranges

LARGEST_ON_HOST = 1024  # Elements. Shape arithmetic has far fewer.


def uploaded(host: Host, dtype: DType, device: Device) -> Tensor:
    """What NumPy broadcasts is stored once."""
    distinct = host[(*(slice(None if step else 1) for step in host.strides), ...)]
    if distinct.size == 1:
        return broadcast_to(scalar("constant", context_of(device), distinct, dtype), host.shape)
    return broadcast_to(constant(distinct, dtype, device), host.shape)


class Constants:
    """`ranges` is given for half precision."""

    def __init__(self, device: Device, reads: Iterable[Value], ranges: Ranges | None) -> None:
        self.device = device
        self.ranges = ranges
        self.reads = Counter(reads)  # Those that have not been folded away.
        self.values: dict[Value, Host | Tensor] = {}
        self._tensors: dict[Value, dict[DType, Tensor]] = {}
        self._peaks: dict[Value, Peak] = {}
        self._host_memory = HostMemory()

    def stays_on_host(self, x: Host) -> bool:
        """If it is small, or of a dtype that no device has. It raises if there is no room."""
        if x.size <= LARGEST_ON_HOST:
            return True
        if x.dtype in DTYPES:
            return False
        self._host_memory.hold(x)
        return True

    def add(self, value: Value, x: Any) -> None:
        """Takes a weight, or the result of folding a node."""
        if not self.reads[value]:
            return
        if isinstance(x, Tensor):
            x._storage.constant = True
            if x.size <= LARGEST_ON_HOST:
                x = np.asarray(x, value.dtype)
        elif not self.stays_on_host(x):
            x = uploaded(x, float16 if self._narrows(value, x) else x.dtype, self.device)
        self.values[value] = x

    def add_side_by_side(self, weights: Mapping[Value, Host], axis: int) -> None:
        """Takes matrices as views of one, unless only some of them are to be narrowed."""
        dtypes = {float16 if self._narrows(value, x) else x.dtype for value, x in weights.items()}
        if len(dtypes) == 1 and (dtype := dtypes.pop()) in DTYPES:
            whole = uploaded(np.concatenate([*weights.values()], axis), dtype, self.device)
            cuts = [*accumulate(x.shape[axis] for x in weights.values())][:-1]
            self.values |= zip(weights, split(whole, cuts, axis), strict=True)
        else:
            for value, x in weights.items():
                self.add(value, x)

    def release(self, values: Iterable[Value]) -> None:
        """Notes reads that are over. A constant that has no more is let go at once."""
        for value in values:
            self.reads[value] -= 1
            if not self.reads[value]:
                del self.values[value]
                self._tensors.pop(value, None)

    def tensor(self, value: Value, dtype: DType) -> Tensor:
        x = self.values[value]
        if isinstance(x, Tensor) and x.dtype == dtype:
            return x
        tensors = self._tensors.setdefault(value, {})
        if dtype not in tensors:
            with recording(None):
                if isinstance(x, Tensor):
                    x = converted("constant", x, dtype)
                    x._storage.constant = True
                else:
                    x = uploaded(x, dtype, self.device)
            tensors[dtype] = x
        return tensors[dtype]

    def peak(self, value: Value) -> Peak:
        if value not in self._peaks:
            self._peaks[value] = peak_of(np.asarray(self.values[value]))
        return self._peaks[value]

    def without(self, unwanted: set[Value]) -> "Constants":
        rest = Constants(self.device, self.reads.elements(), self.ranges)
        rest.values = {value: x for value, x in self.values.items() if value not in unwanted}
        return rest

    def _narrows(self, value: Value, x: Host) -> bool:
        """Vectors wait for a node to ask, as some hold statistics that must stay wide."""
        if self.ranges is None or value in self.ranges.wide:
            return False
        return x.dtype == float32 and x.ndim > 1 and peak_of(x).fits()
