"""Checks what a caller feeds against what the model declares."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from gpurt._api.creation import asarray
from gpurt._api.tensor import Tensor
from gpurt._core.declarations import Declaration, Dimension
from gpurt._core.errors import ArgumentError, Error, ShapeError
from gpurt._core.spec import Shape
from gpurt._session.loading import LoadedModel


def checked(feeds: Any, model: LoadedModel) -> dict[str, Any]:
    """The feeds on the model's device, unless it uploads them itself."""
    required, every = model.inputs, model.feedable
    if not isinstance(feeds, (dict, Mapping)):
        raise ArgumentError(
            f"run: the feeds are a dict by input name, but got a {type(feeds).__name__}. The "
            f"model takes {_listing(required)}."
        )
    absent = {} if feeds.keys() == every.keys() else _absent(feeds, required, every)
    return absent | {name: _fed(every[name], x, model) for name, x in feeds.items()}


def _absent(
    feeds: Mapping[str, Any], required: Sequence[Declaration], every: Mapping[str, Declaration]
) -> dict[str, Any]:
    """The optional inputs, as empty. It raises if another is left out, or a name is unknown."""
    faults = [f"there is no input {name!r}" for name in feeds if name not in every]
    missing = [x.name for x in required if x.name not in feeds and not x.is_optional]
    faults += [f"the input {name!r} is missing" for name in missing]
    if faults:
        raise ArgumentError(f"run: {'; '.join(faults)}. The model takes {_listing(required)}.")
    return {x.name: None for x in required if x.is_optional}


def disagreement(feeds: Mapping[str, Any], inputs: Sequence[Declaration]) -> str | None:
    """A symbolic size that got two values. That alone is no fault, as models reuse names."""
    first: dict[str, tuple[str, int]] = {}
    for declared in inputs:
        shape = getattr(feeds.get(declared.name), "shape", ())
        for symbol, size in zip(declared.shape or (), shape, strict=False):
            if isinstance(symbol, str):
                name, earlier = first.setdefault(symbol, (declared.name, size))
                if earlier != size:
                    return (
                        f"The size {symbol!r} is {earlier} in the input {name!r}, but {size} in "
                        f"{declared.name!r}."
                    )
    return None


def _fed(declared: Declaration, x: Any, model: LoadedModel) -> Any:
    if x is None and declared.is_optional:
        return None
    if not declared.is_sequence:
        return _tensor(declared, x, model)
    if not isinstance(x, list | tuple):
        raise ArgumentError(_wrong(declared, f"a {type(x).__name__}. Pass a list of arrays"))
    return [_tensor(declared._replace(shape=None), item, model) for item in x]


def _tensor(declared: Declaration, x: Any, model: LoadedModel) -> Any:
    if isinstance(x, Tensor):
        if x.device is not model.device:
            raise ArgumentError(
                f"run: a session and its feeds must be on one device, but it is on "
                f"{model.device._context} and the input {declared.name!r} on {x.device._context}. "
                "Move it with x.to_device(session.device)."
            )
    elif not isinstance(x, np.ndarray):
        x = _as_array(declared, x)
    assert declared.dtype is not None
    if (x.dtype.kind, x.dtype.itemsize) != (declared.dtype.kind, declared.dtype.itemsize):
        way_out = f"Convert it with .astype({declared.dtype.name!r})"
        if declared.quantization:
            way_out = "Quantize it with the scale {:.9g} and the zero point {}".format(
                *declared.quantization
            )
        came = f"{x.dtype} of shape {x.shape}. {way_out}"
        raise ArgumentError(_wrong(declared, came))
    # As in onnxruntime, a shape of no sizes is not checked: many models mean "any" by it.
    if declared.shape and not _fits(x.shape, declared.shape):
        raise ShapeError(_wrong(declared, f"shape {x.shape}"))
    return x if model.uploads_feeds else asarray(x, declared.dtype, model.device)


def _as_array(declared: Declaration, x: Any) -> Any:
    """Python's numbers take the input's dtype, as long as they keep their kind."""
    try:
        host = np.asarray(x)
        if hasattr(x, "dtype"):
            return host
        kinds = {"b": "b", "f": "biuf"}.get(np.dtype(declared.dtype).kind, "biu")
        if host.size and host.dtype.kind not in kinds:
            raise TypeError(f"its elements are {host.dtype}")
        return np.asarray(x, declared.dtype)
    except Error:
        raise
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        came = f"a {type(x).__name__} that is not one: {error}"
        raise ArgumentError(_wrong(declared, came)) from None


@lru_cache(maxsize=1024)
def _fits(shape: Shape, wanted: tuple[Dimension, ...]) -> bool:
    return len(shape) == len(wanted) and all(
        size == fixed for size, fixed in zip(shape, wanted, strict=True) if isinstance(fixed, int)
    )


def _wrong(declared: Declaration, came: str) -> str:
    return f"run: the input {declared.name!r} must be {_expected(declared)}, but got {came}."


def _expected(declared: Declaration) -> str:
    text = f"a list of {declared.dtype} arrays" if declared.is_sequence else f"{declared.dtype}"
    if declared.shape is None or declared.is_sequence:
        return text
    sizes = ", ".join("?" if size is None else str(size) for size in declared.shape)
    return f"{text} of shape ({sizes}{',' * (len(declared.shape) == 1)})"


def _listing(inputs: Sequence[Declaration]) -> str:
    return "; ".join(f"{x.name!r}, {_expected(x)}" for x in inputs) or "no inputs"
