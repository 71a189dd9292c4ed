"""`gpurt.InferenceSession`."""

from gpurt._session.session import InferenceSession, require_onnx

__all__ = ["InferenceSession", "require_onnx"]
