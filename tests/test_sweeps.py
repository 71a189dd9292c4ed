"""Which cases of a sweep are left to `make test-slow`."""

import pytest

FIXTURES = """
import numpy as np
import pytest
from pytest import mark

@pytest.fixture(params=["vulkan", "kompute"])
def device(): ...

@pytest.fixture
def vulkan_device(): ...

@pytest.fixture(params="xy")
def mode(): ...
"""


@pytest.mark.parametrize(
    ("test", "quick"),
    [
        (
            '@mark.parametrize("a", "abc")\ndef test(device, mode, a): ...',
            "vulkan-x-a vulkan-x-c vulkan-y-b kompute-x-a kompute-x-c kompute-y-b",
        ),
        ('@mark.parametrize("a", "abc")\ndef test(mode, a): ...', "x-a x-b x-c y-a y-b y-c"),
        (
            '@mark.parametrize("a, b", [(1, 1), (1, 2), (2, 1), (2, 2)])\n'
            "def test(vulkan_device, a, b): ...",
            "1-1 1-2 2-1 2-2",
        ),
        (
            '@mark.parametrize("a", [*np.ones((2, 3))])\ndef test(vulkan_device, mode, a): ...',
            "x-a0 y-a1",
        ),
        (
            '@mark.parametrize("a", [pytest.param(0, marks=mark.slow), 1])\n'
            "def test(vulkan_device, mode, a): ...",
            "x-1 y-1",
        ),
        (
            '@mark.sampled(every=2)\n@mark.parametrize("a", range(5))\n'
            "def test(vulkan_device, mode, a): ...",
            "x-0 x-4 y-2",
        ),
    ],
    ids=["crossed", "no device", "rows", "arrays", "a slow value", "sampled"],
)
def test_the_quick_cases(pytester, monkeypatch, test, quick):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makeini("[pytest]\nmarkers = slow\n  sampled")
    items, _ = pytester.inline_genitems(pytester.makepyfile(FIXTURES + test), "-ptests.sweeps")
    kept = [item.callspec.id for item in items if not item.get_closest_marker("slow")]
    assert kept == quick.split()
