"""What the processes of one run share."""

from dataclasses import dataclass
from pathlib import Path


class BenchmarkError(Exception):
    """A result cannot be had, or cannot be trusted. The message goes into the report."""


@dataclass(frozen=True)
class Device:
    name: str
    is_cpu: bool
    driver: str
    driver_version: str


@dataclass(frozen=True)
class Bench:
    """`device` is the one that gpurt opens; every peer has to run there too."""

    device: Device
    scratch: Path
    model: Path
    small: bool
    tflite_model: Path | None = None

    @property
    def tflite_reference(self) -> Path:
        return self.scratch / "tflite.npz"

    @property
    def reference_logits(self) -> Path:
        return self.scratch / "logits.npy"

    @property
    def reference_spirv(self) -> Path:
        return self.scratch / "spirv.npy"

    def ncnn_model(self, part: str) -> Path:
        return self.scratch / f"resnet.{part}"

    @property
    def onnx_model_for_any_batch(self) -> Path:
        return self.scratch / "resnet-any-batch.onnx"

    def onnx_model(self, precision: str) -> Path:
        return self.scratch / f"resnet-{precision}.onnx"

    def log(self, process: str) -> Path:
        return self.scratch / f"{process}.log"
