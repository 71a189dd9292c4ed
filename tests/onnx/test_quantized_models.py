"""Whole quantized models against onnxruntime."""

from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import tokenizers
from onnxruntime import quantization

import gpurt
from tests.hub import from_hub
from tests.onnx.support import assert_alike, assert_matches, model, node, oracle

MINILM, TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
BATCHES = (
    [
        "How do I make my program run faster?",
        "Tips for speeding up slow code",
        "Yes.",
        "After the storm had passed, the fishermen mended their nets and counted the lost boats.",
    ],
    ["The soup needs a little more salt.", "Quantization trades accuracy for speed."],
)
QDQ, QOPERATOR = quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator
INT8, UINT8 = quantization.QuantType.QInt8, quantization.QuantType.QUInt8


def in_one_stretch(session, feeds):
    """`compile` refuses a model that reads data on the host."""
    run = gpurt.compile(lambda feeds: session.run(None, feeds, to_host=False))
    return [y.numpy() for y in run({name: gpurt.asarray(x) for name, x in feeds.items()})]


def embeddings(outputs, mask):
    totals = (outputs[0] * mask[..., None]).sum(axis=1)
    return totals / np.linalg.norm(totals, axis=1, keepdims=True)


# Attention in float16 makes the later layers round afresh. The results then differ by as much as
# quantizing costs: for the shortest sentence, the float model's likeness to this one is 0.96.
@pytest.mark.slow
@pytest.mark.parametrize(("precision", "likeness"), [("float32", 0.99), ("float16", 0.95)])
def test_minilm_embeds_sentences_alike(device, precision, likeness):
    folder = from_hub("Xenova/all-MiniLM-L6-v2", MINILM, TOKENIZER)
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER)).compile()
    ours = gpurt.InferenceSession(folder / MINILM, precision=precision)
    theirs = oracle(folder / MINILM)
    runs = in_one_stretch, lambda session, feeds: session.run(None, feeds)
    for sentences, run in zip(BATCHES, runs, strict=True):
        encodings = tokenizer.encode_batch(sentences, padding=tokenizers.Padding())
        ids, mask = np.int64([[x.ids, x.attention_mask] for x in encodings]).swapaxes(0, 1)
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * mask}
        got, want = embeddings(run(ours, feeds), mask), embeddings(theirs.run(None, feeds), mask)
        assert (got * want).sum(axis=1).min() > likeness


@pytest.fixture
def images(rng):
    return {"x": rng.normal(size=(5, 3, 12, 12)).astype("float32")}


@pytest.fixture
def network(rng, images):
    nodes = [
        node("Conv", ["x", "stem", "bias"], ["a"], pads=[1, 1, 1, 1], strides=[2, 2]),
        node("Relu", ["a"], ["b"]),
        node("Conv", ["b", "depthwise", "bias2"], ["c"], pads=[1, 1, 1, 1], group=10),
        node("MaxPool", ["c"], ["d"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", ["d", "pointwise"], ["e"]),
        node("Reshape", ["e", "rows"], ["f"]),
        node("MatMul", ["f", "head"], ["y"]),
    ]
    shapes = {"stem": (10, 3, 3, 3), "bias": 10, "depthwise": (10, 1, 3, 3), "bias2": 10}
    shapes |= {"pointwise": (14, 10, 1, 1), "head": (126, 37)}
    weights = {name: np.float32(rng.normal(0, 0.3, shape)) for name, shape in shapes.items()}
    return model(nodes, images, constants=weights | {"rows": np.int64([0, -1])}, opset=21)


def calibrated(network, images, path, **options):
    reader = SimpleNamespace(get_next=iter([images, None]).__next__)
    quantization.quantize_static(network, path, reader, **options)
    return onnx.load(path)


def op_types(made):
    return {x.op_type for x in made.graph.node}


# Of one sign, as onnxruntime's uint8 by int8 saturates on some processors.
@pytest.mark.parametrize(("kind", "per_channel"), [(INT8, True), (UINT8, False)])
@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_operator_format_is_exact(device, network, images, tmp_path, kind, per_channel, precision):
    options = {"activation_type": kind, "weight_type": kind, "per_channel": per_channel}
    made = calibrated(network, images, tmp_path / "m.onnx", quant_format=QOPERATOR, **options)
    assert op_types(made) >= {"QLinearConv", "QLinearMatMul", "MaxPool"}
    session = gpurt.InferenceSession(made, precision=precision)
    assert_alike(in_one_stretch(session, images), oracle(made).run(None, images), 0)


@pytest.mark.parametrize("kind", [INT8, UINT8, quantization.QuantType.QInt16])
def test_qdq_format(device, network, images, tmp_path, kind):
    """Its products are in floats, whose last bits may move a value by a step."""
    options = {"activation_type": kind, "per_channel": True}
    made = calibrated(network, images, tmp_path / "m.onnx", quant_format=QDQ, **options)
    assert op_types(made) >= {"QuantizeLinear", "DequantizeLinear", "Conv"}
    assert_matches(made, images, 2.1 / np.iinfo(kind.name[1:].lower()).max)


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_dynamic_format_is_exact(device, network, images, tmp_path, precision):
    quantization.quantize_dynamic(network, tmp_path / "m.onnx", weight_type=UINT8)
    made = onnx.load(tmp_path / "m.onnx")
    assert op_types(made) >= {"DynamicQuantizeLinear", "ConvInteger", "MatMulInteger"}
    session = gpurt.InferenceSession(made, precision=precision)
    assert_alike(in_one_stretch(session, images), oracle(made).run(None, images), 0)


def test_half_precision_leaves_large_scales_and_quantized_weights_exact(device, rng):
    blocks = {"axis": 1, "block_size": 2}
    nodes = [
        node("QuantizeLinear", ["x", "scale", "zero"], ["q"], **blocks),
        node("DequantizeLinear", ["q", "scale", "zero"], ["y"], **blocks),
        node("QuantizeLinear", ["w", "scale", "zero"], ["z"], **blocks),
    ]
    x, w = np.float32(rng.normal(0, 99, (2, 41, 60)))
    constants = {"w": w, "scale": np.float32(rng.uniform(0.1, 1, (41, 30)))}
    constants["zero"] = np.zeros((41, 30), "int16")
    made = model(nodes, {"x": x}, ["y", "z"], constants, opset=21)
    assert_matches(made, {"x": x}, 0, precision="float16")
