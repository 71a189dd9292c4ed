"""`pytest --profile NAME` runs the tests on a device that differs from the one at hand."""

import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

import gpurt
from gpurt._core.files import cache_dir
from gpurt._drivers.packages import DEBIAN, Part

SUBGROUP_SIZES = {f"subgroup{size}": size for size in (4, 8, 16)}
_APPLIED = "GPURT_TEST_PROFILE"  # Tells this process, and its workers, not to start again.
# What Mesa 26.2 gets wrong at 512 bits, on a processor with 256, and the tests that meet it.
_FAULTS_AT_16 = {
    "rounds ties away from zero in GLSL's roundEven": (
        r"\[ROUND-|round_to_decimals|rules_at_ties|QUANTIZE_(TIES|SUMS)"
        r"|test_conversions.py::test_(ties_to_even|a_quotient|any_float)"
    ),
    "aborts as it compiles some 64-bit integer kernels": r"test_scanning|(scan|ramp)\w*INT64",
}


def pytest_addoption(parser):
    parser.addoption(
        "--profile",
        choices=("minimum", "debian", *SUBGROUP_SIZES),
        help="Vulkan's guaranteed minimums, Debian 12's packages, or a subgroup size of lavapipe",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    """Starts again in the profile's environment: the dynamic linker reads its part only once."""
    profile = config.getoption("profile")
    if profile not in (None, "minimum", os.environ.get(_APPLIED)):
        added = _on_debian() if profile == "debian" else _in_subgroups(SUBGROUP_SIZES[profile])
        os.execve(sys.executable, sys.orig_argv, os.environ | added | {_APPLIED: profile})


def pytest_configure(config):
    config.addinivalue_line("markers", "profile(*names): is collected under these profiles only")
    if config.getoption("profile") == "minimum":
        from tests.minimum_device import clamp  # It opens the loader.

        clamp(pytest.MonkeyPatch())  # Never undone, since devices close at exit.


def pytest_collection_modifyitems(config, items):
    def applies(item):
        mark = item.get_closest_marker("profile")
        return mark is None or config.getoption("profile") in mark.args

    items[:] = filter(applies, items)
    if config.getoption("profile") == "subgroup16":
        for fault, pattern in _FAULTS_AT_16.items():
            for item in (item for item in items if re.search(pattern, item.nodeid)):
                item.add_marker(pytest.mark.skip(f"at this vector width, lavapipe {fault}"))


@pytest.fixture(scope="session", autouse=True)
def profile(request, validation_log):
    """The profile's name, or None. Every test skips if the device cannot be made to fit it."""
    name = request.config.getoption("profile")
    if name == "debian" and not _is_debian_12():
        pytest.skip("Debian 12's packages run only on Debian 12")
    if name in SUBGROUP_SIZES:
        size = gpurt.device(driver="vulkan").capabilities.subgroup_size
        if size != SUBGROUP_SIZES[name]:
            pytest.skip(f"this lavapipe keeps subgroups of {size} on this processor")
    return name


def _in_subgroups(size):
    (cache := cache_dir() / f"subgroup{size}").mkdir(parents=True, exist_ok=True)
    return {
        "GPURT_DEVICE": "llvmpipe",
        "LP_NATIVE_VECTOR_WIDTH": str(32 * size),
        # Mesa would take the code for images that it cached at another width, and crash.
        "MESA_SHADER_CACHE_DIR": str(cache),
    }


def _is_debian_12():
    release = platform.freedesktop_os_release() if shutil.which("apt-get") else {}
    return release.get("VERSION_CODENAME") == "bookworm"


def _on_debian():
    """Its loader, lavapipe and compiler, with a cache folder that holds no newer toolchain."""
    if not _is_debian_12():
        return {}
    home = cache_dir() / "debian"
    root = home / "root"
    if not root.exists():
        _unpack(DEBIAN.packages([Part.LOADER, Part.DRIVER, Part.COMPILER]), root)
    libraries = root / "usr/lib" / sysconfig.get_config_var("MULTIARCH")
    return {
        "GPURT_CACHE_DIR": str(home),
        "LD_LIBRARY_PATH": str(libraries),
        "PATH": f"{root / 'usr/bin'}{os.pathsep}{os.environ['PATH']}",
        "VK_ICD_FILENAMES": str(root / "lavapipe.json"),
    }


def _unpack(packages, root):
    """With those of their dependencies that the system lacks. It installs nothing."""
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        lists, archives, unpacked = (Path(scratch, name) for name in ("lists", "archives", "root"))
        for folder in (lists, archives):
            (folder / "partial").mkdir(parents=True)
        options = (f"Dir::State::Lists={lists}", f"Dir::Cache={scratch}", "Debug::NoLocking=1")
        apt_get = ["apt-get", "-qq", *(f"-o{option}" for option in options)]
        fetch = ["install", "--download-only", "--reinstall", "--no-install-recommends"]
        subprocess.run([*apt_get, "update"], check=True)
        subprocess.run([*apt_get, *fetch, *packages], check=True)
        for archive in archives.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", archive, unpacked], check=True)
        # The package's own manifest names the library where it would be installed.
        (manifest,) = unpacked.glob("usr/share/vulkan/icd.d/lvp_icd.*.json")
        (unpacked / "lavapipe.json").write_text(manifest.read_text().replace("/usr", f"{root}/usr"))
        unpacked.rename(root)
