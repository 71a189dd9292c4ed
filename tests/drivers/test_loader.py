"""A process opens one loader for good, so most of these run in a new one."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from gpurt._drivers import packages
from gpurt._drivers.loader import no_driver_error
from gpurt._drivers.packages import Part
from tests import validation
from tests.support import unavailable

SHOW_ENVIRONMENT = """
    import json, os
    from gpurt._drivers.loader import load_vulkan
    load_vulkan()
    print(json.dumps(dict(os.environ)))
"""
LIST_ADAPTERS = """
    from gpurt._drivers.vulkan.adapters import list_adapters
    print(len(list_adapters()))
"""


def run_python(code, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("VK_")}
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=inherited | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=120,
    )


def write_loader(folder, version):
    """A library that only tells its version."""
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and a C compiler")
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        ["cc", "-xc", "-", "-shared", "-Wl,-soname,libvulkan.so.1", "-o", "libvulkan.so.1"],
        input=f"int vkEnumerateInstanceVersion(unsigned *v) {{ *v = {version}; return 0; }}",
        cwd=folder,
        text=True,
        check=True,
    )


def vulkan_1_3(patch):
    return 1 << 22 | 3 << 12 | patch


@pytest.fixture
def cache(tmp_path):
    """A cache folder whose toolchain has a loader, a driver's manifest and a layer's."""
    cache = tmp_path.resolve() / "caché dir"
    write_loader(cache / "toolchain/lib", vulkan_1_3(300))
    manifests = {"icd.d/cpu.json": "ICD", "explicit_layer.d/checks.json": "layer"}
    for name, kind in manifests.items():
        path = cache / "toolchain/share/vulkan" / name
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps({kind: {"library_path": "libbare.so"}}))
    return cache


@pytest.fixture
def load_with(cache):
    """Loads Vulkan with that cache, and returns the environment that it leaves."""
    # The real package would look for functions that the stand-in loader lacks.
    code = "\n    import sys; sys.modules['vulkan'] = object()" + SHOW_ENVIRONMENT
    return lambda **variables: json.loads(
        run_python(code, GPURT_CACHE_DIR=cache, **variables).stdout
    )


@pytest.mark.parametrize(("systems", "chosen"), [(239, 239), (204, 300)])
def test_the_systems_loader_comes_first_unless_it_is_too_old(cache, tmp_path, systems, chosen):
    write_loader(tmp_path / "system", vulkan_1_3(systems))
    code = """
        import ctypes, sys
        sys.modules["vulkan"] = object()
        from gpurt._drivers.loader import load_vulkan
        load_vulkan()
        version = ctypes.c_uint32()
        ctypes.CDLL("libvulkan.so.1").vkEnumerateInstanceVersion(ctypes.byref(version))
        print(version.value)
    """
    done = run_python(code, GPURT_CACHE_DIR=cache, LD_LIBRARY_PATH=tmp_path / "system")
    assert int(done.stdout) == vulkan_1_3(chosen)


def test_the_toolchains_driver_is_added_once_after_the_users(cache, load_with):
    want = os.pathsep.join(["mine.json", str(cache / "toolchain/share/vulkan/icd.d/cpu.json")])
    parent = load_with(VK_ADD_DRIVER_FILES="mine.json")
    child = load_with(VK_ADD_DRIVER_FILES=parent["VK_ADD_DRIVER_FILES"])
    assert parent["VK_ADD_DRIVER_FILES"] == child["VK_ADD_DRIVER_FILES"] == want
    assert not {"VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_LAYER_PATH"} & parent.keys()


@pytest.mark.parametrize("variable", ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"])
def test_a_users_own_list_of_drivers_is_left_alone(load_with, variable):
    left = load_with(**{variable: "mine.json"})
    assert left[variable] == "mine.json"
    assert "VK_ADD_DRIVER_FILES" not in left


def test_a_layer_is_given_its_full_path_and_a_damaged_one_is_passed_over(cache, load_with):
    (cache / "toolchain/share/vulkan/explicit_layer.d/damaged.json").write_text("{")
    manifest = Path(load_with()["VK_ADD_LAYER_PATH"])
    library = json.loads(manifest.read_bytes())["layer"]["library_path"]
    assert library == str(cache / "toolchain/lib/libbare.so")


@pytest.mark.parametrize("first", ["sys", "numpy", "PIL.Image"])
def test_a_device_and_the_layers_load_whatever_was_imported_first(first):
    if not validation.is_installed():
        unavailable("the validation layers are not installed")
    code = f"""
    import {first}
    from gpurt._drivers.loader import load_validation_layers
    load_validation_layers()
    """
    done = run_python(code + LIST_ADAPTERS)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) >= 1


def test_with_no_loader_import_works_and_loading_says_what_to_install(tmp_path):
    code = """
        import gpurt
        from gpurt._drivers import loader
        loader._LOADER_NAME = "libabsent.so"
        loader.load_vulkan()
    """
    message = run_python(code, GPURT_CACHE_DIR=tmp_path).stderr.splitlines()[-1]
    assert message.startswith("gpurt.DeviceError: The Vulkan loader (libabsent.so) is missing.")
    assert message.endswith(packages.install_advice(Part.LOADER, Part.DRIVER))


def test_with_every_driver_hidden_the_error_names_the_variable(tmp_path):
    absent = tmp_path / "absent.json"
    message = run_python(LIST_ADAPTERS, VK_ICD_FILENAMES=absent).stderr.splitlines()[-1]
    assert f"VK_ICD_FILENAMES={absent} hides every other driver" in message


@pytest.mark.parametrize(
    ("system", "advice"),
    [
        ({"ID": "debian"}, "`sudo apt-get install mesa-vulkan-drivers`."),
        ({"ID": "pop", "ID_LIKE": "ubuntu debian"}, "`sudo apt-get install mesa-vulkan-drivers`."),
        ({"ID": "rocky", "ID_LIKE": "rhel fedora"}, "`sudo dnf install mesa-vulkan-drivers`."),
        ({"ID": "arch"}, "`sudo pacman -S --needed vulkan-swrast`."),
        ({"ID": "unheard-of"}, "Run `gpurt setup`."),
        ("darwin", "`brew install molten-vk`."),
        ("win32", "`winget install KhronosGroup.VulkanSDK`."),
    ],
)
def test_with_no_driver_the_error_has_this_systems_command(monkeypatch, system, advice):
    def os_release():
        if isinstance(system, str):
            raise FileNotFoundError
        return system

    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", {})
        patch.setattr(packages.platform, "freedesktop_os_release", os_release)
        patch.setattr(sys, "platform", system if isinstance(system, str) else "linux")
        message = str(no_driver_error())
    assert "found no driver" in message
    assert message.endswith(advice)
