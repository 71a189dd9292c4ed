"""The terms of a plan: jobs, what they need beforehand, and comparisons between them."""

from dataclasses import dataclass
from typing import NamedTuple

from tools.benchmark.networks import Classifier
from tools.benchmark.quantized import TfLiteModel
from tools.benchmark.workloads import Build, Workload

PEERS = ("torch", "ncnn", "webgpu", "micro")


class Need(NamedTuple):
    """A function, named from this package, that makes files. It takes the bench first."""

    function: str
    arguments: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "-".join((self.function.partition(":")[2], *self.arguments))


@dataclass(frozen=True)
class Job:
    """`function`, of the module `contenders.<contender>`, on `workload`."""

    contender: str
    function: str
    workload: Workload

    def __str__(self) -> str:
        return f"{self.contender}.{self.function}, {self.workload.title}"

    @property
    def process(self) -> str:
        return "-".join(filter(None, (self.contender, self.workload.group)))

    @property
    def needs(self) -> list[Need]:
        match self.workload:
            case Build():
                return [Need("contenders.processes:first_build")]
            case TfLiteModel():
                return [Need("contenders.micro:reference_outputs")]
            case Classifier(network):
                exports = dict.fromkeys(("reference", self._model_export))
                return [Need(f"exports:{export}", (network,)) for export in exports]
        return []

    @property
    def _model_export(self) -> str:
        if self.function == "tensor_api":
            return "example_weights"
        return {"torch": "reference", "ncnn": "ncnn_model"}.get(self.contender, "onnx_models")


@dataclass(frozen=True)
class Comparison:
    """gpurt against the best of a peer's jobs, or alone.

    `target` is the speed-up that it should reach, or without a peer the figure to stay within.
    Work that has parts costs the geometric mean of those whose names end in `parts`.
    """

    ours: Job
    peer: str = ""
    theirs: tuple[Job, ...] = ()
    target: float | None = None
    parts: str = ""
    table: str = ""

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (self.ours.workload.title, self.parts)))
