"""ONNX's backend interface. As is usual, both `Backend` and this module itself serve as one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, defs, helper
from onnx.backend import base

from gpurt._api.hardware import Device
from gpurt._core.errors import ArgumentError, UnsupportedError
from gpurt._onnx.model import describe
from gpurt._session import InferenceSession

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]


class BackendRep(base.BackendRep):
    """A model that `prepare` has loaded."""

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._inputs = [x.name for x in session.get_inputs()]
        self._outputs = base.namedtupledict("Outputs", [x.name for x in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Runs the model on a list, a dict by name or one array.

        Outputs can be had by position or by name.
        """
        return self._outputs(*self._session.run(None, _by_name(self._inputs, inputs)))


class Backend(base.Backend):
    """gpurt as a backend of ONNX.

    The device "CPU", ONNX's default, and "VULKAN" mean gpurt's default; "VULKAN:1" an index.
    """

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Whether `device` is "CPU", "VULKAN" or "VULKAN:<index>"."""
        kind, _, index = str(device).partition(":")
        return (kind == "VULKAN" and (index.isdecimal() or not index)) or device in ("CPU", "CPU:0")

    @classmethod
    def is_compatible(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether gpurt has all the operators and types that the model needs."""
        try:
            describe(model)
        except UnsupportedError:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: ModelProto, device: str | Device = "CPU", **kwargs: Any) -> BackendRep:
        """Loads a model onto a device. Of the keywords, it heeds `precision`."""
        chosen: Device | int | None = None
        if isinstance(device, Device):
            chosen = device
        elif not cls.supports_device(device):
            raise UnsupportedError(f"prepare: there is no device {device!r}. Use 'VULKAN:<index>'.")
        elif index := device.partition("VULKAN:")[2]:
            chosen = int(index)
        return BackendRep(InferenceSession(model, chosen, kwargs.get("precision", "float32")))

    @classmethod
    def run_node(
        cls,
        node: NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node. The keyword `opset_version` defaults to the newest."""
        given = _by_name([*filter(None, node.input)], inputs)
        feeds = {name: np.asarray(x) for name, x in given.items()}
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.get("opset_version", defs.onnx_opset_version()))
        graph = helper.make_graph([node], node.op_type, declared, outputs)
        model = helper.make_model(graph, opset_imports=[opset])
        return cls.prepare(model, device, **kwargs).run(feeds)


def _by_name(names: Sequence[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    given = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(given) != len(names):
        raise ArgumentError(f"run: the inputs are {[*names]}, but got {len(given)} of them.")
    return dict(zip(names, given, strict=True))


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
