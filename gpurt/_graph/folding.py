"""Folds a norm or a factor into the weights of a product, unless those would leave their range."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpurt._core.dtypes import float16
from gpurt._core.spec import Shape
from gpurt._graph.nodes import Graph, Node, Use, Value, derived_constants
from gpurt._ops.convolution.peaks import PEAKS, peaks_in
from gpurt._ops.copying import COPY
from gpurt._ops.elementwise import MULTIPLY, SCALE, SCALE_SHIFT
from gpurt._ops.epilogue import Fusible
from gpurt._ops.plan import Op
from gpurt._ops.program import prepare
from gpurt._runtime.context import Context
from gpurt._runtime.storage import Storage, allocate, region_of

# Halves below 2^-14 have fewer digits, so a layer's largest weight must stay well above that.
_FAINTEST_LAYER = 2.0**-10


class _Check(NamedTuple):
    """Each of its equal `lines` must be finite, and reach the `least` magnitude somewhere."""

    use: Use
    lines: int = 1
    least: float = 0


class Folds:
    """A fold is made on trust, and checked with all the others once they have run."""

    def __init__(self, graph: Graph) -> None:
        self._derived = derived_constants(graph.nodes, graph.mutated)
        # A fold goes by the output that it gives.
        self._unchecked: dict[Value, list[_Check]] = {}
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
            bias = _node(conv, SCALE_SHIFT, addends[0], scale, shift)
        else:
            bias = _node(conv, COPY, shift, dtype=out.dtype, order=None)
        # Trained norms have dead channels, so in float16 only the whole layer is held to a size.
        check = _Check(_in_lines(scaled, ()), least=_FAINTEST_LAYER)
        return self._with(conv, [scaled, bias], check if out.dtype == float16 else None)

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
        scaled = _node(product, MULTIPLY, weight, by_filter := _by_filter(product, factor))
        biases = [_node(product, MULTIPLY, x, factor) for x in addends]
        # Beside a normal number, a subnormal one's error is no more than that of a rounding.
        least = float(np.finfo(out.dtype).smallest_normal)
        check = _Check(_in_lines(scaled, by_filter.spec.shape), shape[0], least)
        return self._with(product, [scaled, *biases], check)

    def _with(
        self, product: Node, parameters: list[Node], check: _Check | None
    ) -> list[Node] | None:
        """The nodes that make a new weight and bias, and the product of those."""
        out, made = product.outputs[0].value, [node.outputs[0] for node in parameters]
        is_constant = all(self.are_constant(node.inputs) for node in parameters)
        if is_constant:
            self._derived.update(use.value for use in made)
        if check:
            if out in self._refused or not is_constant:
                return None
            self._unchecked[out] = [check, *(_Check(_in_lines(x, ())) for x in parameters[1:])]
        return [*parameters, product._replace(inputs=(product.inputs[0], *made))]

    def are_constant(self, uses: Iterable[Use]) -> bool:
        return all(value.is_constant or value in self._derived for value, _ in uses)

    @property
    def to_check(self) -> set[Value]:
        return {check.use.value for checks in self._unchecked.values() for check in checks}

    def check(self, context: Context, computed: Mapping[Value, Storage]) -> bool:
        """Whether all lie within the range of their dtype. Those that may not are refused."""
        folds, self._unchecked = self._unchecked, {}
        checks = [x for each in folds.values() for x in each if x.use.value in computed]
        passed = _passed(context, checks, computed) if checks else set()
        failed = {name for name, each in folds.items() if not passed.issuperset(each)}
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


def _in_lines(node: Node, by_filter: Shape) -> Use:
    """Its output, with the axes first along which a scale of that shape varies."""
    value, spec = node.outputs[0]
    sizes = (1,) * (spec.ndim - len(by_filter)) + by_filter
    return Use(value, spec.permute(sorted(spec.memory_order(), key=lambda at: sizes[at] == 1)))


def _passed(
    context: Context, checks: list[_Check], computed: Mapping[Value, Storage]
) -> set[_Check]:
    specs, lines = [x.use.spec for x in checks], tuple(x.lines for x in checks)
    spec = PEAKS.infer(*specs, lines=lines)
    out = allocate(context, spec.nbytes)
    regions = [region_of(storage) for storage in (out, *(computed[x.use.value] for x in checks))]
    prepare(context, PEAKS, (spec, *specs), (("lines", lines),)).run(context, regions)
    words: NDArray[Any] = np.empty(spec.size, spec.dtype)
    context.stream.download([(regions[0], words.view(np.uint8))])
    return {
        check
        for check, peaks in zip(checks, peaks_in(words, specs, lines), strict=True)
        if np.isfinite(peaks).all() and peaks.min() >= check.least
    }


def _node(product: Node, op: Op, *inputs: Use, **attributes: Any) -> Node:
    spec = op.infer(*(use.spec for use in inputs), **attributes)
    return Node(
        op, (Use(Value(spec.nbytes), spec),), inputs, tuple(attributes.items()), product.origin
    )
