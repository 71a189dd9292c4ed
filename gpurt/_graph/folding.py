"""Folds a norm or a factor into the weights of a product, unless float16 could not hold those."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt._core.dtypes import float16
from gpurt._graph.nodes import Graph, Node, Use, Value, derived_constants
from gpurt._ops.convolution.peaks import PEAKS, peak_count
from gpurt._ops.copying import COPY
from gpurt._ops.elementwise import MULTIPLY, SCALE, SCALE_SHIFT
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
        self._derived = derived_constants(graph.nodes, graph.mutated)
        # A fold goes by the output that it gives. It has a new weight, and perhaps a bias.
        self._unchecked: dict[Value, list[Use]] = {}
        self._refused: set[Value] = set()

    def fold_norm(self, conv: Node, scale: Use, shift: Use) -> list[Node] | None:
        """(conv(x, w) + b) * scale + shift is conv(x, w * scale) + (b * scale + shift).

        The new nodes run once, at capture, if what they read is constant.
        """
        assert isinstance(conv.op, Fusible)
        (_, weight, *addends), out = conv.inputs, conv.outputs[0].spec
        if not conv.op.filter_shape or len(addends) > 1:
            return None
        per_filter = (out.shape[1], *[1] * (out.ndim - 2))
        if any(use.spec.shape != per_filter for use in (scale, shift, *addends)):
            return None
        scaled = _node(conv, SCALE, weight, _by_filter(conv, scale))
        if addends:
            return self._with(conv, scaled, _node(conv, SCALE_SHIFT, addends[0], scale, shift))
        return self._with(conv, scaled, _node(conv, COPY, shift, dtype=out.dtype, order=None))

    def fold_factor(self, product: Node, factor: Use) -> list[Node] | None:
        """Likewise for a constant that has one value for each filter, or each column."""
        assert isinstance(product.op, Fusible)
        (_, weight, *addends), out = product.inputs, product.outputs[0].spec
        if out.is_image or not self.are_constant([factor, weight, *addends]):
            return None
        axis = 1 - out.ndim if product.op.filter_shape else -1
        shape = factor.spec.shape
        if len(shape) != -axis or not shape[0] == factor.spec.size > 1 or len(addends) > 1:
            return None
        scaled = _node(product, MULTIPLY, weight, _by_filter(product, factor))
        return self._with(product, scaled, *(_node(product, MULTIPLY, x, factor) for x in addends))

    def _with(self, product: Node, *parameters: Node) -> list[Node] | None:
        """The nodes that make a new weight and bias, and the product of those."""
        out, made = product.outputs[0], [node.outputs[0] for node in parameters]
        is_constant = all(self.are_constant(node.inputs) for node in parameters)
        if is_constant:
            self._derived.update(use.value for use in made)
        if out.spec.dtype == float16:
            if out.value in self._refused or not is_constant:
                return None
            self._unchecked[out.value] = made
        return [*parameters, product._replace(inputs=(product.inputs[0], *made))]

    def are_constant(self, uses: Iterable[Use]) -> bool:
        return all(value.is_constant or value in self._derived for value, _ in uses)

    @property
    def to_check(self) -> set[Value]:
        return {use.value for made in self._unchecked.values() for use in made}

    def check(self, context: Context, computed: Mapping[Value, Storage]) -> bool:
        """Whether all lie within the range of float16. Those that may not are refused hereafter."""
        folds, self._unchecked = self._unchecked, {}
        uses = [use for made in folds.values() for use in made if use.value in computed]
        peaks = _peaks(context, uses, computed) if uses else {}
        failed = {
            name
            for name, (weight, *biases) in folds.items()
            if not _FAINTEST_LAYER <= peaks.get(weight, np.inf) < np.inf
            or not all(peaks.get(bias, np.inf) < np.inf for bias in biases)
        }
        self._refused |= failed
        return not failed


def _by_filter(product: Node, scale: Use) -> Use:
    """One value for each filter or column, as it broadcasts to the weight."""
    assert isinstance(product.op, Fusible)
    if not product.op.filter_shape:
        return scale
    spec = scale.spec.reshape(product.op.filter_shape(product.inputs[1].spec))
    assert spec  # One axis can always be split.
    return Use(scale.value, spec)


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


def _node(product: Node, op: Op, *inputs: Use, **attributes: Any) -> Node:
    spec = op.infer(*(use.spec for use in inputs), **attributes)
    return Node(
        op, (Use(Value(spec.nbytes), spec),), inputs, tuple(attributes.items()), product.origin
    )
