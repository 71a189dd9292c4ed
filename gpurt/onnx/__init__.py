"""gpurt as a backend of the `onnx` package. To run a model, use `gpurt.InferenceSession`."""

# First, so that it waits for a thread that is importing `_api`. Importing a part would not.
from gpurt import _api  # noqa: F401
from gpurt.onnx import backend

__all__ = ["backend"]
