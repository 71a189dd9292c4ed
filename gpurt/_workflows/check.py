"""Compares a model's outputs with a CPU reference's, and finds the node where they part."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto

from gpurt._api.hardware import Device
from gpurt._core.errors import Error, OutOfMemoryError
from gpurt._onnx.ordering import reads
from gpurt._session import InferenceSession
from gpurt._workflows.array_files import Array, Value
from gpurt._workflows.comparison import Comparison, compare, compare_all
from gpurt._workflows.external_data import embed_all
from gpurt._workflows.graphs import ancestors, excerpt, nested
from gpurt._workflows.randomness import random_nodes
from gpurt._workflows.reference import Reference

# Shares of a tensor's largest magnitude.
_FLOAT32_TOLERANCE, _FLOAT16_TOLERANCE = 1e-3, 2e-2
_GRAVE = 0.1  # An error that is this share of the outputs' is enough to explain it.
_LARGEST_FLOAT16 = 65_504
_FIRST_BATCH = 128  # Nodes whose outputs are fetched at once, until their sizes are known.
_BATCH_BYTES = 256 << 20
# A mask's "minus infinity", and what stands for it in float16.
_MASKED, _MASKED_IN_FLOAT16 = -1e8, -1e4
# A sum can cancel to rounding noise, as the mean of what is centred does. So its error counts
# against at least this share of its terms' size.
_SUMS, _LEAST_SUM = {"GlobalAveragePool", "ReduceMean", "ReduceSum"}, 1e-2


class Culprit(NamedTuple):
    node: NodeProto
    output: str
    comparison: Comparison
    only_when_fused: bool = False
    overflows: bool = False  # The right values are beyond float16's range.


@dataclass
class Check:
    """Runs parts of a model on both sides. Making one runs the reference if nodes are random."""

    model: ModelProto
    file: Path
    feeds: Mapping[str, Value]
    device: Device
    precision: str
    tolerance: float

    def __post_init__(self) -> None:
        self.reference = Reference(self.file)
        # No two runtimes draw alike, so both sides are fed the reference's draws.
        self.random_nodes = random_nodes(self.model, self.feeds)
        drawn = list(_outputs(self.random_nodes))
        self._draws = self._on_cpu(drawn, self.feeds) if drawn else {}
        self._known = {**self.feeds, **self._draws}

    def compare_outputs(self, outputs: Mapping[str, Value]) -> dict[str, Comparison]:
        """Given the device's. Those that a random node itself gives are left out."""
        names = [name for name in outputs if name not in self._draws]
        if not names:
            return {}
        want = self._on_cpu(names, self._known)
        try:
            got = self._on_device(names) if self._draws else outputs
        except OutOfMemoryError:
            raise
        except Error as error:  # The draws do not fit a shape that depends on a wrong value.
            return dict.fromkeys(names, _failure(error))
        return {name: _compare(got[name], want[name], self.tolerance) for name in names}

    def culprits(self, differing: Mapping[str, Comparison]) -> list[Culprit]:
        """The first node that differs, on the way to these outputs; none if only fused ones do.

        If its error is too slight to explain theirs, the first with a grave one follows it.
        """
        grave = _GRAVE * max(each.largest_error for each in differing.values())
        differences = self._differences(differing.keys())
        first = next(differences, None)
        if first is None or first.comparison.largest_error >= grave:
            return [first] if first else []
        graver = (each for each in differences if each.comparison.largest_error >= grave)
        return [first, *islice(graver, 1)]

    def _differences(self, differing: Collection[str]) -> Iterator[Culprit]:
        """In the graph's order. Values are fetched in batches, to bound the memory they take."""
        nodes = ancestors(self.model.graph, differing, self._known)
        nodes = [node for node in nodes if node.op_type != "Constant"]
        makers = {name: node for node in nodes for name in node.output if name}
        used = {*differing, *(name for node in nodes for name in reads(node))} & makers.keys()
        start, count = 0, _FIRST_BATCH
        while batch := nodes[start : start + count]:
            own = [name for name in _outputs(batch) if name in used]
            # These agreed in their own batches, but now the nodes before them are free to fuse.
            earlier = sorted({name for node in batch for name in reads(node)} & used - set(own))
            want = self._on_cpu(earlier + own, self._known)
            nbytes = sum(map(_nbytes, want.values()))
            if nbytes > _BATCH_BYTES and len(batch) > 1:
                count = max(1, len(batch) * _BATCH_BYTES // (2 * nbytes))
                continue
            try:
                got = self._on_device(earlier + own)
            except Error as error:  # A node may choke on a wrong value, which would hide it.
                if len(batch) == 1:
                    yield Culprit(batch[0], own[0], _failure(error))
                    return
                count = len(batch) // 2
                continue
            values = self._known | want
            for name in want:
                tolerance = self.tolerance * _slack(makers[name], values)
                found = _compare(*_unmasked(got[name], want[name]), tolerance)
                if found.fault:
                    overflows = self.precision == "float16" and _peak(want[name]) > _LARGEST_FLOAT16
                    yield Culprit(makers[name], name, found, name in earlier, overflows)
            start += count
            count *= 2 if 2 * nbytes < _BATCH_BYTES else 1

    def _on_cpu(self, names: Sequence[str], known: Mapping[str, Value]) -> dict[str, Value]:
        results = self.reference.run(*excerpt(self.model, names, known))
        return dict(zip(names, results, strict=True))

    def _on_device(self, names: Sequence[str]) -> dict[str, Value]:
        part, feeds = excerpt(self.model, names, self._known)
        embed_all(part, self.file)
        session = InferenceSession(part, device=self.device, precision=self.precision)
        return dict(zip(names, session.run(None, feeds), strict=True))


def default_tolerance(model: ModelProto, precision: str) -> float:
    """A model that has float16 tensors of its own is no more exact than one that is run so."""
    graph = model.graph
    nodes = [inner for node in graph.node for inner in nested(node)]
    types = {each.type.tensor_type.elem_type for each in (*graph.input, *graph.output)}
    types |= {each.data_type for each in graph.initializer}
    types |= {each.i for node in nodes for each in node.attribute if each.name == "to"}
    is_half = precision == "float16" or TensorProto.FLOAT16 in types
    return _FLOAT16_TOLERANCE if is_half else _FLOAT32_TOLERANCE


def _outputs(nodes: Sequence[NodeProto]) -> Iterator[str]:
    return (name for node in nodes for name in node.output if name)


def _compare(got: Value, want: Value, tolerance: float) -> Comparison:
    if isinstance(got, np.ndarray) and isinstance(want, np.ndarray):
        return compare(got, want, tolerance)
    return compare_all(_arrays(got), _arrays(want), tolerance)


def _failure(error: Error) -> Comparison:
    return Comparison(inf, f"it cannot be computed: {error}")


def _arrays(value: Value) -> list[Array]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _nbytes(value: Value) -> int:
    return sum(array.nbytes for array in _arrays(value))


def _peak(value: Value) -> float:
    """The largest finite magnitude among its floats."""
    floats = (x[np.isfinite(x)] for x in _arrays(value) if x.dtype.kind == "f")
    return max((float(np.abs(x).max(initial=0)) for x in floats), default=0)


def _slack(node: NodeProto, values: Mapping[str, Value]) -> float:
    if node.op_type not in _SUMS:
        return 1
    terms, sums = (_peak(values.get(name)) for name in (node.input[0], node.output[0]))
    return max(1, _LEAST_SUM * terms / (sums or 1))


def _unmasked(got: Value, want: Value) -> tuple[Value, Value]:
    """Zeroes what both sides mask out, whose size means nothing and would dwarf all else."""
    if not (isinstance(got, np.ndarray) and isinstance(want, np.ndarray)):
        return got, want
    if got.shape != want.shape or not got.dtype == want.dtype == np.float32:
        return got, want
    masked = (want <= _MASKED) & (got <= _MASKED_IN_FLOAT16)
    return np.where(masked, 0, got), np.where(masked, 0, want)
