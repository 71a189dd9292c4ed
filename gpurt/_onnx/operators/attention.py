"""Attention, and the update of its cache."""

from functools import reduce
from math import inf
from typing import Literal

from gpurt import _api as xp
from gpurt import nn
from gpurt._api.places import along, locate
from gpurt._api.scattering import put
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float32, int64
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.indexing import with_new_axes
from gpurt._core.shapes import as_axis, require_broadcast
from gpurt._onnx.definition import Site, operator


@operator("Attention")
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attn_mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    nonpad_kv_seqlen: Tensor | None = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int | None = None,
    left_window_size: int = -1,
    q_num_heads: int | None = None,
    qk_matmul_output_mode: Literal[0, 1, 2, 3] = 0,
    right_window_size: int = -1,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: int | None = None,
    site: Site,
) -> tuple[Tensor, ...]:
    """It is one fused kernel, unless the scores are capped or are an output."""
    joined = q.ndim == 3
    q, k, v = _by_head(q, q_num_heads), _by_head(k, kv_num_heads), _by_head(v, kv_num_heads)
    past = 0
    if past_key is not None and past_value is not None and nonpad_kv_seqlen is None:
        k, v = xp.concat([past_key, k], 2), xp.concat([past_value, v], 2)
        past = past_key.shape[2]
    elif past_key is not None or past_value is not None:
        raise ArgumentError(
            "Attention: past_key and past_value go together, and not with nonpad_kv_seqlen."
        )
    _require_fit(q, k, v, nonpad_kv_seqlen)

    fused = not (softcap > 0 or site.wants(3))
    # The kernel's own causal mask starts at the first key.
    causal = bool(fused and is_causal and not past and nonpad_kv_seqlen is None)
    ahead = -1 if causal else 0 if is_causal else right_window_size
    mask = _visible(q, k.shape[2], past, nonpad_kv_seqlen, left_window_size, ahead)
    if attn_mask is not None:
        given = _whole_mask(attn_mask, (*q.shape[:3], k.shape[2]), site.version)
        mask = given if mask is None else xp.where(mask, given, _hidden(given))
    if fused:
        y = nn.scaled_dot_product_attention(q, k, v, mask, 0, causal, scale, enable_gqa=True)
        scores = []
    else:
        y, stages = _step_by_step(q, k, v, mask, scale, softcap)
        scores = [xp.asarray(stages[qk_matmul_output_mode], q.dtype)] if site.wants(3) else []
    if joined:
        y = xp.swapaxes(y, 1, 2).reshape(len(y), y.shape[2], y.shape[1] * y.shape[3])
    return xp.asarray(y, q.dtype), k, v, *scores


def _by_head(x: Tensor, heads: int | None) -> Tensor:
    if x.ndim == 4:
        return x
    if x.ndim != 3 or heads is None or heads < 1 or x.shape[2] % heads:
        raise ShapeError(
            "Attention: an input is (batch, heads, length, size), or (batch, length, heads * size) "
            f"with q_num_heads and kv_num_heads, but got shape {x.shape} with {heads} heads."
        )
    return xp.swapaxes(x.reshape(*x.shape[:2], heads, x.shape[2] // heads), 1, 2)


def _require_fit(q: Tensor, k: Tensor, v: Tensor, lengths: Tensor | None) -> None:
    alike = k.shape[:3] == v.shape[:3] and q.shape[::3] == k.shape[::3]
    if not alike or not k.shape[1] or q.shape[1] % k.shape[1]:
        raise ShapeError(
            "Attention: by head, Q must be (batch, groups * heads, L, E), K (batch, heads, S, E) "
            f"and V (batch, heads, S, Ev), but they are {q.shape}, {k.shape} and {v.shape}."
        )
    if lengths is not None and lengths.shape != q.shape[:1]:
        raise ShapeError(
            f"Attention: nonpad_kv_seqlen must have shape {q.shape[:1]}, but has {lengths.shape}."
        )


def _visible(
    q: Tensor, count: int, past: int, lengths: Tensor | None, behind: int, ahead: int
) -> Tensor | None:
    """Which of `count` keys each query's position lets it see. A reach of -1 has no limit."""
    if lengths is None and behind < 0 and (ahead < 0 or past + ahead >= count - 1):
        return None
    keys, limits = xp.arange(count, device=q.device), []
    queries = xp.arange(past, past + q.shape[2], device=q.device)[:, None]
    if lengths is not None:  # The queries are the last of each sample's keys.
        ends = lengths[:, None, None, None]
        queries = queries + (ends - q.shape[2])
        limits.append(keys < ends)
    if behind >= 0:
        limits.append(keys >= queries - behind)
    if ahead >= 0:
        limits.append(keys - ahead <= queries)
    return reduce(xp.logical_and, limits)


def _whole_mask(mask: Tensor, scores: tuple[int, ...], version: int) -> Tensor:
    """Keys past a mask's end are hidden, but in opset 23 a mask of one key broadcasts."""
    mask = mask if mask.dtype.kind in "bf" else mask.astype(float32)
    if mask.ndim and mask.shape[-1] < scores[-1] and (version > 23 or mask.shape[-1] != 1):
        widths = [(0, 0)] * (mask.ndim - 1) + [(0, scores[-1] - mask.shape[-1])]
        mask = xp.pad(mask, widths, constant_values=_hidden(mask))
    require_broadcast("Attention's mask", mask.shape, scores)
    return mask


def _hidden(mask: Tensor) -> float:
    return False if mask.dtype.kind == "b" else -inf


def _step_by_step(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, scale: float | None, softcap: float
) -> tuple[Tensor, list[Tensor]]:
    """The result, and the scores as each `qk_matmul_output_mode` wants them."""

    def product(a: Tensor, b: Tensor) -> Tensor:
        """The heads of `a` that share one of `b` are the rows of one matrix."""
        rows = a.reshape(*b.shape[:2], a.shape[1] // b.shape[1] * a.shape[2], a.shape[3])
        return (rows @ xp.asarray(b, float32)).reshape(*a.shape[:3], b.shape[3])

    scale = max(q.shape[3], 1) ** -0.5 if scale is None else scale
    raw = product(xp.asarray(q, float32) * scale, k.mT)
    masked = capped = xp.tanh(raw / softcap) * softcap if softcap > 0 else raw
    if mask is not None:
        masked = xp.where(mask, capped, -inf) if mask.dtype.kind == "b" else capped + mask
    weights = xp.where(xp.all(masked == -inf, -1, keepdims=True), 0, nn.softmax(masked, -1))
    return product(weights, v), [raw, capped, masked, weights]


@operator("TensorScatter")
def tensor_scatter(
    cache: Tensor,
    update: Tensor,
    write_indices: Tensor | None = None,
    *,
    axis: int = -2,
    mode: Literal["linear", "circular"] = "linear",
) -> Tensor:
    op = "TensorScatter"
    axis = as_axis(op, axis, cache.ndim)
    others = [(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in (cache, update)]
    if not axis or others[0] != others[1] or update.shape[axis] > cache.shape[axis]:
        raise ShapeError(
            f"{op}: the update has the cache's shape, but may be shorter on one axis after the "
            f"first. They are {update.shape} and {cache.shape}, with axis={axis}."
        )
    result = cache.copy()
    target, update = xp.moveaxis(result, axis, 1), xp.moveaxis(update, axis, 1)
    if write_indices is None:
        target[:, : update.shape[1]] = update
        return result
    if write_indices.shape != cache.shape[:1]:
        raise ShapeError(
            f"{op}: write_indices must have shape {cache.shape[:1]}, but has {write_indices.shape}."
        )
    samples, steps = (xp.arange(n, dtype=int64, device=cache.device) for n in update.shape[:2])
    positions = write_indices[:, None] + steps
    spread = (..., *[None] * (cache.ndim - 2))
    if mode == "circular":
        position = along(target, 1, (positions % cache.shape[axis])[spread], checked=False)
    else:
        position = along(target, 1, positions[spread])._replace(axis=axis, wraps=False)
    sample = along(target, 0, samples[:, None][spread], checked=False)
    rows = with_new_axes(target._spec.permute(range(2, cache.ndim)), 0, update.shape[:2])
    put(op, locate(op, target, rows, [sample, position]), update, distinct=True)
    return result
