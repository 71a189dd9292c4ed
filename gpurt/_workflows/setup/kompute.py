"""Building Kompute's Python package without the repositories that its own build would clone."""

import os
import shutil
import sys
import sysconfig
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from gpurt._core.files import cache_dir, write_atomically
from gpurt._drivers.packages import Part, install_command
from gpurt._workflows.setup import apt, conda
from gpurt._workflows.setup.commands import Report, SetupError, run

_RELEASE = "kp==0.9.0"
# With pybind11 2.10, Tensor.data() silently returns wrong values under NumPy 2.
_PYBIND11 = "pybind11>=2.12,<3"
_CMAKE = "cmake>=3.20,<4"
_CONDA_HEADERS = ("libvulkan-headers<1.4", "libvulkan-loader", "fmt=10")
_HEADERS = ("vulkan/vulkan.hpp", "fmt/format.h")

_OPTIONS = {
    "KOMPUTE_OPT_INSTALL": "OFF",
    "KOMPUTE_OPT_USE_BUILT_IN_VULKAN_HEADER": "OFF",
    "KOMPUTE_OPT_USE_BUILT_IN_FMT": "OFF",
    "KOMPUTE_OPT_USE_BUILT_IN_PYBIND11": "OFF",
    "KOMPUTE_OPT_DISABLE_VULKAN_VERSION_CHECK": "ON",
    # Otherwise Kompute turns the validation layers on wherever they are installed.
    "KOMPUTE_OPT_DISABLE_VK_DEBUG_LAYERS": "ON",
    "KOMPUTE_PYTHON_NUM_PARALLEL_THREADS": "2",
}
_CMAKE_SETTINGS = """\
# Kompute's setup.py loses the interpreter's path.
set(PYTHON_EXECUTABLE "$ENV{GPURT_PYTHON}" CACHE FILEPATH "")
# With no search path of its own, the module uses the loader that gpurt has opened.
set(CMAKE_SKIP_RPATH ON CACHE BOOL "")
set(fmt_DIR "${CMAKE_CURRENT_LIST_DIR}" CACHE PATH "")
"""
_HEADER_ONLY_FMT = """\
# Compiled in, so that the wheel needs no libfmt.
find_path(FMT_INCLUDE_DIR fmt/format.h REQUIRED)
add_library(fmt::fmt INTERFACE IMPORTED)
target_include_directories(fmt::fmt INTERFACE "${FMT_INCLUDE_DIR}")
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
"""


def kept_wheel() -> Path | None:
    return next(_wheel_dir().glob("kp-*.whl"), None)


def install_wheel(wheel: Path) -> None:
    # Its metadata asks for NumPy 1, which this build does not need.
    _pip("install", "--no-deps", "--no-index", "--force-reinstall", wheel)


def build_wheel(report: Report) -> Path:
    if not _has_cxx_tools():
        _install_from_system(Part.CXX_TOOLS, report)
    with tempfile.TemporaryDirectory(prefix="gpurt-kompute-") as folder:
        scratch = Path(folder)
        _provide_headers(scratch / "headers", report)
        report("Building Kompute, which takes a minute or two.")
        tools = [_PYBIND11] if shutil.which("cmake") else [_PYBIND11, _CMAKE]
        _pip("install", "--target", scratch / "tools", *tools)
        (scratch / "settings.cmake").write_text(_CMAKE_SETTINGS)
        (scratch / "fmtConfig.cmake").write_text(_HEADER_ONLY_FMT)
        # A wheel in pip's own cache may have been built another way.
        options = ("--no-deps", "--no-cache-dir", "--use-pep517", "--wheel-dir", scratch)
        _pip("wheel", *options, _RELEASE, env=_build_environment(scratch))
        (built,) = scratch.glob("kp-*.whl")
        wheel = _wheel_dir() / built.name
        write_atomically(wheel, built.read_bytes())
    return wheel


def _wheel_dir() -> Path:
    return cache_dir() / "kompute" / f"{sys.implementation.cache_tag}-{sysconfig.get_platform()}"


def _build_environment(scratch: Path) -> dict[str, str]:
    prefixes = [scratch / "tools/pybind11", scratch / "headers"]
    programs = [*os.get_exec_path(), scratch / "tools/cmake/data/bin"]
    return _OPTIONS | {
        "GPURT_PYTHON": sys.executable,
        "CMAKE_TOOLCHAIN_FILE": str(scratch / "settings.cmake"),
        "CMAKE_PREFIX_PATH": os.pathsep.join(map(str, prefixes)),
        "PATH": os.pathsep.join(map(str, programs)),
        # Kompute makes errors of warnings, and each new compiler brings more.
        "CXXFLAGS": f"{os.getenv('CXXFLAGS', '')} -w",
    }


def _has_cxx_tools() -> bool:
    has_python_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    return has_python_headers and all(map(shutil.which, (_cxx_compiler(), "make")))


def _cxx_compiler() -> str:
    return os.getenv("CXX") or "c++"


def _provide_headers(prefix: Path, report: Report) -> None:
    """conda-forge's come first: their versions are known to work, and the system is untouched."""
    for client in conda.find_clients():
        try:
            return conda.create_prefix(client, prefix, _CONDA_HEADERS)
        except SetupError as error:
            report(str(error))
            shutil.rmtree(prefix, ignore_errors=True)
    with suppress(SetupError):
        includes = (f"-include{header}" for header in _HEADERS)
        return run(_cxx_compiler(), "-xc++", "-M", *includes, os.devnull)
    return _install_from_system(Part.KOMPUTE_HEADERS, report)


def _install_from_system(part: Part, report: Report) -> None:
    if not apt.is_usable():
        command = install_command(part)
        advice = f"Run `{command}`" if command else "Install them"
        raise SetupError(f"The {part.value} are missing. {advice}, then try again.")
    report(f"Installing with apt: {part.value}.")
    apt.install([part])


def _pip(*arguments: str | Path, env: dict[str, str] | None = None) -> None:
    if not find_spec("pip"):
        raise SetupError(f"This environment has no pip. Run `{sys.executable} -m ensurepip`.")
    run(sys.executable, "-m", "pip", *arguments, env=env)
