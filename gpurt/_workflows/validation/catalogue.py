"""Every case, and the choice of some by pattern.

The ONNX cases' names come from the Raptor project's operator validation, and their models are
gpurt's reading of those names. The `yolo` cases have the dimensions of layers of YOLO11n
(ultralytics/ultralytics, AGPL-3.0), and none of its code or weights. The quantized cases have the
names and parameters of the unit tests of ARM-software/CMSIS-NN (Apache-2.0), and data of their own.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial
from importlib import import_module

from gpurt._api.hardware import Device
from gpurt._core.errors import ArgumentError
from gpurt._session import InferenceSession
from gpurt._workflows.validation import array_cases, layer_cases
from gpurt._workflows.validation.case import QUANTIZED, Case, Run, Trial
from gpurt._workflows.validation.notation import Node
from gpurt._workflows.validation.quantized.plan import PLANS
from gpurt._workflows.validation.quantized.trials import quantized_trial

_FAMILIES = array_cases.FAMILIES | layer_cases.FAMILIES
ONNX_CASES = {
    f"{family}/{name}": results if isinstance(results, tuple) else (results,)
    for family in sorted(_FAMILIES)
    for name, results in sorted(_FAMILIES[family].items())
}


def _onnx_trial(name: str, results: tuple[Node, ...], precision: str) -> Trial:
    # These import onnx, which a listing does without.
    from gpurt._workflows.validation.expected import expected
    from gpurt._workflows.validation.models import generate

    import_module("gpurt._onnx.model")  # Or the first case's compile time would include this.
    model, feeds = generate(name, results, precision)
    content = model.SerializeToString()

    def load(device: Device) -> Run:
        return partial(
            InferenceSession(content, device=device, precision=precision).run, None, feeds
        )

    return Trial(load, expected(model, feeds))


CASES = [
    *(Case(name, partial(_onnx_trial, name, results)) for name, results in ONNX_CASES.items()),
    *(Case(f"{QUANTIZED}/{name}", partial(quantized_trial, plan)) for name, plan in PLANS.items()),
]


def select(patterns: Sequence[str], group: str | None = None) -> list[Case]:
    """The cases, of one group or both, that match any of the patterns, or all if there is none."""
    cases = [case for case in CASES if group in (None, case.group)]
    for pattern in patterns:
        if not any(_matches(case, pattern) for case in cases):
            families = ", ".join(dict.fromkeys(case.id.partition("/")[0] for case in cases))
            raise ArgumentError(
                f"no {f'{group} case' if group else 'case'} matches {pattern!r}. Give part of an "
                "id, or a glob such as 'conv/*'; --list shows the ids, and --group chooses onnx or "
                f"quantized. The families are {families}."
            )
    return [case for case in cases if any(_matches(case, p) for p in patterns or ["*"])]


def _matches(case: Case, pattern: str) -> bool:
    whole, pattern = case.id.casefold(), pattern.casefold()
    name = whole.partition("/")[2]
    return pattern in whole or fnmatchcase(whole, pattern) or fnmatchcase(name, pattern)
