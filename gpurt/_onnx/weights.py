"""Takes tensors out of a model, and finds those that it keeps in other files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path, PureWindowsPath

import numpy as np
from onnx import SparseTensorProto, TensorProto, numpy_helper

from gpurt._core.dtypes import DType
from gpurt._core.errors import Error, ModelError
from gpurt._core.model_files import MissingFileError, ModelFiles
from gpurt._core.model_limits import UNPACKED_BYTES, Tally
from gpurt._core.shapes import MOST_AXES
from gpurt._core.spec import Shape
from gpurt._onnx.definition import Host, dtype_of


@dataclass(frozen=True)
class External:
    """A tensor that is read only when it is uploaded, so that the host never holds them all."""

    files: ModelFiles
    location: str
    offset: int
    dtype: DType
    shape: Shape

    def read(self) -> Host:
        with _reading(f"External data {self.location!r}"):
            data = self.files.read(self.location, self.offset, size_of(self))
            return data.view(self.dtype).reshape(self.shape)


Weight = Host | External


def loaded(weight: Weight) -> Host:
    return weight.read() if isinstance(weight, External) else weight


def size_of(weight: Weight) -> int:
    """In bytes."""
    return prod(weight.shape) * weight.dtype.itemsize


class Weights:
    """`files` is None for a model that is given in memory."""

    def __init__(self, files: ModelFiles | None) -> None:
        self._files = files
        self.unpacked = Tally(UNPACKED_BYTES)

    def take(self, tensor: TensorProto | SparseTensorProto) -> Weight:
        """The result does not keep the model alive."""
        if isinstance(tensor, SparseTensorProto):
            return self._densified(tensor)
        with _reading(f"Tensor {tensor.name!r}, of shape {tuple(tensor.dims)},"):
            if len(tensor.dims) > MOST_AXES:
                raise ValueError(f"a tensor has at most {MOST_AXES} axes")
            if min(tensor.dims, default=0) < 0:
                raise ValueError("a size is negative")
            if tensor.data_location == TensorProto.EXTERNAL:
                return self._external(tensor)
            return numpy_helper.to_array(tensor)

    def take_loaded(self, tensor: TensorProto | SparseTensorProto) -> Host:
        if isinstance(weight := self.take(tensor), External):
            self.unpacked.add(size_of(weight))
        return loaded(weight)

    def _densified(self, tensor: SparseTensorProto) -> Host:
        values, indices = map(self.take_loaded, (tensor.values, tensor.indices))
        with _reading(f"Sparse tensor {tensor.values.name!r}"):
            self.unpacked.add(abs(prod(tensor.dims)) * values.itemsize)
            dense = np.zeros(tuple(tensor.dims), values.dtype)
            if indices.ndim == 1:
                dense.flat[indices] = values
            else:
                dense[tuple(indices.T)] = values
        return dense

    def _external(self, tensor: TensorProto) -> External:
        facts = {entry.key: entry.value for entry in tensor.external_data}
        location, files = facts.get("location", ""), self._files
        about = f"Tensor {tensor.name!r} has its external data in {location!r}"
        if files is None:
            raise ModelError(
                f"{about}, but a model that is given in memory has no folder. Pass its path, or "
                "load it with onnx.load."
            )
        if location not in files.sizes:
            files.add(location, _located(about, location, files.path))
        dtype, shape = dtype_of(tensor.data_type).newbyteorder("<"), tuple(tensor.dims)
        offset, needed = int(facts.get("offset") or 0), prod(shape) * dtype.itemsize
        length = int(facts.get("length") or needed)
        # Types narrower than a byte are packed, but they are refused before anything is read.
        if offset < 0 or (length != needed and dtype.kind in "biuf"):
            raise ValueError(f"it takes {needed:,} bytes, not {length:,} from offset {offset:,}")
        if (size := files.sizes[location]) < offset + length:
            raise ModelError(
                f"Tensor {tensor.name!r} ends at byte {offset + length:,} of its external data, "
                f"but {files.path.parent / location} has only {size:,}. It is truncated, or a Git "
                "LFS pointer: fetch it again."
            )
        return External(files, location, offset, dtype, shape)


def _located(about: str, location: str, model: Path) -> Path:
    folder = model.parent
    path = Path(os.path.realpath(folder / location))
    # A model hub's cache makes both files links into one folder of blobs.
    roots = folder.resolve(), model.resolve().parent
    written = PureWindowsPath(os.path.normpath(location))  # Knows both systems' separators.
    if written.anchor or ".." in written.parts or not any(map(path.is_relative_to, roots)):
        raise ModelError(
            f"{about}, which lies outside the model's folder, {folder}. Move it there, and save "
            "the model again."
        )
    if not path.is_file():
        raise MissingFileError(
            f"{about}, which is missing from {folder}. Copy it there, beside the model."
        )
    return path


@contextmanager
def _reading(subject: str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except (ValueError, TypeError, LookupError, OSError, MemoryError) as error:
        raise ModelError(f"{subject} cannot be read: {error}. Export the model again.") from None
