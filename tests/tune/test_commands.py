"""`gpurt tune` and `gpurt bench`."""

import gc
import json
import signal
from pathlib import Path

import numpy as np
import onnx
import pytest

import gpurt
from gpurt._ops.plan import Offer
from gpurt._tune import tuner
from tests.onnx.support import model, node
from tests.support import normal
from tests.tflite import oracle
from tests.tflite.support import layer
from tests.tune.support import reload_tuning

WEIGHT_BYTES = 4 * 256 * 256


@pytest.fixture
def run(vulkan_device, tuning_path, command, rng, monkeypatch):
    """In a folder with m.onnx. A configuration has at most two candidates, for speed."""
    choices = Offer.choices
    monkeypatch.setattr(Offer, "choices", lambda offer: choices(offer)[:3])
    nodes = [node("MatMul", ["x", "w"], ["a"]), node("MatMul", ["a", "w"], ["y"])]
    x, weight = normal(rng, (1, 256)), normal(rng, (256, 256))
    onnx.save(model(nodes, {"x": x}, ["y"], {"w": weight}, shapes={"x": ["batch", 256]}), "m.onnx")
    return command


def test_a_model_is_tuned_once_and_then_runs_tuned(run):
    out, err = run("tune", "m.onnx", "--dim", "batch=33")
    assert "distinct ops with nothing left to try: 1 of 1" in out
    assert "33x256x256" in err
    out, err = run("tune", "m.onnx", "--dim", "batch=33")
    assert ("s: 0\n" in out, err) == (True, "")
    assert "check passed" in run("run", "m.onnx", "--dim", "batch=33", "--check").out
    out, _ = run("bench", "m.onnx", "--dim", "batch=33", "--seconds", 0.01)
    assert "tuning: 1 of its" in out


def test_a_tflite_model_is_tuned_and_measured(run, rng):
    Path("lite").write_bytes(
        oracle.build(layer(rng, "DEPTHWISE_CONV_2D", (1, 5, 5, 4), (1, 3, 3, 4), (1, 5, 5, 4)))
    )
    assert "nothing left to try: 1 of 1" in run("tune", "lite").out
    report = json.loads(run("bench", "lite", "--json", "--runs", 2, "--seconds", 0.01).out)
    assert (report["precision"], report["runs"]) == (None, 2)


def test_what_a_shapes_file_tunes_is_what_a_product_uses(run, monkeypatch, rng):
    Path("shapes.csv").write_text("m,n,k,batch,dtype\n35,40,36,3,f16\n1,2,3,4,f64\n")
    out, err = run("tune", "--shapes", "shapes.csv")
    assert "products with nothing left to try: 2 of 2" in out
    assert "line 3 has dtype 'f64'" in err
    tuning = reload_tuning(monkeypatch)
    a = normal(rng, (3, 35, 36), "float16")
    for b in (normal(rng, shape, "float16") for shape in ((36, 40), (3, 36, 40))):
        got = (gpurt.asarray(a) @ gpurt.asarray(b)).numpy()
        np.testing.assert_allclose(got, a.astype(float) @ b, rtol=1e-3, atol=1e-4)
    assert len(tuning.used) == 2
    assert tuning.used == tuning.entries.keys()


def test_an_arm_files_rows_are_all_accounted_for(run):
    rows = [f"gemm_mm_f32_{m}_8_8_1_4_g76;{size}" for m, size in enumerate(("4;4;2", "0;0;0"), 1)]
    rows += ["gemm_mm_f32_999999_999999_9_1_g76;999;999;1", "pooling_layer_f16_9_g76;1;1;1", "oops"]
    Path("arm.csv").write_text("\n".join(rows))
    out, err = run("tune", "--shapes", "arm.csv")
    expected = ["read 5 rows", "3 used", "1 whose", "size of 0", "too large", "1 pooling_layer"]
    assert [text for text in expected if text not in out] == []
    assert "line 5 is not" in err
    assert "cannot tune for (1, 999999, 9)" in err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_what_was_found(run, tuning_path, monkeypatch, number):
    monkeypatch.setattr("gpurt._cli.tune.tell", lambda _line: signal.raise_signal(number))
    monkeypatch.setattr(tuner, "_SAVE_SECONDS", 1e9)
    Path("shapes.csv").write_text("m,n,k\n35,40,36\n36,40,36\n")
    out, _ = run("tune", "--shapes", "shapes.csv", status=130)
    assert "run it again" in out
    assert tuning_path.read_text().count("tried") == 1


def test_a_budget_that_is_spent_on_loading_tunes_nothing(run, tuning_path):
    assert "larger --budget" in run("tune", "m.onnx", "--budget", 1e-6).out
    assert "tried" not in tuning_path.read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("tune", "a MODEL or --shapes"),
        ("tune m.onnx --shapes m.onnx", "not both"),
        ("tune m.onnx --budget 0", "above 0"),
        ("tune m.onnx --budget nan", "above 0"),
        ("tune m.onnx --right shared", "with --shapes"),
        ("tune --shapes absent.csv", "cannot read absent.csv"),
        ("tune absent.onnx", "no model file"),
        ("bench m.onnx --seconds inf", "finite"),
        ("bench m.onnx --dim rows=2", "no input has such an axis"),
    ],
)
def test_bad_arguments_are_explained(run, arguments, words):
    assert words in run(*arguments.split(), status=1).err


def test_a_benchmark_reports_latency_throughput_and_memory(run):
    gc.collect()  # What earlier tests left must not be freed meanwhile.
    options = "--dim", "batch=64", "--runs", 7, "--seconds", 0.01, "--json"
    report = json.loads(run("bench", "m.onnx", *options).out)
    assert (report["inputs"], report["batch"], report["runs"]) == ({"x": [64, 256]}, 64, 7)
    *percentiles, mean = report["latency_ms"].values()
    assert percentiles == sorted(percentiles)
    assert report["samples_per_second"] == pytest.approx(64_000 / mean, rel=0.01)
    memory = report["memory_bytes"]
    assert WEIGHT_BYTES <= memory["weights"] <= 3 * WEIGHT_BYTES
    assert 3 * 64 * 256 * 4 <= memory["activations"] <= memory["peak"] - memory["weights"]
