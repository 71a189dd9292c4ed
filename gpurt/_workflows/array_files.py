"""Arrays in NumPy's .npy and .npz files. Nothing is ever pickled or unpickled."""

import io
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt._core.errors import ArgumentError
from gpurt._core.files import with_home, write_atomically

Array = NDArray[Any]
Value = Array | list[Array] | None  # A tensor, a sequence, or an optional that is absent.


def read_arrays(path: Path) -> Array | dict[str, Array]:
    """The array of a .npy, or those of a .npz by name, whatever the file is called."""
    try:
        content = io.BytesIO(with_home(path).read_bytes())
    except OSError as error:
        raise ArgumentError(f"cannot read {path}: {error.strerror}.") from None
    if not content.getvalue().startswith((np.lib.format.MAGIC_PREFIX, b"PK")):
        raise ArgumentError(f"{path} is not a .npy or .npz file. Write one with numpy.save.")
    try:
        loaded = np.load(content, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return _native(loaded)
        return {name: _native(loaded[name]) for name in loaded.files}
    except Exception as error:  # NumPy, zipfile and zlib raise a dozen kinds between them.
        if "allow_pickle" in str(error):
            raise ArgumentError(
                f"{path} holds Python objects, which are never unpickled. Save arrays of numbers."
            ) from None
        raise ArgumentError(f"{path} is truncated or damaged: {error}") from None


def write_arrays(path: Path, values: Mapping[str, Value]) -> None:
    """Unlike `numpy.savez`, this adds no suffix to the path, and takes any name for an array."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, array in _flattened(values):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    write_atomically(path, content.getvalue())


def _native(array: object) -> Array:
    if not isinstance(array, np.ndarray):
        raise ValueError("it holds a file that is not an array")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _flattened(values: Mapping[str, Value]) -> Iterator[tuple[str, Array]]:
    """A sequence's items are NAME[0], NAME[1] and so on."""
    for name, value in values.items():
        if isinstance(value, list):
            for at, item in enumerate(value):
                label = f"{name}[{at}]"
                while label in values:
                    label += "_"
                yield label, item
        elif value is not None:
            yield name, value
