import gc

import numpy as np
import pytest

import gpurt
from gpurt._runtime.profiling import profiling
from tests.support import assert_identical, lesser_device
from tests.tflite.oracle import Operator, Tensor, constant
from tests.tflite.support import (
    activation,
    assert_all_identical,
    drawn,
    layer,
    like,
    load,
    recurrent,
    run,
)

IMAGE = 1, 9, 9, 3


def widening(rng):
    return layer(rng, "CONV_2D", IMAGE, (16, 3, 3, 3), (1, 9, 9, 16))


def narrowed(rng):
    first = widening(rng)
    return first, layer(rng, "FULLY_CONNECTED", first.outputs[0], (2, 1296), (1, 2))


def test_an_empty_batch_gives_empty_outputs(device, rng):
    session, x = load(*narrowed(rng)), np.zeros((0, *IMAGE[1:]), np.int8)
    assert_all_identical(run(session, [x]), [np.zeros((0, 2), np.int8)])
    assert run(session, [x], to_host=False)[0].shape == (0, 2)


@pytest.mark.parametrize("layers", [narrowed, lambda rng: [widening(rng)]])
def test_a_batch_past_the_binding_limit_runs_in_parts(device, rng, layers):
    """So is the input, and in one of the models the output."""
    operators, x = layers(rng), drawn(rng, (101, *IMAGE[1:]), "int8")
    want = run(load(*operators), [x])
    with lesser_device(max_binding_bytes=16 << 10):
        assert_all_identical(run(load(*operators), [x]), want)


def test_parts_shrink_until_the_scratch_memory_fits(device, rng):
    lstm, x = recurrent(rng, (6, 1, 4), time_major=True), drawn(rng, (6, 150, 4), "int8")
    want = run(load(lstm), [x])
    with lesser_device(max_binding_bytes=4 << 10):
        assert_all_identical(run(load(lstm), [x]), want)


def test_one_sample_past_the_limit_is_refused_at_load(device, rng):
    with (
        lesser_device(max_binding_bytes=1 << 10),
        pytest.raises(gpurt.OutOfMemoryError, match=r"(?s)binds at most.*\(CONV_2D\)"),
    ):
        load(widening(rng))


def test_feeds_may_be_tensors_views_or_lists_and_outputs_may_stay(device, rng):
    session, x = load(*narrowed(rng)), drawn(rng, (3, *IMAGE[1:]), "int8")
    (want,) = run(session, [x])
    for fed in gpurt.asarray(x), gpurt.asarray(x.T.copy()).T, np.asfortranarray(x), x.tolist():
        (got,) = run(session, [fed], to_host=False)
        assert isinstance(got, gpurt.Tensor)
        assert_identical(np.asarray(got), want)


def test_inputs_must_agree_on_the_batch(vulkan_device, rng):
    a, b, y = (activation(rng, (1, 4)) for _ in range(3))
    session = load(Operator("ADD", [a, b], y))
    with pytest.raises(gpurt.ShapeError, match=r"one batch size.*'t0': 3, 't1': 1"):
        run(session, [np.zeros((3, 4), np.int8), np.zeros((1, 4), np.int8)])


def test_one_input_without_a_batch_axis_fixes_them_all(vulkan_device, rng):
    a, b, y = (activation(rng, shape) for shape in ((1, 4), (3, 4), (3, 4)))
    session = load(Operator("ADD", [a, b], y))
    assert [x.shape for x in session.get_inputs()] == [[1, 4], [3, 4]]
    with pytest.raises(gpurt.ShapeError, match=r"'t0' must be int8 of shape \(1, 4\)"):
        run(session, [np.zeros((3, 4), np.int8)] * 2)


def test_a_scalar_input_takes_no_batch(vulkan_device):
    x = Tensor((), "int8", 1.0)
    session = load(Operator("RELU", [x], like(x)))
    assert_all_identical(run(session, [np.int8(5)]), [np.array(5, np.int8)])
    with pytest.raises(gpurt.ShapeError, match=r"is a scalar, but got shape \(2,\)"):
        run(session, [np.int8([1, 2])])


def test_an_output_may_be_an_input_or_a_constant(vulkan_device):
    x, fixed = Tensor((1, 2), "int8"), constant(np.int8([[7, 8]]))
    session, fed = load(inputs=[x], outputs=[x, fixed]), np.int8([[1, 2], [3, 4]])
    assert_all_identical(run(session, [fed]), [fed, np.int8([[7, 8], [7, 8]])])


def test_real_numbers_are_not_quantized_unasked(vulkan_device, rng):
    x = activation(rng, (1, 4))
    with pytest.raises(gpurt.ArgumentError, match=r"must be int8.*scale \S+ and the zero point"):
        run(load(Operator("RELU", [x], like(x))), [np.zeros((1, 4), np.float32)])


@pytest.mark.parametrize(("int4", "nbytes"), [(False, 1 << 18), (True, 1 << 17)])
def test_weights_are_uploaded_once_and_int4_ones_packed(vulkan_device, rng, int4, nbytes):
    pool = vulkan_device._context.pool
    gc.collect()
    before = pool.used_bytes
    session = load(layer(rng, "FULLY_CONNECTED", (1, 4096), (64, 4096), (1, 64), int4=int4))
    assert nbytes <= pool.used_bytes - before < 1.1 * nbytes
    for count in 1, 2, 3:
        run(session, [drawn(rng, (count, 4096), "int8")])
    assert pool.used_bytes - before < 1.6 * nbytes
    del session
    assert pool.used_bytes - before < 0.1 * nbytes


def test_a_profile_names_the_operators(vulkan_device, rng):
    session, x = load(*narrowed(rng)), drawn(rng, IMAGE, "int8")
    with profiling(vulkan_device._context) as profile:
        run(session, [x])
    assert {event.origin for event in profile.events} - {None} == {
        "TFLite operator 0 't3' (CONV_2D)",
        "TFLite operator 1 't6' (FULLY_CONNECTED)",
    }
