"""Devices for tests. Whatever runs on the `vulkan` driver runs under the validation layers."""

import os
import signal
import sys
from collections import defaultdict

import numpy as np
import pytest

import gpurt
from gpurt._cli.app import main
from gpurt._drivers import registry
from gpurt._drivers.interface import Driver
from gpurt._ops.plan import Plan
from gpurt._ops.program import prepare
from tests import validation
from tests.support import run, unavailable

pytest_plugins = ["pytester", "tests.guards", "tests.profiles", "tests.sweeps"]
os.environ["GPURT_TUNING"] = "off"  # What a developer has tuned must not sway a test.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or onnxruntime reports to its makers.
# A background job ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def validation_log(tmp_path_factory):
    """Makes gpurt's Vulkan instance with the layers on. Kompute's, and subprocesses, go without."""
    log = tmp_path_factory.mktemp("validation") / "messages.txt"
    log.touch()
    try:
        with pytest.MonkeyPatch.context() as patch:
            if validation.is_installed():
                for name, value in validation.environment(log).items():
                    patch.setenv(name, value)
            registry.adapters("vulkan")
    except gpurt.DeviceError:
        pass  # The tests that need a device say so.
    with log.open() as messages:
        yield messages


@pytest.fixture(autouse=True)
def _no_validation_messages(validation_log):
    yield
    messages = validation_log.read()
    assert not messages, f"The validation layers said:\n{messages}"


def _as_default(driver, monkeypatch):
    monkeypatch.setenv("GPURT_DRIVER", driver)
    try:
        return gpurt.device()
    except gpurt.DeviceError as error:
        unavailable(f"the {driver} driver cannot open: {error}")


@pytest.fixture(params=registry.DRIVER_NAMES)
def device(request, monkeypatch):
    """The default device, once under each driver."""
    opened = _as_default(request.param, monkeypatch)
    yield opened
    opened.synchronize()


@pytest.fixture
def vulkan_device(monkeypatch):
    opened = _as_default("vulkan", monkeypatch)
    yield opened
    opened.synchronize()


@pytest.fixture(params=["eager", "compiled"])
def execute(request, device):
    """`run` on each driver: once eagerly, and once as the replay of a capture of other values."""
    return lambda *args, **options: run(*args, **options, compiled=request.param == "compiled")


@pytest.fixture
def fresh_programs():
    """For a test that changes how ops are lowered: no program is kept from before it, or after."""
    prepare.cache_clear()
    yield
    prepare.cache_clear()


@pytest.fixture
def dispatches(fresh_programs, monkeypatch):
    """The dispatches of every op that the test runs."""
    seen, dispatch = [], Plan.dispatch

    def noted(plan, *args, **kwargs):
        dispatch(plan, *args, **kwargs)
        seen.append(plan.dispatches[-1])

    monkeypatch.setattr(Plan, "dispatch", noted)
    return seen


@pytest.fixture
def require_algorithm(device):
    """Skips a family of kernels that the device lacks."""

    def require(algorithm):
        if algorithm == "cooperative" and not device.capabilities.matrix_shapes:
            pytest.skip(f"no CooperativeMatrixKHR here under the {device.driver} driver")

    return require


@pytest.fixture
def spy(monkeypatch):
    """`spy(device)` gives the arguments of each later call to its driver, by the method's name."""

    def watch(device):
        driver, calls = device._context.driver, defaultdict(list)

        def noting(name, method):
            def noted(*arguments, **options):
                calls[name].append(arguments)
                return method(*arguments, **options)

            return noted

        for name in Driver.__abstractmethods__:
            monkeypatch.setitem(vars(driver), name, noting(name, getattr(driver, name)))
        return calls

    return watch


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """Runs `gpurt` in this process, checks its exit status, and gives what it printed."""

    def command(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["gpurt", *map(str, arguments)])
        with pytest.raises(SystemExit) as exited:
            main()
        printed = capsys.readouterr()
        assert exited.value.code == status, printed
        return printed

    return command


@pytest.fixture
def rng():
    return np.random.default_rng(20261225)
