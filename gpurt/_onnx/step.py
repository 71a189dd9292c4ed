"""Applies one node: brings its inputs into the form that its definition asks for, and calls it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpurt._api.operands import converted
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DType
from gpurt._core.errors import Error, ShapeError
from gpurt._core.origin import originating
from gpurt._onnx import precision
from gpurt._onnx.constants import Constants, stays_on_host, uploaded
from gpurt._onnx.definition import Body, Role, Site
from gpurt._onnx.graph import Node, Value

# What Python and NumPy raise when a definition meets shapes that no valid model gives it.
_MISFITS = (ValueError, TypeError, LookupError, ArithmeticError)
_READ = (Role.NUMBER, Role.NUMBERS)
Conversions = dict[tuple[Value, DType], Tensor]


class Step:
    def __init__(self, node: Node, constants: Constants) -> None:
        self.node = node
        self._constants = constants
        operator = node.operator
        self._roles = operator.roles(len(node.inputs))
        self._subjects = precision.subjects(node) if constants.half else []
        self._options = dict(node.attributes)
        if "site" in operator.choices:
            wanted = tuple(value is not None for value in node.outputs)
            dtypes = tuple(value and value.dtype for value in node.outputs)
            shapes = next((body.shapes[-len(wanted) :] for body in node.bodies.values()), ())
            self._options["site"] = Site(node.version, wanted, constants.device, dtypes, shapes)

    def waits_for_data(self, inputs: Sequence[Any]) -> bool:
        """Whether it has to run outside a compiled function."""
        return self.node.operator.eager or any(
            role in _READ and isinstance(x, Tensor) and value not in self._constants.values
            for value, role, x in zip(self.node.inputs, self._roles, inputs, strict=True)
        )

    def __call__(
        self, inputs: Sequence[Any], bodies: Mapping[str, Body], conversions: Conversions
    ) -> list[Any]:
        """`conversions` lets nodes that read one value in another dtype share the copy."""
        with originating(self.node.origin):
            results = self._on_host(inputs)
            if results is None:
                results = self._on_device(inputs, bodies, conversions)
            return [self._settled(x) for x in results[: len(self.node.outputs)]]

    def _on_host(self, inputs: Sequence[Any]) -> tuple[Any, ...] | None:
        if Role.FOLDING not in self._roles:
            return None
        if not all(x is None or isinstance(x, np.ndarray) for x in inputs):
            return None
        try:
            with np.errstate(all="ignore"):
                return self._call(inputs, {})
        except _MISFITS:
            return None  # The device has the better message.

    def _on_device(
        self, inputs: Sequence[Any], bodies: Mapping[str, Body], conversions: Conversions
    ) -> tuple[Any, ...]:
        dtypes = self._dtypes(inputs)
        ready = list(inputs)
        for at, (value, role) in enumerate(zip(self.node.inputs, self._roles, strict=True)):
            x = inputs[at]
            if value is None or x is None:
                continue
            if role is Role.AS_IT_IS and at in dtypes and isinstance(x, np.ndarray):
                ready[at] = x.astype(dtypes[at], copy=False)
            elif role in (Role.DEVICE, Role.FOLDING) or at in dtypes:
                ready[at] = self._tensor(value, x, dtypes.get(at, x.dtype), conversions)
        try:
            return self._call(ready, bodies)
        except Error:
            raise
        except _MISFITS as error:
            shapes = ", ".join(str(getattr(x, "shape", "none")) for x in inputs)
            raise ShapeError(
                f"{self.node.operator.name}: inputs of shapes {shapes} do not fit the operator or "
                f"its attributes ({error})."
            ) from error

    def _dtypes(self, inputs: Sequence[Any]) -> dict[int, DType]:
        """For the inputs whose precision is up to the session."""
        peaks = {at: self._peak(self.node.inputs[at], inputs[at]) for at in self._subjects}
        if not peaks:
            return {}
        return dict.fromkeys(peaks, precision.working_dtype(self.node, inputs, peaks))

    def _peak(self, value: Value | None, x: Any) -> precision.Peak | None:
        if value in self._constants.values and x.dtype == value.dtype:
            return self._constants.peak(value)
        return precision.peak_of(x) if isinstance(x, np.ndarray) else None

    def _tensor(self, value: Value, x: Any, dtype: DType, conversions: Conversions) -> Tensor:
        if value in self._constants.values:
            return self._constants.tensor(value, dtype)
        if isinstance(x, Tensor) and x.dtype == dtype:
            return x
        if (value, dtype) not in conversions:
            conversions[value, dtype] = (
                converted("astype", x, dtype)
                if isinstance(x, Tensor)
                else uploaded(x, dtype, self._constants.device)
            )
        return conversions[value, dtype]

    def _call(self, inputs: Sequence[Any], bodies: Mapping[str, Body]) -> tuple[Any, ...]:
        operator = self.node.operator
        values = [
            _read(x, role) if role in _READ and x is not None else x
            for x, role in zip(inputs, self._roles, strict=True)
        ]
        options = self._options | dict(bodies)
        if operator.rest:
            results = operator.function(*values, **options)
        else:  # By name, so that an input that is left out takes its default.
            named = zip(operator.inputs, values, strict=False)
            results = operator.function(**{p.name: x for p, x in named if x is not None} | options)
        return results if isinstance(results, tuple) else (results,)

    def _settled(self, x: Any) -> Any:
        if isinstance(x, np.ndarray | np.generic):
            x = np.asarray(x)
            return x if stays_on_host(x) else uploaded(x, x.dtype, self._constants.device)
        return x


def _read(x: Any, role: Role) -> Any:
    host = np.asarray(x)
    if role is Role.NUMBERS:
        return tuple(host.ravel().tolist())
    if host.size != 1:
        raise ShapeError(f"An input must be one number, but has shape {host.shape}.")
    return host.item()
