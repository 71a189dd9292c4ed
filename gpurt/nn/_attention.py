"""Attention."""

from math import inf
from numbers import Real
from typing import Literal, get_args

import numpy as np

from gpurt._api.arithmetic import equal, greater_equal
from gpurt._api.execute import apply
from gpurt._api.linear_algebra import matmul
from gpurt._api.logic import where
from gpurt._api.manipulation import broadcast_to
from gpurt._api.operands import as_operand, beside, converted, host_array, promoted
from gpurt._api.ranges import arange
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float32, int32
from gpurt._core.errors import ArgumentError, ShapeError, UnsupportedError
from gpurt._core.shapes import broadcast_shapes, require_broadcast
from gpurt._core.spec import Shape
from gpurt._ops import attention
from gpurt._ops.tiling import check_algorithm
from gpurt.nn._softmax import softmax

__all__ = ["scaled_dot_product_attention"]

_OP = attention.ATTENTION.name
Algorithm = Literal["fused", "unfused"]


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    *,
    algorithm: Algorithm | None = None,
) -> Tensor:
    """softmax(scale * query @ key.mT + attn_mask) @ value, with scores and sums in float32.

    A bool mask is true where a query attends to a key. A query that attends to none gives zeros.
    """
    if dropout_p != 0:
        raise UnsupportedError(
            f"{_OP}: dropout is for training. Pass dropout_p=0, not {dropout_p}."
        )
    q, k, v = promoted(_OP, beside(_OP, query, key, value, attn_mask), key, value)
    batch = _batch_shape(q.shape, k.shape, v.shape, enable_gqa)
    masks = [] if attn_mask is None else [_mask(attn_mask, q)]
    for mask in masks:
        require_broadcast(f"{_OP}'s mask", mask.shape, (*batch, q.shape[-2], k.shape[-2]))
    if scale is None:
        scale = max(q.shape[-1], 1) ** -0.5
    elif not (isinstance(scale, Real) and abs(scale) <= float(np.finfo(float32).max)):
        raise ArgumentError(f"{_OP}: scale must be a finite number or None, but got {scale!r}.")
    q = broadcast_to(q, (*(batch or (1,)), *q.shape[-2:]))
    if _is_fused(algorithm, q, k, v, bool(masks), bool(is_causal)):
        y = apply(attention.ATTENTION, q, k, v, *masks, scale=float(scale), causal=bool(is_causal))
    else:
        y = _unfused(q, k, v, masks, float(scale), is_causal)
    return y if batch else y[0]


def _batch_shape(q: Shape, k: Shape, v: Shape, enable_gqa: bool) -> Shape:
    """The result's axes up to and including the heads."""
    shapes = f"their shapes are {q}, {k} and {v}"
    if min(map(len, (q, k, v))) < 2 + bool(enable_gqa) or q[-1] != k[-1] or k[-2] != v[-2]:
        heads = "heads, " if enable_gqa else ""
        raise ShapeError(
            f"{_OP}: query must be (..., {heads}L, E), key (..., {heads}S, E) and value "
            f"(..., {heads}S, Ev), but {shapes}."
        )
    if enable_gqa:
        if any(q[-3] % x[-3] if x[-3] else q[-3] for x in (k, v)):
            raise ShapeError(f"{_OP}: key's and value's heads must divide query's, but {shapes}.")
        return *broadcast_shapes(f"{_OP}'s batch axes", q[:-3], k[:-3], v[:-3]), q[-3]
    if len({x[-3] for x in (q, k, v) if len(x) > 2} - {1}) > 1:
        raise ShapeError(
            f"{_OP}: query, key and value need as many heads, or one, but {shapes}. To share each "
            "head of key and value among several of query, pass enable_gqa=True."
        )
    return broadcast_shapes(f"{_OP}'s batch axes", q[:-2], k[:-2], v[:-2])


def _mask(given: Tensor, q: Tensor) -> Tensor:
    dtype = given.dtype if isinstance(given, Tensor) else host_array(_OP, given, None)[1]
    if dtype.kind not in "bf":
        raise ArgumentError(
            f"{_OP}: attn_mask is bool, true where a key takes part, or floats to add to the "
            f"scores, but has dtype {dtype}. For ones and zeros, pass attn_mask != 0."
        )
    return as_operand(_OP, given, q._storage.context, dtype)


def _is_fused(
    algorithm: Algorithm | None, q: Tensor, k: Tensor, v: Tensor, masked: bool, causal: bool
) -> bool:
    check_algorithm(_OP, algorithm, get_args(Algorithm))
    caps = q._storage.context.caps
    obstacle = attention.obstacle(caps, q.shape[-1], masked)
    if algorithm == "fused" and obstacle:
        raise UnsupportedError(f"{_OP}: algorithm 'fused' cannot run, as {obstacle}. Leave it out.")
    if algorithm is not None:
        return algorithm == "fused"
    return attention.suits(caps, q._spec, k._spec, v._spec, masked, causal)


def _unfused(
    q: Tensor, k: Tensor, v: Tensor, masks: list[Tensor], scale: float, causal: bool
) -> Tensor:
    dtype, heads = q.dtype, q.shape[-3]
    q, k, v = (_with_heads(converted(_OP, x, float32), heads) for x in (q, k, v))
    scores = matmul(q * scale, k.mT)
    if causal:
        queries, keys = (arange(n, dtype=int32, device=q.device) for n in scores.shape[-2:])
        masks = [*masks, greater_equal(queries[:, None], keys)]
    for mask in masks:
        scores = where(mask, scores, -inf) if mask.dtype.kind == "b" else scores + mask
    if not scores.size:
        return converted(_OP, matmul(scores, v), dtype)
    blind = equal(scores.max(-1, keepdims=True), -inf)
    return converted(_OP, where(blind, 0, matmul(softmax(scores, -1), v)), dtype)


def _with_heads(x: Tensor, heads: int) -> Tensor:
    """Repeats each head for its group, unless broadcasting will."""
    if x.ndim < 3 or x.shape[-3] in (1, heads):
        return x
    *batch, own, rows, columns = x.shape
    repeated = broadcast_to(x[..., None, :, :], (*batch, own, heads // own, rows, columns))
    return repeated.reshape(*batch, heads, rows, columns)
