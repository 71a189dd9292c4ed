"""Whatever is done to a model, loading and running it gives a result or one of gpurt's errors."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurt
from gpurt._tflite import reader
from tests.onnx.mutations import damaged_bytes, load_and_run
from tests.support import seeded
from tests.tflite import oracle
from tests.tflite.mutations import damaged_graph, operators
from tests.tflite.support import like, load, recurrent

MODELS = [oracle.build(op) for op in operators()]


def test_the_models_run_before_they_are_damaged(vulkan_device):
    assert [load_and_run(made, {}) for made in MODELS] == [None] * len(MODELS)


@seeded(200)
@given(st.randoms(use_true_random=True))
def test_damaged_bytes(vulkan_device, random):
    load_and_run(damaged_bytes(random.choice(MODELS), random.choice), {})


@seeded(150)
@given(st.randoms(use_true_random=True))
def test_damaged_graphs(vulkan_device, random):
    load_and_run(damaged_graph(random.choice), {})


@pytest.mark.parametrize("name", ["NODES", "TENSORS", "UNPACKED_BYTES"])
def test_a_model_past_a_limit(monkeypatch, name):
    monkeypatch.setattr(reader, name, limit := getattr(reader, name)._replace(most=1))
    x = oracle.Tensor((1,), "int8", 1.0)
    with pytest.raises(gpurt.ModelError, match=f"corrupt, or too large.* of 1 {limit.what}"):
        load(*[oracle.Operator("RELU", [x], like(x)) for _ in range(2)])


def test_an_lstm_of_too_many_steps_is_refused_before_it_is_unrolled(vulkan_device, rng):
    with pytest.raises(gpurt.ModelError, match="100,000 steps"):
        load(recurrent(rng, (1, 10**6, 4)))
