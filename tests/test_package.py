"""`import gpurt`, and the names that it gives."""

import pickle
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import gpurt
from tests.runtime.support import run_python
from tests.support import unavailable

OPEN_A_DEVICE = """
    import gpurt
    gpurt.Kernel, gpurt.nn.relu, gpurt.compile(gpurt.nn.relu)
    for attempt in (gpurt.device, lambda: gpurt.ones(3)):
        try:
            attempt()
        except gpurt.DeviceError as error:
            print(str(error).splitlines()[0])
"""


@pytest.mark.parametrize("driver", ["vulkan", "kompute"])
def test_without_a_loader_only_opening_a_device_fails(driver):
    hide = "from gpurt._drivers import loader; loader._LOADER_NAME = 'libabsent.so'"
    first, second = run_python(hide, OPEN_A_DEVICE, GPURT_DRIVER=driver).stdout.splitlines()
    assert first == second
    assert "loader (libabsent.so) is missing" in first
    assert "gpurt setup" in first


def test_without_a_driver_opening_a_device_says_so(vulkan_device, tmp_path):
    absent = dict.fromkeys(["VK_DRIVER_FILES", "VK_ICD_FILENAMES"], tmp_path / "absent.json")
    assert run_python(OPEN_A_DEVICE, **absent).stdout.count("found no driver") == 2


@pytest.mark.parametrize(
    "script",
    [
        "from gpurt import *; asarray, nn.conv2d, Kernel, ShapeError, float16",
        "import gpurt; gpurt.nn.conv2d",
        "import gpurt.nn; gpurt.nn.conv2d, gpurt.asarray",
        "from gpurt.nn import conv2d; from gpurt import compile; assert callable(compile)",
        "import gpurt; assert {'asarray', 'nn', 'Tensor'} <= set(dir(gpurt))",
        "import gpurt; assert not hasattr(gpurt, 'sys') and not hasattr(gpurt, '_absent')",
        f"import pickle; assert pickle.loads({pickle.dumps(gpurt.ShapeError('a'))}).args == ('a',)",
    ],
)
def test_names_are_there_however_they_are_first_reached(script):
    check = "import sys; assert not {'vulkan', 'kp'} & set(sys.modules)"
    assert not run_python(script, check).stderr


def test_dir_shows_no_public_name_outside_all():
    assert {name for name in dir(gpurt) if not name.startswith("_")} - {"onnx"} == {*gpurt.__all__}


@pytest.mark.parametrize("package", [gpurt.fft, gpurt.layouts, gpurt.nn], ids=lambda p: p.__name__)
def test_a_package_shows_only_what_it_defines(package):
    for name in dir(package):
        assert name[0] == "_" or getattr(package, name).__module__.startswith(package.__name__)


@pytest.mark.parametrize("name", [name for name in gpurt.__all__ if name.endswith("Error")])
def test_errors_survive_pickling_under_their_public_name(name):
    error = pickle.loads(pickle.dumps(getattr(gpurt, name)("why")))
    assert isinstance(error, gpurt.Error)
    assert (type(error).__module__, type(error).__name__, str(error)) == ("gpurt", name, "why")


@pytest.mark.slow
def test_mypy_sees_the_names_and_their_types():
    if not find_spec("mypy"):
        unavailable("mypy is not installed")
    program = f"""
import gpurt
from gpurt import {", ".join(gpurt.__all__)}
reveal_type(gpurt.compile(gpurt.nn.relu)(gpurt.ones(3)))
gpurt.absent
"""
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "mypy",
            "--config-file=",
            "--strict",
            "--follow-imports=silent",
            "-c",
            program,
        ],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    revealed, missing, _ = done.stdout.splitlines()
    assert revealed.endswith('Tensor"')
    assert 'has no attribute "absent"' in missing
