"""Reads a GPU's power from its own sensors, through Linux's hwmon or NVIDIA's NVML."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import fmean
from time import perf_counter, sleep

from gpurt._core.capabilities import Adapter

_PCI_DEVICES = Path("/sys/bus/pci/devices")
# In seconds. Sensors are updated every 20 to 100 ms, so a window spans a few updates.
_WINDOW = 0.25
_POLL = 0.002
_PATIENCE = 2.0  # For a counter that stands still.
_SETTLING = 0.3  # For a power reading, which trails the load.

Sensor = Callable[[], float]  # Watches for a window, and gives the mean watts in it.


class SensorError(Exception):
    """Why there are no power figures."""


def find_sensor(adapter: Adapter) -> Sensor:
    if adapter.capabilities.kind == "cpu":
        raise SensorError("the device is a CPU")
    try:
        return _hwmon_sensor(adapter) or _nvml_sensor(adapter)
    except SensorError as error:
        raise SensorError(
            f"hwmon has no sensor for the device that can be read, and {error}"
        ) from None


def _hwmon_sensor(adapter: Adapter) -> Sensor | None:
    if adapter.pci_address is None:
        return None
    kinds = {"energy1_input": _by_energy, "power1_input": _by_power, "power1_average": _by_power}
    for name, watch in kinds.items():
        for path in sorted(_PCI_DEVICES.glob(f"{adapter.pci_address}/hwmon/hwmon*/{name}")):
            with suppress(OSError, ValueError):  # Drivers also list what they cannot read.
                _read_millionths(path)
                return partial(watch, partial(_read_millionths, path))
    return None


def _read_millionths(path: Path) -> float:
    return int(path.read_text()) / 1e6


def _nvml_sensor(adapter: Adapter) -> Sensor:
    try:
        import pynvml
    except ImportError:
        raise SensorError("NVML, for NVIDIA's GPUs, needs `pip install 'gpurt[power]'`") from None
    try:
        pynvml.nvmlInit()
        # Never by index, as NVML and Vulkan list devices in different orders.
        try:
            handle = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{adapter.uuid}")
        except pynvml.NVMLError:
            if adapter.pci_address is None:
                raise
            handle = pynvml.nvmlDeviceGetHandleByPciBusId(adapter.pci_address)
        with suppress(pynvml.NVMLError):  # GPUs before Volta count no energy.
            pynvml.nvmlDeviceGetTotalEnergyConsumption(handle)
            return partial(
                _by_energy, lambda: pynvml.nvmlDeviceGetTotalEnergyConsumption(handle) / 1e3
            )
        pynvml.nvmlDeviceGetPowerUsage(handle)
        return partial(_by_power, lambda: pynvml.nvmlDeviceGetPowerUsage(handle) / 1e3)
    except pynvml.NVMLError as error:
        raise SensorError(f"NVML says: {error}") from None


def _by_energy(joules: Callable[[], float]) -> float:
    """The window runs from one of the counter's ticks to another, as it is stale between them."""
    start, first = _next_tick(joules)
    sleep(_WINDOW)
    end, last = _next_tick(joules)
    return _positive((last - first) / (end - start))


def _next_tick(joules: Callable[[], float]) -> tuple[float, float]:
    stale, deadline = joules(), perf_counter() + _PATIENCE
    while (fresh := joules()) == stale:
        if perf_counter() > deadline:
            raise SensorError(f"its energy counter stood still for {_PATIENCE:g} s")
        sleep(_POLL)
    return perf_counter(), fresh


def _by_power(watts: Callable[[], float]) -> float:
    sleep(_SETTLING)
    readings, end = [watts()], perf_counter() + _WINDOW
    while perf_counter() < end:
        sleep(_POLL)
        readings.append(watts())
    return _positive(fmean(readings))


def _positive(watts: float) -> float:
    if watts <= 0:
        raise SensorError(f"it gave {watts:g} W")
    return watts
