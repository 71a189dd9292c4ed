"""The steps of `gpurt run` that are an ONNX model's own. Importing this needs `onnx`."""

from collections.abc import Sequence
from pathlib import Path

from gpurt._api.hardware import Device
from gpurt._cli.output import complain, say
from gpurt._cli.run_steps import say_verdicts
from gpurt._onnx.files import parse
from gpurt._onnx.ordering import name_of
from gpurt._workflows.check import Check, Culprit, default_tolerance
from gpurt._workflows.model_inputs import Values


def check(
    model: Path, feeds: Values, outputs: Values, on: Device, precision: str, tolerance: float | None
) -> bool:
    proto = parse(model)
    if tolerance is None:
        tolerance = default_tolerance(proto, precision)
    checking = Check(proto, model.absolute(), feeds, on, precision, tolerance)
    found = checking.compare_outputs(outputs)
    say(f"\ncheck against {checking.reference}, with a tolerance of {tolerance:g}:")
    if excuse := checking.reference.excuse:
        say(f"  ({excuse})")
    if nodes := checking.random_nodes:
        names = ", ".join(f"{name_of(node)!r} ({node.op_type})" for node in nodes)
        say(f"  Random numbers differ between runtimes, so these nodes are not checked: {names}.")
        say("  The rest of the model is checked, with both sides given the same draws.")
    say_verdicts(outputs, found)
    differing = {name: each for name, each in found.items() if each.fault}
    if differing:
        complain(_blame(checking.culprits(differing), precision))
    else:
        say("check passed" if found else "nothing could be checked")
    return not differing


def _blame(culprits: Sequence[Culprit], precision: str) -> str:
    if not culprits:
        return (
            "check failed, but every node matches when its output is fetched: the results differ "
            "only when nodes are fused."
        )
    openings = "check failed. The first node that differs", "The first that differs gravely"
    lines = []
    for opening, (node, output, found, fused, _) in zip(openings, culprits, strict=False):
        lines.append(
            f"{opening} is {name_of(node)!r} ({node.op_type}), in its output {output!r}, with an "
            f"error of {found.largest_error:.2g}: {found.fault}."
        )
        if fused:
            lines.append("It differs only when fused with the nodes before it.")
    if culprits[-1].overflows:
        lines.append("Its values overflow float16, which ends at 65,504. Use --precision float32.")
    elif precision == "float16":
        lines.append("If the check passes with --precision float32, suspect float16's rounding.")
    return "\n  ".join(lines)
