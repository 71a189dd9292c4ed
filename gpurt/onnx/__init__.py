"""gpurt as a backend of the `onnx` package. To run a model, use `gpurt.InferenceSession`."""

from gpurt.onnx import backend

__all__ = ["backend"]
