"""`gpurt validate`."""

import signal
import sys
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpurt._cli.output import complain, printable, say
from gpurt._cli.run import Precision

if TYPE_CHECKING:
    from gpurt._api.hardware import Device
    from gpurt._workflows.validation.case import Case
    from gpurt._workflows.validation.runner import Result

_INTERRUPTED = 130  # As shells report Ctrl-C.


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
    list_only: Annotated[
        bool, typer.Option("--list", help="Print the cases' ids, and run nothing.")
    ] = False,
    precision: Annotated[
        Precision, typer.Option(help="What the models run in.")
    ] = Precision.FLOAT32,
    csv: Annotated[
        Path | None,
        typer.Option(
            "--csv", "--output", "-o", metavar="FILE", help="Also write the table as CSV."
        ),
    ] = None,
) -> None:
    """Check this device and its driver against a CPU reference, on small models.

    GPURT_DEVICE and GPURT_DRIVER choose the device. The exit status is 1 if a case fails. Each
    figure is of one case:

    \b
    error       largest difference from the reference, over the largest result
    compile     time to load the model and get its first result; caches help
    host        peak memory of Python and NumPy for that, without the driver's
    device      peak memory of tensors for that, with weights and scratch
    dispatches  shaders launched by one run
    latency     median time of a run, from host arrays to host arrays
    power       the whole GPU's mean while the case repeats, by NVML or hwmon
    energy      that power, times the mean time of a run
    """
    from gpurt._api.hardware import device as open_device
    from gpurt._session import require_onnx
    from gpurt._workflows.validation import catalogue, report
    from gpurt._workflows.validation.runner import Runner

    cases = catalogue.select([*(patterns or ()), *(filters or ())])
    if list_only:
        say("\n".join(case.id for case in cases))
        return
    require_onnx()
    device = open_device()
    results: list[Result] = []
    with report.csv_writer(csv) as write_row:
        runner = Runner(device, precision.value, _tell)
        with _interruptible() as interrupted, closing(_with_progress(cases)) as remaining:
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
    say(_summary(len(cases), len(results), len(failures), device, precision.value))
    if failures or len(results) < len(cases):
        raise typer.Exit(_INTERRUPTED if len(results) < len(cases) else 1)


@contextmanager
def _interruptible() -> Iterator[threading.Event]:
    """Ctrl-C sets the event, as an exception is lost in a finalizer. A second ends the block."""
    interrupted = threading.Event()

    def note(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    earlier = signal.signal(signal.SIGINT, note)
    try:
        with suppress(KeyboardInterrupt):
            yield interrupted
    finally:
        signal.signal(signal.SIGINT, earlier)


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _with_progress(cases: Sequence["Case"]) -> Generator["Case", None, None]:
    """Names each case before it runs, which tells the one that hangs or crashes a driver."""
    if not sys.stderr.isatty():
        for number, case in enumerate(cases, 1):
            _tell(f"[{number}/{len(cases)}] {case.id}")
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


def _summary(total: int, ran: int, failed: int, device: "Device", precision: str) -> str:
    rarer = {"failed": failed, "not run": total - ran}
    counts = [
        f"{ran - failed} of {total} passed",
        *(f"{n} {what}" for what, n in rarer.items() if n),
    ]
    return (
        f"{', '.join(counts)}, in {precision} on {device.name} "
        f"({device.driver} driver, on version {device.driver_version})."
    )
