"""What is compared with what, and how gpurt is meant to fare."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import astuple, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from tools.benchmark.bench import Bench, BenchmarkError
from tools.benchmark.first_result import CLOCKS
from tools.benchmark.networks import Activations, Classifier, FirstResult, Narrowed, Tuned
from tools.benchmark.plan import PEERS, Comparison, Job
from tools.benchmark.quantized import Int8Gemm, TfLiteModel
from tools.benchmark.streaming import KINDS, Streaming
from tools.benchmark.workloads import (
    Build,
    Chain,
    GemmShapes,
    LargeAdd,
    SquareGemm,
    TinyAdd,
    Workload,
)

_PRECISIONS = ("float16", "float32")
# These played no part in choosing the defaults. Keep it so.
_HELD_OUT = (Classifier("regnet_y_800mf", 1), Classifier("swin_t", 1))


def _large_batch(bench: Bench) -> int:
    return 2 if bench.small else 32


def _classifiers(bench: Bench) -> dict[Classifier, float]:
    """Each with the most time that it should take, as a multiple of a CUDA graph's."""
    return {
        Classifier("resnet50", 1): 1,
        Classifier("resnet50", _large_batch(bench)): 1.5,
        Classifier("mobilenet_v2", 1): 1,
        Classifier("vit_b_16", 1): 2,
        Classifier("vit_b_16", _large_batch(bench)): 2,
    }


def _models(bench: Bench) -> Iterator[Comparison]:
    single = Classifier("resnet50", 1, "float32")
    if bench.device.is_cpu and not bench.small:
        for workload in (Classifier("resnet50", 1), single):
            yield _against_ncnn(workload, target=1)
        return
    for workload, most in _classifiers(bench).items():
        yield _against_ncnn(workload, target=4)
        yield _against_webgpu(workload, target=4)
        yield from _against_cuda(bench, workload, target=1 / most)
    for workload in (Narrowed("resnet50", 1), Narrowed("resnet50", _large_batch(bench))):
        yield from _against_cuda(bench, workload, eager=False)
    yield from _against_cuda(bench, single, eager=False)


def _against_ncnn(workload: Classifier, target: float) -> Comparison:
    """It may take a batch whole, or an image at a time."""
    theirs = dict.fromkeys(
        Job("ncnn", "classify", Classifier(workload.network, batch, precision))
        for batch in (workload.batch, 1)
        for precision in _PRECISIONS
    )
    return Comparison(Job("gpurt", "classify", workload), "ncnn, Vulkan", (*theirs,), target)


def _against_webgpu(workload: Classifier, target: float) -> Comparison:
    theirs = (
        Job("webgpu", "classify", workload),
        *(Job("webgpu", "captured", replace(workload, precision=x)) for x in _PRECISIONS),
    )
    return Comparison(Job("gpurt", "classify", workload), "onnxruntime, WebGPU", theirs, target)


def _against_cuda(
    bench: Bench, workload: Classifier, target: float | None = None, eager: bool = True
) -> Iterator[Comparison]:
    if eager:
        yield _against_torch("classify", workload, "PyTorch, eager")
    theirs = Job("torch", "classify" if bench.small else "captured", workload)
    yield Comparison(Job("gpurt", "classify", workload), "PyTorch, CUDA graph", (theirs,), target)


def _onnx(bench: Bench) -> Iterator[Comparison]:
    for batch in (1, _large_batch(bench)):
        ours, plain = (
            Job("gpurt", function, Classifier("resnet50", batch))
            for function in ("classify", "tensor_api")
        )
        yield Comparison(ours, "The tensor API, not ONNX", (plain,), target=1 / 1.1)


def _gemm(bench: Bench) -> Iterator[Comparison]:
    size = 128 if bench.small else 4096
    for precision, target in (("float16", 0.45), ("float32", 0.8)):
        for transposed in (False, True):
            workload = SquareGemm(1, size, size, size, precision, transposed)
            yield _against_torch("gemm", workload, "cuBLAS", target)


def _shapes(bench: Bench) -> Iterator[Comparison]:
    whole = _against_torch("gemm_shapes", GemmShapes(bench.small), "cuBLAS", target=0.7)
    yield whole
    yield from (replace(whole, target=None, parts=precision) for precision in _PRECISIONS)


def _eager(bench: Bench) -> Iterator[Comparison]:
    yield _against_torch("add", TinyAdd(1024), "PyTorch", target=1 / 2)


def _memory(bench: Bench) -> Iterator[Comparison]:
    workload = Activations("resnet50", _large_batch(bench))
    comparison = _against_torch("activations", workload, "PyTorch", target=1)
    yield Comparison(comparison.ours) if bench.small else comparison  # Only CUDA counts its bytes.


def _start(bench: Bench) -> Iterator[Comparison]:
    for warm, seconds in ((False, 3), (True, 1)):
        job = Job("processes", "first_result", FirstResult("resnet50", 1, warm=warm))
        yield from (Comparison(job, target=seconds, parts=clock) for clock in CLOCKS)


def _chain(bench: Bench) -> Iterator[Comparison]:
    workload = Chain(10_000 if bench.small else 4_000_000)
    compiled, eager = (Job("gpurt", f"{way}_chain", workload) for way in ("compiled", "eager"))
    yield Comparison(compiled, "gpurt, eager", (eager,), target=4)


def _tuning(bench: Bench) -> Iterator[Comparison]:
    for workload in (*_classifiers(bench), *_HELD_OUT):
        tuned = Job("gpurt", "tuned", Tuned(*astuple(workload)))
        yield Comparison(Job("gpurt", "classify", workload), "gpurt, tuned", (tuned,), 1 / 1.3)


def _streaming(bench: Bench) -> Iterator[Comparison]:
    """Each array has 256 MiB, except those of the first."""
    small = bench.small
    yield _against_torch("add", LargeAdd(1 << (20 if small else 28)), "PyTorch", target=0.9)
    for kind in KINDS:
        for precision, lines in (("float32", 1), ("float16", 2)):
            matrix = (64 * lines, 256) if small else (16384 * lines, 4096)
            images = (2 * lines, 16, 8, 8) if small else (64 * lines, 256, 64, 64)
            workload = Streaming(kind, images if kind.startswith("NCHW") else matrix, precision)
            yield _against_torch("streaming", workload, "PyTorch", target=0.8)


def _quantized(bench: Bench) -> Iterator[Comparison]:
    size = 128 if bench.small else 4096
    half = Job("gpurt", "gemm", SquareGemm(1, size, size, size, "float16", transposed=True))
    yield Comparison(Job("gpurt", "int8_gemm", Int8Gemm(size)), "gpurt, float16", (half,), target=1)
    if bench.tflite_model:
        ours, theirs = (
            Job(contender, "tflite", TfLiteModel(bench.tflite_model.name, batch))
            for contender, batch in (("gpurt", 16 if bench.small else 1024), ("micro", 8))
        )
        yield Comparison(ours, "tflite-micro, one process", (theirs,), target=1000)


def _build(bench: Bench) -> Iterator[Comparison]:
    rebuild, cold = (Job("processes", "build", Build(cold)) for cold in (False, True))
    yield Comparison(rebuild, "A cold build", (cold,), target=10)


def _against_torch(
    function: str, workload: Workload, peer: str, target: float | None = None
) -> Comparison:
    ours, theirs = Job("gpurt", function, workload), Job("torch", function, workload)
    return Comparison(ours, peer, (theirs,), target)


class Suite(NamedTuple):
    comparisons: Callable[[Bench], Iterator[Comparison]]
    table: str
    by_default: bool = True
    suits_a_cpu: bool = False  # At its full size.


SUITES = {
    "models": Suite(_models, "Models, host to host", suits_a_cpu=True),
    "gemm": Suite(_gemm, "Matrix products"),
    "shapes": Suite(_shapes, "Matrix products"),
    "eager": Suite(_eager, "Overheads"),
    "memory": Suite(_memory, "Overheads"),
    "start": Suite(_start, "Overheads"),
    "onnx": Suite(_onnx, "From ONNX"),
    "chain": Suite(_chain, "Fusion", suits_a_cpu=True),
    "tuning": Suite(_tuning, "Untuned"),
    "streaming": Suite(_streaming, "Streaming", by_default=False),
    "quantized": Suite(_quantized, "Quantized", by_default=False),
    "build": Suite(_build, "Build", by_default=False, suits_a_cpu=True),
}


def comparisons(
    bench: Bench, names: Collection[str] | None, peers: Collection[str] = PEERS, work: str = "*"
) -> list[Comparison]:
    """Those of the named suites, or of the default ones, whose titles match the glob `work`."""
    slow, left_out = bench.device.is_cpu and not bench.small, set(PEERS) - set(peers)
    feasible = {name: suite for name, suite in SUITES.items() if suite.suits_a_cpu or not slow}
    names = names or [name for name, suite in feasible.items() if suite.by_default]
    if too_large := [name for name in names if name not in feasible]:
        raise BenchmarkError(
            f"{bench.device.name} is a CPU, too slow for {', '.join(too_large)}: pass --small"
        )
    chosen = [
        replace(row, table=suite.table, target=None if bench.small else row.target)
        for name, suite in feasible.items()
        if name in names
        for row in suite.comparisons(bench)
        if left_out.isdisjoint(job.contender for job in row.theirs) and fnmatchcase(row.title, work)
    ]
    if not chosen:
        raise BenchmarkError("those suites have no such work with those peers")
    return chosen
