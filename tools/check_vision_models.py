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

import gpurt
from gpurt._workflows.comparison import compare
from tools.benchmark.exports import redrawn, save_onnx

TOLERANCES = {"float32": 1e-3, "float16": 2e-2}


def check(name: str, path: Path, dynamo: bool) -> bool:
    save_onnx(redrawn(name), path, dynamo=dynamo)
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
