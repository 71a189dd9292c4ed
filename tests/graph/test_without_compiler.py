"""With only a wheel's prebuilt variants, a compiled function still runs."""

import functools

import pytest

import gpurt
from gpurt._compiler.library import shipped_variants
from gpurt._graph import fusion
from tests.support import assert_identical, normal, run


def layers(x, w):
    return gpurt.tanh(gpurt.nn.relu(x @ w) @ w) * x + x


def test_it_runs_unfused_with_the_same_bits_and_one_warning(device, dispatches, rng, monkeypatch):
    x, w = normal(rng, (2, 8, 8))
    fused = run(layers, x, w, compiled=True)
    dispatches.clear()
    monkeypatch.setattr(fusion, "has_compiler", lambda: False)
    asked_afresh = functools.cache(fusion._can_write_kernels.__wrapped__)
    monkeypatch.setattr(fusion, "_can_write_kernels", asked_afresh)
    with pytest.warns(RuntimeWarning, match="unfused.* Run `gpurt setup`") as said:
        assert_identical(run(layers, x, w, compiled=True), fused)
    assert len(said) == 1
    names = {dispatch.shader.name for dispatch in dispatches}
    assert "elementwise/map_TANH_FP32" in names
    assert names <= {variant.name for variant in shipped_variants()}
    assert "elementwise/map_RELU_FP32" not in names  # That epilogue is shipped.
