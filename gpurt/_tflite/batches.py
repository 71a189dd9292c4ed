"""Between the batches that callers see and the stacks of samples that operators do."""

from collections.abc import Mapping
from typing import Any

from gpurt._core.declarations import Declaration, Dimension
from gpurt._core.errors import ShapeError
from gpurt._core.spec import Shape
from gpurt._tflite.graph import LSTM, Graph, Value

BATCH = "batch"


class Batching:
    """A model takes batches if it was saved with batch 1, in all its inputs.

    Each output is then the samples' results, end to end along its batch axis. That is axis 0, but
    axis 1 on either side of a time-major LSTM. The methods take NumPy's arrays or gpurt's.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._time_major = _time_major(graph)
        self.is_possible = (
            bool(graph.inputs)
            and all(x.shape[self.axis(x) :][:1] == (1,) for x in graph.inputs)
            and all(y.shape for y in graph.outputs)
        )

    def axis(self, x: Value) -> int:
        return int(x in self._time_major)

    def declaration(self, x: Value) -> Declaration:
        shape: list[Dimension] = [*x.shape]
        if self.is_possible:
            shape[self.axis(x)] = BATCH if x.shape[self.axis(x)] == 1 else None
        kind = "float" if x.type == "float32" else x.type
        return Declaration(x.name, f"tensor({kind})", x.dtype, tuple(shape), x.quantization)

    def count(self, feeds: Mapping[str, Any]) -> int:
        """How many samples there are in feeds that fit the declarations."""
        for x in self._graph.inputs:
            if not x.shape and (shape := feeds[x.name].shape):  # To the session, () means any.
                raise ShapeError(f"run: the input {x.name!r} is a scalar, but got shape {shape}.")
        if not self.is_possible:
            return 1
        counts: dict[str, int] = {
            x.name: feeds[x.name].shape[self.axis(x)] for x in self._graph.inputs
        }
        if len({*counts.values()}) > 1:
            raise ShapeError(f"run: the inputs must have one batch size, but have {counts}.")
        return max(counts.values())

    def part(self, x: Value, batch: Any, start: int, stop: int) -> Any:
        if not self.is_possible:
            return batch
        return batch[:, start:stop] if self.axis(x) else batch[start:stop]

    def shape(self, x: Value, count: int) -> Shape:
        return tuple(
            size * count if at == self.axis(x) else size for at, size in enumerate(x.shape)
        )

    def stacked(self, x: Value, batch: Any) -> Any:
        """The samples along a new axis 0."""
        if not self.axis(x):
            return batch.reshape(-1, *x.shape)
        return batch.reshape(x.shape[0], -1, *x.shape[1:]).swapaxes(0, 1)

    def unstacked(self, x: Value, stack: Any) -> Any:
        return (stack.swapaxes(0, 1) if self.axis(x) else stack).reshape(self.shape(x, len(stack)))


def _time_major(graph: Graph) -> set[Value]:
    """Such an LSTM's data and result, and what they are converted from and to."""
    layers = [node for node in graph.nodes if node.operator == LSTM and node.options.time_major]
    found = {x for node in layers for x in (node.inputs[0], *node.outputs)}
    for node in graph.nodes:
        pair = {*node.inputs, *node.outputs}
        if node.operator in ("QUANTIZE", "DEQUANTIZE") and not found.isdisjoint(pair):
            found |= pair
    return {x for x in found if x and len(x.shape) == 3}
