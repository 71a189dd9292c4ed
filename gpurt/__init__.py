"""gpurt: GLSL templates, tensors and networks on any Vulkan GPU."""

import atexit as _atexit
import sys as _sys
import typing as _typing
from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

__version__ = "0.1.0"
_PACKAGES = ("fft", "layouts", "nn", "quant")
_PROTOCOL = ("__array_api_version__", "__array_namespace_info__")


@_atexit.register  # This early, so that the program's own exit handlers run before it.
def _close_devices() -> None:
    if context := _sys.modules.get("gpurt._runtime.context"):
        context.close_all()


if _typing.TYPE_CHECKING:
    from gpurt import fft as fft
    from gpurt import layouts as layouts
    from gpurt import nn as nn
    from gpurt import onnx as onnx
    from gpurt import quant as quant
    from gpurt._api import *  # noqa: F403
    from gpurt._session import InferenceSession as InferenceSession
else:
    # The API is loaded on first use, since `gpurt build` would spend most of its time on NumPy.

    def _load() -> dict[str, object]:
        api = vars(_import_module("gpurt._api"))
        globals().update({name: api[name] for name in _PROTOCOL})
        public = {
            name: value
            for name, value in api.items()
            if not name.startswith("_") and not isinstance(value, _ModuleType)
        }
        public |= {name: _import_module(f"gpurt.{name}") for name in _PACKAGES}
        public["InferenceSession"] = _import_module("gpurt._session").InferenceSession
        globals().update(public, __all__=sorted(public))
        return globals()

    def __getattr__(name: str) -> object:
        if name == "onnx":  # Not in `__all__`, as it needs an optional package.
            return _import_module("gpurt.onnx")
        if (name in ("__all__", *_PROTOCOL) or not name.startswith("_")) and name in _load():
            return globals()[name]
        raise AttributeError(f"module 'gpurt' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted(_load())
