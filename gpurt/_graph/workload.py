"""Lists the ops that captures end up running, for the tuner."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from gpurt._core.spec import Spec
from gpurt._graph.nodes import Graph, Node, Value
from gpurt._ops.plan import Attributes, Op
from gpurt._runtime.storage import Storage


class Case(NamedTuple):
    op: Op
    specs: tuple[Spec, ...]  # The output's, then the inputs'.
    attributes: Attributes = ()
    constant: frozenset[int] = frozenset()  # Positions in `specs`.
    # Constants that random data cannot stand in for, such as indices and quantization's shifts.
    integers: tuple[tuple[int, Storage], ...] = ()


_cases: ContextVar[Counter[Case] | None] = ContextVar("cases", default=None)


@contextmanager
def collecting() -> Iterator[Counter[Case]]:
    """Counts the cases in the graphs that this thread captures meanwhile."""
    cases: Counter[Case] = Counter()
    token = _cases.set(cases)
    try:
        yield cases
    finally:
        _cases.reset(token)


def note(graph: Graph, nodes: Sequence[Node]) -> None:
    """`nodes` are the graph's once it is fused. Those that run only once are left out."""
    if (cases := _cases.get()) is None:
        return
    derived: set[Value] = set()
    for node in nodes:
        uses = *node.outputs, *node.inputs
        constant = {at for at, x in enumerate(uses) if x.value.is_constant or x.value in derived}
        if constant.issuperset(range(len(node.outputs), len(uses))):
            derived.update({use.value for use in node.outputs} - graph.mutated)
        elif isinstance(node.op, Op):
            specs = tuple(use.spec for use in uses)
            integers = tuple(
                (at, value.storage)
                for at, (value, spec) in enumerate(uses)
                if value.storage and value.is_constant and spec.dtype.kind != "f"
            )
            cases[Case(node.op, specs, node.attributes, frozenset(constant - {0}), integers)] += 1
