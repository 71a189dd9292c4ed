"""gpurt, on its default device and through its public interface alone."""

from functools import partial

import gpurt
from examples import checkpoint
from examples.resnet import ResNet as Network
from tools.benchmark.bench import Bench, Device
from tools.benchmark.measure import Trial
from tools.benchmark.quantized import Int8Gemm, TfLiteModel
from tools.benchmark.streaming import KINDS, Streaming
from tools.benchmark.workloads import Gemm, LargeAdd, ResNet


def version() -> str:
    return f"gpurt {gpurt.__version__}"


def default_device() -> Device:
    device = gpurt.device()
    is_cpu = device.capabilities.kind == "cpu"
    return Device(device.name, is_cpu, device.driver, device.driver_version)


def resnet(workload: ResNet, bench: Bench) -> Trial:
    saved = checkpoint.read(bench.model)
    network = gpurt.compile(Network(saved.weights, saved.depths, workload.precision))
    images = workload.images(bench)
    return Trial(lambda: network(gpurt.asarray(images)).numpy())


def resnet_from_onnx(workload: ResNet, bench: Bench) -> Trial:
    session = gpurt.InferenceSession(bench.onnx_model_for_any_batch, precision=workload.precision)
    feeds = {"images": workload.images(bench).astype("float32")}
    return Trial(lambda: session.run(None, feeds)[0])


def resnet_from_float32(workload: ResNet, bench: Bench) -> Trial:
    """Takes and gives float32 at any precision, as a session does."""
    saved, images = checkpoint.read(bench.model), workload.images(bench).astype("float32")
    inner = Network(saved.weights, saved.depths, workload.precision)

    @gpurt.compile
    def network(x: gpurt.Tensor) -> gpurt.Tensor:
        return inner(x.astype(workload.precision, copy=False)).astype("float32", copy=False)

    return Trial(lambda: network(gpurt.asarray(images)).numpy())


def gemm(workload: Gemm, bench: Bench) -> Trial:
    a, b = map(gpurt.asarray, workload.operands())
    b = b.T if workload.transposed else b
    return Trial(lambda: a @ b, gpurt.device().synchronize)


def int8_gemm(workload: Int8Gemm, bench: Bench) -> Trial:
    *operands, factors = workload.operands()
    requant = gpurt.quant.Requant.from_scales(1, factors, 1)
    layer = partial(gpurt.quant.fully_connected, *map(gpurt.asarray, operands), requant=requant)
    return Trial(lambda: layer(input_zero_point=workload.zero_point), gpurt.device().synchronize)


def tflite(workload: TfLiteModel, bench: Bench) -> Trial:
    session = gpurt.InferenceSession(bench.tflite_model)
    feeds = {session.get_inputs()[0].name: workload.inputs(bench)}
    return Trial(lambda: session.run(None, feeds)[0])


def add(workload: LargeAdd, bench: Bench) -> Trial:
    a, b = map(gpurt.asarray, workload.operands())
    return Trial(lambda: a + b, gpurt.device().synchronize)


def streaming(workload: Streaming, bench: Bench) -> Trial:
    function, operands = KINDS[workload.kind].gpurt, list(map(gpurt.asarray, workload.operands()))
    return Trial(lambda: function(gpurt, *operands), gpurt.device().synchronize)
