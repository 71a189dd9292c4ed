"""Sums of products over named axes: `einsum`, and NumPy's products that are cases of it."""

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from math import prod
from typing import Any, NamedTuple

from numpy.typing import DTypeLike

from gpurt._api import arithmetic, statistics
from gpurt._api.linear_algebra import matmul
from gpurt._api.manipulation import permute_dims, reshape
from gpurt._api.operands import converted, unified, unified_as_arrays
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DType, as_dtype, float16, float32
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import as_axes, as_axis, broadcast_shapes, integer
from gpurt._core.spec import Shape
from gpurt._core.subscripts import Label, Labels, parse, parse_sublists

__all__ = ["dot", "einsum", "inner", "kron", "outer", "tensordot", "vecdot"]


def einsum(*operands: Any, dtype: DTypeLike | None = None, optimize: object = True) -> Tensor:
    """NumPy's `einsum`. Whatever `optimize` says, operands are paired off in a greedy order."""
    if operands and isinstance(operands[0], str):
        subscripts, given = parse(operands[0]), operands[1:]
    else:
        subscripts, given = parse_sublists(operands)
    tensors = unified("einsum", *given) if given else ()
    inputs, output = subscripts.expand([x.shape for x in tensors])
    if dtype is not None:
        tensors = tuple(converted("einsum", x, as_dtype("einsum", dtype)) for x in tensors)
    return _contract(tensors, inputs, output)


def tensordot(x1: Tensor, x2: Tensor, /, axes: int | Sequence[int | Sequence[int]] = 2) -> Tensor:
    """Sums over the last `axes` axes of `x1` and the first of `x2`, or over two lists of axes."""
    a, b = unified("tensordot", x1, x2)
    if isinstance(axes, Sequence) and len(axes) == 2:
        return _over_axes("tensordot", a, b, axes[0], axes[1])
    if isinstance(axes, Sequence) or integer("tensordot", "axes", axes) < 0:
        raise ArgumentError(
            f"tensordot: axes is a count, or the axes of x1 and those of x2, but got {axes!r}."
        )
    if axes > min(a.ndim, b.ndim):
        raise ShapeError(f"tensordot: cannot sum {axes} axes of shapes {a.shape} and {b.shape}.")
    return _over_axes("tensordot", a, b, range(-axes, 0), range(axes))


def dot(a: Tensor, b: Tensor) -> Tensor:
    """Sums over the last axis of `a` and the second to last of `b`, or its only one."""
    a, b = unified_as_arrays("dot", a, b)
    return _over_axes("dot", a, b, -1, max(b.ndim - 2, 0)) if a.ndim and b.ndim else a * b


def inner(a: Tensor, b: Tensor, /) -> Tensor:
    """Sums over the last axis of each."""
    a, b = unified_as_arrays("inner", a, b)
    return _over_axes("inner", a, b, -1, -1) if a.ndim and b.ndim else a * b


def outer(a: Tensor, b: Tensor) -> Tensor:
    """Every element of `a` times every element of `b`, as a matrix."""
    a, b = unified_as_arrays("outer", a, b)
    return reshape(a, (a.size, 1)) * reshape(b, b.size)


def kron(a: Tensor, b: Tensor) -> Tensor:
    """Blocks of `b`, each scaled by an element of `a`."""
    a, b = unified_as_arrays("kron", a, b)
    ndim = max(a.ndim, b.ndim)
    left, right = ((1,) * (ndim - x.ndim) + x.shape for x in (a, b))
    a = reshape(a, tuple(n for size in left for n in (size, 1)))
    b = reshape(b, tuple(n for size in right for n in (1, size)))
    return reshape(a * b, tuple(m * n for m, n in zip(left, right, strict=True)))


def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """Dot products along `axis` of each. The other axes broadcast."""
    a, b = unified("vecdot", x1, x2)
    inputs, shapes = [], []
    for x in (a, b):
        at = as_axis("vecdot", axis, x.ndim)
        rest = range(1 - x.ndim, 0)
        inputs.append((*rest[:at], "summed", *rest[at:]))
        shapes.append(x.shape[:at] + x.shape[at + 1 :])
    _require_equal("vecdot", a, b, (axis,), (axis,))
    return _contract((a, b), inputs, tuple(range(-len(broadcast_shapes("vecdot", *shapes)), 0)))


def _over_axes(op: str, a: Tensor, b: Tensor, a_axes: object, b_axes: object) -> Tensor:
    left, right = as_axes(op, a_axes, a.ndim), as_axes(op, b_axes, b.ndim)
    _require_equal(op, a, b, left, right)
    a_labels = tuple(range(a.ndim))
    b_labels = tuple(left[right.index(at)] if at in right else a.ndim + at for at in range(b.ndim))
    output = tuple(label for label in (*a_labels, *b_labels) if label not in left)
    return _contract((a, b), (a_labels, b_labels), output)


def _require_equal(op: str, a: Tensor, b: Tensor, left: Shape, right: Shape) -> None:
    if [a.shape[axis] for axis in left] != [b.shape[axis] for axis in right]:
        raise ShapeError(
            f"{op}: axes {left} of shape {a.shape} are summed with axes {right} of shape "
            f"{b.shape}, so they must be as many and of equal sizes."
        )


class _Term(NamedTuple):
    """A tensor with a label of its own for each axis."""

    x: Tensor
    labels: Labels

    def grouped(self, *groups: Sequence[Label]) -> Tensor:
        """With one axis for each group of labels. Labels that it lacks count as size 1."""
        sizes = dict(zip(self.labels, self.x.shape, strict=True))
        order = (self.labels.index(label) for group in groups for label in group if label in sizes)
        shape = tuple(prod(sizes.get(label, 1) for label in group) for group in groups)
        return reshape(permute_dims(self.x, tuple(order)), shape)

    def arranged(self, labels: Labels) -> Tensor:
        return self.grouped(*zip(labels))

    def summed(self, kept: Collection[Label]) -> "_Term":
        axes = tuple(at for at, label in enumerate(self.labels) if label not in kept)
        if not axes:
            return self
        total = statistics.sum(self.x, axes, dtype=_wide(self.x.dtype))
        return _Term(total, tuple(label for label in self.labels if label in kept))


def _contract(tensors: Sequence[Tensor], inputs: Sequence[Labels], output: Labels) -> Tensor:
    """The operands have one dtype, and the sizes of a label are equal or 1."""
    dtype = tensors[0].dtype
    terms = list(map(_term, tensors, inputs))
    sizes = {label: n for x, labels in terms for label, n in zip(labels, x.shape, strict=True)}

    def needed(*apart_from: int) -> set[Label]:
        others = (term.labels for at, term in enumerate(terms) if at not in apart_from)
        return set(output).union(*others)

    def volume(labels: Iterable[Label]) -> int:
        return prod(sizes[label] for label in labels)

    def cost(pair: tuple[int, int]) -> tuple[bool, int, int]:
        """Outer products come last. Otherwise, what frees most memory, and then the least work."""
        a, b = (set(terms[at].labels) for at in pair)
        return not a & b, volume((a | b) & needed(*pair)) - volume(a) - volume(b), volume(a | b)

    terms = [term.summed(needed(at)) for at, term in enumerate(terms)]
    if len(terms) > 2:
        terms = list(map(_widened, terms))
    while len(terms) > 1:
        first, second = min(combinations(range(len(terms)), 2), key=cost)
        terms[first] = _product(terms[first], terms[second], needed(first, second), sizes)
        del terms[second]
    return converted("einsum", terms[0].arranged(output), dtype)


def _term(x: Tensor, labels: Labels) -> _Term:
    """A view that takes the diagonals of repeated labels. Axes of size 1 go, and so broadcast."""
    sizes: dict[Label, int] = {}
    strides: dict[Label, int] = {}
    for label, size, stride in zip(labels, x.shape, x._spec.strides, strict=True):
        if size != 1:
            sizes[label], strides[label] = size, strides.get(label, 0) + stride
    spec = x._spec._replace(shape=tuple(sizes.values()), strides=tuple(strides.values()))
    return _Term(Tensor(x._storage, spec), tuple(sizes))


def _product(a: _Term, b: _Term, kept: set[Label], sizes: dict[Label, int]) -> _Term:
    shared = [label for label in a.labels if label in b.labels]
    summed = [label for label in shared if label not in kept]
    batch = [label for label in shared if label in kept]
    rows, columns = ([label for label in x.labels if label not in shared] for x in (a, b))
    if summed and (rows or columns):
        y = matmul(a.grouped(*zip(batch), rows, summed), b.grouped(*zip(batch), summed, columns))
        labels = (*batch, *rows, *columns)
        return _Term(reshape(y, tuple(sizes[label] for label in labels)), labels)
    # A matrix product would spend a whole tile on each dot product of two vectors.
    if summed:
        a, b = _widened(a), _widened(b)
    labels = (*a.labels, *columns)
    return _Term(arithmetic.multiply(a.arranged(labels), b.arranged(labels)), labels).summed(kept)


def _wide(dtype: DType) -> DType:
    """What intermediate results are kept in, since they may pass the range of float16."""
    return float32 if dtype == float16 else dtype


def _widened(term: _Term) -> _Term:
    return term._replace(x=converted("einsum", term.x, _wide(term.x.dtype)))
