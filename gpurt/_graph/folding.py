"""Folds a norm into the weights of a convolution, unless float16 could not hold those."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt._core.dtypes import float16
from gpurt._graph.nodes import Graph, Node, Use, Value
from gpurt._ops.convolution.peaks import PEAKS, peak_count
from gpurt._ops.copying import COPY
from gpurt._ops.elementwise import SCALE, SCALE_SHIFT
from gpurt._ops.epilogue import Fusible
from gpurt._ops.plan import Op
from gpurt._ops.program import prepare
from gpurt._runtime.context import Context
from gpurt._runtime.storage import Storage, allocate, region_of

# Halves below 2^-14 have fewer digits, so a layer's largest weight must stay well above that.
_FAINTEST_LAYER = 2.0**-10


class Folds:
    """A fold in float16 is made on trust, and checked with all the others once they have run."""

    def __init__(self, graph: Graph) -> None:
        self._mutated = graph.mutated
        self._constant: set[Value] = set()
        # Folds go by the output of their norm.
        self._unchecked: dict[Value, tuple[Use, Use]] = {}
        self._refused: set[Value] = set()
        for node in graph.nodes:
            self._note(node)

    def fold(self, conv: Node, scale: Use, shift: Use) -> list[Node] | None:
        """(conv(x, w) + b) * scale + shift is conv(x, w * scale) + (b * scale + shift).

        The new nodes run once, at capture, if what they read is constant.
        """
        assert isinstance(conv.op, Fusible)
        (x, weight, *addends), out = conv.inputs, conv.outputs[0].spec
        if not conv.op.filter_shape or len(addends) > 1:
            return None
        per_filter = (out.shape[1], *[1] * (out.ndim - 2))
        if any(use.spec.shape != per_filter for use in (scale, shift, *addends)):
            return None
        by_filter = scale.spec.reshape(conv.op.filter_shape(weight.spec))
        assert by_filter  # One axis can always be split.
        scaled = _node(conv, SCALE, weight, Use(scale.value, by_filter))
        if addends:
            bias = _node(conv, SCALE_SHIFT, addends[0], scale, shift)
        else:
            bias = _node(conv, COPY, shift, dtype=out.dtype, order=None)
        if out.dtype == float16:
            name = conv.outputs[0].value
            if name in self._refused or not (self._note(scaled) and self._note(bias)):
                return None
            self._unchecked[name] = scaled.outputs[0], bias.outputs[0]
        return [scaled, bias, conv._replace(inputs=(x, *scaled.outputs, *bias.outputs))]

    @property
    def to_check(self) -> set[Value]:
        return {use.value for pair in self._unchecked.values() for use in pair}

    def check(self, context: Context, computed: Mapping[Value, Storage]) -> bool:
        """Whether all lie within the range of float16. Those that may not are refused hereafter."""
        folds, self._unchecked = self._unchecked, {}
        uses = [use for pair in folds.values() for use in pair if use.value in computed]
        peaks = _peaks(context, uses, computed) if uses else {}
        failed = {
            name
            for name, (weight, bias) in folds.items()
            if not _FAINTEST_LAYER <= peaks.get(weight, np.inf) < np.inf
            or not peaks.get(bias, np.inf) < np.inf
        }
        self._refused |= failed
        return not failed

    def _note(self, node: Node) -> bool:
        """Takes in a node that comes after those it reads, and tells if its output is constant."""
        known = (use.value.is_constant or use.value in self._constant for use in node.inputs)
        if not (isinstance(node.op, Op) and node.inputs and all(known)):
            return False
        if node.outputs[0].value in self._mutated:
            return False
        self._constant.add(node.outputs[0].value)
        return True


def _peaks(
    context: Context, uses: list[Use], computed: Mapping[Value, Storage]
) -> dict[Use, float]:
    specs = [use.spec for use in uses]
    spec = PEAKS.infer(*specs)
    out = allocate(context, spec.nbytes)
    regions = [region_of(storage) for storage in (out, *(computed[use.value] for use in uses))]
    prepare(context, PEAKS, (spec, *specs), ()).run(context, regions)
    words: NDArray[Any] = np.empty(spec.size, spec.dtype)
    context.stream.download([(regions[0], words.view(np.uint8))])
    bits = np.maximum.reduceat(words, np.cumsum([0, *map(peak_count, specs[:-1])]))
    return dict(zip(uses, bits.astype(np.uint16).view(float16).tolist(), strict=True))


def _node(conv: Node, op: Op, *inputs: Use, **attributes: Any) -> Node:
    spec = op.infer(*(use.spec for use in inputs), **attributes)
    return Node(
        op, (Use(Value(spec.nbytes), spec),), inputs, tuple(attributes.items()), conv.origin
    )
