"""A stable merge sort that keeps only the first k of each run, so that it serves top-k as well.

Tiles are sorted in shared memory, and then pairs of runs are merged until a row is one run. While
k is small beside a tile, sorting the survivors' tiles again shortens a row faster than merging.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpurt._core.dtypes import uint32
from gpurt._core.spec import Spec, ceil_div, dense, power_of_two
from gpurt._ops.copying import packed, reshaped
from gpurt._ops.plan import Operand, Plan, Update, bits_macro
from gpurt._ops.searching import key_constants

_SHARE = 8  # As in `lib/merge.glsl`.


class _Pass(NamedTuple):
    template: str
    workgroups: int
    push: dict[str, int]


def _lower(plan: Plan, *operands: Operand, descending: bool) -> None:
    """Takes row-major values, perhaps their indices, and then x, and sorts the last axis."""
    *results, x = operands
    if not results[0].spec.size:
        return
    size, k, dtype = x.spec.shape[-1], results[0].spec.shape[-1], x.spec.dtype
    rows = x.spec.size // size
    if size > 1 and x.spec.strides[-1] != 1:
        x = packed(plan, x)
    x = reshaped(plan, x, (rows, size))

    slot_bytes = max(dtype.itemsize, 4) + 4  # A key and a position.
    fitting = plan.caps.max_shared_bytes // (_SHARE * slot_bytes)
    threads = min(plan.threads, power_of_two(fitting + 1) // 2)
    *passes, last = _passes(x.spec, k, threads * _SHARE)

    # The passes before the last take turns at two sets of buffers.
    dtypes = (dtype, uint32)[: len(results)]
    spares = [
        [plan.temporary(dense((rows, early.push["y_size"]), each)) for each in dtypes]
        for early in passes[:2]
    ]
    targets = [*(spares[turn % 2] for turn in range(len(passes))), results]
    indexed = len(results) > 1
    macros = "SORT_DESC" if descending else None, "INDICES" if indexed else None, bits_macro(dtype)
    source: Sequence[Operand] = [x] * len(results)
    for (template, workgroups, push), target in zip((*passes, last), targets, strict=True):
        constants = {"THREADS": threads, **key_constants(dtype)}
        if indexed:
            constants["FIRST_PASS"] = source[0] is x
        bound = [operand for pair in zip(target, source, strict=True) for operand in pair]
        plan.dispatch(
            template, macros, bound, workgroups=workgroups, constants=constants, push=push
        )
        source = target


def _passes(x: Spec, k: int, tile: int) -> Iterator[_Pass]:
    (rows, size), offset, row_stride = x.shape, x.offset, x.strides[0]
    while True:
        width = max(min(power_of_two(size), tile), _SHARE)
        run = min(k, width)
        push = _shortened(rows, size, width, run)
        push |= {"x_offset": offset, "x_row_stride": row_stride, "width": width}
        segments = rows * ceil_div(size, width)
        yield _Pass("ordering/sort.comp", ceil_div(segments, tile // width), push)
        size = row_stride = push["y_size"]
        offset = 0
        if size <= run or 4 * k > tile:
            break
    while size > run:
        kept = min(k, 2 * run)
        pairs, rest = divmod(size, 2 * run)
        tiles = pairs * ceil_div(kept, tile) + ceil_div(min(rest, kept), tile)
        push = _shortened(rows, size, 2 * run, kept) | {"run": run, "tiles": tiles}
        yield _Pass("ordering/merge.comp", rows * tiles, push)
        size, run = push["y_size"], kept


def _shortened(rows: int, size: int, span: int, kept: int) -> dict[str, int]:
    """The sizes of a pass that keeps the first `kept` of every `span` elements."""
    whole, rest = divmod(size, span)
    return {"rows": rows, "size": size, "kept": kept, "y_size": whole * kept + min(rest, kept)}


SORT = Update("sort", _lower)
