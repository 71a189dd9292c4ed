"""What one invocation of a direct kernel makes, and the choice of that for depthwise layers."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from gpurt._core.spec import ceil_div
from gpurt._ops.convolution.layer import Layer
from gpurt._ops.plan import Choice, Plan, dtype_label, shape_label


class Tile(NamedTuple):
    rows: int = 1
    columns: int = 1
    blocks: int = 1  # Of four channels.
    unrolled: bool = True  # Whether a few rows of the input are loaded at once.

    def counts(self, shape: Sequence[int]) -> tuple[int, int]:
        """How many tiles cover an output's pixels, and how many its channels."""
        batch, channels, *depth, height, width = shape
        pixels = batch * prod(depth) * ceil_div(height, self.rows) * ceil_div(width, self.columns)
        return pixels, ceil_div(channels, 4 * self.blocks)


# By a variant's label.
TILES = {None: Tile(), "W2": Tile(1, 2), "W4": Tile(1, 4), "C8W4": Tile(1, 4, 2)}
_DEPTHWISE = (2, 4), (1, 4), (2, 2), (1, 2), (1, 1)
_LONGEST_STRIDE = 2
# A tile of several pixels pays with this many outputs' blocks for each compute unit, or more taps.
_MANY_BLOCKS, _FEW_TAPS = 2048, 25


def choose_depthwise_tile(plan: Plan, layer: Layer) -> Tile:
    out, window = layer.out.spec, layer.window
    tiles = {_as_choice(plan, tile): tile for tile in _candidates(plan, layer)}
    sizes = {"k": window.size, "s": window.stride, "d": window.dilation}
    geometry = "_".join(letter + shape_label(size) for letter, size in sizes.items())
    config_id = f"depthwise_{dtype_label(out.dtype)}_{shape_label(out.shape)}_{geometry}"
    return tiles[plan.choose(config_id, next(iter(tiles)), tiles.keys)]


def _as_choice(plan: Plan, tile: Tile) -> Choice:
    options = ("rows", tile.rows), ("columns", tile.columns), ("unrolled", int(tile.unrolled))
    return Choice((plan.threads, 1, 1), options)


def _candidates(plan: Plan, layer: Layer) -> list[Tile]:
    """The default comes first: the largest tile, or a pixel where latency is the bound."""
    shape, window = layer.out.spec.shape, layer.window

    def may_span(axis: int, pixels: int) -> bool:
        has_no_gaps = window.dilation[axis] == 1 and window.stride[axis] <= _LONGEST_STRIDE
        return pixels == 1 or (has_no_gaps and pixels <= shape[axis])

    tiles = [
        Tile(rows, columns, unrolled=unrolled)
        for (rows, columns), unrolled in product(_DEPTHWISE, (False, True))
        if may_span(-2, rows) and may_span(-1, columns)
    ]
    is_small = prod(Tile().counts(shape)) < _MANY_BLOCKS * plan.caps.compute_units
    return [Tile(), *tiles] if is_small and window.taps <= _FEW_TAPS else tiles
