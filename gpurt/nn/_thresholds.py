"""Activations that discard small values. Each is a few steps, on a float32 tensor."""

from gpurt._api.feature_maps import FeatureMap, in_float32
from gpurt._api.image import Image
from gpurt._api.logic import where
from gpurt._api.mathematics import clip, tanh
from gpurt._api.operands import require_tensor
from gpurt._core.dtypes import as_float32
from gpurt._core.shapes import non_negative

__all__ = ["hardshrink", "softshrink", "tanhshrink", "threshold"]


def threshold(
    input: FeatureMap, threshold: float, value: float, inplace: bool = False
) -> FeatureMap:
    """`value` in place of whatever is at most `threshold`."""
    op = "threshold"
    threshold, value = as_float32(op, "threshold", threshold), as_float32(op, "value", value)
    y = in_float32(op, input, lambda x: where(x <= threshold, value, x))
    if not inplace:
        return y
    if not isinstance(input, Image):
        require_tensor(op, input)
    input[...] = y
    return input


def hardshrink(input: FeatureMap, lambd: float = 0.5) -> FeatureMap:
    """x, or 0 where it is within `lambd` of 0."""
    bound = as_float32("hardshrink", "lambd", lambd)
    return in_float32("hardshrink", input, lambda x: where(abs(x) <= bound, 0, x))


def softshrink(input: FeatureMap, lambd: float = 0.5) -> FeatureMap:
    """x, moved towards 0 by up to `lambd`."""
    bound = as_float32("softshrink", "lambd", non_negative("softshrink", "lambd", lambd))
    return in_float32("softshrink", input, lambda x: x - clip(x, -bound, bound))


def tanhshrink(input: FeatureMap) -> FeatureMap:
    """x - tanh(x)."""
    return in_float32("tanhshrink", input, lambda x: x - tanh(x))
