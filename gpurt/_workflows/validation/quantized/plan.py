"""The cases' parameters, from plan.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from importlib.resources import files
from typing import Any

from gpurt._workflows.validation.quantized.reference import Pair, limits

Shape = tuple[int, ...]

_WINDOW = {"stride": (1, 1), "pads": ((0, 0), (0, 0))}
_DEFAULT_OPTIONS: Mapping[str, Mapping[str, Any]] = {
    "conv2d": _WINDOW | {"dilation": (1, 1)},
    "avg_pool2d": _WINDOW,
    "max_pool2d": _WINDOW,
    "batch_matmul": {"adj_x": False, "adj_y": False},
    "lstm": {"time_major": False},
}


@dataclass(frozen=True)
class Plan:
    name: str
    op: str
    dtype: str  # Of the inputs and the output.
    clamp: Pair  # By default, the dtype's range.
    options: Mapping[str, Any]  # The keys that are no field.
    x: Shape
    y: Shape = ()  # Of a second input.
    w: Shape = ()  # Of the weights; in an LSTM, of a gate's for the input.
    int4: bool = False  # Otherwise the weights are int8.
    per_channel: bool = False
    bias: bool = False
    zero_points: tuple[int, ...] = (0, 0, 0)  # Each input's, and last the output's.
    rule: str = ""
    extra_batch: int | None = None  # Another size for the first axis of x.

    @property
    def bias_dtype(self) -> str:
        return "int64" if self.rule == "reduced64" else "int32"

    @property
    def reach(self) -> Pair:
        """The clamp, before the output's zero point is added."""
        return self.clamp[0] - self.zero_points[-1], self.clamp[1] - self.zero_points[-1]


def _plan(name: str, keys: Mapping[str, Any]) -> Plan:
    given = {key: _frozen(value) for key, value in keys.items()}
    own = {field.name: given.pop(field.name) for field in fields(Plan) if field.name in given}
    own.setdefault("clamp", limits(own["dtype"]))
    return Plan(name, options={**_DEFAULT_OPTIONS.get(own["op"], {}), **given}, **own)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _read() -> dict[str, Plan]:
    groups = tomllib.loads((files(__package__) / "plan.toml").read_text("utf-8"))["groups"]
    return {
        name: _plan(name, group | keys)
        for group in groups
        for name, keys in group.pop("cases").items()
    }


PLANS = _read()
