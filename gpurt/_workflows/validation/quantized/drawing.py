"""Random data for a plan, with scales and biases that aim the results at its clamp's range.

Ordinary scales almost never put a sum on a tie, so `ties` asks for factors of a few bits, and for
inputs so near their zero point that few bits of a sum are rounded off.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from gpurt._workflows.validation.quantized import reference
from gpurt._workflows.validation.quantized.example import Example
from gpurt._workflows.validation.quantized.plan import Plan, Shape
from gpurt._workflows.validation.quantized.reference import Scaling, limits
from gpurt._workflows.validation.quantized.rounding import Array

_TIE_FACTOR = 3 / 8  # One sum in eight is then on a tie that shows.
_TIE_OUTPUTS = 128  # With more outputs than this, a smaller factor still gives enough ties.


def draw(plan: Plan, rng: Generator, ties: bool) -> Example:
    return _DRAWERS[plan.op](plan, rng, ties)


def _any(rng: Generator, shape: Shape, dtype: str) -> Array:
    return np.asarray(rng.integers(*limits(dtype), shape, endpoint=True), dtype)


def _quieter(rng: Generator, x: Array, zero_point: int, gain: Any) -> Array:
    """Rounds at random, so that a tiny gain leaves a few values beside the zero point."""
    signal = (x.astype(np.int64) - zero_point) * np.minimum(gain, 1)
    return np.asarray(np.floor(signal + rng.random(x.shape)) + zero_point, x.dtype)


def _scale(rng: Generator, ties: bool) -> float:
    exponent = rng.uniform(-9, -3)
    return float(np.float32(2.0 ** (round(exponent) if ties else exponent)))


def _short(factor: Any, rule: str) -> Any:
    """The nearest 3 * 2 ** n; for `reduced64`, the tie that is rounded up to it."""
    fraction = 3 / 4 - (2**-16 if rule == "reduced64" else 0)
    return fraction * 2 ** np.round(np.log2(factor / fraction))


def _bulk(values: Array) -> Array:
    """The ends of all but a few outliers, which are left to be clamped."""
    return np.asarray(np.quantile(values, [0.01, 0.99]))


def _filling(plan: Plan, values: Array) -> float:
    """The factor that makes the values as wide as the clamp's range."""
    return float(np.ptp(plan.clamp) / max(np.ptp(_bulk(values)), 1))


def _layer(plan: Plan, rng: Generator, ties: bool) -> Example:
    x = _any(rng, plan.x, plan.dtype)
    w = _any(rng, plan.w, "int8") >> (4 if plan.int4 else 0)
    options = {**plan.options, "input_zero_point": plan.zero_points[0]}
    if plan.reach[1] < 0:  # Only negative sums are in range. ~w is -1 - w.
        w = np.where(Example(plan, (x,), options, (w,)).expected().T > 0, ~w, w)
    return _scaled(Example(plan, (x,), options, (w,)), rng, ties)


def _matmul(plan: Plan, rng: Generator, ties: bool) -> Example:
    a, b = _any(rng, plan.x, plan.dtype), _any(rng, plan.y, plan.dtype)
    if plan.reach[0] >= 0:  # No term is negative, so only a quiet row gives a small sum.
        across = -2 if plan.options["adj_x"] else -1
        a = _quieter(rng, a, plan.zero_points[0], rng.random(a.shape).take([0], across))
    options = {**plan.options, "zero_points": plan.zero_points[:2]}
    return _scaled(Example(plan, (a, b), options), rng, ties)


def _scaled(product: Example, rng: Generator, ties: bool) -> Example:
    """Gives a bare product its bias and `requant`."""
    plan, sums = product.plan, product.expected()
    if ties:
        gain = _filling(plan, sums) / _TIE_FACTOR * max(sums.size / _TIE_OUTPUTS, 1)
        x = _quieter(rng, product.inputs[0], plan.zero_points[0], gain)
        product = replace(product, inputs=(x, *product.inputs[1:]))
        sums = product.expected()
    channels = sums.shape[-1]
    bias = rng.normal(0, sums.std() / 2, channels) * plan.bias
    factor = 2 ** rng.uniform(-1, 0, channels if plan.per_channel else ())
    factor *= _filling(plan, (sums + bias) * factor) * rng.uniform(0.8, 1.3)
    if ties:
        factor = _short(factor, plan.rule)
    if plan.bias:
        bias += (np.mean(plan.reach) - _bulk((sums + bias) * factor).mean()) / factor
        product = replace(product, weights=(*product.weights, bias.astype(plan.bias_dtype)))
    scale, output_scale = _scale(rng, ties), _scale(rng, ties)
    weight_scale = np.float32(factor * output_scale / scale)
    zero_point = plan.zero_points[-1]
    requant = Scaling(scale, weight_scale, output_scale, zero_point, plan.clamp, plan.rule)
    return replace(product, requant=requant)


def _lstm(plan: Plan, rng: Generator, ties: bool) -> Example:
    (hidden, _), (low, high), zero_point = plan.w, plan.reach, plan.zero_points[0]
    x = _any(rng, plan.x, plan.dtype)
    w, r = _any(rng, (4, *plan.w), "int8"), _any(rng, (4, hidden, hidden), "int8")

    def sums() -> Array:
        """[4, rows, hidden]"""
        return np.asarray((x.reshape(-1, x.shape[-1]).astype(np.int64) - zero_point) @ w.mT)

    # Of a gate's input, where 4096 is 1. One unit of it shows in int8 only if all are small.
    spread = min(high - low, 4096) if ties else 6000
    if ties:
        x = _quieter(rng, x, zero_point, spread / _TIE_FACTOR / sums().std())
    factors = spread / max(sums().std(), 1) * rng.uniform(0.7, 1.3, 4)
    if ties:
        factors = _short(factors, plan.rule)
    means = rng.normal(0, 0.5, (4, hidden))
    means[2] += 2 * (high + low) / (high - low)  # g gives the output its sign.
    biases = (means * spread / factors[:, None] - sums().mean(1)).astype(plan.bias_dtype)
    scale, weights = _scale(rng, ties), (list(w), list(r), list(biases))
    options = {
        **plan.options,
        "input_scale": scale,
        "input_weight_scales": np.float32(factors / scale / 4096).tolist(),
        "recurrent_weight_scales": np.float32(rng.uniform(1, 2, 4) / 128 / hidden**0.5).tolist(),
        "output_scale": 2 / (high - low),
        "input_zero_point": zero_point,
        "output_zero_point": plan.zero_points[-1],
        "rule": plan.rule,
    }
    options["cell_scale"] = 2.0 ** options.pop("cell_scale_power")
    trial = reference.lstm(x, *weights, **options)
    options["output_scale"] = float(np.float32(options["output_scale"] / _filling(plan, trial)))
    return Example(plan, (x,), options, weights)


def _pool(plan: Plan, rng: Generator, _ties: bool) -> Example:
    """Each channel has a ramp of its own, since large windows of noise all give much the same."""
    images, height, width, channels = plan.x
    first, last = rng.uniform(-1, 1, (2, images, channels))
    ramps = np.linspace(first, last, height * width, axis=1).reshape(plan.x)
    mixed = ramps + (rng.uniform(-1, 1, plan.x) - ramps) * rng.uniform(0.1, 1)
    x = np.round(np.mean(plan.clamp) + mixed * np.ptp(plan.clamp) * rng.uniform(0.5, 1))
    x = np.clip(x, *limits(plan.dtype)).astype(plan.dtype)
    return Example(plan, (x,), {**plan.options, "clamp": plan.clamp})


def _plain(plan: Plan, rng: Generator, _ties: bool) -> Example:
    inputs = tuple(_any(rng, shape, plan.dtype) for shape in (plan.x, plan.y) if shape)
    return Example(plan, inputs, {_KEYWORDS[key]: value for key, value in plan.options.items()})


_KEYWORDS = {"pads": "pad_width", "value": "constant_values", "perm": "axes"}
_DRAWERS: Mapping[str, Callable[[Plan, Generator, bool], Example]] = {
    **dict.fromkeys(("conv2d", "fully_connected"), _layer),
    "batch_matmul": _matmul,
    "lstm": _lstm,
    **dict.fromkeys(("avg_pool2d", "max_pool2d"), _pool),
    **dict.fromkeys(("pad", "transpose", "minimum", "maximum"), _plain),
}
