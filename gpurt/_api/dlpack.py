"""DLPack, by way of the host: other libraries cannot use a Vulkan device's memory."""

from typing import Any

import numpy as np

from gpurt._api.creation import asarray
from gpurt._api.hardware import DeviceLike
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ArgumentError

__all__ = ["from_dlpack"]

CPU, VULKAN = 1, 7  # The protocol's types of device.


class ExchangeError(ArgumentError, BufferError):
    """The protocol asks for a BufferError."""


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> Tensor:
    """Copies another library's array to a device."""
    if isinstance(x, Tensor):
        return asarray(x, device=device, copy=copy)
    if not hasattr(x, "__dlpack__"):
        raise ArgumentError(f"from_dlpack: a {type(x).__name__} has no __dlpack__. Use asarray.")
    if copy is False:
        raise ExchangeError("from_dlpack: the data must be copied to a device. Drop copy=False.")
    on_host = x.__dlpack_device__()[0] == CPU
    try:
        host = np.from_dlpack(x) if on_host else np.from_dlpack(x, device="cpu")
    except (BufferError, RuntimeError) as error:
        raise ExchangeError(f"from_dlpack: cannot read this {type(x).__name__}: {error}") from None
    return asarray(host, device=device)


def export(
    x: Tensor,
    stream: Any,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    if copy is False:
        raise ExchangeError("__dlpack__: a tensor must be copied to the host. Drop copy=False.")
    if stream is not None or (dl_device is not None and dl_device[0] != CPU):
        raise ExchangeError(
            f"__dlpack__: exports only to the host, with no stream, but got dl_device={dl_device} "
            f"and stream={stream}."
        )
    # NumPy 2.0 has no such option, and its TypeError makes the consumer ask again without.
    host = x.numpy()
    return host.__dlpack__(max_version=max_version) if max_version else host.__dlpack__()
