"""Turns a case's notation into an ONNX model and its feeds."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper

from gpurt._workflows.validation.notation import Node, Random, op

Feeds = dict[str, NDArray[Any]]


def generate(name: str, results: tuple[Node, ...], precision: str) -> tuple[ModelProto, Feeds]:
    """The name seeds the data, whose values `precision` holds exactly."""
    builder = _Builder(np.random.default_rng(list(name.encode())), precision)
    builder.graph.name = name
    for node in results:
        builder.graph.output.extend(map(helper.make_empty_tensor_value_info, builder.add(node)))
    opsets = [helper.make_opsetid("", results[0].opset)]
    return helper.make_model_gen_version(builder.graph, opset_imports=opsets), builder.feeds


class _Builder:
    def __init__(self, rng: np.random.Generator, precision: str) -> None:
        self.graph = GraphProto()
        self.feeds: Feeds = {}
        self._rng = rng
        self._precision = precision
        self._names = (f"v{number}" for number in itertools.count())

    def add(self, node: Node) -> list[str]:
        inputs = [self._operand(operand) for operand in node.operands]
        outputs = [next(self._names) for _ in range(node.outputs)]
        self.graph.node.append(helper.make_node(node.op_type, inputs, outputs, **node.attributes))
        return outputs

    def _operand(self, operand: Node | Random | list[Any] | None) -> str:
        if operand is None:
            return ""
        if isinstance(operand, Node):
            return self.add(operand)[0]
        if isinstance(operand, list):
            has_floats = any(isinstance(value, float) for value in operand)
            return self._initializer(np.array(operand, np.float32 if has_floats else np.int64))
        drawn = self._rng.uniform(*operand.within, operand.shape)
        values = drawn.astype(self._precision).astype(np.float32)
        if operand.source == "initializer":
            return self._initializer(values)
        if operand.source == "node":
            return self.add(op("Constant", value=numpy_helper.from_array(values)))[0]
        name = next(self._names)
        self.graph.input.append(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, values.shape)
        )
        self.feeds[name] = values
        return name

    def _initializer(self, values: NDArray[Any]) -> str:
        name = next(self._names)
        self.graph.initializer.append(numpy_helper.from_array(values, name))
        return name
