"""What tests of any area use: data, a way to run a function in any layout, and its judges."""

import os
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import gpurt
from gpurt._ops.program import prepare

FLOATS = ("float32", "float16")
DTYPES = {"FP32": "float32", "FP16": "float16"}  # By the labels of variants.
INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
STORED = (*FLOATS, "bool", *INTEGERS)
COOPERATIVE = pytest.param("cooperative", marks=pytest.mark.slow)  # Seconds a pipeline, on a CPU.
EPS = float(np.finfo("float32").eps)
_TINY = float(np.finfo("float32").tiny)  # A device may flush anything smaller to zero.


def unavailable(reason):
    """Skips a test for something that `gpurt setup` provides. CI must have it all."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def require_bindings(count):
    if (most := gpurt.device().capabilities.max_bindings) < count:
        pytest.skip(f"needs {count} storage buffers in a shader, and this device binds {most}")


def shared_file(name):
    """Other projects' case lists and models, which are kept beside the checkout."""
    path = Path(__file__).parents[2] / "shared" / name
    return path if path.exists() else pytest.skip(f"../shared/{name} is not there")


@contextmanager
def lesser_device(**capabilities):
    """Meanwhile the default device claims these capabilities, and ops are lowered for them."""
    context = gpurt.device()._context
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(context, "caps", replace(context.caps, **capabilities))
        prepare.cache_clear()
        try:
            yield
        finally:
            prepare.cache_clear()


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
    )


def normal(rng, shape, dtype="float32"):
    return np.asarray(rng.standard_normal(shape), dtype)


def random_bits(rng, shape, dtype):
    """Any values of the dtype, NaNs of every kind included."""
    size = np.dtype(dtype).itemsize
    bits = rng.integers(2 if dtype == "bool" else 256**size, size=shape, dtype=f"u{size}")
    return np.asarray(bits).view(dtype)


def _permuted(host, order):
    back = tuple(np.argsort(order).tolist())
    return host.transpose(order), lambda x: gpurt.permute_dims(x, back)


def _inside_nans(host, margin, step=1):
    """A read outside the view then spoils the result."""
    key = (..., *(slice(margin, margin + step * size, step) for size in host.shape[-2:]))
    shape = (*host.shape[:-2], *(2 * margin + step * size for size in host.shape[-2:]))
    whole = np.full(shape, np.nan, host.dtype)
    whole[key] = host
    return whole, lambda x: x[key]


def _flipped(host, axes):
    key = (*[slice(None, None, -1)] * axes, ...)
    return host[key], lambda x: x[key]


# Each gives the array to upload, and what makes a view of it that equals the original.
LAYOUTS = {
    "dense": lambda host: (host, lambda x: x),
    "transposed": lambda host: _permuted(host, range(host.ndim)[::-1]),
    "channels_last": lambda host: _permuted(
        host, (0, 2, 3, 1) if host.ndim == 4 else range(host.ndim)
    ),
    "aligned_slice": lambda host: _inside_nans(host, 8),
    "odd_slice": lambda host: _inside_nans(host, 1),
    "stepped": lambda host: _inside_nans(host, 1, step=2),
    "reversed": lambda host: _flipped(host, host.ndim),
    "reversed_rows": lambda host: _flipped(host, max(host.ndim - 1, 0)),
}


def run(function, *hosts, layout="dense", compiled=False):
    """`layout` is one name for all the arguments, or one for each."""
    names = [layout] * len(hosts) if isinstance(layout, str) else layout
    stored = [LAYOUTS[name](np.asarray(host)) for name, host in zip(names, hosts, strict=True)]

    def on_views(*tensors):  # The views are taken inside, as `compile` would copy them.
        return function(*(view(x) for (_, view), x in zip(stored, tensors, strict=True)))

    if compiled:
        on_views = gpurt.compile(on_views)
        on_views(*(gpurt.asarray(np.zeros_like(whole)) for whole, _ in stored))
    return on_views(*(gpurt.asarray(whole) for whole, _ in stored)).numpy()


def in_float64(reference, *hosts):
    with np.errstate(all="ignore"):
        return np.asarray(reference(*(np.asarray(host, "float64") for host in hosts)))


def assert_identical(got, want):
    want = np.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    np.testing.assert_array_equal(got.view(f"u{got.itemsize}"), want.view(f"u{got.itemsize}"))


def assert_rounded(got, want, dtype, *, ulps=0, error=0):
    """`got` is one rounding to `dtype` of a value within `error` and `ulps` float32 steps."""
    assert (got.shape, got.dtype) == (want.shape, dtype)
    with np.errstate(all="ignore"):
        slack = error + ulps * EPS * np.abs(want)
        slack = np.where(np.isfinite(slack), slack, 0) + _TINY
        low, high = np.asarray(want - slack).astype(dtype), np.asarray(want + slack).astype(dtype)
    wrong = ~np.where(np.isnan(want), np.isnan(got), (low <= got) & (got <= high))
    assert not wrong.any(), (
        f"{wrong.sum()} of {wrong.size} are wrong, first at {np.argwhere(wrong)[:5].tolist()}: "
        f"got {got[wrong][:5].tolist()}, want {want[wrong][:5].tolist()}"
    )


def assert_sums(got, reference, *hosts):
    """For results that are sums of products, whose error grows with the sum of the magnitudes."""
    magnitudes = (np.abs(np.nan_to_num(host, posinf=0, neginf=0)) for host in hosts)
    error = 4 * EPS * np.abs(in_float64(reference, *magnitudes))
    assert_rounded(got, in_float64(reference, *hosts), np.result_type(*hosts), error=error)
