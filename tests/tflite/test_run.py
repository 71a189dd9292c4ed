"""`gpurt run` on TFLite files."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from gpurt._tflite.definition import OPERATORS
from tests.tflite import oracle
from tests.tflite.oracle import Operator, Tensor
from tests.tflite.support import drawn, layer, load, recurrent, run

IMAGE = 1, 5, 5, 3


@pytest.fixture
def layers(rng):
    first = layer(rng, "CONV_2D", IMAGE, (3, 3, 3, 3), IMAGE)
    second = layer(rng, "FULLY_CONNECTED", first.outputs[0], (8, 75), (1, 8))
    first.inputs[0].name, second.outputs[0].name = "image", "logits"
    scores = Tensor((1, 8), "int8", 1 / 256, -128, name="scores")
    return first, second, Operator("SOFTMAX", second.outputs, scores, beta=1.0)


@pytest.fixture
def gpurt_run(vulkan_device, tmp_path, monkeypatch, run_cli):
    monkeypatch.chdir(tmp_path)

    def command(operators, *arguments, status=0):
        Path("model").write_bytes(oracle.build(*operators))
        printed = run_cli("run", "model", *arguments, status=status)
        return printed.err if status else printed.out

    return command


def test_given_inputs_give_saved_outputs_and_a_profile(gpurt_run, layers, rng):
    np.save("x.npy", x := drawn(rng, (4, *IMAGE[1:]), "int8"))
    out = gpurt_run(layers, "-i", "image=x.npy", "-o", "out.npz", "--profile", "trace.json")
    with np.load("out.npz") as saved:
        assert np.array_equal(saved["scores"], run(load(*layers), [x])[0])
    origin = "TFLite operator 1 'logits' (FULLY_CONNECTED)"
    assert origin in out
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert origin in [event["args"].get("node") for event in events]


def test_random_inputs_span_the_stored_range(gpurt_run, layers):
    out = gpurt_run(layers, "--dim", "batch=3")
    assert "'image'  int8  (3, 5, 5, 3)  not given: random in [-128, 127]" in out
    edge = Operator("QUANTIZE", [Tensor((4,), "float32")], Tensor((4,), "int8", 0.5, 2))
    assert "float32  (4,)  not given: random in [-65, 62.5)" in gpurt_run([edge])
    assert "no input has such an axis" in gpurt_run([edge], "--dim", "batch=3", status=1)


@pytest.mark.parametrize(("count", "verdict"), [(0, "nothing could be"), (3, "check passed")])
def test_the_check_starts_each_sample_afresh(gpurt_run, rng, count, verdict):
    oracle.micro()
    lstm = recurrent(rng, (6, 1, 4), time_major=True)
    assert verdict in gpurt_run([lstm], "--check", "--dim", f"batch={count}")


def test_the_check_names_the_first_operator_that_differs(gpurt_run, layers, monkeypatch):
    oracle.micro()
    right = OPERATORS["FULLY_CONNECTED"]
    wrong = right._replace(function=lambda *arguments: right.function(*arguments) // 2)
    monkeypatch.setitem(OPERATORS, "FULLY_CONNECTED", wrong)
    said = gpurt_run(layers, "--check", "--dim", "batch=2", status=1)
    assert "For input 0, the first that differs is operator 1 'logits' (FULLY_CONNECTED)" in said


def test_the_check_outlives_tflite_micro(gpurt_run, rng):
    """It crashes without a bias here, and refuses the conversion."""
    oracle.micro()
    crash = layer(
        rng, "DEPTHWISE_CONV_2D", IMAGE, (1, 3, 3, 3), IMAGE, bias=None, depth_multiplier=1
    )
    assert "tflite-micro cannot run this model" in gpurt_run([crash], "--check", status=1)
    edge = Operator("QUANTIZE", [Tensor((4,), "float32")], Tensor((4,), "uint8", 0.5))
    assert "UINT8 not supported" in gpurt_run([edge], "--check", status=1)


def test_without_tflite_micro_the_check_says_what_to_install(gpurt_run, layers, monkeypatch):
    monkeypatch.setitem(sys.modules, "tflite_micro", None)
    assert "pip install tflite-micro" in gpurt_run(layers, "--check", status=1)


@pytest.mark.parametrize("options", [("--precision", "float16"), ("--check", "--tolerance", "1")])
def test_options_for_floats_are_refused(gpurt_run, layers, options):
    assert "exact integers" in gpurt_run(layers, *options, status=1)
