import importlib.util
import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gpurt
from tools.benchmark import measure, plan, runner, vulkan_peer
from tools.benchmark.bench import Bench, BenchmarkError, Device
from tools.benchmark.report import Report
from tools.benchmark.workloads import Gemm, LargeAdd


@pytest.fixture
def bench(tmp_path):
    return Bench(Device("Some GPU", False, "vulkan", "1.0"), tmp_path, tmp_path, small=False)


@pytest.fixture
def command(tmp_path, pytestconfig):
    """Runs a small benchmark, and returns what it printed and its comparisons."""

    def run(*arguments):
        results = tmp_path / "results.json"
        done = subprocess.run(
            [sys.executable, "-m", "tools.benchmark", "--small", "--json", results, *arguments],
            cwd=pytestconfig.rootpath,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout, json.loads(results.read_text())["comparisons"]

    return run


def test_a_small_run_measures_gpurt_with_or_without_its_peer(command):
    table, comparisons = command("--only", "gemm", "add", "streaming")
    assert len(comparisons) == 6 + 28
    assert gpurt.device().name in table
    for row in comparisons:
        assert f"| {row['work']} |" in table
        assert row["ours"]["error"] < 1e-3
        if importlib.util.find_spec("torch"):
            assert row["speed_up"] == row["theirs"][0]["seconds"] / row["ours"]["seconds"]
        else:
            assert row["theirs"][0]["failure"] == "torch is not installed"


def test_every_peer_agrees_on_resnet(command):
    for peer in ("transformers", "torch", "ncnn", "pnnx", "onnx", "onnxruntime_ep_webgpu"):
        if not importlib.util.find_spec(peer):
            pytest.skip(f"{peer} is not installed")
    _, comparisons = command("--only", "resnet", "--time-limit", "600")
    assert all(row["speed_up"] for row in comparisons)


def measured(workload, result, bench, monkeypatch):
    trial = measure.Trial(lambda: result)
    module = SimpleNamespace(run=lambda *_: trial, version=lambda: "1.0")
    monkeypatch.setattr(measure, "contender", lambda name: module)
    monkeypatch.setattr(measure, "SAMPLING_SECONDS", 0)
    monkeypatch.setattr(measure, "WARMING_SECONDS", 0)
    return measure.measure(plan.Job("gpurt", "run", workload), bench)


@pytest.mark.parametrize("fault", [1.0, np.nan])
@pytest.mark.parametrize(
    ("workload", "compute"),
    [
        (Gemm(64, "float32", transposed=False), np.matmul),
        (Gemm(64, "float16", transposed=True), np.inner),
        (LargeAdd(20_000), np.add),
    ],
)
def test_one_wrong_element_voids_the_time(workload, compute, fault, bench, monkeypatch):
    result = compute(*workload.operands())
    assert measured(workload, result, bench, monkeypatch).error <= workload.tolerance
    result.flat[-1] += fault
    with pytest.raises(BenchmarkError, match="wrong result"):
        measured(workload, result, bench, monkeypatch)


def test_tf32_does_not_pass_for_float32_even_in_a_peer(bench):
    workload = Gemm(256, "float32", transposed=False)
    a, b = workload.operands().astype(np.float16).astype(np.float32)  # As many bits as TF32.
    assert workload.error(a @ b, bench) > workload.tolerance * measure.PEER_TOLERANCE_FACTOR


@pytest.mark.parametrize(
    ("log", "opened"),
    [("", "no Vulkan device"), ('LAYER: Using "llvmpipe" with driver: "lvp.so"', "llvmpipe")],
)
def test_a_peer_on_another_device_is_refused(bench, log, opened):
    bench.log("ncnn").write_text(log)
    with pytest.raises(BenchmarkError, match=f"it opened {opened}, not Some GPU"):
        vulkan_peer.require_same_device("ncnn", bench)


def test_the_table_takes_a_peer_at_its_best_and_lists_failures(bench):
    ncnn, webgpu = plan.comparisons(["resnet"], ["ncnn", "webgpu"], small=False)
    seconds = {ncnn.ours: 0.002, ncnn.theirs[0]: 0.005, ncnn.theirs[1]: 0.003}
    outcomes = {job: measure.Measurement(time, 5, 1, 1e-3, "v1") for job, time in seconds.items()}
    outcomes |= dict.fromkeys(webgpu.theirs, BenchmarkError("crashed"))
    table = Report([ncnn, webgpu], outcomes, bench, "random weights").markdown()
    assert "| ncnn, Vulkan, float32 | 3 ms | 1.0e-03 | 1.5x | 2x, **missed** |" in table
    assert "| onnxruntime, WebGPU | no result |  |  | 2x |" in table
    assert "- webgpu, ResNet-50, batch 1, float16: crashed" in table


def test_a_failed_preparation_is_blamed_on_what_is_missing(bench):
    if importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is installed")
    (comparison,) = plan.comparisons(["resnet"], ["ncnn"], small=True)
    outcomes = runner.run([comparison], bench, time_limit=60)
    assert str(outcomes[comparison.ours]).endswith(
        "reference_logits failed: torch is not installed"
    )


def test_quantized_results_are_exact(command, pytestconfig):
    model = pytestconfig.rootpath.parent / "shared" / "models" / "vww_96_int8.tflite"
    has_model = model.exists() and importlib.util.find_spec("tflite_micro") is not None
    _, comparisons = command("--only", "quantized", *["--tflite", model] * has_model)
    assert [row["ours"]["error"] for row in comparisons] == [0] * (1 + has_model)
    assert all(row["speed_up"] for row in comparisons)
