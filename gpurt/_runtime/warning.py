"""Warnings that point at the user's code."""

import warnings
from pathlib import Path
from sys import _getframe

_PACKAGE = Path(__file__).parents[1]


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Blames the first caller outside gpurt, so that Python shows it once for that line."""
    frame, level = _getframe(), 1
    while frame.f_back and Path(frame.f_code.co_filename).is_relative_to(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
