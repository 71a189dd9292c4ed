"""A small model cannot take all of the host's memory or the device's time."""

import numpy as np
import pytest

import gpurt
from gpurt._tflite import reader
from tests.tflite.oracle import Operator, Tensor
from tests.tflite.support import like, load, recurrent, run


@pytest.mark.parametrize("name", ["NODES", "TENSORS", "UNPACKED_BYTES"])
def test_a_model_past_a_limit(monkeypatch, name):
    monkeypatch.setattr(reader, name, limit := getattr(reader, name)._replace(most=1))
    x = Tensor((1,), "int8", 1.0)
    with pytest.raises(gpurt.ModelError, match=f"corrupt, or too large.* of 1 {limit.what}"):
        load(*[Operator("RELU", [x], like(x)) for _ in range(2)])


def test_an_lstm_of_too_many_steps_is_refused_before_it_is_unrolled(vulkan_device, rng):
    with pytest.raises(gpurt.ModelError, match="100,000 steps"):
        load(recurrent(rng, (1, 10**6, 4)))


def test_a_pool_takes_no_time_over_padding(vulkan_device):
    x = Tensor((1, 2, 2, 1), "int8", 1.0)
    window = {"filter_height": 2**31 - 1, "filter_width": 2**31 - 1, "stride_h": 1, "stride_w": 1}
    session = load(Operator("AVERAGE_POOL_2D", [x], like(x), **window))
    assert (run(session, [np.int8([1, 2, 3, 6]).reshape(x.shape)])[0] == 3).all()


def test_too_many_axes():
    x = Tensor((1,) * 7, "int8", 1.0)
    with pytest.raises(gpurt.UnsupportedError, match="tensors of more than 6 axes"):
        load(Operator("RELU", [x], like(x)))
