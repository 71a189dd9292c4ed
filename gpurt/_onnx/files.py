"""Turns a path or bytes into a ModelProto, or says what they hold instead."""

import mmap
import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, cast

from google.protobuf.message import DecodeError
from onnx import ModelProto

from gpurt._core.errors import ArgumentError, ModelError
from gpurt._core.model_files import read_model

_LARGEST_MESSAGE = 2**31 - 1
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


def parse(source: Any) -> tuple[ModelProto, Path | None]:
    """The model, with its external data left unread, and its folder if it came from a file."""
    if isinstance(source, ModelProto):
        return _whole(source, "This ModelProto"), None
    if isinstance(source, bytes | bytearray | memoryview):
        return _decoded(bytes(source), f"This model of {len(source):,} bytes"), None
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(
            f"A model is a path, bytes or an onnx.ModelProto, but got a {type(source).__name__}."
        )
    path = Path(os.fsdecode(source))
    with ExitStack() as opened:
        return _decoded(_read(path, opened), str(path)), path.absolute().parent


def _read(path: Path, opened: ExitStack) -> bytes | memoryview:
    with suppress(OSError):  # Reading it says what is wrong.
        if path.stat().st_size > _LARGEST_MESSAGE:
            raise ModelError(
                f"{path} is past the 2 GiB that an ONNX file can hold. If it is a model's external "
                "data, pass the .onnx file beside it."
            )
    if os.path.isfile(path):  # noqa: PTH113 (Path's raises for some names.)
        with suppress(OSError, ValueError), path.open("rb") as file:  # It saves a copy of it all.
            mapping = opened.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            return opened.enter_context(memoryview(mapping))
    return read_model(path)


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
