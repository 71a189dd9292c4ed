"""gpurt: GLSL templates, tensors and networks on any Vulkan GPU."""

import atexit as _atexit
import sys as _sys
import typing as _typing
from importlib import import_module as _import_module

__version__ = "0.1.0"


@_atexit.register  # This early, so that the program's own exit handlers run before it.
def _close_devices() -> None:
    if context := _sys.modules.get("gpurt._runtime.context"):
        context.close_all()


if _typing.TYPE_CHECKING:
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
