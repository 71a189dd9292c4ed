"""Exports torchvision's classifiers to ONNX, and compares gpurt's logits with onnxruntime's.

    python -m tools.check_vision_models [--dynamo] [MODEL...]

It needs torch, torchvision and onnxruntime. The exit status is 1 if a result is past its tolerance.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import torchvision

import gpurt
from gpurt._workflows.comparison import compare

TOLERANCES = {"float32": 1e-3, "float16": 2e-2}


def redrawn(name: str) -> torch.nn.Module:
    """Initial weights give logits that are zero, tiny or huge, on which any result would pass."""
    torch.manual_seed(0)
    torch.backends.mha.set_fastpath_enabled(False)  # It cannot be exported.
    network = torchvision.models.get_model(name).requires_grad_(False)
    for module in network.modules():
        if isinstance(module, torch.nn.Linear):
            module.weight.normal_(0, module.in_features**-0.5)
            module.bias.normal_(0, 0.1)
        elif isinstance(module, torch.nn.BatchNorm2d | torch.nn.LayerNorm):
            module.weight.uniform_(0.5, 1)
            module.bias.normal_(0.5, 0.2)
            module.momentum = None  # The statistics become those of the next batch.
    network.train()(torch.randn(4, 3, 224, 224))
    return network.eval()


def check(name: str, path: Path, dynamo: bool) -> bool:
    options = {"input_names": ["images"], "dynamic_axes": {"images": {0: "batch"}}}
    example = (torch.randn(2, 3, 224, 224),)
    torch.onnx.export(redrawn(name), example, path, dynamo=dynamo, verbose=False, **options)
    reference = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    rng, agrees = np.random.default_rng(0), True
    for precision, tolerance in TOLERANCES.items():
        session = gpurt.InferenceSession(path, precision=precision)
        for batch in (1, 3):
            feeds = {"images": rng.standard_normal((batch, 3, 224, 224), np.float32)}
            (got,), (want,) = session.run(None, feeds), reference.run(None, feeds)
            found = compare(got, want, tolerance)
            agrees &= found.fault is None
            print(
                f"{name}, {precision}, batch {batch}: logits of deviation {want.std():.2f}, "
                f"relative error {found.largest_error:.1e}. {found.fault or ''}"
            )
    return agrees


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["resnet50", "mobilenet_v2", "vit_b_16"])
    parser.add_argument("--dynamo", action="store_true", help="use PyTorch's newer exporter")
    arguments = parser.parse_args()
    print(gpurt.device().name)
    with tempfile.TemporaryDirectory() as folder:
        agree = [check(x, Path(folder, f"{x}.onnx"), arguments.dynamo) for x in arguments.models]
    sys.exit(not all(agree))


if __name__ == "__main__":
    main()
