"""What PyTorch makes before any timing: the reference logits, and every contender's model file.

The weights are seeded, so each export draws its own copy, and all can run at once.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import torch
import torchvision

from tools.benchmark.bench import Bench
from tools.benchmark.networks import distinct_images

_THREADS = max((os.cpu_count() or 1) // 8, 1)  # Others export meanwhile.
# From torchvision's names for ResNet's weights to those that examples/resnet.py reads.
_RENAMED = {
    r"^(conv|bn)1": r"resnet.embedder.embedder.\1",
    r"^layer(\d)": lambda found: f"resnet.encoder.stages.{int(found[1]) - 1}.layers",
    r"(conv|bn)(\d)": lambda found: f"layer.{int(found[2]) - 1}.{found[1]}",
    r"downsample\.(\d)": lambda found: f"shortcut.{('conv', 'bn')[int(found[1])]}",
    r"\.conv\.": ".convolution.",
    r"\.bn\.": ".normalization.",
    r"^fc": "classifier.1",
}


def redrawn(name: str, size: int = 224) -> torch.nn.Module:
    """Initial weights give logits that are zero, tiny or huge, on which any result would pass."""
    torch.manual_seed(0)
    torch.backends.mha.set_fastpath_enabled(False)  # It cannot be exported.
    options = {"image_size": size} if name.startswith("vit") else {}
    network = torchvision.models.get_model(name, **options).requires_grad_(False)
    for module in network.modules():
        if isinstance(module, torch.nn.Linear):
            module.weight.normal_(0, module.in_features**-0.5)
            if module.bias is not None:
                module.bias.normal_(0, 0.1)
        elif isinstance(module, torch.nn.BatchNorm2d | torch.nn.LayerNorm):
            module.weight.uniform_(0.5, 1)
            module.bias.normal_(0.5, 0.2)
            module.momentum = None  # The statistics become those of the next batch.
    if any(isinstance(module, torch.nn.BatchNorm2d) for module in network.modules()):
        network.train()(torch.randn(4, 3, size, size))
    return network.eval()


def save_onnx(network: torch.nn.Module, path: Path, size: int = 224, dynamo: bool = False) -> None:
    """In float32. It takes "images", in batches of any size."""
    options = {"input_names": ["images"], "dynamic_axes": {"images": {0: "batch"}}}
    example = (torch.randn(2, 3, size, size),)
    torch.onnx.export(network, example, path, dynamo=dynamo, verbose=False, **options)


def reference(bench: Bench, name: str) -> None:
    """The network itself, and its logits on the CPU, where float32 is never TF32."""
    torch.set_num_threads(_THREADS)
    network = redrawn(name, bench.image_size)
    torch.save(network, bench.file(name, "pickle"))
    logits = network(torch.from_numpy(distinct_images(bench.image_size)))
    np.save(bench.file(name, "logits.npy"), logits.numpy())


def onnx_models(bench: Bench, name: str) -> None:
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    torch.set_num_threads(_THREADS)
    exported = bench.file(name, "float32.onnx")
    save_onnx(redrawn(name, bench.image_size), exported, bench.image_size)
    # Narrowed after the export, so that batch norm is folded in float32.
    onnx.save(convert_float_to_float16(onnx.load(exported)), bench.file(name, "float16.onnx"))


def example_weights(bench: Bench, name: str) -> None:
    torch.set_num_threads(_THREADS)
    weights = {}
    for key, values in redrawn(name, bench.image_size).state_dict().items():
        for pattern, replacement in _RENAMED.items():
            key = re.sub(pattern, replacement, key)
        weights[key] = values.numpy()
    np.savez(bench.file(name, "npz"), **weights)


def ncnn_model(bench: Bench, name: str) -> None:
    import pnnx

    torch.set_num_threads(_THREADS)
    example, traced = torch.randn(1, 3, bench.image_size, bench.image_size), bench.file(name, "pt")
    torch.jit.trace(redrawn(name, bench.image_size), example, check_trace=False).save(traced)
    # `pip install --target` drops the converter's executable bit, so run a copy that has it.
    converter = shutil.copyfile(pnnx.EXEC_PATH, bench.file(name, "converter"))
    converter.chmod(0o755)
    options = {
        "inputshape": f"[{','.join(map(str, example.shape))}]",
        "ncnnparam": bench.file(name, "param"),
        "ncnnbin": bench.file(name, "bin"),
        "fp16": 0,
    }
    command = [converter, traced, *(f"{option}={value}" for option, value in options.items())]
    environment = {**os.environ, "OMP_NUM_THREADS": str(_THREADS)}
    subprocess.run(command, cwd=bench.scratch, env=environment, check=True)
