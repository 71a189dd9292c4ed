"""What the array API standard lets a program ask about the library."""

from typing import Any

from gpurt._api import dtypes, hardware
from gpurt._api.hardware import Device, DeviceLike
from gpurt._core.dtypes import DType, float32, int64
from gpurt._core.errors import ArgumentError
from gpurt._core.shapes import MOST_AXES
from gpurt._drivers import registry

__all__ = ["__array_api_version__", "__array_namespace_info__"]

__array_api_version__ = "2024.12"
_VERSIONS = ("2021.12", "2022.12", "2023.12", __array_api_version__)
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_STANDARD_DTYPES = ("bool", *_INTEGERS, "float32")  # The standard has no float16.


def require_version(version: str | None) -> None:
    if version is not None and version not in _VERSIONS:
        raise ArgumentError(f"api_version must be one of {', '.join(_VERSIONS)}, not {version!r}.")


class __array_namespace_info__:  # noqa: N801
    """Every device has the same dtypes."""

    def capabilities(self) -> dict[str, Any]:
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": MOST_AXES,
        }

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
        standard = (getattr(dtypes, name) for name in _STANDARD_DTYPES)
        return {d.name: d for d in standard if kind is None or dtypes.isdtype(d, kind)}
