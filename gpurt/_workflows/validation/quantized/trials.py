"""A quantized case as the runner takes it: each example, in each family of kernels."""

from dataclasses import replace
from functools import partial
from typing import Any

from gpurt import _api as xp
from gpurt import quant
from gpurt._api.hardware import Device
from gpurt._core.errors import UnsupportedError
from gpurt._workflows.validation.case import AbsentError, Run, Trial
from gpurt._workflows.validation.quantized.choice import examples
from gpurt._workflows.validation.quantized.example import Example
from gpurt._workflows.validation.quantized.plan import Plan

_CAPABILITIES = {"dot": "DotProduct", "cooperative": "8-bit CooperativeMatrixKHR"}  # For int8.


def algorithms(plan: Plan) -> tuple[str, ...]:
    """Those that the case may ask for."""
    if plan.op not in ("conv2d", "fully_connected", "batch_matmul"):
        return ()
    return ("portable", *_CAPABILITIES) if plan.dtype == "int8" else ("portable",)


def require(algorithm: Any, device: Device) -> None:
    """Asks with the plainest product, so that a refusal of a case's own is a failure."""
    if algorithm not in _CAPABILITIES:
        return
    x = xp.zeros((1, 1), dtype="int8", device=device)
    try:
        quant.fully_connected(x, x, requant=quant.Requant(0, 0), algorithm=algorithm)
    except UnsupportedError:
        raise AbsentError(
            f"The {algorithm} kernels are not checked: the device has no "
            f"{_CAPABILITIES[algorithm]} under the {device.driver} driver."
        ) from None


def quantized_trial(plan: Plan, _precision: str) -> Trial:
    """The first example is the one measured, in the kernel that gpurt chooses."""
    trials = {}
    for name, example in examples(plan).items():
        want = [example.expected()]
        trials[name] = Trial(example.load, want)
        for algorithm in algorithms(plan):
            trials[f"{name}, {algorithm} kernel"] = Trial(partial(_load, example, algorithm), want)
    return replace(trials.pop(next(iter(trials))), others=trials)


def _load(example: Example, algorithm: str, device: Device) -> Run:
    require(algorithm, device)
    return example.load(device, algorithm=algorithm)
