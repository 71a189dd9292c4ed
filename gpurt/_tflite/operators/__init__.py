"""Importing this fills the table of operators."""

from gpurt._tflite.operators import layers, pointwise, recurrent, shapes  # noqa: F401
