"""gpurt: GLSL templates, tensors and networks on any Vulkan GPU."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

__version__ = "0.1.0"

if _TYPE_CHECKING:
    from gpurt import nn as nn
    from gpurt._api import *  # noqa: F403
else:
    # The API is loaded on first use, since `gpurt build` would spend most of its time on NumPy.

    def _load() -> dict[str, object]:
        api = _import_module("gpurt._api")
        public = {name: getattr(api, name) for name in api.__all__}
        public["nn"] = _import_module("gpurt.nn")
        globals().update(public, __all__=sorted(public))
        return globals()

    def __getattr__(name: str) -> object:
        if (name == "__all__" or not name.startswith("_")) and name in _load():
            return globals()[name]
        raise AttributeError(f"module 'gpurt' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted(_load())
