"""Dropout, which in inference gives back its input."""

from gpurt._api.evaluation import as_array
from gpurt._api.feature_maps import FeatureMap
from gpurt._core.errors import ArgumentError, UnsupportedError
from gpurt._core.shapes import non_negative

__all__ = ["dropout"]


def dropout(
    input: FeatureMap, p: float = 0.5, training: bool = True, inplace: bool = False
) -> FeatureMap:
    """The input itself. As in PyTorch, `training` is true by default, so pass `training=False`."""
    if non_negative("dropout", "p", p) > 1:
        raise ArgumentError(f"dropout: p is a probability, at most 1, but got {p}.")
    if training and p:
        raise UnsupportedError("dropout: training is not supported. Pass training=False.")
    return as_array("dropout", input)
