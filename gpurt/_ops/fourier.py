"""Fourier transforms along one axis. An operand's last axis is a point's one or two parts."""

from itertools import cycle, islice, pairwise, product
from math import pi, prod
from typing import Literal, NamedTuple

from gpurt._core.capabilities import Capabilities
from gpurt._core.dtypes import DType, float32
from gpurt._core.spec import Spec, ceil_div, dense
from gpurt._ops.copying import reshaped
from gpurt._ops.fourier_scheme import Scheme, choose_scheme, radices
from gpurt._ops.plan import Op, Operand, Plan, type_macro

# As in the shader.
_PAIRED, _APART, _REAL = range(3)
_POINTS, _MIRRORED, _FOLDED = range(3)
# Points in shared memory. The small tile is 16 KiB, which every device has.
_SMALL_TILE, _LARGE_TILE = 2048, 4096
_SECTOR = 4  # Adjacent points in the 32 bytes that a GPU's memory moves at least.

# Which end is real. The other is then the first half of a spectrum.
RealEnd = Literal["input", "output"] | None


class Transform(NamedTuple):
    axis: int
    n: int
    inverse: bool
    real: RealEnd
    scale: float
    dtype: DType  # The result's.


class _End(NamedTuple):
    """What a pass does to the points that it reads, or to those that it writes."""

    conjugated: bool = False
    holds: int = _POINTS
    factors: int | None = None  # Their first row in the table.
    scale: float = 1


def _largest_tile(caps: Capabilities) -> int:
    return _LARGE_TILE if caps.max_shared_bytes >= 8 * _LARGE_TILE else _SMALL_TILE


def scheme_for(caps: Capabilities, x: Spec, how: Transform) -> Scheme:
    """Its size is half of n where a real signal can be folded into complex points."""
    tile = _largest_tile(caps)
    # Where a line's points are far apart, a tile must hold a sector's worth of lines.
    longest = tile // _SECTOR
    whole = tile if prod(x.shape[how.axis + 1 : -1]) == 1 else longest
    count = min(x.shape[how.axis], how.n) if how.real == "input" else 0
    if how.real and how.n % 2 == 0 and count % 2 == 0:
        folded = choose_scheme(how.n // 2, longest_whole=whole, longest_pass=longest)
        if folded.lengths == (folded.size,):
            return folded
    return choose_scheme(how.n, longest_whole=whole, longest_pass=longest)


def _infer(x: Spec, _table: Spec, *, how: Transform, scheme: Scheme) -> Spec:
    count = how.n // 2 + 1 if how.real == "input" else how.n
    parts = 1 if how.real == "output" else 2
    return dense((*x.shape[: how.axis], count, *x.shape[how.axis + 1 : -1], parts), how.dtype)


def _lower(
    plan: Plan, out: Operand, x: Operand, table: Operand, *, how: Transform, scheme: Scheme
) -> None:
    x, out = _as_lines(plan, x, how.axis, how.n), _as_lines(plan, out, how.axis, how.n)
    first, last = _End(how.inverse), _End(how.inverse, scale=how.scale)
    folded = scheme.size != how.n
    if how.real == "input" and folded:
        x, first, last = _in_pairs(x), _End(), last._replace(holds=_FOLDED)
    elif how.real == "output" and folded:
        out = _in_pairs(out)
        first, last = first._replace(holds=_FOLDED), last._replace(conjugated=True)
    elif how.real == "output":
        first = first._replace(holds=_MIRRORED)
    runs = [(first, last)]
    if scheme.convolves:  # A second transform goes back, so what it reads and writes is conjugated.
        runs = [
            (first._replace(factors=scheme.chirp_row), _End(True, factors=scheme.filter_row)),
            (_End(), last._replace(conjugated=not last.conjugated, factors=scheme.chirp_row)),
        ]

    passes = len(scheme.lengths)
    between = len(runs) * passes - 1
    whole = dense((x.spec.shape[0], scheme.padded, x.spec.shape[2], 2), float32)
    scratch = [plan.temporary(whole) for _ in range(min(between, 2))]
    buffers = pairwise([x, *islice(cycle(scratch), between), out])
    for (start, end), index in product(runs, range(passes)):
        source, target = next(buffers)
        ends = start if index == 0 else _End(), end if index == passes - 1 else _End()
        _pass(plan, (target, source, table), *ends, scheme, index, how.n)


TRANSFORM = Op("fft", _infer, _lower)


def _as_lines(plan: Plan, x: Operand, axis: int, most: int) -> Operand:
    """As [outer, count, inner, parts], with no more than `most` points along the axis."""
    *sizes, parts = x.spec.shape
    count = sizes[axis] = min(sizes[axis], most)
    x = x.view(x.spec._replace(shape=(*sizes, parts)))
    return reshaped(plan, x, (prod(sizes[:axis]), count, prod(sizes[axis + 1 :]), parts))


def _in_pairs(x: Operand) -> Operand:
    """Real points, of which each two neighbours are the parts of one."""
    (outer, count, inner, _), (across, along, within, _) = x.spec.shape, x.spec.strides
    shape, strides = (outer, count // 2, inner, 2), (across, 2 * along, within, along)
    return x.view(x.spec._replace(shape=shape, strides=strides))


def _pass(
    plan: Plan,
    operands: tuple[Operand, Operand, Operand],
    reading: _End,
    writing: _End,
    scheme: Scheme,
    index: int,
    n: int,
) -> None:
    y, x = operands[0].spec, operands[1].spec
    outer, _, inner, _ = x.shape
    length, done = scheme.lengths[index], prod(scheme.lengths[:index])
    groups = scheme.padded // length
    lines = outer * groups * inner
    next_line = x.strides[2 if inner > 1 else 1 if groups > 1 else 0]
    x_by_lines, y_by_lines = abs(next_line) < abs(groups * x.strides[1]), inner * done > 1
    line_bits = _line_bits(plan, lines, length, x_by_lines, y_by_lines)
    plan.dispatch(
        "fft/pass.comp",
        (type_macro(x.dtype), f"TO_{type_macro(y.dtype)}"),
        operands,
        workgroups=ceil_div(lines, 1 << line_bits),
        constants={
            "TILE": _SMALL_TILE if length << line_bits <= _SMALL_TILE else _LARGE_TILE,
            "X_PARTS": _parts(x),
            "Y_PARTS": _parts(y),
            "X_HOLDS": reading.holds,
            "Y_HOLDS": writing.holds,
            "FOLLOWS_A_PASS": done > 1,
            "X_FACTORS": reading.factors is not None,
            "Y_FACTORS": writing.factors is not None,
        },
        push={
            "x_strides": x.strides,
            "y_strides": y.strides,
            "y_scale": (writing.scale, -writing.scale if writing.conjugated else writing.scale),
            "x_sign": -1 if reading.conjugated else 1,
            "unit": pi / 2 / (done * length if done > 1 else n),
            "n": n,
            "x_offset": x.offset,
            "x_count": x.shape[1],
            "y_count": y.shape[1],
            "lines": lines,
            "inner": inner,
            "points": length,
            "groups": groups,
            "done": done,
            "radices": sum(radix << 4 * at for at, radix in enumerate(radices(length))),
            "line_bits": line_bits,
            "x_by_lines": x_by_lines,
            "y_by_lines": y_by_lines,
            "twiddles": scheme.twiddle_row(index),
            "x_factors": reading.factors or 0,
            "y_factors": writing.factors or 0,
        },
    )


def _parts(spec: Spec) -> int:
    return _REAL if spec.shape[-1] == 1 else _PAIRED if spec.has_vectors(2) else _APART


def _line_bits(plan: Plan, lines: int, length: int, x_by_lines: bool, y_by_lines: bool) -> int:
    """The power of two of the lines that a workgroup takes."""
    # A sector is either neighbouring lines, or neighbouring points that a team shares out.
    fewest = _SECTOR if x_by_lines or y_by_lines else 1
    team = 1 if x_by_lines and y_by_lines else min(_SECTOR, length)
    # Small jobs are spread over the device, as far as each invocation still has a point.
    spread = max(lines // (2 * plan.caps.compute_units), plan.threads // length)
    taken = max(min(spread, _SMALL_TILE // length, plan.threads // team), fewest)
    return min(taken, 2 * lines - 1, _largest_tile(plan.caps) // length).bit_length() - 1
