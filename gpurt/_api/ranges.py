"""Evenly spaced numbers, and grids of them."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from gpurt._api.execute import apply_into, new_tensor
from gpurt._api.hardware import DeviceLike, context_of
from gpurt._api.manipulation import broadcast_arrays, copied, ravel
from gpurt._api.operands import converted, require_tensor
from gpurt._api.tensor import Tensor
from gpurt._core.choices import require_choice
from gpurt._core.dtypes import DType, as_dtype, float32, int64
from gpurt._core.errors import ArgumentError, UnsupportedError
from gpurt._core.shapes import integer
from gpurt._core.spec import ceil_div
from gpurt._ops.ramp import RAMP

__all__ = ["arange", "linspace", "meshgrid"]

_LARGEST = float(np.finfo(float32).max)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """Numbers from `start` up to, but without, `stop`.

    Integers are exact. Floats are as many as NumPy's, and each is rounded from its float64.
    """
    if stop is None:
        start, stop = 0, start
    # NumPy counts in the precision of what it is given.
    narrow = any(str(getattr(x, "dtype", "")) == "float32" for x in (start, stop, step))
    start, stop, step = _reals("arange", start=start, stop=stop, step=step)
    whole = isinstance(start, int) and isinstance(stop, int) and isinstance(step, int)
    count = _count(start, stop, step, Fraction if whole else np.float32 if narrow else float)
    wanted = _number_dtype("arange", dtype, int64 if whole else float32)
    second = start + step
    if wanted.kind != "f":  # As in NumPy, the first two set the step, and the rest may wrap around.
        start, second = int(start), int(second)
    step = second - start
    last = start + (count - 1) * step
    if count:
        _require_fit("arange", wanted, start, last if dtype is None else start)
    return _ramp("arange", start, step, last, count, wanted, device)


def linspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """`num` evenly spaced numbers. An integer dtype rounds down, as in NumPy."""
    start, stop = _reals("linspace", start=start, stop=stop)
    if (count := integer("linspace", "num", num)) < 0:
        raise ArgumentError(f"linspace: num cannot be negative, but is {num}.")
    wanted, steps = _number_dtype("linspace", dtype, float32), max(count - bool(endpoint), 1)
    if wanted.kind == "f":
        step = (stop - start) / steps
        last = stop if steps == count - 1 else start + (count - 1) * step
        return _ramp("linspace", start, step, last, count, wanted, device)
    _require_fit("linspace", wanted, start, stop if endpoint else start)
    # Fixed point, rounded up so that no whole number falls just short.
    bits = max(62 - math.frexp(max(abs(start), abs(stop), 1))[1], 0)
    first, end = (math.ceil(Fraction(value) * 2**bits) for value in (start, stop))
    step = ceil_div(end - first, steps)
    if first + steps * step - end >= 2**bits:
        raise UnsupportedError(
            f"linspace: {steps} steps from {start} to {stop} need more than 64 bits. Use arange."
        )
    fixed = _ramp("linspace", first, step, first + (count - 1) * step, count, int64, device)
    return converted("linspace", fixed >> bits, wanted)


def meshgrid(*arrays: Tensor, indexing: Literal["xy", "ij"] = "xy") -> list[Tensor]:
    """For each vector, its coordinate at every point of the grid that they span."""
    require_choice("meshgrid", "indexing", indexing, ("xy", "ij"))
    lines = []
    for at, x in enumerate(arrays):
        require_tensor("meshgrid", x)
        axis = 1 - at if indexing == "xy" and at < 2 <= len(arrays) else at
        lines.append(ravel(x)[(..., *[None] * (len(arrays) - axis - 1))])
    return list(map(copied, broadcast_arrays(*lines)))


def _count(start: float, stop: float, step: float, number: Callable[[Any], Any]) -> int:
    try:
        with np.errstate(all="ignore"):
            return max(math.ceil((number(stop) - number(start)) / number(step)), 0)
    except (ArithmeticError, ValueError):
        raise ArgumentError(
            f"arange: a step of {step} never gets from {start} to {stop}."
        ) from None


def _ramp(
    op: str, start: float, step: float, last: float, count: int, dtype: DType, device: DeviceLike
) -> Tensor:
    out = new_tensor(op, context_of(device), RAMP.infer(count=count, dtype=dtype))
    apply_into(RAMP, (out,), (), count=count, dtype=dtype, start=start, step=step, last=last)
    return out


def _reals(op: str, **given: Any) -> list[Any]:
    """As Python's numbers."""
    values = [x.item() if getattr(x, "shape", None) == () else x for x in given.values()]
    for name, value in zip(given, values, strict=True):
        if not isinstance(value, int | float) or not abs(value) <= _LARGEST:
            raise ArgumentError(
                f"{op}: {name} must be a finite float32 or an integer, but got {value!r}."
            )
    return values


def _number_dtype(op: str, dtype: DTypeLike | None, default: DType) -> DType:
    wanted = default if dtype is None else as_dtype(op, dtype)
    if wanted.kind == "b":
        raise ArgumentError(f"{op}: makes numbers, not bools. Compare the result, or use astype.")
    return wanted


def _require_fit(op: str, dtype: DType, *values: float) -> None:
    for value in values:
        if dtype.kind != "f" and not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
            raise ArgumentError(f"{op}: {dtype} cannot hold {value}.")
