"""The scales of whole tensors, and the real factors that layers derive from them."""

from functools import lru_cache
from typing import Any

import numpy as np

from gpurt._api.tensor import Tensor
from gpurt._core.errors import ArgumentError
from gpurt.quant._requant import MOST_SHIFT, Rule, fixed_point

_LEAST, _MOST = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)


def scale_of(op: str, name: str, value: Any) -> float:
    """Rounded to float32, and widened again for the arithmetic that follows."""
    is_single = isinstance(value, np.ndarray | np.generic | Tensor) and value.size == 1
    number = value.item() if is_single else value
    if not isinstance(number, int | float) or not _LEAST <= number <= _MOST:
        raise ArgumentError(
            f"{op}: {name} must be one positive number in the normal range of float32, but got "
            f"{value!r}."
        )
    return float(np.float32(number))


@lru_cache(maxsize=1024)
def factor_of(op: str, name: str, factor: float, rule: Rule = "double32") -> tuple[int, int]:
    """Its multiplier and shift. `name` says how it follows from the arguments."""
    multiplier, shift = map(int, fixed_point(factor))
    if shift > MOST_SHIFT[rule]:
        raise ArgumentError(
            f"{op}: {name} must be below 2**{MOST_SHIFT[rule]} for the rule {rule}, but is "
            f"{factor:.3g}. Check the scales."
        )
    return multiplier, shift
