"""The graph that a capture builds."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gpurt._core.spec import Footprint, Spec, bytes_of
from gpurt._ops.plan import Attributes, Op, Update
from gpurt._runtime.storage import Storage


@dataclass(eq=False)
class Value:
    """A buffer or image. `storage` is set if it exists outside, as one closed over does."""

    footprint: Footprint
    storage: Storage | None = None

    @property
    def nbytes(self) -> int:
        return bytes_of(self.footprint)

    @property
    def is_constant(self) -> bool:
        return self.storage is not None and self.storage.constant


class Use(NamedTuple):
    value: Value
    spec: Spec


class Node(NamedTuple):
    op: Op | Update
    outputs: tuple[Use, ...]
    inputs: tuple[Use, ...]
    attributes: Attributes = ()
    origin: str | None = None


@dataclass
class Graph:
    nodes: list[Node] = field(default_factory=list)
    arguments: list[Value] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    # Values that are updated in place, so that what they hold depends on when they are read.
    mutated: set[Value] = field(default_factory=set)
