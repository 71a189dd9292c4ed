"""From indices to vectors. As in PyTorch, a negative index is an error."""

from typing import Any

from gpurt._api.operands import converted, require_tensor, unified
from gpurt._api.places import Index, along, as_indices, locate
from gpurt._api.ranges import arange
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import require_eager
from gpurt._core.dtypes import int64, uint32
from gpurt._core.errors import ArgumentError, ShapeError, UnsupportedError
from gpurt._core.indexing import with_new_axes
from gpurt._core.shapes import integer, require_rank
from gpurt._core.spec import dense

__all__ = ["embedding", "one_hot"]


def embedding(
    input: Any,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` that `input` names. The options that concern gradients do nothing."""
    require_tensor("embedding", weight)
    if weight.ndim != 2:
        raise ShapeError(f"embedding: weight must be (rows, features), but is {weight.shape}.")
    if max_norm is not None:
        raise UnsupportedError("embedding: max_norm is not supported. Scale the weight first.")
    indices = as_indices("embedding", input)
    require_rank("embedding", indices.ndim + 1)
    rows = along(weight, 0, indices[..., None])._replace(wraps=False)
    view = with_new_axes(weight._spec.permute([1]), 0, indices.shape)
    return locate("embedding", weight, view, [rows]).gather()


def one_hot(input: Any, num_classes: int = -1) -> Tensor:
    """int64 rows with a 1 at each index. By default, the largest index is the last class."""
    (indices,) = unified("one_hot", as_indices("one_hot", input))
    classes = integer("one_hot", "num_classes", num_classes)
    if classes == -1 and indices.size:
        require_eager("one_hot without num_classes")
        classes = max(int(indices.max()) + 1, 1)
    if classes < 1:
        raise ArgumentError(f"one_hot: pass a num_classes of 1 or more, but got {num_classes}.")
    every = arange(classes, dtype=uint32, device=indices.device)
    # Offsets into `every` are the indices themselves, checked.
    index = Index(indices, classes, 1, axis=indices.ndim, wraps=False)
    checked = locate("one_hot", every, dense(indices.shape, uint32), [index]).offsets
    return converted("one_hot", checked[..., None] == every, int64)
