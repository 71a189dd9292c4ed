"""Convolution by Winograd's minimal filtering.

Tiles of the input and the weights are transformed, multiplied as one matrix product for each point
of a tile, and transformed back. Transformed values are float32: the transforms amplify rounding
errors, and values too, past what float16 can bear.
"""

from math import prod
from typing import Any, NamedTuple

from gpurt._core.capabilities import Capabilities
from gpurt._core.dtypes import float32
from gpurt._core.spec import Shape, Spec, ceil_div, dense, power_of_two, round_up
from gpurt._ops.convolution.cook_toom import Matrix, transforms
from gpurt._ops.convolution.layer import Layer
from gpurt._ops.feature_map import map_arguments, storage_macro
from gpurt._ops.map_epilogue import dispatch_with_epilogue
from gpurt._ops.matmul import MATMUL
from gpurt._ops.plan import Operand, Plan, type_macro

# F(m, r) makes m outputs along each axis on which the kernel has r taps.
_FORMS = {f"winograd_f{m}_{r}": (m, r) for m, r in ((2, 3), (4, 3), (6, 3), (4, 5), (2, 7))}
ALGORITHMS = tuple(_FORMS)

_TEMPLATE = "winograd/transform.comp"
_MOST_THREADS = 128  # Each shares at most 8 quads, which makes 16 KiB.


def obstacle(algorithm: str, _caps: Capabilities, layer: Layer) -> str | None:
    taps, window = _FORMS[algorithm][1], layer.window
    if len(window.size) != 2 or set(window.size) - {1} != {taps}:
        return f"needs a kernel of {taps} x {taps}, {taps} x 1 or 1 x {taps}, not {window.size}"
    if {*window.stride, *window.dilation} != {1}:
        return f"needs a stride and a dilation of 1, not {window.stride} and {window.dilation}"
    return None


class _Grid(NamedTuple):
    """How tiles cover each image of a map. Sizes are (height, width)."""

    tiles: Shape
    step: Shape
    padding: Shape = (0, 0)


def lower(algorithm: str, plan: Plan, layer: Layer) -> None:
    out, x, weight, addends, window, groups, activation, _ = layer
    outputs, taps = _FORMS[algorithm]
    matrices = transforms(outputs, taps)
    step = tuple(outputs if size > 1 else 1 for size in window.size)
    points = tuple(m + r - 1 for m, r in zip(step, window.size, strict=True))
    images, filters, *size = out.spec.shape
    grid = _Grid(tuple(map(ceil_div, size, step)), step)
    tiles, channels = images * prod(grid.tiles), x.spec.shape[1]
    # The zeros that fill out the last quad of channels may join the sums of a single group.
    depth = round_up(channels, 4) if groups == 1 else channels // groups

    pitch, each = round_up(depth, 4), filters // groups
    weights = plan.temporary(dense((*points, filters, pitch), float32)).permute((2, 0, 1, 3))
    _transform(plan, weights, weight, matrices.weight, _Grid((1, 1), (0, 0)), range(filters))
    by_group = dense((prod(points), groups, pitch, each), float32, (0, 1, 3, 2))
    b = weights.view(by_group._replace(shape=(prod(points), groups, depth, each)))

    # Transformed tiles are larger than the map, so a large one is taken in parts.
    tile_bytes = 4 * prod(points) * groups * round_up(max(depth, each), 4)
    most = min(tiles, max(plan.caps.max_binding_bytes // tile_bytes, 1))
    inputs = plan.temporary(dense((most, *points, round_up(channels, 4)), float32))
    products = plan.temporary(dense((most, *points, filters), float32))
    for first in range(0, tiles, most):
        part = range(first, min(first + most, tiles))
        _transform(plan, inputs, x, matrices.input, grid._replace(padding=window.before), part)
        a = _split_channels(inputs, len(part), groups, depth)
        y = _split_channels(products, len(part), groups, each)
        MATMUL.lower(plan, y, a, b, algorithm=None)
        sums = products.spec.permute((0, 3, 1, 2))
        maps = map_arguments(plan.caps, x=sums)
        launch = _launch(out.spec, sums.shape[2:], matrices.output, grid, part)
        dispatch_with_epilogue(
            plan,
            _TEMPLATE,
            ("OUTPUT",),
            (out, products),
            addends=addends,
            activation=activation,
            workgroups=launch.workgroups,
            constants=launch.constants | maps.constants,
            push=launch.push | maps.push,
        )


def _split_channels(x: Operand, tiles: int, groups: int, each: int) -> Operand:
    """The first tiles of a dense [tile, row, column, channel] as [point, group, tile, channel]."""
    _, height, width, pitch = x.spec.shape
    strides = pitch, each, height * width * pitch, 1
    return x.view(Spec((height * width, groups, tiles, each), strides, 0, float32))


def _transform(
    plan: Plan, y: Operand, x: Operand, matrix: Matrix, grid: _Grid, part: range
) -> None:
    """Transforms some tiles of a feature map into `y`, which is [tile, row, column, channel]."""
    if not x.spec.shape[1]:
        return
    maps = map_arguments(plan.caps, y=y.spec.permute((0, 3, 1, 2)), x=x.spec)
    launch = _launch(x.spec, y.spec.shape[1:3], matrix, grid, part)
    plan.dispatch(
        _TEMPLATE,
        (type_macro(x.spec.dtype), storage_macro(plan.caps, x.spec)),
        (y, x),
        workgroups=launch.workgroups,
        constants=launch.constants | maps.constants,
        push=launch.push | maps.push,
    )


class _Launch(NamedTuple):
    workgroups: int
    constants: dict[str, Any]
    push: dict[str, Any]


def _launch(plain: Spec, points: Shape, matrix: Matrix, grid: _Grid, part: range) -> _Launch:
    """`plain` is the map that is not transformed, and `points` the size of a transformed tile."""
    team = min(points)
    teams = power_of_two(_MOST_THREADS // team + 1) // 2
    entries = {f"M_{i}_{j}": float(x) for i, row in enumerate(matrix) for j, x in enumerate(row)}
    return _Launch(
        workgroups=ceil_div(len(part) * ceil_div(plain.shape[1], 4), teams),
        constants={
            "THREADS": teams * team,
            "TEAM": team,
            "TAKES": len(matrix[0]),
            "GIVES": len(matrix),
            "ACROSS": points[0] == 1,
            **entries,
        },
        push={
            "size": plain.shape[:1:-1],
            "tiles": grid.tiles[::-1],
            "tile_step": grid.step[::-1],
            "padding": grid.padding[::-1],
            "first_tile": part.start,
            "count": len(part),
        },
    )
