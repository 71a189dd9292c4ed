"""A model's constants. Small ones stay on the host for folding, and each is uploaded once."""

from typing import Any

import numpy as np

from gpurt._api.creation import constant
from gpurt._api.hardware import Device, context_of
from gpurt._api.manipulation import broadcast_to
from gpurt._api.operands import converted, scalar
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DTYPES, DType, float16, float32
from gpurt._graph.capture import recording
from gpurt._onnx.definition import Host
from gpurt._onnx.graph import Value
from gpurt._onnx.precision import Peak, peak_of

LARGEST_ON_HOST = 1024  # Elements. Shape arithmetic has far fewer.


def stays_on_host(x: Host) -> bool:
    return x.size <= LARGEST_ON_HOST or x.dtype not in DTYPES


def uploaded(host: Host, dtype: DType, device: Device) -> Tensor:
    """What NumPy broadcasts is stored once."""
    distinct = host[(*(slice(None if step else 1) for step in host.strides), ...)]
    if distinct.size == 1:
        return broadcast_to(scalar("constant", context_of(device), distinct, dtype), host.shape)
    return broadcast_to(constant(distinct, dtype, device), host.shape)


class Constants:
    def __init__(self, device: Device, half: bool) -> None:
        self.device = device
        self.half = half
        self.values: dict[Value, Host | Tensor] = {}
        self._tensors: dict[tuple[Value, DType], Tensor] = {}
        self._peaks: dict[Value, Peak] = {}

    def add(self, value: Value, x: Any) -> None:
        """Takes a weight, or the result of folding a node."""
        if isinstance(x, Tensor):
            x._storage.constant = True
            if x.size <= LARGEST_ON_HOST:
                x = np.asarray(x, value.dtype)
        elif not stays_on_host(x):
            # Vectors wait for a node to ask, as some hold statistics that must stay wide.
            narrow = self.half and x.dtype == float32 and x.ndim > 1 and peak_of(x).fits()
            x = uploaded(x, float16 if narrow else x.dtype, self.device)
        self.values[value] = x

    def tensor(self, value: Value, dtype: DType) -> Tensor:
        x = self.values[value]
        if isinstance(x, Tensor) and x.dtype == dtype:
            return x
        if (value, dtype) not in self._tensors:
            with recording(None):
                if isinstance(x, Tensor):
                    x = converted("constant", x, dtype)
                    x._storage.constant = True
                else:
                    x = uploaded(x, dtype, self.device)
            self._tensors[value, dtype] = x
        return self._tensors[value, dtype]

    def peak(self, value: Value) -> Peak:
        if value not in self._peaks:
            self._peaks[value] = peak_of(np.asarray(self.values[value]))
        return self._peaks[value]

    def without(self, unwanted: set[Value]) -> "Constants":
        rest = Constants(self.device, self.half)
        rest.values = {value: x for value, x in self.values.items() if value not in unwanted}
        return rest

    def keep_only(self, wanted: set[Value]) -> None:
        self.values = {value: x for value, x in self.values.items() if value in wanted}
        self._tensors = {key: x for key, x in self._tensors.items() if key[0] in wanted}
