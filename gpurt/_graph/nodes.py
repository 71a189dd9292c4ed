"""The graph that a capture builds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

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

    @property
    def number(self) -> np.generic | None:
        """What every element is, if it views a constant of one element, as a Python number is."""
        storage, dtype = self.value.storage, self.spec.dtype
        if storage is None or storage.content is None or len(storage.content) != dtype.itemsize:
            return None
        number: np.generic = np.frombuffer(storage.content, dtype)[0]
        return number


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


def derived_constants(nodes: Iterable[Node], mutated: set[Value]) -> set[Value]:
    """The values that nodes compute from constants alone."""
    derived: set[Value] = set()
    for op, outputs, inputs, *_ in nodes:
        if isinstance(op, Op) and all(x.is_constant or x in derived for x, _ in inputs):
            derived.update(value for value, _ in outputs if value not in mutated)
    return derived
