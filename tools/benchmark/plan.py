"""What is compared with what, and how gpurt is meant to fare."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tools.benchmark.quantized import Int8Gemm, TfLiteModel
from tools.benchmark.streaming import KINDS, Streaming
from tools.benchmark.workloads import Build, Gemm, LargeAdd, ResNet, TinyAdd, Workload, large_batch

PEERS = ("torch", "ncnn", "webgpu", "micro")
# The functions, named from this package, that make the files which a job reads, by its workload,
# contender or function.
PREPARATIONS = {
    ResNet: "exports:reference_logits",
    Build: "contenders.build:first_build",
    TfLiteModel: "contenders.micro:reference_outputs",
    "resnet_from_onnx": "exports:onnx_model_for_any_batch",
    "ncnn": "exports:ncnn_model",
    "webgpu": "exports:onnx_models",
}


@dataclass(frozen=True)
class Job:
    """`function`, of the module `contenders.<contender>`, on `workload`."""

    contender: str
    function: str
    workload: Workload | Streaming | Int8Gemm | TfLiteModel

    @property
    def needs(self) -> list[str]:
        readers = (type(self.workload), self.contender, self.function)
        return [PREPARATIONS[reader] for reader in readers if reader in PREPARATIONS]


@dataclass(frozen=True)
class Comparison:
    """gpurt against the fastest of a peer's jobs. `target` is the speed-up that it should reach."""

    ours: Job
    peer: str
    theirs: tuple[Job, ...]
    target: float | None = None


def _resnet(small: bool) -> Iterator[Comparison]:
    half, single = ResNet(1, "float16"), ResNet(1, "float32")
    for contender, peer in (("ncnn", "ncnn, Vulkan"), ("webgpu", "onnxruntime, WebGPU")):
        theirs = (Job(contender, "resnet", half), Job(contender, "resnet", single))
        yield Comparison(Job("gpurt", "resnet", half), peer, theirs, target=2)
    for workload in (half, ResNet(large_batch(small), "float16"), single):
        yield _against_torch("resnet", workload, "PyTorch, eager")
        if not small:
            graph = Job("torch", "resnet_in_cuda_graph", workload)
            yield Comparison(Job("gpurt", "resnet", workload), "PyTorch, CUDA graph", (graph,))


def _onnx(small: bool) -> Iterator[Comparison]:
    for batch, precision in ((1, "float16"), (large_batch(small), "float16"), (1, "float32")):
        ours, plain = (
            Job("gpurt", function, ResNet(batch, precision))
            for function in ("resnet_from_onnx", "resnet_from_float32")
        )
        yield Comparison(ours, "gpurt's tensor API, not ONNX", (plain,), target=0.91)


def _gemm(small: bool) -> Iterator[Comparison]:
    for precision, target in (("float16", 0.35), ("float32", 0.70)):
        for transposed in (False, True):
            workload = Gemm(128 if small else 4096, precision, transposed)
            yield _against_torch("gemm", workload, "PyTorch" if small else "cuBLAS", target)


def _quantized(small: bool, model: Path | None = None) -> Iterator[Comparison]:
    size = 128 if small else 4096
    half = Job("gpurt", "gemm", Gemm(size, "float16", transposed=True))
    yield Comparison(Job("gpurt", "int8_gemm", Int8Gemm(size)), "gpurt, float16", (half,), target=1)
    if model:
        ours, theirs = (
            Job(contender, "tflite", TfLiteModel(model.name, batch))
            for contender, batch in (("gpurt", 16 if small else 1024), ("micro", 8))
        )
        yield Comparison(ours, "tflite-micro, one process", (theirs,), target=1000)


def _add(small: bool) -> Iterator[Comparison]:
    yield _against_torch("add", LargeAdd(1 << (20 if small else 28)), "PyTorch", target=0.9)
    yield _against_torch("add", TinyAdd(1024), "PyTorch")


def _streaming(small: bool) -> Iterator[Comparison]:
    """Each array has 256 MiB."""
    for kind in KINDS:
        for precision, lines in (("float32", 1), ("float16", 2)):
            matrix = (64 * lines, 256) if small else (16384 * lines, 4096)
            images = (2 * lines, 16, 8, 8) if small else (64 * lines, 256, 64, 64)
            workload = Streaming(kind, images if kind.startswith("NCHW") else matrix, precision)
            yield _against_torch("streaming", workload, "PyTorch", target=0.8)


def _build(small: bool) -> Iterator[Comparison]:
    rebuild, cold = (Job("build", "build", Build(cold)) for cold in (False, True))
    yield Comparison(rebuild, "a cold build", (cold,), target=10)


def _against_torch(
    function: str, workload: Workload | Streaming, peer: str, target: float | None = None
) -> Comparison:
    ours, theirs = Job("gpurt", function, workload), Job("torch", function, workload)
    return Comparison(ours, peer, (theirs,), target)


SUITES: dict[str, Callable[[bool], Iterator[Comparison]]] = {
    "resnet": _resnet,
    "onnx": _onnx,
    "gemm": _gemm,
    "quantized": _quantized,
    "add": _add,
    "streaming": _streaming,
    "build": _build,
}


def comparisons(
    suites: Collection[str], peers: Collection[str], small: bool, tflite: Path | None = None
) -> list[Comparison]:
    """The targets are for full sizes on a GPU, so a small run has none."""
    left_out = set(PEERS) - set(peers)
    return [
        replace(comparison, target=None) if small else comparison
        for name, suite in (SUITES | {"quantized": partial(_quantized, model=tflite)}).items()
        if name in suites
        for comparison in suite(small)
        if comparison.theirs[0].contender not in left_out
    ]
