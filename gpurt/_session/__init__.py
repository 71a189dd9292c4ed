"""`gpurt.InferenceSession`."""

from gpurt._session.loading import require_onnx
from gpurt._session.session import InferenceSession

__all__ = ["InferenceSession", "require_onnx"]
