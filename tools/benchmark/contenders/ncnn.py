"""ncnn's Vulkan backend, on a model converted by pnnx."""

import ncnn
import numpy as np

from tools.benchmark import vulkan_peer
from tools.benchmark.bench import Bench, BenchmarkError
from tools.benchmark.measure import Trial
from tools.benchmark.workloads import ResNet

vulkan_peer.open_loader()


def version() -> str:
    return f"ncnn {ncnn.__version__}"


def resnet(workload: ResNet, bench: Bench) -> Trial:
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    half = workload.precision == "float16"
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = half
    net.set_vulkan_device(_device_index(bench))
    if net.load_param(str(bench.ncnn_model("param"))) or net.load_model(
        str(bench.ncnn_model("bin"))
    ):
        raise BenchmarkError("it cannot load the converted model")

    vulkan_peer.require_same_device("ncnn", bench)
    on_cpu = {layer.type for layer in net.layers() if not layer.support_vulkan}
    if on_cpu or not net.opt.use_vulkan_compute:
        raise BenchmarkError(f"it runs {', '.join(sorted(on_cpu)) or 'every layer'} on the CPU")

    (image,) = workload.images(bench).astype(np.float32)  # It takes float32 at either precision.

    def infer() -> np.ndarray:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(image))
            _, logits = extractor.extract("out0")
            return np.array(logits)[None]

    return Trial(infer)


def _device_index(bench: Bench) -> int:
    names = [ncnn.get_gpu_info(index).device_name() for index in range(ncnn.get_gpu_count())]
    if bench.device.name not in names:
        raise BenchmarkError(f"it finds {', '.join(names) or 'no GPU'}, not {bench.device.name}")
    return names.index(bench.device.name)
