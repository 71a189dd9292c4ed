"""Power sensors, on a clock, an NVML and a sysfs that are all made up."""

import re
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from gpurt._core.capabilities import Adapter
from gpurt._workflows.validation import sensors
from gpurt._workflows.validation.sensors import SensorError, find_sensor
from tests.runtime.support import capabilities

UUID, ADDRESS = "1b0f6a3c-52d1-7e94-8c20-0123456789ab", "0000:3b:00.0"
GPU = Adapter(0, "A GPU", "1.0", capabilities(), UUID, ADDRESS)


class Clock:
    def __init__(self):
        self.now = 0.037
        self.on_change = lambda: None

    def sleep(self, seconds):
        self.now += seconds
        self.on_change()

    def joules(self, watts):
        """A counter that ticks every 100 ms."""
        return 5000 + watts * (self.now // 0.1) * 0.1


class Nvml:
    class NVMLError(Exception):
        pass

    def __init__(self, clock):
        self.names = {f"GPU-{UUID}", ADDRESS}
        self.nvmlInit = lambda: None
        self.nvmlDeviceGetHandleByUUID = self.nvmlDeviceGetHandleByPciBusId = self.handle
        self.nvmlDeviceGetTotalEnergyConsumption = lambda _: round(1000 * clock.joules(150))
        # It trails the load.
        self.nvmlDeviceGetPowerUsage = lambda _: 90_000 if clock.now > 0.25 else 20_000

    def handle(self, name):
        if name not in self.names:
            raise self.NVMLError("Not Found")

    def refuse(self, *_):
        raise self.NVMLError("Not Supported")


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    made = Clock()
    monkeypatch.setattr(sensors, "perf_counter", lambda: made.now)
    monkeypatch.setattr(sensors, "sleep", made.sleep)
    return made


@pytest.fixture(autouse=True)
def nvml(monkeypatch, clock):
    monkeypatch.setitem(sys.modules, "pynvml", Nvml(clock))
    return sys.modules["pynvml"]


@pytest.fixture(autouse=True)
def hwmon(monkeypatch, tmp_path):
    """The GPU's folder, beside that of another which has a sensor."""
    monkeypatch.setattr(sensors, "_PCI_DEVICES", tmp_path)
    other, own = tmp_path / "0000:01:00.0/hwmon/hwmon0", tmp_path / ADDRESS / "hwmon/hwmon3"
    for folder in other, own:
        folder.mkdir(parents=True)
    (other / "power1_input").write_text("999000000\n")
    return own


@pytest.mark.parametrize("phase", [0, 0.02, 0.05, 0.09])
def test_a_slow_counter_is_read_from_tick_to_tick(clock, phase):
    clock.now += phase
    assert find_sensor(GPU)() == pytest.approx(150, rel=0.01)
    assert clock.now < 0.6


def test_without_a_counter_power_is_read_once_it_has_settled(nvml):
    nvml.nvmlDeviceGetTotalEnergyConsumption = nvml.refuse
    assert find_sensor(GPU)() == 90


@pytest.mark.parametrize("name", [f"GPU-{UUID}", ADDRESS])
def test_nvml_finds_the_device_by_uuid_or_address(nvml, name):
    nvml.names = {name}
    assert find_sensor(GPU)() == pytest.approx(150, rel=0.01)


@pytest.mark.parametrize("address", ["0000:3c:00.0", None])
def test_another_devices_sensors_are_not_used(address):
    with pytest.raises(SensorError, match="NVML says: Not Found"):
        find_sensor(replace(GPU, uuid=UUID[::-1], pci_address=address))


def test_a_cpu_has_no_sensor():
    with pytest.raises(SensorError, match="is a CPU"):
        find_sensor(replace(GPU, capabilities=capabilities(kind="cpu")))


def test_a_missing_nvml_says_why(nvml, monkeypatch):
    nvml.nvmlInit = nvml.refuse
    with pytest.raises(SensorError, match="NVML says: Not Supported"):
        find_sensor(GPU)
    monkeypatch.setitem(sys.modules, "pynvml", None)
    with pytest.raises(SensorError, match=r"pip install .gpurt\[power\]"):
        find_sensor(GPU)


@pytest.mark.parametrize("name", ["power1_input", "power1_average"])
def test_hwmon_gives_microwatts(hwmon, name):
    (hwmon / "energy1_input").write_text("")  # Listed, but of no use.
    (hwmon / name).write_text("42500000\n")
    assert find_sensor(GPU)() == 42.5


def test_hwmons_counter_of_microjoules_comes_before_its_power(hwmon, clock):
    (hwmon / "power1_average").write_text("42500000\n")
    clock.on_change = lambda: (hwmon / "energy1_input").write_text(f"{clock.joules(60) * 1e6:.0f}")
    clock.on_change()
    assert find_sensor(GPU)() == pytest.approx(60, rel=0.01)


@pytest.mark.parametrize(("watts", "why"), [(0, "stood still"), (-5, "it gave -")])
def test_a_counter_that_does_not_rise_is_a_fault(nvml, clock, watts, why):
    nvml.nvmlDeviceGetTotalEnergyConsumption = lambda _: 1000 * clock.joules(watts)
    with pytest.raises(SensorError, match=why):
        find_sensor(GPU)()


def test_no_power_at_all_is_a_fault(hwmon):
    (hwmon / "power1_average").write_text("0\n")
    with pytest.raises(SensorError, match="it gave 0 W"):
        find_sensor(GPU)()


def test_a_device_is_named_as_nvml_and_sysfs_name_it(device):
    assert re.fullmatch(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", device._context.adapter.uuid)
    bus = SimpleNamespace(pciDomain=0, pciBus=0x3B, pciDevice=0, pciFunction=0)
    on_pci = SimpleNamespace(extensions={"VK_EXT_pci_bus_info"}, query=lambda _: bus)
    from gpurt._drivers.vulkan.adapters import _pci_address  # It opens the loader.

    assert _pci_address(on_pci) == ADDRESS
