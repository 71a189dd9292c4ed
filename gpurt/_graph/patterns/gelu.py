"""GELU, whose own function is faster than the erf or tanh that it is written out with.

Others, such as SiLU and hard-swish, are as fast in an elementwise chain or an epilogue.
"""

from collections.abc import Mapping
from math import inf, nan, pi, sqrt
from typing import NamedTuple

from gpurt._graph.nodes import Node, Use
from gpurt._graph.patterns.algebra import Algebra, Term, operands
from gpurt._graph.patterns.dataflow import Dataflow
from gpurt._ops import elementwise as ops
from gpurt._ops.plan import Op

# Coefficients, by the powers of x and of the gate.
_Polynomial = Mapping[tuple[float, float], float]
_MOST_STEPS = 6  # From the gate to the result, casts included.
# Written out, minus infinity meets a gate of 0. GELU's own function gives 0 there.
_UNDEFINED_BELOW = {"nan": nan, "above": inf, "below": nan}


class _Gated(NamedTuple):
    op: Op
    argument: _Polynomial  # Of the gate.
    result: _Polynomial


_X, _GATED = (1, 0), (1, 1)
_BY_GATE: dict[object, _Gated] = {
    ops.ERF: _Gated(ops.GELU_ERF, {_X: sqrt(0.5)}, {_X: 0.5, _GATED: 0.5}),
    ops.TANH: _Gated(
        ops.GELU_TANH, {_X: sqrt(2 / pi), (3, 0): 0.044715 * sqrt(2 / pi)}, {_X: 0.5, _GATED: 0.5}
    ),
}
GATES = tuple(_BY_GATE)
GELUS = {gated.op for gated in _BY_GATE.values()}


def fuse_gelu(flow: Dataflow, gate: Node) -> None:
    for last in flow.followers(gate, _MOST_STEPS):
        if x := _input(flow, gate, last):
            x = flow.emit(last, ops.NAN_TO_NUM, x, **_UNDEFINED_BELOW)
            flow.replace(last, flow.emit(last, _BY_GATE[gate.op].op, flow.widened(last, x)))
            return


def _input(flow: Dataflow, gate: Node, last: Node) -> Use | None:
    """The x whose activation `last` gives, if there is one."""
    algebra, gated = Algebra(flow), _BY_GATE[gate.op]
    result = algebra.opened(last.outputs[0]) or []
    leaves = {leaf for term in result for leaf in term.powers}
    if len(leaves) != 2:
        return None
    x, opening = sorted(leaves, key=lambda leaf: leaf.value is gate.outputs[0].value)
    if opening.value is not gate.outputs[0].value or not (inputs := operands(gate, opening)):
        return None

    def equals(terms: list[Term], wanted: _Polynomial) -> bool:
        found = {
            (powers.get(x, 0), powers.get(opening, 0)): coefficient
            for coefficient, powers in terms
            if leaves.issuperset(powers)
        }
        return len(terms) == len(wanted) and all(
            algebra.is_near(found.get(powers, 0), wanted[powers]) for powers in wanted
        )

    argument = algebra.expanded(inputs[0])
    return x if equals(argument, gated.argument) and equals(result, gated.result) else None
