"""What PyTorch makes before any timing: the reference logits, and the peers' model files."""

import shutil
import subprocess

import numpy as np
import torch

from tools.benchmark.bench import Bench
from tools.benchmark.torch_resnet import load_resnet
from tools.benchmark.workloads import ResNet, large_batch


def reference_logits(bench: Bench) -> None:
    """On the CPU, where float32 is never TF32."""
    logits = load_resnet(bench.model)(_images(large_batch(bench.small), bench))
    np.save(bench.reference_logits, logits.numpy())


def ncnn_model(bench: Bench) -> None:
    import pnnx

    example = _images(1, bench)
    traced = bench.scratch / "resnet.pt"
    torch.jit.trace(load_resnet(bench.model), example, check_trace=False).save(traced)
    # `pip install --target` drops the converter's executable bit, so run a copy that has it.
    converter = shutil.copyfile(pnnx.EXEC_PATH, bench.scratch / "pnnx")
    converter.chmod(0o755)
    options = {
        "inputshape": f"[{','.join(map(str, example.shape))}]",
        "ncnnparam": bench.ncnn_model("param"),
        "ncnnbin": bench.ncnn_model("bin"),
        "fp16": 0,
    }
    command = [converter, traced, *(f"{name}={value}" for name, value in options.items())]
    subprocess.run(command, cwd=bench.scratch, check=True)


def onnx_models(bench: Bench) -> None:
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    network, exported = load_resnet(bench.model), bench.onnx_model("float32")
    torch.onnx.export(network, (_images(1, bench),), exported, input_names=["images"], dynamo=False)
    # Narrowed after the export, so that batch norm is folded in float32.
    onnx.save(convert_float_to_float16(onnx.load(exported)), bench.onnx_model("float16"))


def onnx_model_for_any_batch(bench: Bench) -> None:
    options = {"input_names": ["images"], "dynamic_axes": {"images": {0: "batch"}}, "dynamo": False}
    network = load_resnet(bench.model)
    torch.onnx.export(network, (_images(1, bench),), bench.onnx_model_for_any_batch, **options)


def _images(batch: int, bench: Bench) -> torch.Tensor:
    return torch.from_numpy(ResNet(batch, "float32").images(bench))
