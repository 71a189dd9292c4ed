"""Turns a path or bytes into a ModelProto, or says what they hold instead."""

from typing import Any, cast

from google.protobuf.message import DecodeError
from onnx import ModelProto

from gpurt._core.errors import ArgumentError, ModelError
from gpurt._core.model_files import LARGEST_MESSAGE, ModelFiles, content_of, opened
from gpurt._core.model_limits import GRAPH_NESTING

# What people mistake for a model: where its mark lies, the mark, and what to say.
_LOOKALIKES = (
    (0, b"version https://git-lfs", "a Git LFS pointer. Fetch the real file with `git lfs pull`"),
    (0, b"<", "a web page. Download the raw file, not the page that shows it"),
    (0, b"PK\x03\x04", "a zip archive, as PyTorch saves. Unpack it, or export the model to ONNX"),
    (0, b"\x1f\x8b", "a gzip archive. Unpack it first"),
    (0, b"{", "JSON. Pass the binary .onnx file"),
    (4, b"ORTM", "in onnxruntime's own format. Pass the .onnx file that it was made from"),
    (4, b"TFL3", "a TensorFlow Lite model. Pass its file or bytes to gpurt.InferenceSession"),
    (8, b'{"', "a safetensors file, which holds only weights. Export the model to ONNX"),
)


def parse(source: Any) -> ModelProto:
    """Its external data is left unread."""
    source = opened(source)
    if isinstance(source, ModelProto):
        return _whole(source, "This ModelProto")
    if not isinstance(source, bytes | ModelFiles):
        raise ArgumentError(
            f"A model is a path, bytes or an onnx.ModelProto, but got a {type(source).__name__}."
        )
    if isinstance(source, ModelFiles) and source.size > LARGEST_MESSAGE:
        raise ModelError(
            f"{source.name} is past the 2 GiB that an ONNX file can hold. If it is a model's "
            "external data, pass the .onnx file beside it."
        )
    return _decoded(*content_of(source))


def _decoded(data: bytes | memoryview, name: str) -> ModelProto:
    if not data:
        raise ModelError(f"{name} is empty. Download or export it again.")
    head = bytes(data[:64]).removeprefix(b"\xef\xbb\xbf")
    try:
        return _whole(ModelProto.FromString(cast(bytes, data)), name)
    except (DecodeError, ModelError) as error:
        for at, mark, advice in _LOOKALIKES:
            if (head[at:] if at else head.lstrip()).startswith(mark):
                raise ModelError(f"{name} is not an ONNX model, but {advice}.") from None
        if isinstance(error, ModelError):
            raise
        if "MaxDepth" in str(error):  # Protobuf gives up just past that limit.
            GRAPH_NESTING.require(GRAPH_NESTING.most + 1)
    raise ModelError(
        f"{name} cannot be parsed as ONNX: it is truncated, corrupt or of another format. "
        "Download or export it again."
    )


def _whole(model: ModelProto, name: str) -> ModelProto:
    """A file that is cut between two fields still parses."""
    if not model.HasField("graph") or not model.opset_import:
        raise ModelError(
            f"{name} has no {'opset' if model.HasField('graph') else 'graph'}: it is truncated, or "
            "not an ONNX model. Download or export it again."
        )
    return model
