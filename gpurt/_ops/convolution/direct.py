"""The kernels that need no scratch memory: an invocation sums whole windows of a feature map."""

from typing import Any

from gpurt._ops.convolution.direct_tiles import TILES, Tile, choose_depthwise_tile
from gpurt._ops.convolution.layer import Layer, grid, with_channels_last
from gpurt._ops.copying import packed
from gpurt._ops.feature_map import map_arguments
from gpurt._ops.map_epilogue import as_map, dispatch_with_epilogue
from gpurt._ops.plan import Operand, Plan
from gpurt._runtime.submissions import UNTILED_SLOWDOWN

_MANY_CHANNELS = 16


def lower_direct(plan: Plan, layer: Layer) -> None:
    in_blocks = layer.groups == 1 or layer.channels % 4 == layer.filters % 4 == 0
    weights = _filters_last(plan, layer.weight, pad_channels=in_blocks)
    push = {"group_filters": layer.filters, "group_channels": weights.spec.shape[-2]}
    _dispatch(plan, "direct", None, Tile(), layer, weights, {"IN_BLOCKS": in_blocks}, push)


def lower_pointwise(label: str | None, plan: Plan, layer: Layer) -> None:
    weights = _filters_last(plan, layer.weight, pad_channels=True)
    _dispatch(plan, "pointwise", label, TILES[label], layer, weights, {}, {})


def lower_depthwise(label: str | None, plan: Plan, layer: Layer) -> None:
    """Without a variant's label, it chooses a tile."""
    tile = TILES[label] if label else choose_depthwise_tile(plan, layer)
    constants = {"ROWS": tile.rows, "COLUMNS": tile.columns, "UNROLLED": tile.unrolled}
    _dispatch_depthwise(plan, "depthwise", label, tile, layer, constants)


def lower_transposed_depthwise(plan: Plan, layer: Layer) -> None:
    _dispatch_depthwise(plan, "depthwise_transposed", None, Tile(), layer, {})


def _dispatch_depthwise(
    plan: Plan,
    template: str,
    label: str | None,
    tile: Tile,
    layer: Layer,
    constants: dict[str, Any],
) -> None:
    weights = _filters_last(plan, layer.weight, pad_channels=False)
    constants = constants | {"IN_BLOCKS": layer.filters == 1}
    push = {"group_filters": layer.filters}
    _dispatch(plan, template, label, tile, layer, weights, constants, push)


def _filters_last(plan: Plan, weight: Operand, *, pad_channels: bool) -> Operand:
    """[*taps, channel, filter], with the filters padded to whole blocks."""
    weight = with_channels_last(weight)
    if pad_channels and weight.spec.shape[-1] % 4:
        weight = packed(plan, weight, 4)
    weight = weight.permute((*range(1, weight.spec.ndim), 0))
    return packed(plan, weight, 4) if weight.spec.size else weight


def _with_adjacent_channels(plan: Plan, x: Operand) -> Operand:
    """Neighbouring invocations read neighbouring channels, so many must not lie far apart."""
    if x.spec.is_image or x.spec.shape[1] < _MANY_CHANNELS or abs(x.spec.strides[1]) <= 1:
        return x
    return packed(plan, with_channels_last(x)).permute((0, 3, 1, 2))


def _dispatch(
    plan: Plan,
    template: str,
    label: str | None,
    tile: Tile,
    layer: Layer,
    weights: Operand,
    constants: dict[str, Any],
    push: dict[str, Any],
) -> None:
    out, x = layer.out.spec, _with_adjacent_channels(plan, as_map(plan, layer.x))
    pixels, parts = tile.counts(out.shape)
    shapes = layer.x.spec.shape, out.shape
    shares = grid(plan, layer.window, *shapes, pixels=pixels, parts=parts, written=out)
    maps = map_arguments(plan.caps, x=x.spec)
    dispatch_with_epilogue(
        plan,
        f"conv/{template}.comp",
        (label,),
        (layer.out, x, weights),
        addends=layer.addends,
        activation=layer.activation,
        workgroups=shares.workgroups,
        constants=shares.constants | maps.constants | constants,
        push=shares.push | maps.push | push,
        work=UNTILED_SLOWDOWN * out.size * layer.window.taps * layer.channels,
    )
