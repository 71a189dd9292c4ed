import importlib.util
import json
import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import gpurt
from gpurt._graph import executable
from tools.benchmark import measure, runner, suites, trials, vulkan_peer
from tools.benchmark.bench import Bench, BenchmarkError, Device, caches_in
from tools.benchmark.contenders import gpurt as contender
from tools.benchmark.first_result import CLOCKS
from tools.benchmark.networks import DISTINCT_IMAGES, Classifier
from tools.benchmark.plan import Job
from tools.benchmark.results import results_of
from tools.benchmark.tables import markdown
from tools.benchmark.workloads import Chain, Gemm, GemmShapes, LargeAdd


@pytest.fixture
def bench(tmp_path):
    return Bench(Device("Some GPU", False, 8 << 30, "vulkan", "1.0"), tmp_path)


@pytest.fixture
def command(tmp_path, pytestconfig):
    """Runs a small benchmark, and returns what it printed and its results."""

    def run(*arguments):
        results = tmp_path / "results.json"
        done = subprocess.run(
            [sys.executable, "-m", "tools.benchmark", "--small", "--json", results, *arguments],
            cwd=pytestconfig.rootpath,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout, json.loads(results.read_text())

    return run


@pytest.fixture
def measured(bench, monkeypatch):
    """Measures a trial in this process, as briefly as can be."""
    monkeypatch.setattr(trials, "SAMPLING_SECONDS", 0)
    monkeypatch.setattr(trials, "WARMING_SECONDS", 0)

    def run(workload, trial):
        module = SimpleNamespace(run=lambda *_: trial, version=lambda: "1.0")
        monkeypatch.setattr(measure, "_contender", lambda name: module)
        return measure.measure(Job("gpurt", "run", workload), bench)

    return run


def require(*packages):
    for package in packages:
        if not importlib.util.find_spec(package):
            pytest.skip(f"{package} is not installed")


def took(costs):
    return measure.Measurement(
        costs if isinstance(costs, dict) else {"": costs}, 1e-3, 5, None, "1"
    )


@pytest.mark.slow
def test_a_small_run_measures_gpurt_with_or_without_its_peer(command, tmp_path, monkeypatch):
    gpurt.device()  # Before the caches move.
    for name, value in caches_in(users := tmp_path / "user").items():
        monkeypatch.setenv(name, value)
    before = list(os.walk(users))
    tables, results = command("--only", "gemm", "shapes", "eager", "chain")
    assert list(os.walk(users)) == before
    assert len(results["comparisons"]) == 4 + 3 + 1 + 1
    assert gpurt.device().name in tables
    for row in results["comparisons"]:
        assert f"| {row['work']} |" in tables
        assert row["ours"]["error"] < 1e-3
        assert row["speed_up"] or "torch is not installed" in results["failures"].values()
    assert command("--replay", tmp_path / "results.json")[0] == tables


@pytest.mark.slow
def test_every_streaming_op_agrees_with_numpy(bench, measured):
    for row in suites.comparisons(replace(bench, small=True), ["streaming"]):
        trial = getattr(contender, row.ours.function)(row.ours.workload, bench)
        assert measured(row.ours.workload, trial).error < 1e-3


@pytest.mark.slow
def test_every_peer_agrees_on_a_model(command):
    require("torch", "torchvision", "ncnn", "pnnx", "onnx", "onnxruntime_ep_webgpu")
    _, results = command("--only", "models", "tuning", "--work", "Mobile*", "--time-limit", "600")
    assert not results["failures"]


@pytest.mark.parametrize("fault", [1.0, np.nan])
@pytest.mark.parametrize(
    ("workload", "compute"),
    [
        (Gemm(3, 17, 31, 29, "float32"), np.matmul),
        (Gemm(1, 64, 32, 48, "float16", transposed=True), np.inner),
        (LargeAdd(20_000), np.add),
        (Chain(20_000), lambda x, y: Chain.function(np, x, y)),
    ],
)
def test_one_wrong_element_voids_the_time(workload, compute, fault, measured):
    result = compute(*workload.operands())
    assert measured(workload, trials.Timing(lambda: result)).error <= workload.tolerance
    result.flat[-1] += fault
    with pytest.raises(BenchmarkError, match="wrong result"):
        measured(workload, trials.Timing(lambda: result))


def test_one_wrong_image_is_not_lost_in_a_batch(bench):
    logits = np.random.default_rng(0).standard_normal((DISTINCT_IMAGES, 10))
    np.save(bench.file("resnet50", "logits.npy"), logits)
    workload, result = Classifier("resnet50", 32), np.resize(logits, (32, 10))
    assert workload.error(result, bench) == 0
    result[-1] *= 1 + 2 * workload.tolerance
    assert workload.error(result, bench) > workload.tolerance


def test_one_wrong_shape_is_named(measured):
    workload = GemmShapes(small=True)
    timings = {x: trials.Timing(lambda x=x: np.matmul(*x.operands())) for x in workload.products()}
    assert len(measured(workload, trials.Sweep(timings, 1)).costs) == len(timings)
    wrong = workload.products()[1]
    timings[wrong] = trials.Timing(lambda: -np.matmul(*wrong.operands()))
    with pytest.raises(BenchmarkError, match=r"for \[1,1,128\] @ \[128,24\], float16"):
        measured(workload, trials.Sweep(timings, 1))


def test_the_launches_of_a_shape_neither_overlap_nor_merge(bench, monkeypatch):
    scheduled, into_stages = [], executable.into_stages
    monkeypatch.setattr(
        executable, "into_stages", lambda x: scheduled.append(into_stages(x)) or scheduled[-1]
    )
    needs_packing = Gemm(1, 3, 5, 2001, "float32")
    monkeypatch.setattr(GemmShapes, "products", lambda _: [needs_packing])
    workload = GemmShapes(small=True)
    contender.gemm_shapes(workload, bench).rehearse()
    once, repeated = ([len(stage) for stage in stages] for stages in scheduled)
    assert repeated == once * workload.launches


def test_every_shape_of_the_file_is_read():
    assert len({product.title for product in GemmShapes(small=False).products()}) == 1032


def test_tf32_does_not_pass_for_float32_even_in_a_peer(bench):
    workload = Gemm(1, 256, 256, 256, "float32")
    a, b = (x.astype(np.float16).astype(np.float32) for x in workload.operands())  # TF32's bits.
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
    plan = suites.comparisons(bench, ["models"], ["ncnn", "webgpu"], "ViT*32*")
    ncnn, webgpu = plan
    outcomes = {job: took(1.0) for job in ncnn.theirs} | {ncnn.ours: took(0.032)}
    outcomes[Job("ncnn", "classify", Classifier("vit_b_16", 1, "float32"))] = took(0.003)
    outcomes |= dict.fromkeys(webgpu.theirs, BenchmarkError("crashed"))
    tables = markdown(results_of(plan, outcomes, bench))
    assert "| 32 ms | 1.0e-3 | 96 ms (float32), **3x < 4x** | no result |" in tables
    assert "- webgpu.captured, ViT-B/16, batch 32, float16: crashed" in tables


def test_shapes_count_by_their_geometric_mean(bench):
    plan = suites.comparisons(bench, ["shapes"])
    ours = took({"a, float16": 1, "b, float16": 4, "a, float32": 1})
    theirs = took({"a, float16": 2, "b, float16": 2, "a, float32": 8})
    results = results_of(plan, {plan[0].ours: ours, plan[0].theirs[0]: theirs}, bench)
    assert [row["speed_up"] for row in results["comparisons"]] == pytest.approx([2, 1, 8])
    assert list(results["comparisons"][0]["worst"]) == ["b, float16", "a, float16", "a, float32"]


def test_a_figure_without_a_peer_is_held_against_its_limit(bench):
    plan = suites.comparisons(bench, ["start"], work="*warm*")
    outcomes = {plan[0].ours: took(dict(zip(CLOCKS, (0.8, 1.25), strict=True)))}
    tables = markdown(results_of(plan, outcomes, bench))
    assert "| 0.8 s ≤ 1 s |" in tables
    assert "| **1.25 s > 1 s** |" in tables


def test_the_chart_shows_a_loss(bench, tmp_path):
    require("matplotlib")
    from tools.benchmark.chart import draw

    (row,) = plan = suites.comparisons(bench, ["eager"])
    draw(results_of(plan, {row.ours: took(4), row.theirs[0]: took(1)}, bench), tmp_path / "x.svg")
    assert "0.25x, target missed" in (tmp_path / "x.svg").read_text()


def test_a_cpu_gets_only_work_that_suits_it(bench):
    bench = replace(bench, device=replace(bench.device, is_cpu=True))
    assert {row.peer for row in suites.comparisons(bench, None)} == {"ncnn, Vulkan", "gpurt, eager"}
    with pytest.raises(BenchmarkError, match="too slow for gemm: pass --small"):
        suites.comparisons(bench, ["chain", "gemm"])


def test_a_failed_export_is_blamed_on_what_is_missing(bench):
    if importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is installed")
    plan = suites.comparisons(bench, ["start"], work="*empty*")
    ((_, outcome),) = runner.run(plan, bench, time_limit=60)
    assert str(outcome) == "reference-resnet50 failed: torch is not installed"


@pytest.mark.slow
def test_quantized_results_are_exact(command, pytestconfig):
    model = pytestconfig.rootpath.parent / "shared" / "models" / "vww_96_int8.tflite"
    has_model = model.exists() and importlib.util.find_spec("tflite_micro") is not None
    _, results = command("--only", "quantized", *["--tflite", model] * has_model)
    assert [row["ours"]["error"] for row in results["comparisons"]] == [0] * (1 + has_model)
    assert all(row["speed_up"] for row in results["comparisons"])
