"""PyTorch on CUDA, which means cuDNN and cuBLAS. In a small run it stays on the CPU."""

from collections.abc import Callable

import numpy as np
import torch

from tools.benchmark.bench import Bench, BenchmarkError
from tools.benchmark.measure import Trial
from tools.benchmark.streaming import KINDS, Streaming
from tools.benchmark.torch_resnet import load_resnet
from tools.benchmark.workloads import Gemm, LargeAdd, ResNet

torch.set_grad_enabled(False)
torch.backends.cudnn.benchmark = True
# float32 means float32 on both sides.
torch.backends.cudnn.allow_tf32 = False
torch.backends.cuda.matmul.allow_tf32 = False


def version() -> str:
    where = f"CUDA {torch.version.cuda}" if torch.cuda.is_initialized() else "on the CPU"
    return f"PyTorch {torch.__version__} ({where})"


def resnet(workload: ResNet, bench: Bench) -> Trial:
    device = _device(bench)
    forward = _channels_last_resnet(workload, bench, device)
    images = torch.from_numpy(workload.images(bench))
    return Trial(lambda: _to_host(forward(images.to(device))))


def resnet_in_cuda_graph(workload: ResNet, bench: Bench) -> Trial:
    device = _device(bench)
    forward = _channels_last_resnet(workload, bench, device)
    images = torch.from_numpy(workload.images(bench))
    slot = torch.zeros_like(images, device=device)
    forward(slot)  # cuDNN cannot try out its algorithms during a capture.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = forward(slot)

    # A graph holds only addresses, so the closure has to keep the weights alive.
    def replay(_weights: object = forward) -> np.ndarray:
        slot.copy_(images)
        graph.replay()
        return _to_host(logits)

    return Trial(replay)


def gemm(workload: Gemm, bench: Bench) -> Trial:
    device = _device(bench)
    a, b = (torch.from_numpy(operand).to(device) for operand in workload.operands())
    b = b.T if workload.transposed else b
    return _resident(lambda: a @ b, device)


def add(workload: LargeAdd, bench: Bench) -> Trial:
    device = _device(bench)
    a, b = (torch.from_numpy(operand).to(device) for operand in workload.operands())
    return _resident(lambda: a + b, device)


def streaming(workload: Streaming, bench: Bench) -> Trial:
    device, function = _device(bench), KINDS[workload.kind].torch
    operands = [torch.from_numpy(operand).to(device) for operand in workload.operands()]
    return _resident(lambda: function(torch, *operands), device)


def _device(bench: Bench) -> torch.device:
    if bench.small:
        return torch.device("cpu")
    names = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    for index, name in enumerate(names):
        if name in bench.device.name or bench.device.name in name:
            torch.cuda.set_device(index)
            return torch.device("cuda", index)
    raise BenchmarkError(f"CUDA has no {bench.device.name}; it has {', '.join(names) or 'no GPU'}")


def _channels_last_resnet(
    workload: ResNet, bench: Bench, device: torch.device
) -> Callable[[torch.Tensor], torch.Tensor]:
    dtype = getattr(torch, workload.precision)
    network = load_resnet(bench.model).to(device, dtype, memory_format=torch.channels_last)
    return lambda images: network(images.contiguous(memory_format=torch.channels_last))


def _resident(call: Callable[[], torch.Tensor], device: torch.device) -> Trial:
    return Trial(call, torch.get_device_module(device).synchronize, _to_host)


def _to_host(tensor: torch.Tensor) -> np.ndarray:
    return tensor.cpu().numpy()
