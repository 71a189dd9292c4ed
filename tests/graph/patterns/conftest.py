import pytest


@pytest.fixture(autouse=True)
def _on_vulkan(request):
    """Rewriting is alike under both drivers, so only tests that ask for `device` take each."""
    if "device" not in request.fixturenames:
        request.getfixturevalue("vulkan_device")
