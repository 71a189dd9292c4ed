"""The part of a quantized LSTM's step that follows its products."""

from typing import NamedTuple

from gpurt._core.spec import ceil_div
from gpurt._ops.copying import copy_into
from gpurt._ops.plan import Operand, Plan, Update
from gpurt._ops.quant.channels import Ending


class Cell(NamedTuple):
    """A factor is a multiplier and a shift."""

    input_factor: tuple[int, int]  # From the product of two gates to the cell's units,
    output_factor: tuple[int, int]  # and to the hidden state's.
    exponent: int  # A step of the cell is 2**exponent steps of a gate's input.
    cell_range: tuple[int, int]


def _lower(
    plan: Plan,
    y: Operand,
    hidden: Operand,
    state: Operand,
    projected: Operand,
    recurrent: Operand,
    *,
    cell: Cell,
    ending: Ending,
) -> None:
    sequences, padded_units = hidden.spec.shape
    operands = hidden, state, projected, recurrent, y
    stores_y = len(operands) <= plan.caps.max_bindings
    plan.dispatch(
        "quant/lstm_cell.comp",
        (None if stores_y else "STATES_ONLY",),
        operands if stores_y else operands[:-1],
        workgroups=ceil_div(hidden.spec.size // 4, plan.threads),
        constants={"Y_ALIGNED": y.spec.shape[1] % 4 == 0},
        push={
            **cell._asdict(),
            **ending.push,
            "y_view": (y.spec.offset, y.spec.strides[0]),
            "projected_view": (projected.spec.offset, projected.spec.strides[0]),
            "sequences": sequences,
            "units": y.spec.shape[1],
            "padded_units": padded_units,
        },
    )
    if not stores_y:
        copy_into(plan, y, hidden.view(hidden.spec._replace(shape=y.spec.shape)))


# Writes one step of a dense output and the hidden state, and updates the int32 cell state.
LSTM_CELL = Update("quant.lstm", _lower)
