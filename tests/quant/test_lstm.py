"""lstm, against NumPy and tflite-micro."""

from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import quant
from gpurt._workflows.validation.quantized import reference
from tests.quant.spatial import RULES, check_lstm, draw_lstm
from tests.support import assert_identical
from tests.tflite import oracle


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("dtype", RULES)
@pytest.mark.parametrize(("shape", "units"), [((5, 7, 13), 19), ((1, 4, 8), 16)])
def test_layers(execute, rng, shape, units, dtype, time_major):
    check_lstm(rng, shape, units, dtype, execute, time_major=time_major)


@pytest.mark.parametrize(
    "changes",
    [
        {"cell_scale": 2.0**-15},  # The cell saturates.
        {"cell_scale": 2.0**-30},
        {"cell_scale": 4.0},
        {"cell_scale": 0.0013},
        {"cell_clip": 900},
        {"rule": "double32"},
        {"input_scale": 0.01, "output_scale": 0.01},  # So does each half of a gate's input.
    ],
    ids=str,
)
def test_options(device, rng, changes):
    check_lstm(rng, (5, 7, 13), 19, "int16", **changes)


def test_views_and_weights_that_change(execute, rng):
    x, weights, options = draw_lstm(rng, (5, 7, 13), 19, "int8")
    got = execute(partial(quant.lstm, **options), x, *weights, layout="transposed")
    assert_identical(got, reference.lstm(x, *weights, **options))


@pytest.mark.parametrize("shape", [(0, 3, 5), (3, 0, 5)])
def test_no_sequences_or_no_steps(execute, rng, shape):
    x, weights, options = draw_lstm(rng, shape, 6, "int8")
    got = execute(lambda x: quant.lstm(x, *weights, **options), x)
    assert (got.shape, got.dtype) == ((*shape[:2], 6), x.dtype)


@pytest.mark.parametrize(
    ("time_major", "cell_scale", "clip"),
    [(False, 2.0**-11, None), (True, 2.0**-15, None), (False, 2.0**-13, 9000), (True, 0.0013, 700)],
)
@pytest.mark.parametrize("dtype", RULES)
def test_equals_tflite_micro(vulkan_device, rng, dtype, time_major, cell_scale, clip):
    x, (w, r, biases), options = draw_lstm(rng, (23, 29, 13), 19, dtype, cell_scale=cell_scale)
    operator = oracle.lstm(
        oracle.Tensor(x.shape, dtype, options["input_scale"], options.get("input_zero_point", 0)),
        [*map(oracle.constant, w, options["input_weight_scales"])],
        [*map(oracle.constant, r, options["recurrent_weight_scales"])],
        [*map(oracle.constant, biases, options["input_weight_scales"] * options["input_scale"])],
        oracle.Tensor(
            (23, 29, 19), dtype, options["output_scale"], options.get("output_zero_point", 0)
        ),
        cell_scale,
        time_major=time_major,
        cell_clip=(clip + 0.5) * cell_scale if clip else 0,
    )
    (want,) = oracle.run(oracle.build(operator), x)
    assert np.ptp(want.astype(int)) > np.iinfo(dtype).max
    got = quant.lstm(
        gpurt.asarray(x), w, r, biases, cell_clip=clip, time_major=time_major, **options
    )
    assert_identical(got.numpy(), want)


SQUARE = np.zeros((6, 6), "int8")


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"x": np.zeros((3, 5), "int8")}, gpurt.ShapeError, r"\(3, 5\)"),
        ({"x": np.zeros((2, 3, 4), "int8")}, gpurt.ShapeError, r"\(2, 3, 4\)"),
        ({"x": np.zeros((2, 3, 5), "uint8")}, gpurt.UnsupportedError, "uint8"),
        ({"input_weights": [SQUARE] * 3}, gpurt.ArgumentError, "input_weights .* has 3"),
        ({"recurrent_weights": [SQUARE[:5]] * 4}, gpurt.ShapeError, r"\(5, 6\)"),
        ({"recurrent_weights": [SQUARE, SQUARE[:5]] * 2}, gpurt.ShapeError, "recurrent_weights"),
        ({"input_weights": [quant.Int4(bytes(15), (6, 5))] * 4}, gpurt.UnsupportedError, "Int4"),
        ({"biases": np.zeros((4, 5), "int32")}, gpurt.ShapeError, "bias"),
        ({"input_weight_scales": 0.1}, gpurt.ArgumentError, "input_weight_scales"),
        ({"recurrent_weight_scales": [1, 1, -1, 1]}, gpurt.ArgumentError, "recurrent_weight_sc"),
        ({"input_scale": 1e9}, gpurt.ArgumentError, "input_scale .* below"),
        ({"output_scale": 1e-30}, gpurt.ArgumentError, "output_scale"),
        ({"cell_scale": 8}, gpurt.ArgumentError, "cell_scale"),
        ({"cell_clip": 32768}, gpurt.ArgumentError, "cell_clip"),
        ({"cell_clip": 10.0}, gpurt.ArgumentError, "cell_clip"),
        ({"output_zero_point": 128}, gpurt.ArgumentError, "output_zero_point"),
        ({"rule": "once"}, gpurt.ArgumentError, "rule"),
    ],
)
def test_errors(vulkan_device, rng, change, error, words):
    x, (w, r, biases), options = draw_lstm(rng, (2, 3, 5), 6, "int8")
    arguments = {"x": x, "input_weights": w, "recurrent_weights": r, "biases": biases}
    arguments |= options | change
    with pytest.raises(error, match=f"quant.lstm: .*{words}"):
        quant.lstm(gpurt.asarray(arguments.pop("x")), **arguments)
