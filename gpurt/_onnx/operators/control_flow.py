"""If, Loop and Scan. A body is compiled once for its shapes, and replayed for each iteration."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from gpurt import _api as xp
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import int64
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._onnx.definition import Body, Ints, Operand, Site, operator, require_tensor


@operator("If")
def branch(condition: bool, *, then_branch: Body, else_branch: Body) -> tuple[Any, ...]:
    return tuple(then_branch() if condition else else_branch())


@operator("Loop", eager=True)
def loop(
    trips: int | None = None, condition: Operand = None, *initial: Operand, body: Body, site: Site
) -> tuple[Any, ...]:
    state, going = [*initial], np.array(True) if condition is None else condition
    scanned: list[list[Any]] = [[] for _ in site.wanted[len(state) :]]
    for iteration in count() if trips is None else range(trips):
        require_tensor("Loop", "its condition", going)
        # As in onnxruntime, the body can end the loop even if no condition was given.
        if not going.item():
            break
        given = _as_data([np.array(iteration, int64), *state], site)
        going, *results = body(given[0], np.full(going.shape, True), *given[1:])
        state = results[: len(state)]
        for outputs, x in zip(scanned, results[len(state) :], strict=True):
            outputs.append(x)
    return *state, *(_stacked(xs, len(state) + at, site) for at, xs in enumerate(scanned))


@operator("Scan", since=9, eager=True)
def scan(
    *inputs: Tensor,
    body: Body,
    site: Site,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
) -> tuple[Any, ...]:
    if not 0 < num_scan_inputs <= len(inputs):
        raise ArgumentError(
            f"Scan: num_scan_inputs must be from 1 to {len(inputs)}, but is {num_scan_inputs}."
        )
    carried = len(inputs) - num_scan_inputs
    state = [*inputs[:carried]]
    series = [
        xp.moveaxis(x, _at(scan_input_axes, at), 0)[:: -1 if _at(scan_input_directions, at) else 1]
        for at, x in enumerate(inputs[carried:])
    ]
    if len(lengths := {len(x) for x in series}) != 1:
        raise ShapeError(
            f"Scan: its inputs must be equally long, but have {sorted(lengths)} steps."
        )
    scanned: list[list[Any]] = [[] for _ in site.wanted[carried:]]
    for elements in zip(*series, strict=True):
        results = body(*_as_data(state, site), *elements)
        state = results[:carried]
        for outputs, x in zip(scanned, results[carried:], strict=True):
            outputs.append(x)
    stacks = [
        _stacked(xs[:: -1 if _at(scan_output_directions, at) else 1], carried + at, site)
        for at, xs in enumerate(scanned)
    ]
    return *state, *(xp.moveaxis(x, 0, _at(scan_output_axes, at)) for at, x in enumerate(stacks))


def _at(values: Ints, position: int) -> int:
    return values[position] if values else 0


def _as_data(values: Sequence[Any], site: Site) -> list[Any]:
    """A counter that the host knew would make each iteration a new capture."""
    return [xp.asarray(x, device=site.device) if isinstance(x, np.ndarray) else x for x in values]


def _stacked(steps: Sequence[Any], output: int, site: Site) -> Tensor:
    """With no steps, the other sizes are as the body declares them, or else 0."""
    if steps:
        return xp.stack(_as_data(steps, site))
    sizes = [size if isinstance(size, int) else 0 for size in site.shapes[output]]
    return xp.empty((0, *sizes), site.dtypes[output], site.device)
