import numpy as np
import pytest

import gpurt
from tests.onnx.support import assert_alike, assert_matches, one_node, oracle, outputs_of
from tests.support import normal

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
BOTH = {"direction": "bidirectional"}
CASES = {
    "rnn": ("RNN", {"given": 3, "opset": 7}),
    "rnn_by_direction": ("RNN", {**BOTH, "activations": ["Relu", "Softsign"], "clip": 0.7}),
    "rnn_lengths": ("RNN", {"direction": "reverse", "lengths": [5, 1, 3]}),
    "gru": ("GRU", {"given": 3}),
    "gru_lengths": ("GRU", {**BOTH, "lengths": [2, 5, 0], "clip": 0.7}),
    "gru_linear_before_reset": ("GRU", {**BOTH, "linear_before_reset": 1}),
    "gru_linear_without_bias": ("GRU", {"linear_before_reset": 1, "given": 3}),
    "gru_default_parameters": ("GRU", {"activations": ["HardSigmoid", "LeakyRelu"]}),
    "lstm": ("LSTM", {"given": 4, "hidden": 8}),
    "lstm_peepholes": ("LSTM", {"direction": "reverse", "fed": [0]}),
    "lstm_lengths": ("LSTM", {**BOTH, "lengths": [4, 0, 1], "given": 7}),
    "lstm_coupled": ("LSTM", {"input_forget": 1, "clip": 0.4}),
    "lstm_parameters": (
        "LSTM",
        {
            **BOTH,
            "activations": [
                "Sigmoid",
                "Elu",
                "ScaledTanh",
                "Affine",
                "ThresholdedRelu",
                "Softplus",
            ],
            "activation_alpha": [0.8, 1.3, 0.1, 0.2],
            "activation_beta": [0.6, 0.4],
        },
    ),
}


def _layer(rng, op_type, *, given=8, lengths=None, time=5, hidden=7, **options):
    """The first `given` inputs, and the options of `one_node`."""
    ways, width = 1 + (options.get("direction") == "bidirectional"), GATES[op_type] * hidden
    shapes = [(time, 3, 6), (ways, width, 6), (ways, width, hidden), (ways, 2 * width)]
    shapes += [(ways, 3, hidden)] * 2 + [(ways, 3 * hidden)]
    inputs = [normal(rng, shape) / 2 for shape in shapes]
    inputs.insert(4, lengths and np.int32(lengths))
    count, outputs = (8, 3) if op_type == "LSTM" else (6, 2)
    return inputs[: min(given, count)], {"hidden_size": hidden, "outputs": outputs, **options}


@pytest.mark.sampled(every=2)
@pytest.mark.parametrize("case", CASES)
def test_matches_onnxruntime(device, rng, case):
    op_type, options = CASES[case]
    inputs, options = _layer(rng, op_type, **options)
    assert_matches(*one_node(op_type, inputs, **options))


@pytest.mark.parametrize("op_type", GATES)
def test_batch_first_is_the_same_but_transposed(device, rng, op_type):
    inputs, options = _layer(rng, op_type, **BOTH, lengths=[5, 2, 3])
    made, feeds = one_node(op_type, inputs, **options)
    want = [np.moveaxis(y, -2, 0) for y in oracle(made).run(None, feeds)]
    turned = [x.swapaxes(0, 1) if at in (0, 5, 6) else x for at, x in enumerate(inputs)]
    assert_alike(outputs_of(op_type, turned, layout=1, **options), want)


def test_only_the_last_state_in_float16(device, rng):
    inputs, options = _layer(rng, "GRU", **BOTH)
    made, feeds = one_node("GRU", inputs, **options)
    made.graph.node[0].output[0] = ""
    del made.graph.output[0]
    assert_matches(made, feeds, 3e-3, precision="float16")


def test_no_steps_give_states_of_zero(device, rng):
    inputs, options = _layer(rng, "LSTM", **BOTH, time=0)
    want = [np.zeros(shape, "float32") for shape in [(0, 2, 3, 7), (2, 3, 7), (2, 3, 7)]]
    assert_alike(outputs_of("LSTM", inputs, **options), want)


@pytest.mark.parametrize(("op_type", "most"), [("RNN", 3), ("GRU", 8), ("LSTM", 8)])
def test_a_step_of_both_directions_takes_few_dispatches(vulkan_device, spy, rng, op_type, most):
    inputs, options = _layer(rng, op_type, **BOTH, time=200, hidden=8, given=4, fed=[0])
    inputs[2] /= 4  # So that errors fade.
    calls = spy(vulkan_device)
    assert_matches(*one_node(op_type, inputs, **options))
    assert 200 < sum(len(stage) for (stages,) in calls["record"] for stage in stages) < most * 203


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hidden_size": 5}, r"W must have shape \(1, 20, 6\)"),
        (BOTH, r"W must have shape \(2, 28, 6\)"),
        ({"activations": ["Tanh"]}, "takes 3 activations"),
        ({"activations": ["Tanh", "Gelu", "Tanh"]}, "gelu"),
        ({"clip": -1.0}, "clip must be positive"),
    ],
)
def test_attributes_that_do_not_fit(vulkan_device, rng, change, message):
    inputs, options = _layer(rng, "LSTM")
    with pytest.raises(gpurt.Error, match=message):
        outputs_of("LSTM", inputs, **options | change)
