"""The host's side of `lib/sites.glsl`, for padding, resizing, sampling and pooling."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from itertools import groupby
from math import ceil
from typing import Any, TypeVar

from gpurt._core.dtypes import DType
from gpurt._core.errors import UnsupportedError
from gpurt._core.spec import Shape, Spec, ceil_div, dense, image_spec, merge_axes
from gpurt._ops.copying import copied, copy_into
from gpurt._ops.feature_map import as_tensor, convert_into, storage_macro
from gpurt._ops.plan import Operand, Plan, bits_macro, type_macro
from gpurt._ops.window import LONGEST_AXIS
from gpurt._runtime.submissions import UNTILED_SLOWDOWN

T = TypeVar("T")
PIXEL_AXES = (2, 3)  # Those that a kernel works on in an image: always both, and never another.
_MAX_RANK = _ABSENT = 5  # As in the shader.


def resized(op: str, x: Spec, lengths: Mapping[int, int]) -> Spec:
    """The output for new lengths of some axes: an image, or a tensor in the order of `x`."""
    shape = tuple(lengths.get(axis, length) for axis, length in enumerate(x.shape))
    if any(max(x.shape[axis], shape[axis]) > LONGEST_AXIS for axis in lengths):
        raise UnsupportedError(
            f"{op}: works along axes of up to {LONGEST_AXIS:,} elements, but would turn "
            f"{x.shape} into {shape}. Work in smaller parts."
        )
    return image_spec(shape, x.dtype) if x.is_image else dense(shape, x.dtype, x.memory_order())


def xyz(values: Iterable[T], absent: T) -> list[T]:
    """A value for each worked axis, from the tensor's order into the shader's."""
    return [*reversed(list(values)), absent, absent][:3]


def named_xyz(name: str, values: Iterable[int]) -> dict[str, int]:
    return {f"{name}_{axis}": value for axis, value in zip("XYZ", xyz(values, 1), strict=True)}


def fixed_point(value: Fraction, words: int) -> Shape:
    """With one word for the whole part, which comes last. Rounding up keeps ties exact."""
    bits = ceil(value * (1 << 32 * (words - 1)))
    return tuple(bits >> 32 * word & 0xFFFFFFFF for word in range(words))


def moving_macro(plan: Plan, x: Spec) -> str:
    """The type for a kernel that only moves elements. A storage image is read in its format."""
    return type_macro(x.dtype) if storage_macro(plan.caps, x) else bits_macro(x.dtype)


def dispatch_sites(
    plan: Plan,
    template: str,
    macros: Sequence[str | None],
    operands: Sequence[Operand],
    axes: Shape,
    *,
    constants: Mapping[str, Any],
    push: Mapping[str, Any],
    parts: int = 1,
    taps: int = 0,
    names_batch: bool = False,
) -> None:
    """The operands are the dense output, the input, and any others. `axes` end with X."""
    out, x, *others = operands
    named = (*axes, 0) if names_batch else axes
    frame = _frame(out.spec, x.spec, named)
    if len(frame) > _MAX_RANK:
        x = copied(plan, x, dense(x.spec.shape, x.spec.dtype, out.spec.memory_order()))
        frame = _frame(out.spec, x.spec, named)
    names, sizes, strides = zip(*frame, strict=True)
    spare = _MAX_RANK - len(frame)
    places = xyz(map(names.index, axes), _ABSENT)
    in_line = sizes[0] % 4 == 0
    aligned = strides[0] == 1 and all(step % 4 == 0 for step in (x.spec.offset, *strides[1:]))
    lanes = out.spec.texels().size if out.spec.is_image else out.spec.size
    plan.dispatch(
        template,
        (*macros, storage_macro(plan.caps, x.spec)),
        (out, x, *others),
        workgroups=ceil_div(parts * ceil_div(lanes, 4), plan.threads),
        work=UNTILED_SLOWDOWN * lanes * taps,
        constants={
            "RANK": len(frame),
            **{f"AXIS_{axis}": place for axis, place in zip("XYZ", places, strict=True)},
            **({"AXIS_BATCH": names.index(0)} if names_batch else {}),
            "IN_LINE": in_line,
            "X_ALIGNED": in_line and aligned and 0 not in places,
            "SPARE_LANES": -out.spec.shape[1] % 4 if out.spec.is_image else 0,
            "IN_PARTS": parts > 1,
            **constants,
        },
        push={
            "sizes": sizes + (1,) * spare,
            "x_strides": strides + (0,) * spare,
            "x_offset": x.spec.offset,
            "x_sizes": xyz((x.spec.shape[axis] for axis in axes), 1),
            **push,
        },
    )


def _frame(out: Spec, x: Spec, named: Shape) -> list[tuple[int | None, int, int]]:
    """From the fastest axis: its number if it is `named`, its size in `out`, its stride in `x`."""
    if out.is_image:
        axes = zip((0, 2, None, 3, None), out.texels().shape, x.texels().strides, strict=True)
        return list(axes)[::-1]
    frame: list[tuple[int | None, int, int]] = []
    for is_named, group in groupby(out.memory_order(), named.__contains__):
        run = list(group)
        if is_named:
            frame += [(axis, out.shape[axis], x.strides[axis]) for axis in run]
        else:
            (merged,) = merge_axes([x.permute(run)])
            steps = zip(merged.shape, merged.strides, strict=True)
            frame += [(None, size, stride) for size, stride in steps if size > 1]
    return frame[::-1]


def most_axes(x: Spec) -> int:
    """That one dispatch works on. The others lie before, between and after them."""
    return 3 if x.ndim <= _MAX_RANK else 2


def in_passes(
    plan: Plan, out: Operand, x: Operand, axes: Shape, *, singly: bool = False
) -> Iterator[tuple[Operand, Operand, Shape]]:
    """The output, input and axes of each dispatch of a kernel that takes the axes in turn."""
    axes = PIXEL_AXES if x.spec.is_image else axes
    most = 1 if singly else most_axes(x.spec)
    for first in range(0, len(axes), most):
        some = axes[first : first + most]
        spec = resized(plan.op, x.spec, {axis: out.spec.shape[axis] for axis in some})
        y = plan.temporary(spec) if first + most < len(axes) else out
        if y.spec.size:
            yield y, x, tuple(sorted(some))
        x = y


@contextmanager
def as_tensors(
    plan: Plan, out: Operand, x: Operand, dtype: DType
) -> Iterator[tuple[Operand, Operand]]:
    """Stand-ins for work of several dispatches, whose steps must meet unrounded."""
    x = _cast(plan, as_tensor(plan, x), dtype)
    if not out.spec.is_image and out.spec.dtype == dtype:
        yield out, x
        return
    y = plan.temporary(dense(out.spec.shape, dtype, x.spec.memory_order()))
    yield y, x
    if out.spec.is_image:
        convert_into(plan, out, _cast(plan, y, out.spec.dtype))
    else:
        copy_into(plan, out, y)


def _cast(plan: Plan, x: Operand, dtype: DType) -> Operand:
    if x.spec.dtype == dtype:
        return x
    return copied(plan, x, dense(x.spec.shape, dtype, x.spec.memory_order()))
