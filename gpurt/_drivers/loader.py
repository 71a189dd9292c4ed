"""Finding the Vulkan loader, and showing it what `gpurt setup` installed."""

import ctypes
import functools
import json
import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

from gpurt._core import prefixes
from gpurt._core.errors import DeviceError
from gpurt._core.files import cache_dir, toolchain_dir, write_atomically
from gpurt._drivers.packages import Part, install_advice

_LOADER_NAME = {"win32": "vulkan-1.dll", "darwin": "libvulkan.dylib"}.get(
    sys.platform, "libvulkan.so.1"
)
_MOLTENVK_NAME = "libMoltenVK.dylib"  # A driver that also works with no loader.
# Older loaders, such as Ubuntu 22.04's, ignore VK_ADD_DRIVER_FILES and VK_ADD_LAYER_PATH.
_FIRST_EXTENSIBLE_VERSION = 1 << 22 | 3 << 12 | 207
_VALIDATION_LAYER = "VK_LAYER_KHRONOS_validation"
_DRIVER_OVERRIDES = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")


@functools.cache
def load_vulkan() -> Any:
    """The `vulkan` package, bound to the best loader that is installed."""
    opened = _open_loader()
    _add_toolchain_drivers()
    _add_toolchain_layers()
    _keep_forked_children_from_exit_handlers()
    # The package, and Kompute after it, ask for the loader by name. Linux and Windows then give
    # them the one now open, but macOS searches afresh, and not where Homebrew puts it.
    if sys.platform == "darwin":
        _import_package_onto(opened)
    import vulkan

    return vulkan


def no_driver_error() -> DeviceError:
    """For when the loader lists no device."""
    problem = "The Vulkan loader is installed, but it found no driver with a usable device."
    for variable in _DRIVER_OVERRIDES:
        if chosen := os.environ.get(variable):
            return DeviceError(
                f"{problem} {variable}={chosen} hides every other driver: correct or unset it. "
                "`gpurt setup` then installs a driver if there is none."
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


def _open_loader() -> str:
    """Returns the name or the path that opened it."""
    ours = prefixes.files_in(prefixes.library_dirs(toolchain_dir()), _LOADER_NAME)
    with suppress(OSError):
        systems = ctypes.CDLL(_LOADER_NAME)
        if _is_extensible(systems) or not ours or sys.platform == "win32":
            return _LOADER_NAME
        ctypes.CDLL(None).dlclose(ctypes.c_void_p(systems._handle))
    folders = prefixes.system_library_dirs()
    others = prefixes.files_in(folders, _LOADER_NAME)
    if sys.platform == "darwin":
        # The toolchain comes last, since its loader would see lavapipe but not the GPU.
        paths = [*others, *prefixes.files_in(folders, _MOLTENVK_NAME), *ours]
    else:
        paths = [*ours, *others]
    faults = []
    for path in map(str, paths):
        try:
            ctypes.CDLL(path)
        except OSError as error:
            faults.append(f"{path} cannot be loaded: {error}")
        else:
            return path
    advice = install_advice(Part.LOADER, Part.DRIVER)
    raise DeviceError(
        "\n  ".join([f"The Vulkan loader ({_LOADER_NAME}) is missing. {advice}", *faults])
    )


def _import_package_onto(library: str) -> None:
    """The package opens a fixed name as it is imported, through an `ffi` that cannot be patched."""
    if "vulkan" in sys.modules:
        return
    package: Any = find_spec("vulkan")
    spec: Any = PathFinder.find_spec("vulkan._vulkancache", package.submodule_search_locations)
    declarations: Any = module_from_spec(spec)
    spec.loader.exec_module(declarations)
    ffi = declarations.ffi

    class Redirected:
        def dlopen(self, _name: str) -> Any:
            return ffi.dlopen(library)

        def __getattr__(self, name: str) -> Any:
            return getattr(ffi, name)

    declarations.ffi = Redirected()
    sys.modules[spec.name] = declarations
    for name in ("vulkan", "vulkan._vulkan", spec.name):
        vars(import_module(name))["ffi"] = ffi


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
            if not located.is_file() or located.read_bytes() != content:
                write_atomically(located, content)
            _extend_path_list("VK_ADD_LAYER_PATH", located)


def _with_library_located(manifest: Path) -> bytes:
    described = json.loads(manifest.read_bytes())
    layer = described["layer"]
    layer["library_path"] = str(toolchain_dir() / "lib" / layer["library_path"])
    return json.dumps(described, ensure_ascii=False).encode()


def _extend_path_list(variable: str, path: Path) -> None:
    listed = [entry for entry in os.environ.get(variable, "").split(os.pathsep) if entry]
    if str(path) not in listed:  # A child process inherits the list.
        os.environ[variable] = os.pathsep.join([*listed, str(path)])
