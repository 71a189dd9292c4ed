import gc

import pytest

from gpurt._api.hardware import Device
from gpurt._runtime.context import Context


@pytest.fixture
def open_anew(monkeypatch):
    """`open_anew(device)` opens it a second time, for a test that may spoil it."""
    monkeypatch.setattr(gc, "collect", lambda: 0)  # Among pytest's objects, it takes a long time.
    opened = []

    def open_(device):
        opened.append(Context(device._context.adapter, device.driver))
        opened[-1].driver.saves_caches = False
        return Device(opened[-1])

    yield open_
    for context in opened:
        context.close()
