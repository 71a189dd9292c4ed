"""Work on torchvision's classifiers."""

from dataclasses import dataclass

import numpy as np

from tools.benchmark.bench import Bench
from tools.benchmark.workloads import Figure, Precision, Workload, relative_error

NAMES = {
    "resnet50": "ResNet-50",
    "mobilenet_v2": "MobileNetV2",
    "vit_b_16": "ViT-B/16",
    "regnet_y_800mf": "RegNetY-800MF",
    "swin_t": "Swin-T",
}
# The images of a batch repeat, as the reference is slow. A prime period still shows a wrong index.
DISTINCT_IMAGES = 7


def distinct_images(size: int) -> np.ndarray:
    """They differ in colour and contrast, as noise alone gives much the same logits."""
    rng = np.random.default_rng(0)
    colours = rng.uniform(-0.5, 0.5, (DISTINCT_IMAGES, 3, 1, 1))
    contrasts = np.linspace(1, 0.4, DISTINCT_IMAGES).reshape(-1, 1, 1, 1)
    return rng.normal(colours, contrasts, (DISTINCT_IMAGES, 3, size, size)).astype(np.float32)


@dataclass(frozen=True)
class Classifier(Workload):
    """One forward pass, from a host array to a host array."""

    network: str
    batch: int
    precision: Precision = "float16"

    @property
    def stored_as(self) -> Precision:
        """The dtype of the model's file, and of the arrays on the host."""
        return self.precision

    @property
    def title(self) -> str:
        return f"{NAMES[self.network]}, batch {self.batch}, {self.precision}"

    @property
    def tolerance(self) -> float:
        return 1e-2 if self.precision == "float16" else 1e-4

    @property
    def items(self) -> int:
        return self.batch

    @property
    def group(self) -> str | None:
        return f"{self.network}-{self.precision}"

    def images(self, bench: Bench) -> np.ndarray:
        return self._repeated(distinct_images(bench.image_size).astype(self.stored_as))

    def error(self, result: np.ndarray, bench: Bench) -> float:
        """That of the worst image."""
        expected = self._repeated(np.load(bench.file(self.network, "logits.npy")))
        if result.shape != expected.shape:
            return np.inf
        return float(np.max([*map(relative_error, result, expected)]))

    def _repeated(self, distinct: np.ndarray) -> np.ndarray:
        return distinct[np.arange(self.batch) % DISTINCT_IMAGES]


class Narrowed(Classifier):
    """A float32 file and float32 host arrays, run with `precision="float16"`."""

    stored_as = "float32"

    @property
    def title(self) -> str:
        return f"{super().title} from float32"


class Tuned(Classifier):
    """The same after `gpurt tune`. A device reads its tuning as it opens, so each has a process."""

    @property
    def group(self) -> str:
        return f"{super().group}-{self.batch}-tuned"


class Activations(Classifier):
    """The most device memory that a run uses at once, other than for weights."""

    @property
    def title(self) -> str:
        return f"{super().title}, activations"

    def figure(self, cost: float) -> Figure:
        return cost / 2**20, "MiB"


@dataclass(frozen=True)
class FirstResult(Classifier):
    """The first forward pass of a new process."""

    warm: bool = False
    group = None

    @property
    def title(self) -> str:
        return f"{NAMES[self.network]}'s first result, {'warm' if self.warm else 'empty'} caches"

    def figure(self, cost: float) -> Figure:
        return cost, "s"
