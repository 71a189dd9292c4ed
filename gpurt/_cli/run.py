"""`gpurt run`."""

from functools import partial
from importlib.util import find_spec
from math import inf
from pathlib import Path
from typing import Annotated

import typer

from gpurt._cli.options import (
    Dims,
    Inputs,
    Model,
    Precision,
    PrecisionOption,
    Seed,
    precision_for,
    sizes_of,
)
from gpurt._core.errors import ArgumentError, UnsupportedError
from gpurt._workflows.destinations import writable


def run(
    model: Model,
    inputs: Inputs = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="OUT.npz", help="Save the outputs, by their names."),
    ] = None,
    precision: PrecisionOption = Precision.FLOAT32,
    check: Annotated[
        bool,
        typer.Option(
            "--check", help="Compare with a CPU reference, and name the first node that differs."
        ),
    ] = False,
    tolerance: Annotated[
        float | None,
        typer.Option(
            metavar="ERROR",
            help="For --check, as a share of a tensor's largest value. By default 0.001, or 0.02 "
            "in float16.",
        ),
    ] = None,
    profile: Annotated[
        Path | None,
        typer.Option(
            metavar="TRACE.json", help="Print the costliest kernels, and write a Perfetto trace."
        ),
    ] = None,
    dims: Dims = None,
    seed: Seed = 0,
) -> None:
    """Run an ONNX or TFLite model, check it, or profile it.

    It prints a summary of each input and output. The exit status is 1 if the check fails.

    \b
    Examples:
      gpurt run model.onnx --input images=batch.npy -o outputs.npz
      gpurt run model.onnx --dim batch=4 --precision float16 --check
      gpurt run model.tflite --profile trace.json
    """
    from gpurt._cli import run_steps as steps
    from gpurt._core.model_files import is_tflite

    if tolerance is not None and not (check and 0 <= tolerance < inf):
        raise ArgumentError(
            f"--tolerance goes with --check, and is finite and at least 0; got {tolerance}."
        )
    sizes = sizes_of(dims)
    out, profile = (path and writable(path) for path in (out, profile))
    if (out and out == profile) or model.resolve() in (out, profile):
        raise ArgumentError("the model, -o and --profile must be different files.")

    if lite := is_tflite(model):
        _require_exact(tolerance, check=check)

    session = steps.load(model, precision_for(model, precision), needs_timestamps=bool(profile))
    if lite:
        from gpurt._cli.run_tflite import check as compare
    else:
        from gpurt._cli import run_onnx

        compare = partial(run_onnx.check, precision=precision.value, tolerance=tolerance)
    feeds, some_random = steps.gather_feeds(model, session, inputs or (), sizes, seed)
    outputs = steps.infer(session, feeds, some_random=some_random)
    if out:
        steps.save(out, outputs)
    if profile:
        steps.profile(profile, session, feeds)
    device = session.device
    del session  # The check loads the weights again.
    if check and not compare(model, feeds, outputs, device):
        raise typer.Exit(1)


def _require_exact(tolerance: float | None, *, check: bool) -> None:
    if tolerance:
        raise ArgumentError("a TFLite model runs in exact integers. Leave out --tolerance.")
    if check and find_spec("tflite_micro") is None:
        raise UnsupportedError(
            "--check compares a TFLite model with tflite-micro, which is not installed: "
            "pip install tflite-micro."
        )
