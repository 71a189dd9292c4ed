"""`gpurt tune`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gpurt._cli.interrupts import INTERRUPTED, interruptible
from gpurt._cli.options import (
    Dims,
    Inputs,
    OptionalModel,
    Precision,
    PrecisionOption,
    Seed,
    precision_for,
    sizes_of,
)
from gpurt._cli.output import tell
from gpurt._core.errors import ArgumentError
from gpurt._tune.budget import Budget


class Right(StrEnum):
    SHARED = "shared"
    PER_BATCH = "per-batch"
    BOTH = "both"


def tune(
    model: OptionalModel = None,
    shapes: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Tune matrix products instead: a CSV of m,n,k,batch,dtype, or a tuner file of Arm "
            "Compute Library.",
        ),
    ] = None,
    budget: Annotated[
        float, typer.Option(metavar="SECONDS", help="The most time to take, loading included.")
    ] = 60,
    inputs: Inputs = None,
    precision: PrecisionOption = Precision.FLOAT32,
    dims: Dims = None,
    seed: Seed = 0,
    right: Annotated[
        Right, typer.Option(help="For --shapes: a right operand of [k, n], or [batch, k, n].")
    ] = Right.BOTH,
    restart: Annotated[
        bool, typer.Option("--restart", help="Try again what earlier runs have tried.")
    ] = False,
) -> None:
    """Find the fastest kernels for a model or for matrix products.

    The winners go into a text file, which every later run on this device loads by itself. Ctrl-C
    keeps what was found, and running the command again goes on from there.

    \b
    Examples:
      gpurt tune model.onnx --precision float16 --budget 120
      gpurt tune --shapes products.csv
    """
    if (model is None) == (shapes is None):
        raise ArgumentError("tune takes a MODEL or --shapes FILE, and not both.")
    if not budget > 0:
        raise ArgumentError(f"--budget takes a number of seconds above 0; got {budget:g}.")
    if (shapes and (inputs or dims)) or (model and right != Right.BOTH):
        raise ArgumentError("--input and --dim go with a MODEL, and --right with --shapes.")
    sizes, tuner = sizes_of(dims), None
    with interruptible() as interrupted:
        time = Budget(budget, interrupted)
        from gpurt._api.hardware import device
        from gpurt._cli import tune_steps as steps
        from gpurt._tune.tuner import Tuner

        listed = shapes and steps.read(shapes, precision.value)
        opened = device()
        opened._context.driver.saves_caches = False  # The losers would slow every later start.
        tuner = Tuner(opened._context, time, tell, restart=restart)
        if listed:
            rights = [Right.SHARED, Right.PER_BATCH] if right == Right.BOTH else [right]
            tuner.tune(steps.of_shapes(tuner, opened, listed, rights))
        elif model:
            cases = steps.of_model(
                model, precision_for(model, precision), inputs or (), sizes, seed
            )
            tuner.tune(tuner.measure(cases))
    if tuner:
        what = "products" if shapes else "distinct ops"
        steps.conclude(tuner.summary, opened, what, time.spent, interrupted=interrupted.is_set())
    if interrupted.is_set():
        raise typer.Exit(INTERRUPTED)
