"""ncnn's Vulkan backend, on a model converted by pnnx."""

import functools

import ncnn
import numpy as np

from tools.benchmark import vulkan_peer
from tools.benchmark.bench import Bench, BenchmarkError
from tools.benchmark.networks import NAMES, Classifier
from tools.benchmark.trials import Timing

vulkan_peer.open_loader()


def version() -> str:
    return f"ncnn {ncnn.__version__}"


def classify(workload: Classifier, bench: Bench) -> Timing:
    net = _net(workload.network, workload.precision == "float16", bench)
    vulkan_peer.require_same_device(f"ncnn-{workload.group}", bench)
    images = workload.images(bench).astype(np.float32)  # It takes float32 at either precision.

    def infer() -> np.ndarray:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(images, batch_index=0))
            status, logits = extractor.extract("out0")
            if status:
                raise BenchmarkError(f"it failed with status {status}")
            return logits.numpy(batch_index=0).copy()

    on_cpu = ", ".join(sorted({layer.type for layer in net.layers() if not layer.support_vulkan}))
    remark = on_cpu and f"ncnn runs {NAMES[workload.network]}'s {on_cpu} on the CPU."
    return Timing(infer, remark=remark)


@functools.cache
def _net(network: str, half: bool, bench: Bench) -> ncnn.Net:
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = half
    net.set_vulkan_device(_device_index(bench))
    layers, weights = (str(bench.file(network, part)) for part in ("param", "bin"))
    if net.load_param(layers) or net.load_model(weights):
        raise BenchmarkError("it cannot load the converted model")
    if not net.opt.use_vulkan_compute:
        raise BenchmarkError("it runs on the CPU")
    return net


def _device_index(bench: Bench) -> int:
    names = [ncnn.get_gpu_info(index).device_name() for index in range(ncnn.get_gpu_count())]
    if bench.device.name not in names:
        raise BenchmarkError(f"it finds {', '.join(names) or 'no GPU'}, not {bench.device.name}")
    return names.index(bench.device.name)
