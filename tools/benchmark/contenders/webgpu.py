"""onnxruntime's WebGPU provider, which reaches Vulkan through Dawn."""

import functools
import os
from importlib import metadata

import numpy as np
import onnxruntime
import onnxruntime_ep_webgpu as provider

from tools.benchmark import vulkan_peer
from tools.benchmark.bench import Bench, BenchmarkError
from tools.benchmark.networks import Classifier
from tools.benchmark.trials import Timing

vulkan_peer.open_loader()
# Without this the provider is offered only for a GPU that sysfs lists, which rules out lavapipe
# and some containers. Dawn still picks the best device, and `require_same_device` checks it.
os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"


def version() -> str:
    return f"onnxruntime {onnxruntime.__version__}, WebGPU {metadata.version(provider.__name__)}"


def classify(workload: Classifier, bench: Bench) -> Timing:
    session, feed = _session(workload, bench, capture=False), {"images": workload.images(bench)}
    return Timing(lambda: session.run(None, feed)[0])


def captured(workload: Classifier, bench: Bench) -> Timing:
    """With graph capture, which replays the dispatches on buffers that stay bound."""
    session, images = _session(workload, bench, capture=True), workload.images(bench)
    (output,) = session.get_outputs()
    slot, logits = (
        session.create_ortvalue_from_shape_and_type(shape, images.dtype, "webgpu")
        for shape in (images.shape, (workload.batch, output.shape[-1]))
    )
    binding = session.io_binding()
    binding.bind_ortvalue_input("images", slot)
    binding.bind_ortvalue_output(output.name, logits)

    def replay() -> np.ndarray:
        slot.update_inplace(images)
        session.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()[0]

    return Timing(replay)


def _session(workload: Classifier, bench: Bench, capture: bool) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices([_provider_device()], {"enableGraphCapture": f"{capture:d}"})
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options.add_free_dimension_override_by_name("batch", workload.batch)  # So that shapes fold.
    options.enable_mem_pattern = not capture
    model = bench.file(workload.network, f"{workload.precision}.onnx")
    session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
    vulkan_peer.require_same_device(f"webgpu-{workload.group}", bench)
    return session


@functools.cache
def _provider_device() -> onnxruntime.OrtEpDevice:
    onnxruntime.register_execution_provider_library("webgpu", provider.get_library_path())
    for device in onnxruntime.get_ep_devices():
        if device.ep_name == provider.get_ep_name():
            return device
    raise BenchmarkError("it finds no WebGPU device")
