"""Kompute crashes on an allocation that fails, so it must never be asked for one."""

from types import SimpleNamespace

import pytest

import gpurt

MIB = 1 << 20


@pytest.fixture
def kompute(device, open_anew):
    return open_anew(device)


pytestmark = pytest.mark.parametrize("device", ["kompute"], indirect=True)


def test_memory_that_other_programs_hold_is_not_asked_for(kompute, monkeypatch):
    monkeypatch.setattr(kompute._context.driver._physical, "free_bytes", lambda: 30 * MIB)
    with pytest.raises(gpurt.OutOfMemoryError, match=f"{16 * MIB:,} bytes.*{30 * MIB:,} free"):
        gpurt.empty(4 * MIB, device=kompute)
    assert gpurt.ones(MIB, device=kompute).sum().item() == MIB


def test_the_count_of_allocations_is_kept_within_the_devices(kompute, monkeypatch):
    monkeypatch.setattr(kompute._context.driver, "_most_buffers", 20)
    held = [gpurt.empty(size, device=kompute) for size in range(1, 21)]
    with pytest.raises(gpurt.OutOfMemoryError, match=r"at most 20 \(maxMemoryAllocationCount"):
        gpurt.empty(21, device=kompute)
    del held
    assert gpurt.ones(21, device=kompute).sum().item() == 21


@pytest.mark.parametrize("failure", ["ErrorDeviceLost", "ErrorOutOfDeviceMemory"])
def test_after_work_is_lost_no_result_is_given(kompute, monkeypatch, failure):
    def fail():
        raise RuntimeError(f"vk::Queue::submit: {failure}")

    x = gpurt.asarray([1, 2], device=kompute)
    sequence = (driver := kompute._context.driver)._sequence
    with monkeypatch.context() as patch:
        failing = SimpleNamespace(record=sequence.record, clear=sequence.clear, eval=fail)
        patch.setattr(driver, "_sequence", failing)
        with pytest.raises(gpurt.DeviceError, match=failure):
            x.numpy()
    with pytest.raises(gpurt.DeviceError, match=f"{failure}. Restart the process"):
        x.numpy()
