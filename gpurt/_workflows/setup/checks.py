"""Checks that really load each part. `probe` runs one as a program: `python -m ... NAME`.

A check raises if its part does not work, and returns whether it is recent enough for every kernel.
"""

import shutil
import sys

import numpy  # noqa: F401  As in any real program, it brings the system's libstdc++ in first.

from gpurt._compiler.backend import find_compiler, knows_capability
from gpurt._core.errors import DeviceError, Error
from gpurt._core.files import toolchain_dir
from gpurt._drivers.loader import load_validation_layers, load_vulkan
from gpurt._drivers.registry import adapters, open_driver
from gpurt._workflows.setup.commands import run
from gpurt._workflows.setup.probe import OUTDATED_STATUS

_FIRST_VULKAN_WITH_MATRICES = (1, 3, 255)


def loader() -> bool:
    load_vulkan()
    return True


def driver() -> bool:
    devices = [adapter.capabilities for adapter in adapters("vulkan")]
    return any(caps.kind != "cpu" or caps.matrix_shapes for caps in devices)


def compiler() -> bool:
    find_compiler()
    return knows_capability("CooperativeMatrixKHR")


def layers() -> bool:
    return load_validation_layers() >= _FIRST_VULKAN_WITH_MATRICES


def spirv_tools() -> bool:
    program = shutil.which("spirv-val", path=toolchain_dir() / "bin") or shutil.which("spirv-val")
    if not program:
        raise DeviceError("spirv-val is neither in the toolchain nor on PATH.")
    run(program, "--version")
    return True


def kompute() -> bool:
    open_driver("kompute", adapters("kompute")[0]).close()
    return True


if __name__ == "__main__":
    try:
        sys.exit(0 if globals()[sys.argv[1]]() else OUTDATED_STATUS)
    except Error as error:
        print(error)
        sys.exit(1)
