"""Seeded values for the inputs of a TFLite model that a user leaves out."""

from collections.abc import Mapping

import numpy as np

from gpurt._core.errors import ArgumentError
from gpurt._core.spec import Shape
from gpurt._tflite.batches import BATCH, Batching
from gpurt._tflite.graph import Graph, Value
from gpurt._workflows import array_files
from gpurt._workflows.feeds import MadeUp, require_symbols


def make_feeds(
    graph: Graph, given: Mapping[str, array_files.Value], sizes: Mapping[str, int], seed: int
) -> dict[str, MadeUp]:
    """The batch's size comes from the `given` inputs, else from `sizes`, else is 1."""
    batching = Batching(graph)
    require_symbols(sizes, [BATCH] if batching.is_possible else [])
    count = sizes.get(BATCH, 1)
    for x in graph.inputs:
        shape = getattr(given.get(x.name), "shape", ())
        if batching.is_possible and len(shape) == len(x.shape):
            count = shape[batching.axis(x)]
    made = {}
    for at, x in enumerate(graph.inputs):
        if x.name not in given:
            shape, rng = batching.shape(x, count), np.random.default_rng([seed, at])
            try:
                made[x.name] = _drawn(graph, x, shape, rng)
            except (MemoryError, ValueError) as error:
                raise ArgumentError(
                    f"cannot make input {x.name!r} of shape {shape}: {error}"
                ) from None
    return made


def _drawn(graph: Graph, x: Value, shape: Shape, rng: np.random.Generator) -> MadeUp:
    """Integers span their type, and floats the range that they are quantized to."""
    if x.type != "float32":
        low, high = (0, 1) if x.type == "bool" else _limits(x)
        values = rng.integers(low, high, shape, x.dtype, endpoint=True)
        return MadeUp(np.asarray(values), f"random in [{low}, {high}]")
    readers = [n.outputs[0] for n in graph.nodes if n.operator == "QUANTIZE" and x in n.inputs]
    least, most = 0.0, 1.0
    for y in readers[:1]:
        least, most = (y.scale * (end - y.zero_point) for end in _limits(y))
    reals = np.asarray(rng.uniform(least, most, shape), x.dtype)
    return MadeUp(reals, f"random in [{least:.4g}, {most:.4g})")


def _limits(x: Value) -> tuple[int, int]:
    return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
