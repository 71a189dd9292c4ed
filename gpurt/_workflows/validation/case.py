"""What the runner knows of a case."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from gpurt._api.hardware import Device

Arrays = Sequence[NDArray[Any]]
Run = Callable[[], Arrays]  # From the host's inputs to the host's results.

ONNX, QUANTIZED = "ONNX", "quantized"  # The groups of cases.


class AbsentError(Exception):
    """Raised as one of a trial's `others` loads, if the device lacks what that would check."""


@dataclass(frozen=True)
class Trial:
    load: Callable[[Device], Run]
    expected: Arrays
    # By what they are. Each is checked once, and not measured.
    others: Mapping[str, "Trial"] = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    id: str  # family/name
    prepare: Callable[[str], Trial]  # Makes the data and the reference for a precision, unmeasured.

    @property
    def group(self) -> str:
        return QUANTIZED if self.id.startswith(f"{QUANTIZED}/") else ONNX
