"""For functions that take a tensor or an image, and give back the same kind."""

from typing import TypeVar

from gpurt._api.image import Image
from gpurt._api.operands import promoted
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import require_float

FeatureMap = TypeVar("FeatureMap", Tensor, Image)


def float_map(op: str, x: FeatureMap) -> FeatureMap:
    """A float image as it is, and anything else as a float tensor."""
    if isinstance(x, Image):
        require_float(op, x.dtype)
        return x
    return promoted(op, x)[0]
