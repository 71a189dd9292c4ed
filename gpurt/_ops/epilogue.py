"""The host's side of `lib/epilogue.glsl`: what happens to sums before they are stored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gpurt._core.spec import Shape, Spec
from gpurt._ops.copying import packed, reshaped
from gpurt._ops.plan import Op, Operand, Plan

MOST_ADDENDS = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Fusible(Op):
    """A product of two float operands. It takes addends after them, and an `activation`.

    `most_addends(caps, output, a, b, **attributes)` takes operands. `filter_shape(b)` is for a
    convolution: the shape in which one value for each output channel broadcasts to its weight.
    """

    most_addends: Callable[..., int] = lambda *_operands, **_attributes: MOST_ADDENDS
    filter_shape: Callable[[Spec], Shape] | None = None


class Epilogue(NamedTuple):
    """y = activation(sums + addends), with y and the addends viewed as [batch, row, column]."""

    y: Operand
    addends: Sequence[Operand] = ()
    activation: str | None = None

    @property
    def macros(self) -> tuple[str | None, ...]:
        return (None, "BIAS", "BIAS_RESIDUAL")[len(self.addends)], self.activation

    @property
    def constants(self) -> dict[str, Any]:
        return {"Y_ALIGNED": all(x.spec.has_vectors(4) for x in (self.y, *self.addends))}

    @property
    def octet_constants(self) -> dict[str, Any]:
        """What `lib/gemm_sums.glsl` takes besides."""
        return {
            "Y_IN_OCTETS": all(x.spec.has_vectors(8) for x in (self.y, *self.addends)),
            "BIAS_PER_COLUMN": all(x.spec.strides[1] == 0 for x in self.addends[:1]),
        }

    @property
    def push(self) -> dict[str, Any]:
        _, rows, columns = self.y.spec.shape
        bias, residual, *_ = [*map(view_of, self.addends), (0, 0, 0), (0, 0, 0)]
        return {
            "rows": rows,
            "columns": columns,
            "y_view": view_of(self.y),
            "bias_view": bias,
            "residual_view": residual,
        }


def view_of(x: Operand) -> Shape:
    """The offset and the first two strides."""
    return x.spec.offset, *x.spec.strides[:2]


def with_adjacent_columns(plan: Plan, addend: Operand, shape: Shape) -> Operand:
    """An addend, already broadcast to the output, as `shape` with a last stride of 1."""
    addend = reshaped(plan, addend, shape)
    if addend.spec.strides[-1] == 1 or shape[-1] == 1:
        return addend
    # Only the distinct lines are copied.
    distinct = (n if s else 1 for n, s in zip(shape[:-1], addend.spec.strides, strict=False))
    copy = packed(plan, addend.view(addend.spec._replace(shape=(*distinct, shape[-1]))))
    return copy.view(copy.spec.broadcast(shape))
