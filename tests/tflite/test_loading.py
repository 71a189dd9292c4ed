"""What is refused at load, and how files are recognised."""

import sys

import numpy as np
import onnx
import pytest
import tflite

import gpurt
from tests.onnx import support as onnx_support
from tests.runtime.support import run_python
from tests.tflite import oracle
from tests.tflite.oracle import Operator, Tensor, constant
from tests.tflite.support import activation, indices, layer, like, load, recurrent, run, weights

IMAGE = 1, 5, 5, 3


def conv(rng, **options):
    return layer(rng, "CONV_2D", IMAGE, (3, 3, 3, 3), IMAGE, **options)


def test_content_tells_the_format_whatever_the_suffix(vulkan_device, rng, tmp_path):
    model, x = oracle.build(conv(rng)), np.ones(IMAGE, np.int8)
    (path := tmp_path / "model.onnx").write_bytes(model)
    (want,) = run(gpurt.InferenceSession(model), [x])
    for source in path, str(path), bytearray(model), memoryview(model):
        assert np.array_equal(run(gpurt.InferenceSession(source), [x])[0], want)
    other = onnx_support.model([onnx_support.node("Abs", ["x"], ["y"])], {"x": x}, ["y"])
    onnx.save(other, path := tmp_path / "model.tflite", "protobuf")
    assert gpurt.InferenceSession(path).get_inputs()[0].quantization is None


def test_each_format_needs_only_its_own_package(vulkan_device, rng, tmp_path):
    (path := tmp_path / "model").write_bytes(oracle.build(conv(rng)))
    script = f"""
        import sys
        import gpurt
        sys.modules["onnx"] = sys.modules["tflite_micro"] = sys.modules["tflite"] = None
        try:
            gpurt.InferenceSession({str(path)!r})
        except gpurt.UnsupportedError as error:
            print(error)
        del sys.modules["tflite"]
        sys.argv[1:] = ["run", {str(path)!r}]
        from gpurt._cli.app import main
        main()
    """
    out = run_python(script).stdout
    assert "pip install 'gpurt[tflite]'" in out
    assert "later run" in out
    script = """
        import sys
        import gpurt._cli.run_onnx
        print("tflite" in sys.modules)
    """
    assert run_python(script).stdout == "False\n"


def test_a_missing_file_is_not_taken_for_onnx(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(FileNotFoundError, match="no model file"):
        gpurt.InferenceSession(tmp_path / "absent.tflite")


@pytest.mark.parametrize("field", ["BuiltinCode", "DeprecatedBuiltinCode"])
def test_either_field_may_hold_the_operators_code(vulkan_device, monkeypatch, field):
    monkeypatch.setattr(tflite, f"OperatorCodeAdd{field}", lambda *_: None)
    x = Tensor((1,), "int8", 1.0)
    assert run(load(Operator("MUL", [x, x], like(x))), [np.int8([3])])[0].tolist() == [9]


def test_metadata_in_a_model_without_buffers(monkeypatch):
    monkeypatch.setattr(tflite, "ModelAddBuffers", lambda *_: None)
    with pytest.raises(gpurt.ModelError, match=r"corrupt .* buffer 1, but has 0"):
        load(metadata={"about": b"text"})


def test_tensors_without_names_of_their_own_get_them(vulkan_device):
    inputs = [Tensor((1,), name=name) for name in ("", "x", "x")]
    session = load(inputs=inputs, outputs=inputs)
    assert [x.name for x in session.get_inputs()] == ["tensor_0", "x", "x_2"]


def test_inputs_and_outputs_keep_the_names_that_others_repeat(vulkan_device):
    x, other = Tensor((1,), name=""), Tensor((1,), name="tensor_0")
    between, y = Tensor((1,), name="y"), Tensor((1,), name="y")
    session = load(Operator("MAXIMUM", [x, other], between), Operator("MINIMUM", [between, x], y))
    assert [x.name for x in session.get_inputs()] == ["tensor_0_0", "tensor_0"]
    assert [y.name for y in session.get_outputs()] == ["y"]


@pytest.mark.parametrize("edge", ["inputs", "outputs"])
def test_an_lstms_state_is_no_input_or_output(rng, edge):
    op = recurrent(rng, (1, 3, 4))
    edges = {"inputs": op.inputs[:1], "outputs": [*op.outputs]}
    edges[edge].append(op.inputs[18])
    with pytest.raises(gpurt.UnsupportedError, match="variable tensors as inputs or outputs"):
        load(op, **edges)


def test_all_that_is_unsupported_is_listed_at_once(rng):
    x, floats = activation(rng, IMAGE), Tensor((1, 4), "float32")
    sparse, computed, shared = conv(rng), conv(rng), recurrent(rng, (1, 3, 4))
    sparse.inputs[1].is_sparse, computed.inputs[1].data = True, None
    projecting = recurrent(rng, (1, 3, 4), fused_activation_function="RELU")
    projecting.inputs[16] = weights(rng, (5, 5))
    bytes_ = Tensor(IMAGE, "uint8", 0.1)
    operators = [
        Operator("HARD_SWISH", [x], like(x)),
        Operator("HARD_SWISH", [x], like(x)),
        Operator("TFLite_Detection_PostProcess", [x], like(x)),
        Operator("FlexErf", [x], like(x)),
        Operator("ADD", [floats, floats], like(floats)),
        Operator("FULLY_CONNECTED", [floats, weights(rng, (4, 4))], like(floats)),
        Operator("MUL", [bytes_, bytes_], like(bytes_)),
        sparse,
        computed,
        conv(rng, fused_activation_function="TANH"),
        layer(rng, "FULLY_CONNECTED", (1, 16), (4, 16), (1, 4), weights_format=1),
        Operator("CONCATENATION", [x, activation(rng, IMAGE)], like(x, (2, 5, 5, 3))),
        projecting,
        shared,
        Operator(shared.name, shared.inputs, like(*shared.outputs), **shared.options),
        Operator("STRIDED_SLICE", [x, *[indices(1)] * 3], like(x), new_axis_mask=1),
        Operator("RESHAPE", [Tensor((1,), "string", name="words")], Tensor((), "string")),
        Operator("CALL_ONCE", [], []),
    ]
    with pytest.raises(gpurt.UnsupportedError) as caught:
        load(*operators, subgraphs=2)
    first, *lines, last = str(caught.value).splitlines()
    assert first == "This model needs what gpurt does not support:"
    assert [line.strip().partition(": ")[0] for line in lines] == [
        "2 subgraphs",
        "operator HARD_SWISH",
        "operator 'TFLite_Detection_PostProcess' (custom)",
        "operator 'FlexErf' (flex)",
        "operator ADD in float32",
        "operator FULLY_CONNECTED with hybrid weights (int8, on float32 data)",
        "operator MUL on uint8 uint8 -> uint8",
        "sparse weights",
        "operator CONV_2D whose input 1 is not constant",
        "operator CONV_2D with the fused activation TANH",
        "operator FULLY_CONNECTED with the weights format SHUFFLED4x16INT8",
        "operator CONCATENATION with inputs to rescale",
        "operator UNIDIRECTIONAL_SEQUENCE_LSTM with a projection and the activation RELU",
        "variable tensors that are not one LSTM's own",
        "operator STRIDED_SLICE with new_axis_mask",
        "operator RESHAPE on string -> string",
        "operator CALL_ONCE",
        "type string",
    ]
    assert "operator 0 " in lines[1]
    assert "operator 1 " in lines[1]
    assert "full integer quantization" in last


def test_whatever_only_computes_a_shape_is_dropped(vulkan_device, rng):
    x, size = activation(rng, IMAGE), Tensor((1,), "int32")
    product = Operator("REDUCE_PROD", [indices(*IMAGE), indices(0)], size)
    session = load(product, Operator("RESHAPE", [x, size], like(x, (75,))))
    assert run(session, [np.ones(IMAGE, np.int8)])[0].shape == (75,)


@pytest.mark.parametrize(
    ("which", "change", "message"),
    [
        ("w", {"data": np.int8([1] * 80)}, "'w' .* needs 81 bytes of data, but has 80"),
        ("w", {"dtype": "int4"}, "'w' .* needs 41 bytes of data, but has 81"),
        ("w", {"scale": [0.1, 0.2]}, "'w' .* has 2 scales for its axis 0"),
        ("w", {"scale": [0.1, -0.2, 0.3]}, "'w' .* has the scale -0.2"),
        ("w", {"axis": 3}, "scales of 'w' must be along axis 0, not 3"),
        ("w", {"zero_point": 3}, "'w' need the zero point 0, but have 3"),
        ("w", {"shape": (3, 27)}, "'w' needs 4 axes"),
        ("bias", {"shape": (2,), "data": np.int32([1, 2])}, "bias needs a value for each of 3"),
        ("x", {"scale": 0.0}, "'x' .* has the scale 0, which must be positive and finite"),
        ("x", {"scale": None}, "'x' needs one scale, but has 0"),
        ("x", {"zero_point": -129}, "'x' .* zero point -129, which must be from -128 to 127"),
        ("x", {"zero_point": 128}, "zero point is 128"),
        ("x", {"shape": (1, -5, 5, 3)}, "'x' .* has a negative size"),
        ("y", {"scale": np.nan}, "'y' .* has the scale nan"),
        ("y", {"scale": 1e-30}, "shift must be from -31 to 30"),
        ("y", {"zero_point": 2**40}, "'y' .* has the zero point 1099511627776"),
        ("y", {"shape": (1, 4, 4, 3)}, r"shape \(1, 5, 5, 3\), but the file says \(1, 4, 4, 3\)"),
    ],
)
def test_a_wrong_tensor_is_named_with_its_operator(vulkan_device, rng, which, change, message):
    op = conv(rng)
    tensors = dict(zip(("x", "w", "bias", "y"), (*op.inputs, *op.outputs), strict=True))
    for name, x in tensors.items():
        x.name = name
    vars(tensors[which]).update(change)
    with pytest.raises(gpurt.ModelError, match=message) as caught:
        load(op)
    assert str(caught.value).endswith("\n  in TFLite operator 0 'y' (CONV_2D)")


def test_an_output_zero_point_of_128_is_accepted(vulkan_device):
    x, y = Tensor((1, 1), "int8", 1.0), Tensor((1, 1), "int8", 1.0, 128)
    session = load(Operator("FULLY_CONNECTED", [x, constant(np.int8([[1]]), 1.0)], y))
    assert run(session, [np.int8([[-5], [5]])])[0].tolist() == [[123], [127]]


def test_wrong_options_and_orders_are_named(vulkan_device, rng):
    x, between = activation(rng, IMAGE), activation(rng, IMAGE)
    faults = {
        "strides must be at least 1": [conv(rng, stride_h=0)],
        "padding must be SAME or VALID": [conv(rng, padding=7)],
        "depth multiplier 2 does not": [
            layer(rng, "DEPTHWISE_CONV_2D", IMAGE, (1, 3, 3, 3), IMAGE, depth_multiplier=2)
        ],
        "scale 1/256 and the zero point -128": [Operator("SOFTMAX", [x], like(x), beta=1.0)],
        "cannot become": [Operator("RESHAPE", [x], like(x, (74,)))],
        "not computed in time": [
            Operator("RELU", [between], like(x)),
            Operator("RELU", [x], between),
        ],
        "computed twice": [Operator("RELU", [x], between)] * 2,
    }
    for message, operators in faults.items():
        with pytest.raises(gpurt.ModelError, match=message):
            load(*operators)
