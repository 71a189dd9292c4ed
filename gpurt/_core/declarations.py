"""What a model says of itself, whatever its format."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gpurt._core.dtypes import DType

Dimension = int | str | None  # A size, the name of a symbolic one, or unknown.


class Quantization(NamedTuple):
    """A stored value `q` means `scale * (q - zero_point)`."""

    scale: float
    zero_point: int


class Declaration(NamedTuple):
    """An input or output. For a sequence, the dtype and shape are those of its tensors."""

    name: str
    type: str  # As onnxruntime writes it: "tensor(float)", "seq(tensor(int64))".
    dtype: DType | None
    shape: tuple[Dimension, ...] | None  # None if even the rank is unknown.
    quantization: Quantization | None = None

    @property
    def is_optional(self) -> bool:
        return self.type.startswith("optional(")

    @property
    def is_sequence(self) -> bool:
        return "seq(" in self.type


@dataclass(frozen=True)
class ModelMetadata:
    """What a model says of itself, in the fields that onnxruntime gives."""

    producer_name: str = ""
    graph_name: str = ""
    graph_description: str = ""
    domain: str = ""
    description: str = ""
    version: int = 0
    custom_metadata_map: dict[str, str] = field(default_factory=dict)
