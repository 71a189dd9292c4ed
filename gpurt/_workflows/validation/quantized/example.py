"""One call of an operator, with its data: what it should give, and what a device gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpurt import _api as xp
from gpurt import quant
from gpurt._api.hardware import Device
from gpurt._workflows.validation.case import Run
from gpurt._workflows.validation.quantized import reference
from gpurt._workflows.validation.quantized.plan import Plan
from gpurt._workflows.validation.quantized.reference import Pair, Scaling
from gpurt._workflows.validation.quantized.rounding import RULES, Array, Rules


@dataclass(frozen=True)
class Example:
    plan: Plan
    inputs: tuple[Array, ...]
    options: Mapping[str, Any]  # The function's keywords, but for `requant`.
    weights: tuple[Any, ...] = ()  # Its arguments after the inputs: arrays, or lists of them.
    requant: Scaling | None = None

    def expected(self, rules: Rules = RULES) -> Array:
        """Of a product with no `requant`, its sums."""
        op = self.plan.op
        function: Callable[..., Array] = getattr(reference, op, None) or getattr(np, op)
        options = {**self.options, "rules": rules} if op == "lstm" else self.options
        result = function(*self.inputs, *self.weights, **options)
        if self.requant is None:
            return result
        return reference.requantize(result, self.requant, self.plan.dtype, rules)

    def clamped_to(self, clamp: Pair) -> "Example":
        if self.requant is None:
            return replace(self, options={**self.options, "clamp": clamp})
        return replace(self, requant=self.requant._replace(clamp=clamp))

    def load(self, device: Device, **keywords: Any) -> Run:
        op = self.plan.op
        function = getattr(quant, op, None) or getattr(xp, op)
        weights = [self._on_device(each, device) for each in self.weights]
        if self.requant is not None:
            keywords["requant"] = quant.Requant.from_scales(**self.requant._asdict())

        def run() -> list[Array]:
            inputs = (xp.asarray(x, device=device) for x in self.inputs)
            return [function(*inputs, *weights, **self.options, **keywords).numpy()]

        return run

    def _on_device(self, values: Any, device: Device) -> Any:
        if isinstance(values, list):
            return [self._on_device(each, device) for each in values]
        if self.plan.int4 and values.dtype == np.int8:
            return quant.Int4(_packed(values), values.shape)
        return xp.constant(values, device=device)


def _packed(values: Array) -> Array:
    """An unused last nibble is not zero, as it must not be read."""
    nibbles = np.append(values, np.full(values.size % 2, 7)).astype(np.uint8) & 15
    return np.asarray(nibbles[::2] | nibbles[1::2] << 4)
