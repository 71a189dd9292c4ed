"""onnxruntime's WebGPU provider, which reaches Vulkan through Dawn."""

import functools
import os
from importlib import metadata

import onnxruntime
import onnxruntime_ep_webgpu as provider

from tools.benchmark import vulkan_peer
from tools.benchmark.bench import Bench, BenchmarkError
from tools.benchmark.measure import Trial
from tools.benchmark.workloads import ResNet

vulkan_peer.open_loader()
# Without this the provider is offered only for a GPU that sysfs lists, which rules out lavapipe
# and some containers. Dawn still picks the best device, and `require_same_device` checks it.
os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"


def version() -> str:
    return f"onnxruntime {onnxruntime.__version__}, WebGPU {metadata.version(provider.__name__)}"


def resnet(workload: ResNet, bench: Bench) -> Trial:
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices([_provider_device()], {})
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    model = bench.onnx_model(workload.precision)
    session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
    vulkan_peer.require_same_device("webgpu", bench)
    feed = {"images": workload.images(bench)}
    return Trial(lambda: session.run(None, feed)[0])


@functools.cache
def _provider_device() -> onnxruntime.OrtEpDevice:
    onnxruntime.register_execution_provider_library("webgpu", provider.get_library_path())
    for device in onnxruntime.get_ep_devices():
        if device.ep_name == provider.get_ep_name():
            return device
    raise BenchmarkError("it finds no WebGPU device")
