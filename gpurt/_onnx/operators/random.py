"""Random numbers. Each node has a stream of its own, which lasts as long as the session."""

import secrets

import numpy as np

from gpurt import _api as xp
from gpurt import nn
from gpurt._api.randomness import RandomStream
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import DType, bool_, float32, int64
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._onnx.definition import Ints, Like, Site, dtype_of, operator


def _stream(site: Site, seed: float | None) -> RandomStream:
    if "stream" not in site.state:
        key = secrets.randbits(64) if seed is None else int(np.float64(seed).view(np.uint64))
        site.state.setdefault("stream", RandomStream(key, site.device))
    stream: RandomStream = site.state["stream"]
    return stream


def _dtype(wanted: int | None, like: Like | None) -> DType:
    if wanted is not None:
        return dtype_of(wanted)
    return float32 if like is None else like.dtype


@operator("RandomUniform", "RandomUniformLike", random=True)
def random_uniform(
    like: Like | None = None,
    *,
    dtype: int | None = None,
    high: float = 1.0,
    low: float = 0.0,
    seed: float | None = None,
    shape: Ints = (),
    site: Site,
) -> Tensor:
    kind = _dtype(dtype, like)
    share = _stream(site, seed).uniform(shape if like is None else like.shape)
    # Rounding must not reach `high`.
    first, last = kind.type(low), np.nextafter(kind.type(high), kind.type(low))
    y = xp.clip(share * high + (1 - share) * low, *sorted((float(first), float(last))))
    return xp.asarray(y, kind)


@operator("RandomNormal", "RandomNormalLike", random=True)
def random_normal(
    like: Like | None = None,
    *,
    dtype: int | None = None,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: float | None = None,
    shape: Ints = (),
    site: Site,
) -> Tensor:
    y = _stream(site, seed).normal(shape if like is None else like.shape)
    return xp.asarray(y if (scale, mean) == (1, 0) else y * scale + mean, _dtype(dtype, like))


@operator("Bernoulli", random=True)
def bernoulli(
    p: Tensor, *, dtype: int | None = None, seed: float | None = None, site: Site
) -> Tensor:
    return xp.asarray(_stream(site, seed).uniform(p.shape) < p, _dtype(dtype, p))


@operator("Multinomial", random=True)
def multinomial(
    logits: Tensor, *, dtype: int = 6, sample_size: int = 1, seed: float | None = None, site: Site
) -> Tensor:
    if logits.ndim != 2 or not logits.shape[1]:
        raise ShapeError(f"Multinomial: takes (batch, classes), but got shape {logits.shape}.")
    batch, classes = logits.shape
    # Whole weights add up exactly, so a class of probability 0 is never drawn, and one running sum
    # serves all the rows. A row with no probabilities, as of NaNs, counts as uniform.
    chances = xp.nan_to_num(nn.softmax(logits, 1, dtype=float32), nan=1 / classes)
    weights = (chances * 2.0**32).astype(int64)
    ends, totals = xp.cumsum(weights), weights.sum(1, keepdims=True)
    shares = (_stream(site, seed).uniform((batch, sample_size)) * 2.0**24).astype(int64)
    targets = ends[classes - 1 :: classes, None] - totals + (shares * totals >> 24)
    return xp.asarray(xp.searchsorted(ends, targets, side="right") % classes, dtype_of(dtype))


@operator("Dropout", since=7, random=True)
def dropout(
    x: Tensor,
    ratio: float = 0.5,
    training_mode: bool = False,
    *,
    seed: float | None = None,
    site: Site,
) -> Tensor | tuple[Tensor, Tensor]:
    if not (training_mode and ratio):
        kind = bool_ if site.version >= 10 else x.dtype
        return (x, xp.ones(x.shape, kind, x.device)) if site.wants(1) else x
    if not 0 <= ratio < 1:
        raise ArgumentError(f"Dropout: ratio must be at least 0 and below 1, but is {ratio}.")
    kept = _stream(site, seed).uniform(x.shape) >= ratio
    return xp.asarray(xp.where(kept, xp.asarray(x, float32) / (1 - ratio), 0), x.dtype), kept
