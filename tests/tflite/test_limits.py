"""A model past a limit is refused at load."""

import pytest

import gpurt
from gpurt._tflite import reader
from tests.tflite.oracle import Operator, Tensor
from tests.tflite.support import like, load, recurrent


@pytest.mark.parametrize("name", ["NODES", "TENSORS", "UNPACKED_BYTES"])
def test_a_model_past_a_limit(monkeypatch, name):
    monkeypatch.setattr(reader, name, limit := getattr(reader, name)._replace(most=1))
    x = Tensor((1,), "int8", 1.0)
    with pytest.raises(gpurt.ModelError, match=f"corrupt, or too large.* of 1 {limit.what}"):
        load(*[Operator("RELU", [x], like(x)) for _ in range(2)])


def test_an_lstm_of_too_many_steps_is_refused_before_it_is_unrolled(vulkan_device, rng):
    with pytest.raises(gpurt.ModelError, match="100,000 steps"):
        load(recurrent(rng, (1, 10**6, 4)))


def test_too_many_axes():
    x = Tensor((1,) * 7, "int8", 1.0)
    with pytest.raises(gpurt.UnsupportedError, match="tensors of more than 6 axes"):
        load(Operator("RELU", [x], like(x)))
