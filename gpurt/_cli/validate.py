"""`gpurt validate`."""

import sys
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpurt._cli.interrupts import INTERRUPTED, interruptible
from gpurt._cli.options import Precision
from gpurt._cli.output import complain, say, tell

if TYPE_CHECKING:
    from gpurt._api.hardware import Device
    from gpurt._workflows.validation.case import Case
    from gpurt._workflows.validation.runner import Result


class Group(StrEnum):
    ONNX = "ONNX"
    QUANTIZED = "quantized"


def validate(
    patterns: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATTERN]...",
            help="Run just the cases that match: part of an id, or a glob such as 'conv/*'.",
        ),
    ] = None,
    filters: Annotated[
        list[str] | None,
        typer.Option("--filter", "-k", metavar="PATTERN", help="The same, as an option."),
    ] = None,
    group: Annotated[
        Group | None,
        typer.Option(
            case_sensitive=False, help="Run just the ONNX models, or just the quantized operators."
        ),
    ] = None,
    list_only: Annotated[
        bool, typer.Option("--list", help="Print the cases' ids, and run nothing.")
    ] = False,
    precision: Annotated[
        Precision, typer.Option(help="What the ONNX models run in.")
    ] = Precision.FLOAT32,
    csv: Annotated[
        Path | None,
        typer.Option(
            "--csv", "--output", "-o", metavar="FILE", help="Also write the table as CSV."
        ),
    ] = None,
) -> None:
    """Check this device and its driver against a CPU reference.

    The cases are small ONNX models, and quantized operators, which must be exact in every kernel
    that the device has.

    The exit status is 1 if a case fails. Each figure is of one case:

    \b
    error       largest difference from the reference, over the largest result;
                in a quantized case, in stored units
    compile     time to load the model and get its first result; caches help
    host        peak memory of Python and NumPy for that, without the driver's
    device      peak memory of tensors for that, with weights and scratch
    dispatches  shaders launched by one run
    latency     median time of a run, from host arrays to host arrays
    power       the whole GPU's mean while the case repeats, by NVML or hwmon
    energy      that power, times the mean time of a run

    \b
    Examples:
      gpurt validate --csv results.csv
      gpurt validate 'conv/*' --precision float16
    """
    from gpurt._api.hardware import device as open_device
    from gpurt._session import require_onnx
    from gpurt._workflows.validation import catalogue, report
    from gpurt._workflows.validation.case import ONNX
    from gpurt._workflows.validation.runner import Runner

    cases = catalogue.select([*(patterns or ()), *(filters or ())], group)
    if list_only:
        say("\n".join(case.id for case in cases))
        return
    has_models = any(case.group == ONNX for case in cases)
    if has_models:
        require_onnx()
    device = open_device()
    results: list[Result] = []
    with report.csv_writer(csv) as write_row:
        runner = Runner(device, precision.value, tell)
        with interruptible() as interrupted, closing(_with_progress(cases)) as remaining:
            for case in remaining:
                result = runner.run(case)
                if interrupted.is_set():
                    break
                results.append(result)
                write_row(result)
    if results:
        say(report.table(results) + "\n")
    failures = [result for result in results if result.fault]
    for failure in failures:
        complain(f"{failure.id}: {failure.fault}")
    say(_summary(cases, results, device, precision.value if has_models else None))
    if failures or len(results) < len(cases):
        raise typer.Exit(INTERRUPTED if len(results) < len(cases) else 1)


def _with_progress(cases: Sequence["Case"]) -> Generator["Case", None, None]:
    """Names each case before it runs, which tells the one that hangs or crashes a driver."""
    if not sys.stderr.isatty():
        for number, case in enumerate(cases, 1):
            tell(f"[{number}/{len(cases)}] {case.id}")
            yield case
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}"
    # A thread that redraws would be measured with the cases.
    with Progress(
        *columns, console=Console(stderr=True), auto_refresh=False, transient=True
    ) as bar:
        task = bar.add_task("", total=len(cases))
        for done, case in enumerate(cases):
            bar.update(task, completed=done, description=case.id, refresh=True)
            yield case


def _summary(
    cases: Sequence["Case"], results: Sequence["Result"], device: "Device", precision: str | None
) -> str:
    totals = Counter(case.group for case in cases)
    passed = Counter(c.group for c, result in zip(cases, results, strict=False) if not result.fault)
    counts = f"{passed.total()} of {len(cases)} passed"
    if len(totals) > 1:
        counts += (
            f" ({', '.join(f'{passed[group]} of {n} {group}' for group, n in totals.items())})"
        )
    rarer = {"failed": len(results) - passed.total(), "not run": len(cases) - len(results)}
    counts += "".join(f", {n} {what}" for what, n in rarer.items() if n)
    return (
        f"{counts}, {f'in {precision} ' if precision else ''}on {device.name} "
        f"({device.driver} driver, on version {device.driver_version})."
    )
