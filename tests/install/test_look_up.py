"""Where the loader and the compiler are found on each system. The systems are pretended."""

import json
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.runtime.support import run_python

AS_ON_ANOTHER_SYSTEM = """
    import ctypes, json, os, sys
    import cffi, platformdirs, subprocess, uuid  # They choose their ways as they are imported.
    sys.platform, sys.prefix = os.environ["SYSTEM"], "/python"
"""
LOOK_UP = """
    files = json.loads(os.environ["FILES"])  # Each with whether it loads.
    os.path.isfile = lambda path: str(path) in files

    class Library:
        def __init__(self, name):
            if not files.get(name):
                raise OSError("wrong architecture")

    ctypes.CDLL = Library
    from gpurt._compiler import installed, shipped
    from gpurt._core.errors import DeviceError
    from gpurt._drivers import loader
    shipped.LIBRARIES = shipped.Path("/wheel")
    print(json.dumps([str(found.path) for found in installed.candidates()]))
    try:
        print(loader._open_loader())
    except DeviceError as error:
        print(error)
"""
SILICON, INTEL, OURS = "/opt/homebrew", "/usr/local", "/cache/toolchain"


def look_up(system, files, broken=()):
    variables = dict.fromkeys(["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "HOMEBREW_PREFIX"], "")
    variables |= {"PATH": "/path", "VULKAN_SDK": "/sdk", "GPURT_CACHE_DIR": "/cache"}
    listed = json.dumps(dict.fromkeys(files, True) | dict.fromkeys(broken, False))
    done = run_python(AS_ON_ANOTHER_SYSTEM, LOOK_UP, SYSTEM=system, FILES=listed, **variables)
    compilers, _, loader = done.stdout.partition("\n")
    return json.loads(compilers), loader.strip()


BEST_FIRST = {
    "linux": [
        "/wheel/libshaderc.so.1",
        f"{OURS}/lib/libshaderc.so.1",
        f"{OURS}/bin/glslc",
        "/sdk/lib/libshaderc_shared.so",
        "/usr/lib64/libshaderc_shared.so.1",
        "/path/glslc",
        "/sdk/bin/glslc",
    ],
    "darwin": [
        "/sdk/lib/libshaderc_shared.1.dylib",
        "/python/lib/libshaderc.1.dylib",
        f"{SILICON}/lib/libshaderc_shared.1.dylib",
        f"{INTEL}/lib/libshaderc_shared.dylib",
        "/path/glslc",
    ],
    "win32": [
        "/path/shaderc_shared.dll",
        "/sdk/Bin/shaderc_shared.dll",
        "/python/Library/bin/shaderc.dll",
        "/sdk/Bin/glslc.exe",
    ],
}


@pytest.mark.parametrize("system", BEST_FIRST)
def test_every_compiler_is_found_best_first(system):
    assert look_up(system, sorted(BEST_FIRST[system]))[0] == BEST_FIRST[system]


@pytest.mark.parametrize(
    ("system", "chosen", "others"),
    [
        ("linux", "libvulkan.so.1", ["/sdk/lib/libvulkan.so.1"]),
        ("linux", f"{OURS}/lib/libvulkan.so.1", ["/python/lib/libvulkan.so.1"]),
        ("linux", "/sdk/lib/libvulkan.so.1", []),
        ("darwin", "/sdk/lib/libvulkan.dylib", [f"{SILICON}/lib/libvulkan.dylib"]),
        ("darwin", f"{SILICON}/lib/libvulkan.dylib", ["/sdk/lib/libMoltenVK.dylib"]),
        ("darwin", f"{SILICON}/lib/libMoltenVK.dylib", [f"{OURS}/lib/libvulkan.dylib"]),
        ("darwin", f"{OURS}/lib/libvulkan.dylib", []),
        ("win32", "vulkan-1.dll", ["/sdk/Bin/vulkan-1.dll"]),
        ("win32", "/sdk/Bin/vulkan-1.dll", []),
    ],
)
def test_the_best_loader_is_opened(system, chosen, others):
    assert look_up(system, [*others, chosen])[1] == chosen


def test_a_loader_for_another_processor_is_passed_over_or_named():
    silicon, intel = (f"{prefix}/lib/libvulkan.dylib" for prefix in (SILICON, INTEL))
    assert look_up("darwin", [intel], broken=[silicon])[1] == intel
    advice, fault = look_up("darwin", [], broken=[silicon])[1].splitlines()
    assert "Run `gpurt setup`" in advice
    assert fault == f"  {silicon} cannot be loaded: wrong architecture"


def test_on_macos_the_package_calls_the_library_that_was_found(tmp_path):
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and a C compiler")
    package = Path(find_spec("vulkan").origin).with_name("_vulkan.py").read_text("utf-8")
    functions = (
        f"int {name}() {{ return 77; }}" for name in {*re.findall(r"lib\.(vk\w+)", package)}
    )
    command = ["cc", "-xc", "-", "-shared", "-o", tmp_path / "libMoltenVK.dylib"]
    subprocess.run(command, input="\n".join(functions), text=True, check=True)
    call = """
        from gpurt._drivers.loader import load_vulkan
        vk = load_vulkan()
        print(vk.lib.vkDeviceWaitIdle(vk.ffi.NULL), type(vk.ffi).__name__)
    """
    done = run_python(AS_ON_ANOTHER_SYSTEM, call, SYSTEM="darwin", DYLD_LIBRARY_PATH=tmp_path)
    assert done.stdout == "77 FFI\n"
