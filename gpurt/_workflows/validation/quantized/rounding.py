"""The two rules of requantization in NumPy's int64, and the same with a tie broken wrongly."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Rule = Callable[[Array, ArrayLike], Array]  # Scales sums by real factors.
Rules = Mapping[str, Rule]
_Shift = Callable[[Array, Any], Array]  # Divides by a power of two, to nearest.


def ties_up(value: Array, bits: Any) -> Array:
    return np.asarray((value + (np.int64(1) << bits >> 1)) >> bits)


def _ties_down(value: Array, bits: Any) -> Array:
    return -ties_up(-value, bits)


def _ties_away(value: Array, bits: Any) -> Array:
    return np.where(value < 0, _ties_down(value, bits), ties_up(value, bits))


def _ties_inward(value: Array, bits: Any) -> Array:
    return np.where(value < 0, ties_up(value, bits), _ties_down(value, bits))


def fixed_point(factor: ArrayLike) -> tuple[Array, Array]:
    """A multiplier of 31 bits and a shift: `factor` is about multiplier * 2 ** (shift - 31)."""
    fraction, exponent = np.frexp(np.asarray(factor, np.float64))
    multiplier = np.floor(fraction * 2**31 + 0.5).astype(np.int64)
    carry = multiplier >> 31
    shift = exponent + carry
    return np.where(shift < -31, 0, multiplier >> carry), np.where(shift < -31, 0, shift)


def double32(
    sums: Array, factor: ArrayLike, first: _Shift = ties_up, second: _Shift = _ties_away
) -> Array:
    multiplier, shift = fixed_point(factor)
    high = first((sums << np.maximum(shift, 0)) * multiplier, 31)
    return second(high, np.maximum(-shift, 0))


def reduced64(
    sums: Array, factor: ArrayLike, first: _Shift = ties_up, second: _Shift = ties_up
) -> Array:
    multiplier, shift = fixed_point(factor)
    return second(sums * np.minimum(first(multiplier, 16), 32767), 15 - shift)


RULES: Rules = {"double32": double32, "reduced64": reduced64}


def once(sums: Array, factor: ArrayLike) -> Array:
    """What faster runtimes do in place of `double32`."""
    multiplier, shift = fixed_point(factor)
    return ties_up(sums * multiplier, 31 - shift)


# Each differs from its rule only at ties of one step.
WRONG_TIES: Mapping[str, tuple[Rule, Rule]] = {
    "double32": (
        lambda sums, factor: double32(sums, factor, first=_ties_down),
        lambda sums, factor: double32(sums, factor, second=_ties_inward),
    ),
    "reduced64": (
        lambda sums, factor: reduced64(sums, factor, first=_ties_down),
        lambda sums, factor: reduced64(sums, factor, second=_ties_down),
    ),
}
