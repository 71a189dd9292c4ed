"""The arguments of every command that runs a model."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gpurt._core.errors import ArgumentError


class Precision(StrEnum):
    FLOAT32 = "float32"
    FLOAT16 = "float16"


def _refuse_pipe(model: Path | None) -> Path | None:
    if model and model.is_fifo():
        raise ArgumentError(f"{model} is a pipe, but a model is read twice. Save it to a file.")
    return model


_model = partial(
    typer.Argument, callback=_refuse_pipe, help="An ONNX file, or a quantized TFLite one."
)
Model = Annotated[Path, _model(metavar="MODEL")]
OptionalModel = Annotated[Path | None, _model(metavar="[MODEL]")]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        "-i",
        metavar="NAME=FILE.npy",
        help="An input; or just FILE, for the only input or a .npz of several. Others are random.",
    ),
]
PrecisionOption = Annotated[
    Precision, typer.Option(help="What an ONNX model runs in. Inputs and outputs keep their types.")
]
Dims = Annotated[
    list[str] | None,
    typer.Option(
        "--dim", metavar="NAME=SIZE", help="A symbolic size of the random inputs, such as batch=4."
    ),
]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="For the random inputs.")]


def precision_for(model: Path, precision: Precision) -> str | None:
    from gpurt._core.model_files import is_tflite

    if not is_tflite(model):
        return precision.value
    if precision != Precision.FLOAT32:
        raise ArgumentError("a TFLite model runs in exact integers. Leave out --precision.")
    return None


def sizes_of(dims: list[str] | None) -> dict[str, int]:
    return dict(map(_parse_dim, dims or ()))


def _parse_dim(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not (name and size.isdecimal()):
        raise ArgumentError(f"--dim takes NAME=SIZE, such as batch=4; got {text!r}.")
    return name, int(size)
