"""gpurt, on its default device."""

import gc
import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

import gpurt
from examples.resnet import ResNet
from gpurt._api.execute import apply_into
from gpurt._api.hardware import context_of
from gpurt._core.spec import round_up
from gpurt._ops.matmul import MATMUL
from gpurt._runtime.pool import ALIGNMENT
from gpurt._workflows.model_benchmark import MemoryMeter
from tools.benchmark.bench import Bench, Device
from tools.benchmark.contenders.processes import run_module
from tools.benchmark.contenders.processes import version as version
from tools.benchmark.networks import Activations, Classifier, Tuned
from tools.benchmark.quantized import Int8Gemm, TfLiteModel
from tools.benchmark.streaming import KINDS, Streaming
from tools.benchmark.trials import Costs, Deferred, Gauge, Sweep, Timing
from tools.benchmark.workloads import Chain, Gemm, GemmShapes, LargeAdd

_RESNET_50_DEPTHS = (3, 4, 6, 3)


def default_device() -> Device:
    device = gpurt.device()
    is_cpu, memory = device.capabilities.kind == "cpu", device.capabilities.memory_bytes
    return Device(device.name, is_cpu, memory, device.driver, device.driver_version)


def classify(workload: Classifier, bench: Bench) -> Timing:
    model = bench.file(workload.network, f"{workload.stored_as}.onnx")
    narrowed = workload.stored_as != workload.precision
    session = gpurt.InferenceSession(model, precision="float16" if narrowed else "float32")
    feeds = {"images": workload.images(bench)}
    return Timing(lambda: session.run(None, feeds)[0])


def tuned(workload: Tuned, bench: Bench) -> Deferred:
    def tune() -> Timing:
        os.environ["GPURT_TUNING"] = str(bench.file(workload.group, "tuning.txt"))
        options = "--dim", f"batch={workload.batch}", "--budget", bench.tuning_seconds
        said = run_module("gpurt", "tune", bench.file(workload.network, "float16.onnx"), *options)
        done = re.search(r"nothing left to try: (.*)", said)
        remark = done and f"{workload.title}: `gpurt tune` finished {done[1]} distinct ops."
        return replace(classify(workload, bench), remark=remark)

    return Deferred(tune)


def activations(workload: Activations, bench: Bench) -> Gauge:
    def take() -> tuple[Costs, np.ndarray]:
        gc.collect()
        meter, infer = MemoryMeter(context_of(None)), classify(workload, bench).call
        logits = infer()
        return {"": meter.read(infer)["activations"]}, logits

    return Gauge(take)


def tensor_api(workload: Classifier, bench: Bench) -> Timing:
    with np.load(bench.file(workload.network, "npz")) as weights:
        network = gpurt.compile(ResNet(weights, _RESNET_50_DEPTHS, workload.precision))
    images = workload.images(bench)
    return Timing(lambda: network(gpurt.asarray(images)).numpy())


def gemm(workload: Gemm, bench: Bench) -> Timing:
    a, b = map(gpurt.asarray, workload.operands())
    b = b.T if workload.transposed else b
    return _resident(lambda: a @ b)


def gemm_shapes(workload: GemmShapes, bench: Bench) -> Sweep:
    operands = {product: _in_one_buffer(product) for product in workload.products()}

    def multiply(out: gpurt.Tensor, a: gpurt.Tensor, b: gpurt.Tensor, launches: int) -> None:
        for _ in range(launches):
            apply_into(MATMUL, [out], [a, b], algorithm=None)  # What `a @ b` does with its result.

    @gpurt.compile
    def create_pipelines_in_parallel() -> None:
        for tensors in operands.values():
            multiply(*tensors, launches=1)

    def timing(out: gpurt.Tensor, a: gpurt.Tensor, b: gpurt.Tensor) -> Timing:
        out[...] = 0
        call = gpurt.compile(lambda: multiply(out, a, b, workload.launches))
        return Timing(call, gpurt.device().synchronize, lambda _: out.numpy())

    create_pipelines_in_parallel()
    return Sweep({x: timing(*tensors) for x, tensors in operands.items()}, workload.launches)


def _in_one_buffer(product: Gemm) -> list[gpurt.Tensor]:
    """The result and the operands. Each launch then waits for all of the one before, as in CUDA."""
    hosts = np.zeros((product.batch, product.m, product.n), product.precision), *product.operands()
    starts = np.cumsum([0, *(round_up(host.size, ALIGNMENT) for host in hosts)]).tolist()
    whole = np.zeros(starts.pop(), product.precision)
    for start, host in zip(starts, hosts, strict=True):
        whole[start : start + host.size] = host.ravel()
    buffer = gpurt.asarray(whole)
    return [buffer[at : at + x.size].reshape(x.shape) for at, x in zip(starts, hosts, strict=True)]


def int8_gemm(workload: Int8Gemm, bench: Bench) -> Timing:
    *operands, factors = workload.operands()
    requant = gpurt.quant.Requant.from_scales(1, factors, 1)
    layer = partial(gpurt.quant.fully_connected, *map(gpurt.asarray, operands), requant=requant)
    return _resident(lambda: layer(input_zero_point=workload.zero_point))


def tflite(workload: TfLiteModel, bench: Bench) -> Timing:
    session = gpurt.InferenceSession(bench.tflite_model)
    feeds = {session.get_inputs()[0].name: workload.inputs(bench)}
    return Timing(lambda: session.run(None, feeds)[0])


def add(workload: LargeAdd, bench: Bench) -> Timing:
    a, b = map(gpurt.asarray, workload.operands())
    return _resident(lambda: a + b)


def eager_chain(workload: Chain, bench: Bench) -> Timing:
    x, y = map(gpurt.asarray, workload.operands())
    return _resident(lambda: workload.function(gpurt, x, y))


def compiled_chain(workload: Chain, bench: Bench) -> Timing:
    x, y = map(gpurt.asarray, workload.operands())
    chain = gpurt.compile(partial(workload.function, gpurt))
    return _resident(lambda: chain(x, y))


def streaming(workload: Streaming, bench: Bench) -> Timing:
    function, operands = KINDS[workload.kind].gpurt, list(map(gpurt.asarray, workload.operands()))
    return _resident(lambda: function(gpurt, *operands))


def _resident(call: Callable[[], gpurt.Tensor]) -> Timing:
    return Timing(call, gpurt.device().synchronize)
