"""A loaded TFLite model: its weights on a device, and one compiled function that runs it."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpurt import _api as xp
from gpurt._api.hardware import Device, context_of
from gpurt._api.tensor import Tensor
from gpurt._core.declarations import Declaration, ModelMetadata
from gpurt._core.errors import ArgumentError, ModelError, OutOfMemoryError, ShapeError
from gpurt._core.origin import originating
from gpurt._core.spec import ceil_div
from gpurt._graph.capture import Recorder, recording
from gpurt._tflite.batches import Batching
from gpurt._tflite.checks import checked
from gpurt._tflite.constants import Constants, Stacks
from gpurt._tflite.definition import OPERATORS, Call
from gpurt._tflite.graph import Graph
from gpurt._tflite.reader import read

_LARGEST_PART = 256 << 20  # Bytes of one activation. More would only take memory, and save no time.


class Description(NamedTuple):
    graph: Graph
    inputs: list[Declaration]
    outputs: list[Declaration]
    metadata: ModelMetadata
    overridable: Sequence[Declaration] = ()


def describe(source: Any) -> Description:
    """Raises if the model is at fault, or needs what gpurt lacks. It needs no device."""
    file = read(source)
    graph = checked(file.graph, file.graph_count)
    declared = Batching(graph).declaration
    inputs, outputs = [*map(declared, graph.inputs)], [*map(declared, graph.outputs)]
    return Description(graph, inputs, outputs, file.metadata)


class Model:
    def __init__(self, graph: Graph, device: Device) -> None:
        self._graph, self._batching, self._device = graph, Batching(graph), device
        forward = partial(_forward, graph, self._batching, Constants(device))
        self._compiled = xp.compile(forward)
        self._binding_bytes = context_of(device).caps.max_binding_bytes
        activations = (*graph.inputs, *(node.outputs[0] for node in graph.nodes))
        largest = max((x.nbytes for x in activations), default=1)
        self._most_samples = max(min(self._binding_bytes, _LARGEST_PART) // largest, 1)
        with recording(Recorder()):  # A dry run uploads the weights, and finds what does not fit.
            forward([xp.empty(x.shape, x.dtype, device) for x in graph.inputs], 1)

    def run(self, feeds: Mapping[str, Any]) -> list[Any]:
        """Takes checked feeds, on the host or on a device. A result may be on the host."""
        count, outputs = self._batching.count(feeds), self._graph.outputs
        if not count:
            return [np.empty(self._batching.shape(y, 0), y.dtype) for y in outputs]
        most = self._most_samples
        while True:
            size = ceil_div(count, ceil_div(count, most))
            try:
                results = self._in_parts(feeds, count, size)
            except OutOfMemoryError:  # Kernels also need scratch memory, which only they can size.
                if not (most := size // 2):
                    raise
            else:
                self._most_samples = most
                return results

    def _in_parts(self, feeds: Mapping[str, Any], count: int, size: int) -> list[Any]:
        batching, graph, device = self._batching, self._graph, self._device
        fits = [y.nbytes * count <= self._binding_bytes for y in graph.outputs]
        parts: list[list[Any]] = []
        for start in range(0, count, size):
            stop = min(start + size, count)
            inputs = [
                xp.asarray(batching.part(x, feeds[x.name], start, stop), x.dtype, device)
                for x in graph.inputs
            ]
            results = self._compiled(inputs, stop - start)
            parts.append(
                [y if fit else np.asarray(y) for y, fit in zip(results, fits, strict=True)]
            )
        if len(parts) == 1:
            return parts[0]
        return [
            (xp.concat if fit else np.concatenate)(pieces, batching.axis(y))
            for y, fit, *pieces in zip(graph.outputs, fits, *parts, strict=True)
        ]


def _forward(
    graph: Graph, batching: Batching, constants: Constants, batches: Sequence[Tensor], count: int
) -> list[Tensor]:
    stacks = Stacks(constants)
    for x, batch in zip(graph.inputs, batches, strict=True):
        stacks[x] = batching.stacked(x, batch)
    for node in graph.nodes:
        with originating(node.origin):
            stacks[node.outputs[0]] = _result(Call(node, constants, stacks))
    return [
        batching.unstacked(y, xp.broadcast_to(stacks[y], (count, *y.shape))) for y in graph.outputs
    ]


def _result(call: Call) -> Tensor:
    try:
        y = OPERATORS[call.node.operator].function(call, *call.node.inputs)
    except (ArgumentError, ShapeError) as error:  # The feeds fit, so the file is at fault.
        raise ModelError(str(error)) from None
    if y.shape[1:] != call.out.shape:
        raise ModelError(
            f"The result has the shape {y.shape[1:]}, but the file says {call.out.shape}."
        )
    return y
