"""The steps of `gpurt run` that are a TFLite model's own. Importing this needs `tflite`."""

from pathlib import Path

from gpurt._api.hardware import Device
from gpurt._cli.output import complain, say
from gpurt._cli.run_steps import say_verdicts
from gpurt._workflows.micro_check import MicroCheck
from gpurt._workflows.model_inputs import Values


def check(model: Path, feeds: Values, outputs: Values, on: Device) -> bool:
    checking = MicroCheck(model, feeds, outputs)
    found = checking.compare_outputs()
    say("\ncheck against tflite-micro, one input at a time and with no tolerance:")
    say_verdicts(outputs, found)
    if not any(each.fault for each in found.values()):
        say("check passed" if checking.sample_count else "nothing could be checked")
        return True
    sample, node, comparison = checking.culprit(on)
    if node is None:
        complain(f"check failed at input {sample}, but every operator matches when it runs alone.")
    else:
        complain(
            f"check failed. For input {sample}, the first that differs is {node.name} "
            f"({node.operator}): {comparison.fault}."
        )
    return False
