"""Checks a call, and runs it as a transform along each axis in turn."""

from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from gpurt._api.creation import zeros
from gpurt._api.execute import apply
from gpurt._api.operands import converted, unified
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import upload
from gpurt._core.choices import require_choice
from gpurt._core.dtypes import DType, float32
from gpurt._core.errors import IndexingError, ShapeError, UnsupportedError
from gpurt._core.shapes import as_axes, integers
from gpurt._core.spec import Shape, Spec
from gpurt._graph.capture import recording
from gpurt._ops import fourier_scheme
from gpurt._ops.fourier import TRANSFORM, RealEnd, Transform, scheme_for
from gpurt._ops.fourier_scheme import Scheme
from gpurt._runtime.context import Context
from gpurt._runtime.storage import require_bindable

Norm = Literal["backward", "ortho", "forward"] | None
# The power of 1 / n that scales a forward transform. An inverse takes the rest.
_FORWARD_POWERS = {"backward": 0.0, "ortho": 0.5, "forward": 1.0}


class Kind(NamedTuple):
    op: str
    inverse: bool
    real: RealEnd = None


def as_tensor(op: str, x: Any) -> Tensor:
    if not isinstance(x, Tensor) and _is_complex(x):
        raise UnsupportedError(
            f"{op}: there is no complex dtype, so complex values are a last axis of size 2. Pass "
            "np.stack([x.real, x.imag], -1), and read a result y as y[..., 0] + 1j * y[..., 1]."
        )
    return unified(op, x)[0]


def _is_complex(x: Any) -> bool:
    try:
        return np.iscomplexobj(x)
    except (TypeError, ValueError):  # It is no array at all, which the caller goes on to report.
        return False


def transform(kind: Kind, x: Tensor, sizes: Any, axes: Any, norm: Norm) -> Tensor:
    """`sizes` and `axes` are as `s` and `axes` of `numpy.fft.fftn`."""
    op = kind.op
    norm = "backward" if norm is None else norm
    require_choice(op, "norm", norm, _FORWARD_POWERS)
    x = as_tensor(op, x)
    if x.dtype.kind != "f":
        x = converted(op, x, float32)
    if kind.real == "input":
        x = x[..., None]
    elif x.ndim < 2 or x.shape[-1] not in (1, 2):
        raise ShapeError(
            f"{op}: takes complex values as a last axis of size 2 (real, imaginary) after the "
            f"axes to transform, but the shape is {x.shape}. For real values, pass x[..., None]"
            + ("." if kind.real else ", or use rfft, rfft2 or rfftn for half of the spectrum.")
        )
    sizes = None if sizes is None else integers(op, "s", sizes)
    axes = None if axes is None else integers(op, "axes", axes)
    steps = _steps(kind, x.shape, x.dtype, sizes, axes, norm)
    for how in steps:
        x = _along(op, x, how)
    return x[..., 0] if kind.real == "output" else x


@lru_cache(maxsize=4096)
def _steps(
    kind: Kind, shape: Shape, dtype: DType, sizes: Shape | None, axes: Shape | None, norm: str
) -> list[Transform]:
    op, ndim = kind.op, len(shape) - 1
    if axes is None:
        axes = tuple(range(-(ndim if sizes is None else len(sizes)), 0))
    if kind.real != "input" and any(not -ndim <= axis < ndim for axis in axes):
        raise IndexingError(
            f"{op}: shape {shape} is complex values of shape {shape[:-1]}, as its last axis holds "
            f"their parts and does not count. Use axes from {-ndim} to {ndim - 1}, not {axes}."
        )
    axes = as_axes(op, axes, ndim)
    if sizes is not None and len(sizes) != len(axes):
        raise ShapeError(f"{op}: s has one length for each of axes {axes}, but got {sizes}.")
    if not axes:
        raise ShapeError(f"{op}: needs an axis to transform, but has none of shape {shape[:-1]}.")
    lengths = [shape[axis] for axis in axes]
    if sizes is not None:
        lengths = [whole if n == -1 else n for n, whole in zip(sizes, lengths, strict=True)]
    elif kind.real == "output":
        lengths[-1] = 2 * (lengths[-1] - 1)
    if min(lengths) < 1:
        raise ShapeError(
            f"{op}: a transform has one point or more, but axes {axes} of shape {shape[:-1]} would "
            f"have {tuple(lengths)}. Give the lengths as n or s."
        )

    power = 1 - _FORWARD_POWERS[norm] if kind.inverse else _FORWARD_POWERS[norm]
    # The last of `axes` is the real one, so it goes first from real values, and last to them.
    order = range(len(axes)) if kind.real == "output" else range(len(axes))[::-1]
    return [
        Transform(
            axes[at],
            lengths[at],
            kind.inverse,
            kind.real if at == len(axes) - 1 else None,
            lengths[at] ** -power,
            dtype if at == order[-1] else float32,
        )
        for at in order
    ]


def _along(op: str, x: Tensor, how: Transform) -> Tensor:
    context = x._storage.context
    if x.shape[how.axis] == 0:  # It is all padding, but the kernel needs something to read.
        x = zeros((*x.shape[: how.axis], 1, *x.shape[how.axis + 1 :]), x.dtype, x.device)
    scheme = _scheme(op, context, x._spec, how)
    return apply(TRANSFORM, x, _table(context, scheme), how=how, scheme=scheme)


@lru_cache(maxsize=4096)
def _scheme(op: str, context: Context, x: Spec, how: Transform) -> Scheme:
    require_bindable(op, how.n * how.dtype.itemsize, context.caps)  # Before it is factored.
    scheme = scheme_for(context.caps, x, how)
    require_bindable(op, 8 * scheme.rows, context.caps)
    return scheme


@lru_cache(maxsize=64)
def _table(context: Context, scheme: Scheme) -> Tensor:
    table = upload(context, fourier_scheme.table(scheme), float32, constant=False)
    if scheme.convolves:
        with recording(None):
            rows = table[scheme.filter_row :]
            rows[...] = transform(Kind("fft", inverse=False), rows, None, None, "forward")
    table._storage.constant = True
    return table
