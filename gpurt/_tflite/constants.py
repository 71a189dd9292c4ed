"""A model's constants, each uploaded once, when it is first asked for."""

from typing import Any

from gpurt._api.creation import constant
from gpurt._api.hardware import Device
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ModelError
from gpurt._tflite.graph import Value
from gpurt.quant import Int4, Requant


class Constants:
    def __init__(self, device: Device) -> None:
        self.device = device
        self._tensors: dict[Value, Tensor] = {}
        self._packed: dict[Value, Int4] = {}
        self._requants: dict[Requant, Requant] = {}

    def tensor(self, x: Value) -> Tensor:
        if x not in self._tensors:
            self._tensors[x] = constant(x.array, device=self.device)
        return self._tensors[x]

    def weights(self, w: Value) -> Any:
        """A tensor, or an Int4."""
        if (wrong := w.zero_points[w.zero_points != 0]).size:
            raise ModelError(f"The weights {w.name!r} need the zero point 0, but have {wrong[0]}.")
        if w.type != "int4":
            return self.tensor(w)
        if w not in self._packed:
            assert w.data is not None
            self._packed[w] = Int4(w.data, w.shape)
        return self._packed[w]

    def requant(self, requant: Requant) -> Requant:
        """The first that was equal to it, which has its table on the device."""
        return self._requants.setdefault(requant, requant)


class Stacks(dict[Value, Tensor]):
    """The values of one run. A constant is a stack of one."""

    def __init__(self, constants: Constants) -> None:
        self._constants = constants

    def __missing__(self, x: Value) -> Tensor:
        return self._constants.tensor(x)[None]
