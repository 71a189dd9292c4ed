"""Fixed-point factors, and how a layer's sums become its output."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpurt._api.tensor import Tensor
from gpurt._api.transfer import upload
from gpurt._core.choices import require_choice
from gpurt._core.dtypes import int32
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.shapes import integer, integers
from gpurt._runtime.context import Context

__all__ = ["Requant"]

Rule = Literal["double32", "reduced64"]
Integers = NDArray[np.int32]
_LEAST_SHIFT, MOST_SHIFT = -31, {"double32": 30, "reduced64": 14}
_LARGEST_STORED = 1 << 15


class Requant:
    """Scales a sum by `multiplier * 2**(shift - 31)`, adds `zero_point`, and clamps.

    The multiplier and the shift are numbers, or have a value for each output channel. `rule` says
    how the product is rounded: twice, from int32 sums, or with a 16-bit multiplier from int64 ones.
    """

    def __init__(
        self,
        multiplier: ArrayLike,
        shift: ArrayLike,
        zero_point: int = 0,
        clamp: tuple[int, int] = (-128, 127),
        rule: Rule = "double32",
    ) -> None:
        require_choice("Requant", "rule", rule, MOST_SHIFT)
        parts = (
            _within("multiplier", multiplier, 0, 2**31 - 1),
            _within("shift", shift, _LEAST_SHIFT, MOST_SHIFT[rule]),
        )
        if len({x.size for x in parts} - {1}) > 1:
            raise ShapeError(
                f"Requant: there are {parts[0].size} multipliers, but {parts[1].size} shifts."
            )
        self._scales = np.stack(np.broadcast_arrays(*parts))
        self._scales.flags.writeable = False
        self._zero_point = integer("Requant", "zero_point", zero_point)
        _within("zero_point", self._zero_point, -_LARGEST_STORED, _LARGEST_STORED)
        bounds = integers("Requant", "clamp", clamp)
        if len(bounds) != 2 or bounds[0] > bounds[1]:
            raise ArgumentError(f"Requant: clamp must be (low, high), in order, but is {clamp!r}.")
        self._clamp, self._rule = (bounds[0], bounds[1]), rule
        self._key = self._scales.tobytes(), self._zero_point, self._clamp, rule
        self._uploaded: dict[Context, Tensor] = {}

    @classmethod
    def from_scales(
        cls,
        input_scale: float,
        weight_scale: ArrayLike,
        output_scale: float,
        zero_point: int = 0,
        clamp: tuple[int, int] = (-128, 127),
        rule: Rule = "double32",
    ) -> "Requant":
        """For the factor `input_scale * weight_scale / output_scale`, taken in float64.

        The scales count as they are given, so pass a model's own float32 values.
        """
        require_choice("Requant", "rule", rule, MOST_SHIFT)
        with np.errstate(over="ignore"):
            factor = (
                _scales("input_scale", input_scale)
                * _scales("weight_scale", weight_scale, by_channel=True)
                / _scales("output_scale", output_scale, positive=True)
            )
        if (largest := factor.max()) >= 2 ** MOST_SHIFT[rule]:
            raise ArgumentError(
                f"Requant: the shift must be from {_LEAST_SHIFT} to {MOST_SHIFT[rule]}, so "
                f"input_scale * weight_scale / output_scale must be below 2**{MOST_SHIFT[rule]}, "
                f"but is {largest:.3g}. Check the scales."
            )
        return cls(*fixed_point(factor), zero_point, clamp, rule)

    @property
    def multiplier(self) -> Integers:
        """The factor's 31-bit fraction: one, or one for each channel."""
        return self._scales[0, ...]

    @property
    def shift(self) -> Integers:
        """The factor's power of two: one, or one for each channel."""
        return self._scales[1, ...]

    @property
    def zero_point(self) -> int:
        """What is added after scaling."""
        return self._zero_point

    @property
    def clamp(self) -> tuple[int, int]:
        """The least and the greatest result, in stored units."""
        return self._clamp

    @property
    def rule(self) -> Rule:
        """How the product is rounded: "double32" or "reduced64"."""
        return self._rule

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Requant) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> tuple[Any, ...]:
        return Requant, (self.multiplier, self.shift, self.zero_point, self.clamp, self.rule)

    def __repr__(self) -> str:
        multiplier, shift = (np.array2string(x, separator=", ", threshold=8) for x in self._scales)
        return (
            f"Requant({multiplier}, {shift}, zero_point={self.zero_point}, clamp={self.clamp}, "
            f"rule={self.rule!r})"
        )

    def _on(self, context: Context) -> Tensor:
        """[2, channel or 1]: the multipliers, and then the shifts."""
        if context not in self._uploaded:
            self._uploaded[context] = upload(
                context, self._scales.reshape(2, -1), int32, constant=True
            )
        return self._uploaded[context]


def fixed_point(factor: ArrayLike) -> tuple[Integers, Integers]:
    """The multiplier and the shift of real factors. One too small for a shift gives zeros."""
    fraction, shift = np.frexp(np.asarray(factor, np.float64))
    multiplier = np.floor(fraction * 2.0**31 + 0.5)
    carries = multiplier == 2.0**31
    multiplier, shift = np.where(carries, 2.0**30, multiplier), shift + carries
    kept = shift >= _LEAST_SHIFT
    return np.asarray(multiplier * kept, np.int32), np.asarray(shift * kept, np.int32)


def _array(value: Any) -> NDArray[Any]:
    """Ragged lists give an array of objects, which no check passes."""
    if isinstance(value, Tensor):
        return value.numpy()
    try:
        return np.asarray(value)
    except ValueError:
        return np.asarray(None)


def _within(name: str, value: ArrayLike, least: int, most: int) -> Integers:
    given = _array(value)
    whole = given.dtype.kind in "iu" or all(type(x) is int for x in given.flat)
    if not whole or given.ndim > 1 or not given.size:
        raise ArgumentError(
            f"Requant: {name} must be an integer, or a vector of them, but got {value!r}. For real "
            "factors, use Requant.from_scales."
        )
    if (wrong := given[(given < least) | (given > most)]).size:
        raise ArgumentError(f"Requant: {name} must be from {least} to {most}, but got {wrong[0]}.")
    return given.astype(np.int32)


def _scales(
    name: str, value: ArrayLike, *, by_channel: bool = False, positive: bool = False
) -> NDArray[np.float64]:
    given = _array(value)
    has_shape = given.ndim <= 1 and (given.size == 1 or (by_channel and given.size > 0))
    if given.dtype.kind not in "iuf" or not has_shape:
        what = "a number, or a vector of them" if by_channel else "one number"
        raise ArgumentError(f"Requant: {name} must be {what}, but got {value!r}.")
    if not np.all(np.isfinite(given) & (given > 0 if positive else given >= 0)):
        rule = "positive" if positive else "zero or more"
        raise ArgumentError(f"Requant: {name} must be finite and {rule}, but got {value!r}.")
    return given.astype(np.float64)
