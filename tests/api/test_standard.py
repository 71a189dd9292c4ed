"""gpurt is a namespace of the array API standard, 2024.12, and serves libraries built on that."""

import inspect

import einops
import numpy as np
import pytest
from einops import array_api
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.array_api import make_strategies_namespace

import gpurt
from tests.support import assert_identical, seeded

# The standard's parameters, and the functions that have them.
SIGNATURES = {
    "x, /": """
        abs acos acosh asin asinh atan atanh bitwise_invert ceil conj cos cosh exp expm1 floor imag
        isfinite isinf isnan log log10 log1p log2 logical_not matrix_transpose negative nonzero
        positive real reciprocal round sign signbit sin sinh sqrt square tan tanh trunc unique_all
        unique_counts unique_inverse unique_values""",
    "x1, x2, /": """
        add atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor copysign
        divide equal floor_divide greater greater_equal hypot less less_equal logaddexp logical_and
        logical_or logical_xor matmul maximum minimum multiply nextafter not_equal pow remainder
        subtract""",
    "x, /, min=None, max=None": "clip",
    "start, /, stop=None, step=1, *, dtype=None, device=None": "arange",
    "obj, /, *, dtype=None, device=None, copy=None": "asarray",
    "shape, *, dtype=None, device=None": "empty ones zeros",
    "x, /, *, dtype=None, device=None": "empty_like ones_like zeros_like",
    "n_rows, n_cols=None, /, *, k=0, dtype=None, device=None": "eye",
    "x, /, *, device=None, copy=None": "from_dlpack",
    "shape, fill_value, *, dtype=None, device=None": "full",
    "x, /, fill_value, *, dtype=None, device=None": "full_like",
    "start, stop, /, num, *, dtype=None, device=None, endpoint=True": "linspace",
    "*arrays, indexing='xy'": "meshgrid",
    "x, /, *, k=0": "tril triu",
    "x, dtype, /, *, copy=True, device=None": "astype",
    "from_, to, /": "can_cast",
    "type, /": "finfo iinfo",
    "dtype, kind": "isdtype",
    "*arrays": "broadcast_arrays result_type",
    "x, indices, /, *, axis=None": "take",
    "x, indices, /, *, axis=-1": "take_along_axis",
    "x1, x2, /, *, axes=2": "tensordot",
    "x1, x2, /, *, axis=-1": "vecdot",
    "x, /, shape": "broadcast_to",
    "x, /, *, axis=0": "concat expand_dims stack unstack",
    "x, /, *, axis=None": "flip",
    "x, source, destination, /": "moveaxis",
    "x, /, axes": "permute_dims",
    "x, repeats, /, *, axis=None": "repeat",
    "x, /, shape, *, copy=None": "reshape",
    "x, /, shift, *, axis=None": "roll",
    "x, /, axis": "squeeze",
    "x, repetitions, /": "tile",
    "x, /, *, axis=None, keepdims=False": "all any argmax argmin count_nonzero max mean min",
    "x1, x2, /, *, side='left', sorter=None": "searchsorted",
    "condition, x1, x2, /": "where",
    "x, /, *, axis=-1, descending=False, stable=True": "argsort sort",
    "x, /, *, axis=None, dtype=None, include_initial=False": "cumulative_prod cumulative_sum",
    "x, /, *, axis=None, dtype=None, keepdims=False": "prod sum",
    "x, /, *, axis=None, correction=0.0, keepdims=False": "std var",
    "x, /, *, axis=-1, n=1, prepend=None, append=None": "diff",
}


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        pytest.param(name, text, id=name)
        for text, names in SIGNATURES.items()
        for name in names.split()
    ],
)
def test_a_function_takes_every_call_that_the_standard_allows(name, parameters):
    wanted = inspect.signature(eval(f"lambda {parameters}: None")).parameters.values()
    signature = inspect.signature(getattr(gpurt, name))
    ours = list(signature.parameters.values())
    for at, p in enumerate(wanted):
        match = ours[at] if p.kind != p.KEYWORD_ONLY else signature.parameters[p.name]
        assert match.kind in (p.kind, p.POSITIONAL_OR_KEYWORD), p
        assert p.kind != p.POSITIONAL_OR_KEYWORD or match.name == p.name
        assert p.default is p.empty or match.default == p.default, p
    required = [p for p in ours if p.default is p.empty and p.kind != p.VAR_POSITIONAL]
    assert len(required) <= sum(p.default is p.empty for p in wanted)


def test_constants():
    assert (gpurt.e, gpurt.pi, gpurt.inf, gpurt.newaxis) == (np.e, np.pi, np.inf, None)
    assert np.isnan(gpurt.nan)


def test_a_tensor_leads_to_the_namespace(device):
    x = gpurt.ones(1)
    assert x.__array_namespace__() is gpurt
    assert x.__array_namespace__(api_version=gpurt.__array_api_version__) is gpurt
    with pytest.raises(gpurt.ArgumentError, match=r"2024\.12, not '1999'"):
        x.__array_namespace__(api_version="1999")


def test_inspection(device):
    info = gpurt.__array_namespace_info__()
    assert info.capabilities()["boolean indexing"]
    assert info.default_device() is device
    assert device in info.devices()
    defaults = info.default_dtypes(device=device)
    assert (gpurt.ones(1).dtype, gpurt.arange(1).dtype) == (
        defaults["real floating"],
        defaults["integral"],
    )
    assert info.dtypes(kind=("bool", "real floating")) == {
        "bool": gpurt.bool,
        "float32": gpurt.float32,
    }
    assert all(getattr(gpurt, name) == dtype for name, dtype in info.dtypes().items())


@seeded(40)
@given(data=st.data())
def test_tensors_that_hypothesis_makes(vulkan_device, data):
    strategies = make_strategies_namespace(gpurt)
    names = st.sampled_from(list(gpurt.__array_namespace_info__().dtypes()))
    x = data.draw(strategies.arrays(names, strategies.array_shapes(min_dims=0, min_side=0)))
    key = data.draw(strategies.indices(x.shape, allow_newaxis=True))
    assert_identical(x[key].numpy(), x.numpy()[key])


@pytest.mark.parametrize(
    "call",
    [
        lambda e, x: e.rearrange(x, "b c (h p) w -> (b w) h (p c)", p=2),
        lambda e, x: e.rearrange([x, -x], "n b ... w -> w ... (b n)"),
        lambda e, x: e.reduce(x, "b c (h 2) w -> b c h", "max"),
        lambda e, x: e.reduce(x, "b c h w -> h () b", "sum"),
        lambda e, x: e.reduce(x, "b ... -> ...", "mean"),
        lambda e, x: e.reduce(x > 9, "b ... -> b", "all"),
        lambda e, x: e.repeat(x, "b c h w -> b (c 2) h w n", n=3),
        lambda e, x: e.pack([x, x[:, 0], x[:, 0, 0]], "b * w")[0],
        lambda e, x: e.unpack(x, [(), (2, 2)], "b c h *")[1],
    ],
)
def test_einops(execute, call):
    host = np.arange(120, dtype="float32").reshape(2, 3, 4, 5)
    assert_identical(execute(lambda x: call(array_api, x), host), call(einops, host))
