"""Copies between images: slices, permutations, concatenation and assignment."""

from typing import Any

from gpurt._core.errors import ArgumentError, IndexingError, ShapeError
from gpurt._core.shapes import integer
from gpurt._core.spec import Shape, Spec, ceil_div, image_spec
from gpurt._ops.feature_map import as_image, convert_into, map_arguments, storage_macro
from gpurt._ops.plan import Op, Operand, Plan, Update, type_macro

Box = tuple[range, ...]  # The indices that it takes of each axis.
IN_ORDER = (0, 1, 2, 3)


def whole(shape: Shape) -> Box:
    return tuple(map(range, shape))


def box_of(shape: Shape, key: Any) -> Box:
    """What an index selects. An image always has four axes, so an integer keeps its axis."""
    items = list(key) if isinstance(key, tuple) else [key]
    at = next((at for at, item in enumerate(items) if item is ...), len(items))
    before, after = items[:at], items[at + 1 :]
    if len(before) + len(after) > 4:
        raise IndexingError(f"An image has four axes, but got the index {key!r}.")
    items = [*before, *[slice(None)] * (4 - len(before) - len(after)), *after]
    return tuple(_chosen(shape, axis, item) for axis, item in enumerate(items))


def _chosen(shape: Shape, axis: int, item: Any) -> range:
    indices = range(shape[axis])
    try:
        if isinstance(item, slice):
            return indices[item]
        index = indices[integer("Image", "an index", item)]
    except IndexError:
        raise IndexingError(f"Index {item} is out of range for axis {axis} of {shape}.") from None
    except (TypeError, ValueError):
        raise ArgumentError(
            f"An image takes integers, slices and one `...` as indices, but got {item!r:.60}. For "
            "others, index image.to_tensor()."
        ) from None
    return range(index, index + 1)


def _blit(
    plan: Plan, out: Operand, target: Box, x: Operand, source: Box, axes: Shape = IN_ORDER
) -> None:
    """Axis i of the target's box is axis `axes[i]` of the source's, which may have length 1."""
    if not all(target):
        return
    targets, sources = list(target), list(source)
    for axis, indices in enumerate(target):
        if indices.step < 0:
            targets[axis], sources[axes[axis]] = indices[::-1], source[axes[axis]][::-1]
    written, read = targets[1], sources[1]
    in_step = len(written) == len(read) and _step(written) == _step(read) <= 1
    constants, push = map_arguments(plan.caps, y=out.spec, x=x.spec)
    constants |= {f"{name}_FOLLOWS": axes.index(axis) for axis, name in enumerate("NCHW")}
    constants["LANES_AGREE"] = axes[1] == 1 and in_step and written.start % 4 == read.start % 4
    batch, _, height, width = size = tuple(map(len, target))
    texels = batch * height * width * (written[-1] // 4 - written[0] // 4 + 1)
    plan.dispatch(
        "image/blit.comp",
        (storage_macro(plan.caps, out.spec), type_macro(out.spec.dtype)),
        (out, x, out),
        workgroups=ceil_div(texels, plan.threads),
        constants=constants,
        push={
            **push,
            "size": size,
            "y_start": [indices.start for indices in targets],
            "y_step": [_step(indices) or 1 for indices in targets],
            "x_start": [indices.start for indices in sources],
            "x_step": [_step(indices) for indices in sources],
        },
    )


def _step(indices: range) -> int:
    return indices.step if len(indices) > 1 else 0


def _infer_slice(x: Spec, *, box: Box, axes: Shape) -> Spec:
    return image_spec(tuple(len(box[axis]) for axis in axes), x.dtype)


def _lower_slice(plan: Plan, out: Operand, x: Operand, *, box: Box, axes: Shape) -> None:
    _blit(plan, out, whole(out.spec.shape), x, box, axes)


def _infer_concat(*images: Spec, axis: int) -> Spec:
    first = images[0]
    if len({(*x.shape[:axis], *x.shape[axis + 1 :]) for x in images}) > 1:
        shapes = ", ".join(str(x.shape) for x in images)
        raise ShapeError(f"Image.concat: shapes may differ only in axis {axis}, but are {shapes}.")
    length = sum(x.shape[axis] for x in images)
    return image_spec((*first.shape[:axis], length, *first.shape[axis + 1 :]), first.dtype)


def _lower_concat(plan: Plan, out: Operand, *images: Operand, axis: int) -> None:
    start = 0
    for x in images:
        box, end = whole(x.spec.shape), start + x.spec.shape[axis]
        _blit(plan, out, (*box[:axis], range(start, end), *box[axis + 1 :]), x, box)
        start = end


def _lower_assignment(plan: Plan, out: Operand, x: Operand, *, box: Box) -> None:
    """`x` is an image or a tensor that broadcasts to the box."""
    if not all(box):
        return
    if box == whole(out.spec.shape) and not x.spec.is_image:
        convert_into(plan, out, x.broadcast(out.spec.shape))
    else:
        x = as_image(plan, x)
        _blit(plan, out, box, x, whole(x.spec.shape))


def _lower_clearing(plan: Plan, image: Operand) -> None:
    """Stores zero an image's spare lanes, so this copies its last channel onto itself."""
    batch, channels, height, width = whole(image.spec.shape)
    last = (batch, channels[-1:], height, width)
    _blit(plan, image, last, image, last)


IMAGE_SLICE = Op("Image", _infer_slice, _lower_slice, takes_images=True)
IMAGE_CONCAT = Op("Image.concat", _infer_concat, _lower_concat, takes_images=True)
IMAGE_ASSIGNMENT = Update("assignment", _lower_assignment, takes_images=True)
CLEAR_SPARE_LANES = Update("Kernel", _lower_clearing, takes_images=True)
