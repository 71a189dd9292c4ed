"""Attention in float64, written from its definition and sharing nothing with gpurt."""

import numpy as np


def weight_rounding(q, k, v, *mask, **options):
    """How far attention may move when matrix units take its weights as float16."""
    return np.nan_to_num(2.0**-10 * attention(q, k, np.abs(v), *mask, **options))


def attention(q, k, v, attn_mask=None, is_causal=False, scale=None, enable_gqa=False):
    q, k, v = (np.asarray(x, "float64") for x in (q, k, v))
    if enable_gqa:
        k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scale = max(q.shape[-1], 1) ** -0.5 if scale is None else scale
    with np.errstate(all="ignore"):
        scores = scale * (q @ np.swapaxes(k, -1, -2))
        if attn_mask is not None:
            hides = attn_mask.dtype == bool
            scores = np.where(attn_mask, scores, -np.inf) if hides else scores + attn_mask
        if is_causal:
            scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
        peak = scores.max(-1, keepdims=True, initial=-np.inf)
        weights = np.exp(scores - peak)
        return np.where(peak == -np.inf, 0, weights / weights.sum(-1, keepdims=True)) @ v
