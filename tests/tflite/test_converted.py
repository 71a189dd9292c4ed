"""Files with the habits of TensorFlow's converter."""

import numpy as np
import pytest

import gpurt
from tests.tflite import oracle
from tests.tflite.oracle import Operator, Tensor, constant
from tests.tflite.support import (
    activation,
    assert_all_identical,
    indices,
    joined,
    layer,
    like,
    run,
    samples_for,
)

METADATA = {
    "min_runtime_version": b"2.3.0".ljust(16, b"\0"),
    "CONVERSION_METADATA": b"\xff\x01\x80",
}
INPUTS = ["serving_default_image:0", "serving_default_extra:0"]
OUTPUTS = ["StatefulPartitionedCall:1", "StatefulPartitionedCall:0"]


def converted(rng, **options):
    """Keras's, with a dynamic batch, bytes and floats at its edges, and one layer used twice."""
    image, extra = activation(rng, (1, 6, 5, 3), "uint8"), Tensor((1, 7), "float32")
    x = Tensor(image.shape, "int8", image.scale, image.zero_point - 128)
    first = layer(rng, "CONV_2D", x, (3, 3, 3, 3), x.shape, fused_activation_function="RELU")
    shared = [constant(w.data, w.scale) for w in first.inputs[1:]]
    again = Operator("CONV_2D", [*first.outputs, *shared], activation(rng, x.shape))
    (features,) = again.outputs
    shape, batch, sizes = (Tensor(size, "int32") for size in ((4,), (), (2,)))
    flat = like(features, (1, 90))
    dense = layer(rng, "FULLY_CONNECTED", flat, (7, 90), (1, 7), bias=None)
    stored, logits = activation(rng, (1, 7)), activation(rng, (1, 7))
    scores, score_bytes = Tensor((1, 7), "int8", 2**-8, -128), Tensor((1, 7), "uint8", 2**-8)
    real_logits, bounds = Tensor((1, 7), "float32"), (indices(0), indices(1), indices(1))
    operators = [
        Operator("QUANTIZE", [image], x),
        first,
        again,
        Operator("SHAPE", [features], shape, out_type="INT32"),
        Operator("STRIDED_SLICE", [shape, *bounds], batch, shrink_axis_mask=1),
        Operator("PACK", [batch, constant(np.int32(90))], sizes, values_count=2),
        Operator("RESHAPE", [features, sizes], flat),
        dense,
        Operator("QUANTIZE", [extra], stored),
        Operator("ADD", [*dense.outputs, stored], logits),
        Operator("SOFTMAX", [logits], scores, beta=1.0),
        Operator("QUANTIZE", [scores], score_bytes),
        Operator("DEQUANTIZE", [logits], real_logits),
    ]
    for value in (image, extra, *(y for op in operators for y in op.outputs)):
        value.name = ""
        if value.dtype != "int32":
            value.signature = (-1, *value.shape[1:])
    for value, name in zip((image, extra, score_bytes, real_logits), INPUTS + OUTPUTS, strict=True):
        value.name = name
    return oracle.build(*operators, metadata=METADATA, **options)


def test_a_batch_equals_tflite_micros_single_runs(device, rng):
    session = gpurt.InferenceSession(model := converted(rng))
    samples = samples_for(rng, session, 5)
    want = joined([oracle.run(model, *sample) for sample in samples], session.get_outputs())
    assert_all_identical(run(session, joined(samples, session.get_inputs())), want)
    assert len(np.unique(want[1])) > 20


def test_names_shapes_and_metadata(vulkan_device, rng):
    session = gpurt.InferenceSession(converted(rng))
    assert [(x.name, x.type, x.shape) for x in (*session.get_inputs(), *session.get_outputs())] == [
        (INPUTS[0], "tensor(uint8)", ["batch", 6, 5, 3]),
        (INPUTS[1], "tensor(float)", ["batch", 7]),
        (OUTPUTS[0], "tensor(uint8)", ["batch", 7]),
        (OUTPUTS[1], "tensor(float)", ["batch", 7]),
    ]
    assert session.get_modelmeta().custom_metadata_map["min_runtime_version"] == "2.3.0"


def test_data_may_follow_the_flatbuffer_at_any_offset(vulkan_device, rng):
    inside = gpurt.InferenceSession(converted(np.random.default_rng(1)))
    model = converted(np.random.default_rng(1), appended_at=9001)
    feeds = joined(samples_for(rng, inside, 3), inside.get_inputs())
    with_archive = gpurt.InferenceSession(model + b"PK\x03\x04labels.txt")
    assert_all_identical(run(with_archive, feeds), run(inside, feeds))
    with pytest.raises(gpurt.ModelError, match="truncated"):
        gpurt.InferenceSession(model[:-1])
