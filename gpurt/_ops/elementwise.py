"""Elementwise ops, copies and casts: all are `elementwise/map.comp` over broadcast views."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from gpurt._core.dtypes import DType, require_float
from gpurt._core.shapes import broadcast_shapes
from gpurt._core.spec import Shape, Spec, ceil_div, dense, merge_axes, round_up
from gpurt._ops.plan import Op, Operand, Plan, precision_macro

_MAX_RANK = 5  # As in the shader.
_ADJACENT, _REPEATED, _SCATTERED = range(3)
_WORD = np.dtype("uint32")


def _infer(name: str, *inputs: Spec) -> Spec:
    for spec in inputs:
        require_float(name, spec.dtype)
    shape = broadcast_shapes(name, *(spec.shape for spec in inputs))
    # The result keeps the largest input's order in memory. Among equals a permuted one wins, so
    # that a convolution's channels-last output stays so, and can take the op in.
    largest = max(inputs, key=lambda spec: (spec.size, spec.memory_order()))
    return dense(shape, inputs[0].dtype, largest.broadcast(shape).memory_order())


def _lower(macro: str, plan: Plan, out: Operand, *inputs: Operand) -> None:
    _map(plan, (macro, precision_macro(inputs[0].spec.dtype)), out, inputs)


def _define(name: str, macro: str) -> Op:
    return Op(name, partial(_infer, name), partial(_lower, macro))


ADD = _define("add", "ADD")
SUBTRACT = _define("subtract", "SUB")
MULTIPLY = _define("multiply", "MUL")
DIVIDE = _define("divide", "DIV")
POW = _define("pow", "POW")
MAXIMUM = _define("maximum", "VMAX")
MINIMUM = _define("minimum", "VMIN")
NEGATIVE = _define("negative", "NEG")
ABS = _define("abs", "ABS")
SQRT = _define("sqrt", "SQRT")
EXP = _define("exp", "EXP")
LOG = _define("log", "LOG")
RELU = _define("relu", "RELU")
# x * scale and x * scale + shift, with a float32 scale and shift whatever x is.
SCALE = _define("scale", "SCALE")
SCALE_SHIFT = _define("scale_shift", "SCALE_SHIFT")


def _infer_copy(x: Spec, *, dtype: DType, order: Shape | None) -> Spec:
    return dense(x.shape, dtype, order)


def copy_into(plan: Plan, out: Operand, x: Operand, **_layout: object) -> None:
    """Broadcasts `x` into `out`. Their dtypes are the same, or both floats."""
    if out.spec.dtype != x.spec.dtype:
        _lower("CAST", plan, out, x)
        return
    if x.spec.dtype.itemsize == 8:
        out, x = _as_word_pairs(out), _as_word_pairs(x)
    _map(plan, (f"BITS{8 * x.spec.dtype.itemsize}",), out, (x,))


COPY = Op("copy", _infer_copy, copy_into)


def packed(plan: Plan, x: Operand, width: int = 1) -> Operand:
    """A row-major copy, with zeros that pad its last axis to a multiple of `width`."""
    *outer, last = x.spec.shape
    out = plan.temporary(dense((*outer, round_up(last, width)), x.spec.dtype))
    if last % width == 0:
        if out.spec.size:
            copy_into(plan, out, x)
    else:
        # The last axis stays apart from the rest, as the shader pads along it.
        lines = merge_axes([o.spec.permute(range(len(outer))) for o in (out, x)])
        specs = [
            Spec(
                (*s.shape, out.spec.shape[-1]), (*s.strides, o.spec.strides[-1]), s.offset, s.dtype
            )
            for s, o in zip(lines, (out, x), strict=True)
        ]
        _dispatch(plan, ("PAD", precision_macro(x.spec.dtype)), (out, x), specs, unpadded=last)
    return out


def reshaped(plan: Plan, x: Operand, shape: Shape) -> Operand:
    """A view of `x` where its strides allow, else of a copy."""
    if spec := x.spec.reshape(shape):
        return x.view(spec)
    return packed(plan, x).view(dense(shape, x.spec.dtype))


def _as_word_pairs(x: Operand) -> Operand:
    shape, strides, offset, _ = x.spec
    return x.view(Spec((*shape, 2), (*(2 * stride for stride in strides), 1), 2 * offset, _WORD))


def _map(plan: Plan, macros: Sequence[str], out: Operand, inputs: Sequence[Operand]) -> None:
    operands, order = (out, *inputs), out.spec.memory_order()
    specs = merge_axes([o.spec.broadcast(out.spec.shape).permute(order) for o in operands])
    _dispatch(plan, macros, operands, specs)


def _dispatch(
    plan: Plan,
    macros: Sequence[str],
    operands: Sequence[Operand],
    specs: Sequence[Spec],
    unpadded: int | None = None,
) -> None:
    for part in _within_rank(specs):
        shape, count = part[0].shape, part[0].size
        spare = (0,) * (_MAX_RANK - len(shape))
        accesses = [_access(spec) for spec in part]
        push = {
            "count": count,
            "sizes": shape[:0:-1] + spare,
            "offsets": [spec.offset for spec in part],
            "strides": [spec.strides[::-1] + spare for spec in part],
        }
        if unpadded is not None:
            push["unpadded"], accesses[1] = unpadded, _SCATTERED
        # More work for each invocation pays only once the device is full.
        quads_each = 2 if count > 8192 * plan.caps.compute_units else 1
        plan.dispatch(
            "elementwise/map.comp",
            macros,
            operands,
            workgroups=ceil_div(count, 4 * quads_each * plan.threads),
            constants={
                "RANK": len(shape),
                "QUADS_EACH": quads_each,
                "Y_ACCESS": accesses[0],
                **{f"X{index}_ACCESS": access for index, access in enumerate(accesses[1:])},
            },
            push=push,
        )


def _within_rank(specs: Sequence[Spec]) -> Iterator[list[Spec]]:
    """Splits views of too many axes along the shortest ones, other than the last."""
    shape = specs[0].shape
    looped = sorted(range(len(shape) - 1), key=shape.__getitem__)[: max(len(shape) - _MAX_RANK, 0)]
    kept = [axis for axis in range(len(shape)) if axis not in looped]
    for index in product(*(range(shape[axis]) for axis in looped)):
        yield [
            spec.permute(kept)._replace(
                offset=spec.offset
                + sum(at * spec.strides[axis] for at, axis in zip(index, looped, strict=True))
            )
            for spec in specs
        ]


def _access(spec: Spec) -> int:
    if spec.has_vectors(4) or (spec.is_contiguous and spec.offset % 4 == 0):
        return _ADJACENT
    if spec.strides[-1] == 0 and (spec.ndim == 1 or spec.shape[-1] % 4 == 0):
        return _REPEATED
    return _SCATTERED
