"""The inputs that a command runs a model on, whatever its format."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.model_files import is_tflite
from gpurt._session import InferenceSession
from gpurt._workflows.array_files import Value
from gpurt._workflows.feeds import MadeUp, read_feeds

Values = Mapping[str, Value]


def feeds_for(
    model: Path,
    session: InferenceSession,
    arguments: Iterable[str],
    sizes: Mapping[str, int],
    seed: int,
) -> tuple[dict[str, Value], dict[str, MadeUp]]:
    """Those that the arguments give, and random ones for the rest."""
    given = read_feeds(session.get_inputs(), session.get_overridable_initializers(), arguments)
    if is_tflite(model):  # Each format needs a package of its own.
        from gpurt._tflite.model import describe
        from gpurt._workflows import tflite_feeds

        return given, tflite_feeds.make_feeds(describe(model).graph, given, sizes, seed)
    from gpurt._onnx.files import parse
    from gpurt._workflows import onnx_feeds

    return given, onnx_feeds.make_feeds(parse(model).graph, given, sizes, seed)


def first_run(session: InferenceSession, feeds: Values, *, some_random: bool) -> list[Any]:
    try:
        return session.run(None, feeds)
    except (ArgumentError, ShapeError) as error:
        if some_random:
            error.args = (f"{error}\nIf the random inputs do not suit, use --input or --dim.",)
        raise
