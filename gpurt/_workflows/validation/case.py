"""What the runner knows of a case."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from gpurt._api.hardware import Device

Arrays = Sequence[NDArray[Any]]
Run = Callable[[], Arrays]  # From the host's inputs to the host's results.


@dataclass(frozen=True)
class Trial:
    load: Callable[[Device], Run]
    expected: Arrays


@dataclass(frozen=True)
class Case:
    id: str  # family/name
    prepare: Callable[[str], Trial]  # Makes the data and the reference for a precision, unmeasured.
