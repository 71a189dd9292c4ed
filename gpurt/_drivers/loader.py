"""Finding the Vulkan loader, and showing it what `gpurt setup` installed."""

import ctypes
import functools
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpurt._core.errors import DeviceError
from gpurt._core.files import cache_dir, toolchain_dir, write_atomically
from gpurt._drivers.packages import Part, install_advice

_LOADER_NAME = {"win32": "vulkan-1.dll", "darwin": "libvulkan.dylib"}.get(
    sys.platform, "libvulkan.so.1"
)
# Older loaders, such as Ubuntu 22.04's, ignore VK_ADD_DRIVER_FILES and VK_ADD_LAYER_PATH.
_FIRST_EXTENSIBLE_VERSION = 1 << 22 | 3 << 12 | 207
_VALIDATION_LAYER = "VK_LAYER_KHRONOS_validation"
_DRIVER_OVERRIDES = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")


@functools.cache
def load_vulkan() -> Any:
    """The `vulkan` package, bound to the system's loader or else to the toolchain's."""
    # The package, and Kompute after it, ask for the loader by name and so get the one now open.
    _open_loader()
    _add_toolchain_drivers()
    _add_toolchain_layers()
    _keep_forked_children_from_exit_handlers()
    import vulkan

    return vulkan


def no_driver_error() -> DeviceError:
    """For when the loader lists no device."""
    problem = "The Vulkan loader is installed, but it found no driver with a usable device."
    for variable in _DRIVER_OVERRIDES:
        if chosen := os.environ.get(variable):
            return DeviceError(
                f"{problem} {variable}={chosen} hides every other driver: correct or unset it."
            )
    return DeviceError(
        f"{problem} Install your GPU's Vulkan driver, or lavapipe, which runs on the CPU. "
        f"{install_advice(Part.DRIVER)}"
    )


def load_validation_layers() -> tuple[int, int, int]:
    """Proves that they load, and returns the version of Vulkan that they know."""
    vk = load_vulkan()
    # Older loaders list every copy of a layer, and use the first.
    listed = vk.vkEnumerateInstanceLayerProperties()
    version = next((each.specVersion for each in listed if each.layerName == _VALIDATION_LAYER), 0)
    if not version:
        raise DeviceError(f"The loader does not list {_VALIDATION_LAYER}.")
    info = vk.VkInstanceCreateInfo(ppEnabledLayerNames=[_VALIDATION_LAYER])
    try:
        with suppress(vk.VkErrorIncompatibleDriver):  # No driver is no fault of theirs.
            vk.vkDestroyInstance(vk.vkCreateInstance(info, None), None)
    except vk.VkError:
        raise DeviceError(
            f"{_VALIDATION_LAYER} is listed, but does not load. VK_LOADER_DEBUG=error shows why."
        ) from None
    return vk.VK_VERSION_MAJOR(version), vk.VK_VERSION_MINOR(version), vk.VK_VERSION_PATCH(version)


def _open_loader() -> None:
    ours = toolchain_dir() / "lib" / _LOADER_NAME
    with suppress(OSError):
        systems = ctypes.CDLL(_LOADER_NAME)
        if _is_extensible(systems) or not ours.exists():
            return
        ctypes.CDLL(None).dlclose(ctypes.c_void_p(systems._handle))
    try:
        ctypes.CDLL(str(ours))
    except OSError as error:
        problem = f"cannot be loaded: {error}" if ours.exists() else "is missing"
        advice = install_advice(Part.LOADER, Part.DRIVER)
        raise DeviceError(f"The Vulkan loader ({_LOADER_NAME}) {problem}. {advice}") from None


def _keep_forked_children_from_exit_handlers() -> None:
    """In a child, NVIDIA's shut down the parent's device, which then hangs or gives zeros.

    So once Python has finished, the child leaves through `_exit`: the newest handler runs first.
    """
    if hasattr(os, "register_at_fork") and hasattr(libc := ctypes.CDLL(None), "on_exit"):
        os.register_at_fork(after_in_child=functools.partial(libc.on_exit, libc._exit, None))


def _is_extensible(loader: ctypes.CDLL) -> bool:
    version = ctypes.c_uint32()
    with suppress(AttributeError):  # Vulkan 1.0 lacks the function.
        loader.vkEnumerateInstanceVersion(ctypes.byref(version))
    return version.value >= _FIRST_EXTENSIBLE_VERSION


def _add_toolchain_drivers() -> None:
    if not any(os.environ.get(variable) for variable in _DRIVER_OVERRIDES):
        # The toolchain's loader also finds them by itself, and spots the repeat by its real path.
        for manifest in sorted(toolchain_dir().resolve().glob("share/vulkan/icd.d/*.json")):
            _extend_path_list("VK_ADD_DRIVER_FILES", manifest)


def _add_toolchain_layers() -> None:
    """Their manifests name a bare library, which only the toolchain's own loader could find."""
    for manifest in toolchain_dir().glob("share/vulkan/explicit_layer.d/*.json"):
        located = cache_dir() / "layers" / manifest.name
        # Layers are optional, so neither a damaged one nor a read-only cache stops a program.
        with suppress(OSError, ValueError, KeyError):
            content = _with_library_located(manifest)
            if not located.exists() or located.read_bytes() != content:
                write_atomically(located, content)
            _extend_path_list("VK_ADD_LAYER_PATH", located.parent)


def _with_library_located(manifest: Path) -> bytes:
    described = json.loads(manifest.read_bytes())
    layer = described["layer"]
    layer["library_path"] = str(toolchain_dir() / "lib" / layer["library_path"])
    return json.dumps(described, ensure_ascii=False).encode()


def _extend_path_list(variable: str, path: Path) -> None:
    listed = [entry for entry in os.environ.get(variable, "").split(os.pathsep) if entry]
    if str(path) not in listed:  # A child process inherits the list.
        os.environ[variable] = os.pathsep.join([*listed, str(path)])
