"""Applies one node: brings its inputs into the form that its definition asks for, and calls it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpurt._api.operands import converted
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DTYPES, DType, float32
from gpurt._core.errors import Error, ModelError, OutOfMemoryError, ShapeError
from gpurt._core.model_limits import TENSORS
from gpurt._core.origin import originating
from gpurt._onnx import precision
from gpurt._onnx.constants import Constants, uploaded
from gpurt._onnx.definition import Body, Role, Site, require_tensor
from gpurt._onnx.graph import Node, Value
from gpurt._onnx.host_memory import most_elements, require_computable
from gpurt._onnx.ranges import Ranges

# What Python and NumPy raise when a definition meets shapes that no valid model gives it.
_MISFITS = (ValueError, TypeError, LookupError, ArithmeticError)
_READ = (Role.NUMBER, Role.NUMBERS)
_LARGEST_FOLDED = 1 << 20  # Elements. The device makes more, if it has the dtypes.
Conversions = dict[tuple[Value, DType], Tensor]


class Step:
    def __init__(self, node: Node, constants: Constants) -> None:
        self.node = node
        self._constants = constants
        operator = node.operator
        self._roles = operator.roles(len(node.inputs))
        self._subjects = precision.subjects(node) if constants.ranges else []
        sources = constants.ranges.normalized if constants.ranges else {}
        positions = (node.inputs.index(sources[x]) for x in node.outputs if x in sources)
        self._normalized = next(positions, None)  # Among the inputs.
        self._options = dict(node.attributes)
        if "site" in operator.choices:
            wanted = tuple(value is not None for value in node.outputs)
            dtypes = tuple(value and value.dtype for value in node.outputs)
            shapes = next((body.shapes[-len(wanted) :] for body in node.bodies.values()), ())
            self._options["site"] = Site(
                node.version, wanted, constants.device, dtypes, shapes, node.state
            )

    def waits_for_data(self, inputs: Sequence[Any]) -> bool:
        """Whether it has to run outside a compiled function."""
        return self.node.operator.eager or any(
            role in _READ and isinstance(x, Tensor) and value not in self._constants.values
            for value, role, x in zip(self.node.inputs, self._roles, inputs, strict=True)
        )

    def waits_for(self, data: set[Value]) -> bool:
        """The same, as far as is known before a run. `data` is what follows from the feeds."""
        inputs = zip(self.node.inputs, self._roles, strict=True)
        return self.node.operator.eager or any(role in _READ and x in data for x, role in inputs)

    def gives_data(self, data: set[Value]) -> bool:
        node = self.node
        read = [
            x for x, role in zip(node.inputs, self._roles, strict=True) if role is not Role.LIKE
        ]
        read += [x for body in node.bodies.values() for x in body.outputs]
        return node.operator.eager or node.operator.random or not data.isdisjoint(read)

    def __call__(
        self, inputs: Sequence[Any], bodies: Mapping[str, Body], conversions: Conversions
    ) -> list[Any]:
        """`conversions` lets nodes that read one value in another dtype share the copy."""
        with originating(self.node.origin), np.errstate(all="ignore"):
            self._require_tensors(inputs)
            results = self._on_host(inputs)
            if results is None:
                results = self._on_device(inputs, bodies, conversions)
            if any(self.node.outputs[len(results) :]):
                raise ModelError(
                    f"{self.node.operator.name}: gives {len(results)} outputs here, but the node "
                    f"has {len(self.node.outputs)}."
                )
            return [self._settled(x) for x in results[: len(self.node.outputs)]]

    def _require_tensors(self, inputs: Sequence[Any]) -> None:
        """The reader takes a body's types on trust."""
        for value, role, x in zip(self.node.inputs, self._roles, inputs, strict=True):
            if value and (value.dtype is not None or role is not Role.AS_IT_IS):
                require_tensor(self.node.operator.name, f"its input {value.name!r}", x)

    def _on_host(self, inputs: Sequence[Any]) -> tuple[Any, ...] | None:
        if Role.FOLDING not in self._roles:
            return None
        if not all(x is None or isinstance(x, np.ndarray) for x in inputs):
            return None
        pairs = zip(inputs, self._roles, strict=True)
        operands = [x for x, role in pairs if x is not None and role not in _READ]
        if (elements := most_elements(self.node.operator.name, operands)) > _LARGEST_FOLDED:
            if all(x.dtype in DTYPES for x in operands):
                return None
            require_computable(elements)
        try:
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
            elif role is Role.LIKE and value.dtype is not None and x.dtype != value.dtype:
                blank = np.broadcast_to(value.dtype.type(0), x.shape)  # Of the model's type.
                ready[at] = uploaded(blank, value.dtype, self._constants.device)
            elif role in (Role.DEVICE, Role.FOLDING) or at in dtypes:
                ready[at] = self._tensor(value, x, dtypes.get(at, x.dtype), conversions)
        try:
            return self._stored(self._call(ready, bodies), inputs)
        except Error:
            raise
        except MemoryError as error:
            raise OutOfMemoryError(f"{self.node.operator.name}: {error}.") from None
        except _MISFITS as error:
            shapes = ", ".join(str(getattr(x, "shape", "none")) for x in inputs)
            raise ShapeError(
                f"{self.node.operator.name}: inputs of shapes {shapes} do not fit the operator or "
                f"its attributes ({error})."
            ) from error

    def _stored(self, results: tuple[Any, ...], inputs: Sequence[Any]) -> tuple[Any, ...]:
        """A norm that is written out gives the dtype that it is given, as the operator does."""
        if self._normalized is None:
            return results
        return (converted("astype", results[0], inputs[self._normalized].dtype),)

    def _dtypes(self, inputs: Sequence[Any]) -> dict[int, DType]:
        """For the inputs whose precision is up to the session."""
        ranges = self._constants.ranges
        if not ranges or not self._subjects:
            return {}
        if not ranges.wide.isdisjoint(self.node.outputs):
            return dict.fromkeys(self._subjects, float32)
        peaks = {at: self._peak(self.node.inputs[at], inputs[at], ranges) for at in self._subjects}
        return dict.fromkeys(peaks, precision.working_dtype(self.node, inputs, peaks))

    def _peak(self, value: Value | None, x: Any, ranges: Ranges) -> precision.Peak | None:
        if value in self._constants.values and x.dtype == value.dtype:
            return self._constants.peak(value)
        if isinstance(x, np.ndarray):
            return precision.peak_of(x)
        return precision.TAME if value in ranges.tame else None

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
            if not self._constants.stays_on_host(x):
                return uploaded(x, x.dtype, self._constants.device)
        return x


def _read(x: Any, role: Role) -> Any:
    if role is Role.NUMBER and x.size != 1:
        raise ShapeError(f"An input must be one number, but has shape {x.shape}.")
    if x.size > TENSORS.most:  # The longest are the sizes of a Split's outputs.
        raise ShapeError(f"An input must be a short list of numbers, but has shape {x.shape}.")
    host = np.asarray(x)
    return host.item() if role is Role.NUMBER else tuple(host.ravel().tolist())
