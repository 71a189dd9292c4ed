"""`gpurt run`."""

from enum import StrEnum
from functools import partial
from importlib.util import find_spec
from math import inf
from pathlib import Path
from typing import Annotated

import typer

from gpurt._core.errors import ArgumentError, UnsupportedError
from gpurt._core.model_files import is_tflite
from gpurt._workflows.destinations import writable


class Precision(StrEnum):
    FLOAT32 = "float32"
    FLOAT16 = "float16"


def run(
    model: Annotated[Path, typer.Argument(help="An ONNX file, or a quantized TFLite one.")],
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input",
            "-i",
            metavar="NAME=FILE.npy",
            help="An input; or just FILE, for the only input or a .npz of several. Others are "
            "random.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="OUT.npz", help="Save the outputs, by their names."),
    ] = None,
    precision: Annotated[
        Precision, typer.Option(help="Inputs and outputs keep their types in either.")
    ] = Precision.FLOAT32,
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
    dims: Annotated[
        list[str] | None,
        typer.Option("--dim", metavar="NAME=SIZE", help="A symbolic size of the random inputs."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="For the random inputs.")] = 0,
) -> None:
    """Run an ONNX or TFLite model, and optionally check it or profile it."""
    from gpurt._cli import run_steps as steps

    if tolerance is not None and not (check and 0 <= tolerance < inf):
        raise ArgumentError(
            f"--tolerance goes with --check, and is finite and at least 0; got {tolerance}."
        )
    sizes = dict(map(_parse_dim, dims or ()))
    out, profile = (path and writable(path) for path in (out, profile))
    if (out and out == profile) or model.resolve() in (out, profile):
        raise ArgumentError("the model, -o and --profile must be different files.")

    if lite := is_tflite(model):
        _require_exact(precision, tolerance, check=check)

    session = steps.load(model, None if lite else precision.value, needs_timestamps=bool(profile))
    if lite:
        from gpurt._cli.run_tflite import check as compare
        from gpurt._cli.run_tflite import random_feeds
    else:
        from gpurt._cli import run_onnx
        from gpurt._cli.run_onnx import random_feeds

        compare = partial(run_onnx.check, precision=precision.value, tolerance=tolerance)
    feeds, some_random = steps.gather_feeds(
        session, inputs or (), lambda given: random_feeds(model, given, sizes, seed), seed
    )
    outputs = steps.infer(session, feeds, some_random=some_random)
    if out:
        steps.save(out, outputs)
    if profile:
        steps.profile(profile, session, feeds)
    device = session.device
    del session  # The check loads the weights again.
    if check and not compare(model, feeds, outputs, device):
        raise typer.Exit(1)


def _require_exact(precision: Precision, tolerance: float | None, *, check: bool) -> None:
    if precision != Precision.FLOAT32 or tolerance:
        raise ArgumentError(
            "a TFLite model runs in exact integers. Leave out --precision and --tolerance."
        )
    if check and find_spec("tflite_micro") is None:
        raise UnsupportedError(
            "--check compares a TFLite model with tflite-micro, which is not installed: "
            "pip install tflite-micro."
        )


def _parse_dim(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not (name and size.isdecimal()):
        raise ArgumentError(f"--dim takes NAME=SIZE, such as batch=4; got {text!r}.")
    return name, int(size)
