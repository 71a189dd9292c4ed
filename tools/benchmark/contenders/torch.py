"""PyTorch on CUDA, which means cuDNN and cuBLAS. In a small run it stays on the CPU."""

import functools
import gc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tools.benchmark.bench import Bench, BenchmarkError
from tools.benchmark.networks import Activations, Classifier
from tools.benchmark.streaming import KINDS, Streaming
from tools.benchmark.trials import Costs, Gauge, Sweep, Timing
from tools.benchmark.workloads import Gemm, GemmShapes, LargeAdd

torch.set_grad_enabled(False)
# float32 means float32 on both sides.
torch.backends.cudnn.allow_tf32 = False
torch.backends.cuda.matmul.allow_tf32 = False
torch.backends.cudnn.benchmark = True
_REHEARSED_BATCH = 3

Forward = Callable[[torch.Tensor], torch.Tensor]


def version() -> str:
    where = f"CUDA {torch.version.cuda}" if torch.cuda.is_initialized() else "on the CPU"
    return f"PyTorch {torch.__version__} ({where})"


def classify(workload: Classifier, bench: Bench) -> Timing:
    device, forward = _device(bench), _forward(workload, bench)
    images = torch.from_numpy(workload.images(bench))
    return Timing(
        lambda: _to_host(forward(images.to(device))), rehearsal=lambda: _rehearse(workload, bench)
    )


def captured(workload: Classifier, bench: Bench) -> Timing:
    forward, images = _forward(workload, bench), torch.from_numpy(workload.images(bench))
    slot = torch.zeros_like(images, device=_device(bench))

    @functools.cache
    def capture() -> tuple[torch.cuda.CUDAGraph, torch.Tensor]:
        return _graph_of(lambda: forward(slot))

    def replay() -> np.ndarray:
        graph, logits = capture()
        slot.copy_(images)
        graph.replay()
        return _to_host(logits)

    return Timing(replay, rehearsal=lambda: _rehearse(workload, bench))


def activations(workload: Activations, bench: Bench) -> Gauge:
    def take() -> tuple[Costs, np.ndarray]:
        infer = classify(workload, bench).call
        infer()  # cuDNN's search takes memory that later calls do not.
        gc.collect()
        torch.cuda.reset_peak_memory_stats()
        lasting, logits = torch.cuda.memory_allocated(), infer()
        return {"": torch.cuda.max_memory_allocated() - lasting}, logits

    return Gauge(take)


def gemm(workload: Gemm, bench: Bench) -> Timing:
    a, b = _uploaded(workload, bench)
    b = b.T if workload.transposed else b
    return _resident(lambda: a @ b, bench)


def gemm_shapes(workload: GemmShapes, bench: Bench) -> Sweep:
    def timing(product: Gemm) -> Timing:
        a, b = _uploaded(product, bench)
        rows, out = a.flatten(0, 1), a.new_empty(product.batch, product.m, product.n)

        def multiply(launches: int = workload.launches) -> None:
            flat = out.flatten(0, 1)
            for _ in range(launches):
                torch.mm(rows, b, out=flat)

        graph = None if bench.small else _graph_of(multiply, lambda: multiply(1))[0]
        out.zero_()
        # A graph holds only addresses, so the closure has to keep the operands alive.
        call = graph.replay if graph else multiply
        return replace(_resident(call, bench), fetch=lambda _, _alive=multiply: _to_host(out))

    return Sweep({product: timing(product) for product in workload.products()}, workload.launches)


def add(workload: LargeAdd, bench: Bench) -> Timing:
    a, b = _uploaded(workload, bench)
    return _resident(lambda: a + b, bench)


def streaming(workload: Streaming, bench: Bench) -> Timing:
    function, operands = KINDS[workload.kind].torch, _uploaded(workload, bench)
    return _resident(lambda: function(torch, *operands), bench)


@functools.cache
def _device(bench: Bench) -> torch.device:
    if bench.small:
        return torch.device("cpu")
    names = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    for index, name in enumerate(names):
        if name in bench.device.name or bench.device.name in name:
            torch.cuda.set_device(index)
            return torch.device("cuda", index)
    raise BenchmarkError(f"CUDA has no {bench.device.name}; it has {', '.join(names) or 'no GPU'}")


def _forward(workload: Classifier, bench: Bench) -> Forward:
    dtype, outer = getattr(torch, workload.precision), getattr(torch, workload.stored_as)
    network = _network(bench.file(workload.network, "pickle"), _device(bench), dtype)
    return lambda x: network(x.to(dtype, memory_format=torch.channels_last)).to(outer)


@functools.cache
def _network(path: Path, device: torch.device, dtype: torch.dtype) -> torch.nn.Module:
    return torch.load(path, weights_only=False).to(device, dtype, memory_format=torch.channels_last)


def _rehearse(workload: Classifier, bench: Bench) -> None:
    """Loads the libraries. At another batch, since cuDNN keeps what it finds on a busy device."""
    with torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False):
        classify(replace(workload, batch=_REHEARSED_BATCH), bench).call()


def _graph_of(
    work: Callable[[], Any], warm_up: Callable[[], object] | None = None
) -> tuple[torch.cuda.CUDAGraph, Any]:
    """And what the work returned. `torch.cuda.graph` is too slow for a thousand captures."""
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(_capture_stream()):
        (warm_up or work)()  # The libraries cannot search or allocate during a capture.
        torch.cuda.synchronize()
        graph.capture_begin()
        try:
            return graph, work()
        finally:
            graph.capture_end()


@functools.cache
def _capture_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


def _uploaded(workload: Gemm | LargeAdd | Streaming, bench: Bench) -> list[torch.Tensor]:
    return [torch.from_numpy(operand).to(_device(bench)) for operand in workload.operands()]


def _resident(call: Callable[[], Any], bench: Bench) -> Timing:
    return Timing(call, torch.get_device_module(_device(bench)).synchronize, _to_host)


def _to_host(tensor: torch.Tensor) -> np.ndarray:
    return tensor.cpu().numpy()
