import time
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import gpurt
from gpurt._core.capabilities import Adapter
from gpurt._runtime import selection
from tests.runtime.support import capabilities, run_python

NAMES = {"cpu": "llvmpipe 19", "integrated": "Intel Iris 630", "discrete": "GeForce RTX 4090"}
ALL = tuple(NAMES)


class PaperContext(SimpleNamespace):
    __hash__ = object.__hash__

    def __init__(self, adapter, driver_name):
        super().__init__(adapter=adapter, driver_name=driver_name)


def listing(kinds):
    return [Adapter(at, NAMES[x], "1.0", capabilities(kind=x)) for at, x in enumerate(kinds)]


@pytest.fixture
def machine(monkeypatch):
    """Starts afresh with devices of the given kinds."""

    def fit(*kinds):
        monkeypatch.setattr(selection.registry, "adapters", lambda driver: listing(kinds))

    for variable in ("GPURT_DEVICE", "GPURT_DRIVER"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(selection, "Context", PaperContext)
    monkeypatch.setattr(selection, "_opened", {})
    monkeypatch.setattr(selection, "_by_request", {})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield fit


@pytest.mark.parametrize(
    ("kinds", "index"),
    [(ALL, 2), (ALL[::-1], 0), (("cpu", "integrated"), 1), (("cpu", "discrete", "discrete"), 1)],
)
def test_the_default_is_the_best_kind(machine, kinds, index):
    machine(*kinds)
    assert gpurt.device().index == index


def test_a_cpu_alone_gives_one_warning_at_the_users_line(machine):
    machine("cpu")
    with pytest.warns(RuntimeWarning, match="CPU.*llvmpipe 19.*GPURT_DEVICE=0") as caught:
        devices = [gpurt.device(), gpurt.device(), gpurt.device(driver="kompute")]
    assert [warning.filename for warning in caught] == [__file__]
    assert [device.driver for device in devices] == ["vulkan", "vulkan", "kompute"]


def test_a_new_process_takes_the_best_device_and_is_told_of_a_cpu():
    script = """
        import warnings
        import gpurt
        from gpurt._runtime import selection
        from tests.runtime.test_selection import PaperContext, listing

        warnings.simplefilter("always")
        selection.Context, selection.registry.adapters = PaperContext, lambda _: listing(KINDS)
        print(gpurt.device().name, [gpurt.device(at).index for at in range(len(KINDS))])
    """
    several, alone = (run_python(f"KINDS = {x}", script, GPURT_DEVICE="") for x in (ALL, ALL[:1]))
    assert (several.stdout, several.stderr) == ("GeForce RTX 4090 [0, 1, 2]\n", "")
    assert alone.stdout == "llvmpipe 19 [0]\n"
    assert "runs on the CPU" in alone.stderr


def test_opening_ahead_leaves_warnings_and_errors_to_the_caller(machine):
    machine("cpu")
    for which in (None, "radeon", 1.5):
        with selection.opening_ahead(which):
            deadline = time.monotonic() + 60
            while not selection._opened and time.monotonic() < deadline:
                time.sleep(0.001)
    (context,) = selection._opened.values()
    with pytest.warns(RuntimeWarning, match="CPU") as caught:
        assert gpurt.device()._context is context
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("which", "index"),
    [(0, 0), (np.int64(1), 1), ("1", 1), ("LLVM", 0), ("iris", 1), ("630", 1), ("4090", 2)],
)
def test_every_device_can_be_chosen_without_a_warning(machine, monkeypatch, which, index):
    machine(*ALL)
    chosen = gpurt.device(which)
    monkeypatch.setenv("GPURT_DEVICE", f" {which} ")
    assert chosen.index == index
    assert gpurt.device() is gpurt.device(chosen) is chosen
    assert gpurt.device(2).index == 2


@pytest.mark.parametrize("which", [3, -1, "19", "radeon"])
def test_an_unknown_device_lists_the_known(machine, which):
    machine(*ALL)
    with pytest.raises(gpurt.DeviceError, match=f"{which!r}.*GPURT_DEVICE.*0: llvm.*2: GeForce"):
        gpurt.device(which)


@pytest.mark.parametrize("which", [True, 1.0, [1]])
def test_a_device_is_an_index_or_a_name(machine, which):
    machine(*ALL)
    gpurt.device(1)
    with pytest.raises(gpurt.ArgumentError, match="by index or by name"):
        gpurt.device(which)


def test_an_unknown_driver_lists_the_known(monkeypatch):
    with pytest.raises(gpurt.ArgumentError, match=r"no driver '5'"):
        gpurt.device(driver=5)
    monkeypatch.setenv("GPURT_DRIVER", "cuda")
    with pytest.raises(gpurt.ArgumentError, match=r"'cuda'.*GPURT_DRIVER.*'vulkan' or 'kompute'"):
        gpurt.ones(3)
