"""TFLite's elementwise functions and softmax in NumPy, in its own terms rather than gpurt's."""

import math

import numpy as np

from gpurt._workflows.validation.quantized.reference import sigmoid as gate_sigmoid
from gpurt._workflows.validation.quantized.reference import tanh as gate_tanh
from gpurt._workflows.validation.quantized.rounding import double32

ONE = 2**31 - 1
BARREL = (1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242)


def single(x):
    return float(np.float32(x))


def wide(x):
    return np.asarray(x, np.int64)


def saturated(x, dtype, clamp=None):
    limits = np.iinfo(dtype)
    return np.asarray(np.clip(x, *(clamp or (limits.min, limits.max)))).astype(dtype)


def combine(
    name, a, b, *, scales, zero_points=(0, 0), output_scale, output_zero_point=0, clamp=None
):
    first, second, last = map(single, (*scales, output_scale))
    x, y = wide(a) - zero_points[0], wide(b) - zero_points[1]
    if name == "multiply":
        result = double32(x * y, first * second / last)
    else:
        lift, twice = 2**20 if a.dtype == np.int8 else 2**15, 2 * max(first, second)
        terms = double32(x * lift, first / twice), double32(y * lift, second / twice)
        result = double32(getattr(np, name)(*terms), twice / (lift * last))
    return saturated(result + output_zero_point, a.dtype, clamp)


def quantize(x, scale, zero_point=0, dtype=np.int8, *, input_scale=None, input_zero_point=0):
    if input_scale is not None:
        whole = double32(wide(x) - input_zero_point, single(input_scale) / single(scale))
        return saturated(whole + zero_point, dtype)
    with np.errstate(all="ignore"):
        q = np.float64(x.astype(np.float32) / np.float32(scale))
        whole = np.nan_to_num(np.trunc(q + np.copysign(0.5, q)), nan=-np.inf)
    return saturated(whole + zero_point, dtype)


def quantize_to_even(x, scale, zero_point, dtype, clamp=None):
    with np.errstate(all="ignore"):
        whole = np.nan_to_num(np.float64(np.rint(x / scale)), nan=-np.inf)
    return saturated(whole + zero_point, dtype, clamp)


def dequantize(x, scale, zero_point=0):
    return np.asarray(single(scale) * (wide(x) - zero_point), np.float32)


def high_product(a, b):
    exact = wide(a) * b
    nudged = exact + np.where(exact >= 0, 2**30, 1 - 2**30)
    return np.sign(nudged) * (abs(nudged) // 2**31)


def shifted_down(x, bits):
    mask = 2**bits - 1
    return (x >> bits) + ((x & mask) > (mask >> 1) + (x < 0))


def exp_of_negative(a, integer_bits):
    quarter = 2 ** (29 - integer_bits)
    low = (a & (quarter - 1)) - quarter
    x = low * 2**integer_bits + 2**28
    x2 = high_product(x, x)
    tail = high_product(shifted_down(high_product(x2, x2), 2) + high_product(x2, x), 715827883)
    y = 1895147668 + high_product(1895147668, x + shifted_down(tail + x2, 1))
    for place, factor in enumerate(BARREL[: integer_bits + 2]):
        y = np.where((low - a) & quarter << place, high_product(y, factor), y)
    return np.where(a == 0, ONE, y)


def newton(a):
    half = (a + ONE + 1) // 2
    x = 1515870810 + high_product(half, -1010580540)
    for _ in range(3):
        x = x + high_product(x, 2**29 - high_product(half, x)) * 4
    return x


def radius(factor, integer_bits):
    return math.floor((2**integer_bits - 1) * 2 ** (31 - integer_bits) / 2 ** math.frexp(factor)[1])


def squash(name, x, *, scale, zero_point=0):
    steps, scale = wide(x) - zero_point, single(scale)
    if x.dtype == np.int16:
        gate = gate_tanh if name == "tanh" else gate_sigmoid
        return np.asarray(gate(gate_input(name, steps, scale)), np.int16)
    limit = radius(scale * 2**27, 4)
    a = double32(np.where(abs(steps) < limit, steps, 0), scale * 2**27)
    if name == "tanh":
        y = np.minimum((newton(exp_of_negative(-abs(a), 5)) - 2**29) * 4, ONE)
        y = shifted_down(np.sign(a) * y, 24)
    else:
        y = np.minimum(newton(exp_of_negative(-abs(a), 4)) * 2, ONE)
        y = shifted_down(np.where(a == 0, 2**30, np.where(a > 0, y, ONE - y)), 23) - 128
    return saturated(np.where(steps <= -limit, -128, np.where(steps >= limit, 127, y)), np.int8)


def gate_input(name, steps, scale):
    power = round(math.log2(scale))
    if abs(math.log2(scale) - power) < 1e-3 and power in (-12, -11 if name == "tanh" else -12):
        return 3 * steps << (power + 12)
    shift = next((n for n in range(31) if scale * 12288 * 2**n > 16383.5), 31)
    return (steps * int(scale * 12288 * 2**shift) + 2**shift // 2) >> shift


def softmax(x, *, scale, beta=1.0, dtype=None):
    if not x.size or not x.ndim:
        y = softmax(np.resize(x, 1), scale=scale, beta=beta, dtype=dtype)
        return np.resize(y, x.shape)
    factor = single(scale) * single(beta)
    below = wide(x) - x.max(-1, keepdims=True)
    if x.dtype == np.int16:
        exps = look_up(np.exp, -10, 0, double32(below, factor / (10 / 65535)) + 32767)
        leading, top = normalized(exps.sum(-1, keepdims=True))
        inverse = look_up(lambda x: 1 / (1 + x), 0, 1, ((leading // 2 + 2**13) >> 14) - 98304)
        return saturated((exps * inverse + 2 ** (top - 1)) >> top, np.int16)
    factor, limits = min(factor * 2**26, ONE), np.iinfo(dtype or np.int8)
    counts = -below <= radius(factor, 5)
    exps = exp_of_negative(double32(below * counts, factor), 5) * counts
    leading, top = normalized(shifted_down(exps, 12).sum(-1, keepdims=True))
    inverse = np.minimum(newton(leading - 2**31) * 2, ONE)
    shares = shifted_down(high_product(inverse, exps), top + 12 - limits.bits)
    return saturated(shares + limits.min, limits.dtype)


def normalized(sums):
    """The leading 32 bits, and the place of the highest."""
    top = wide(np.frexp(sums)[1]) - 1
    return wide(np.ldexp(np.float64(sums), 31 - top)), top


def look_up(function, first, last, at):
    def nearest(x):
        return int(math.copysign(math.floor(abs(float(x)) + 0.5), x))

    def sample(place):
        return np.float32(function(first + place * (last - first) / 512)) * np.float32(32768)

    def entry(j):
        chord = nearest((sample(j + 1) + np.float32(nearest(sample(j)))) / 2)
        return nearest(sample(j)) - nearest((chord - nearest(sample(j + 0.5))) / 2)

    table = np.minimum([*map(entry, range(512)), nearest(sample(512))], 32767)
    j, offset = np.divmod(np.clip(at, -32768, 32767) + 32768, 128)
    return table[j] + ((table[j + 1] - table[j]) * offset + 64) // 128
