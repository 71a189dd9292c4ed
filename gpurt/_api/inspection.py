"""What the array API standard lets a program ask about the library."""

from typing import Any

import numpy as np

from gpurt._api import hardware
from gpurt._api.hardware import Device, DeviceLike
from gpurt._core.dtypes import _ALL, DType, float32, int64
from gpurt._core.errors import ArgumentError
from gpurt._drivers import registry

__all__ = ["__array_api_version__", "__array_namespace_info__"]

__array_api_version__ = "2024.12"
_VERSIONS = ("2021.12", "2022.12", "2023.12", __array_api_version__)


def require_version(version: str | None) -> None:
    if version is not None and version not in _VERSIONS:
        raise ArgumentError(f"api_version must be one of {', '.join(_VERSIONS)}, not {version!r}.")


class __array_namespace_info__:  # noqa: N801
    """Every device has the same dtypes."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> Device:
        return hardware.device()

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType | None]:
        return {
            "real floating": float32,
            "complex floating": None,
            "integral": int64,
            "indexing": int64,
        }

    def devices(self) -> list[Device]:
        """Opens each."""
        adapters = registry.adapters(hardware.device().driver)
        return [hardware.device(adapter.index) for adapter in adapters]

    def dtypes(
        self, *, device: DeviceLike = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """Those that the standard defines, which float16 is not."""
        standard = (dtype for dtype in _ALL if dtype != "float16")
        return {dtype.name: dtype for dtype in standard if kind is None or np.isdtype(dtype, kind)}
