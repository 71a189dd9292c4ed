import pytest

from tests.support import lesser_device


@pytest.fixture(params=["own", "large", "least"])
def limits(request, vulkan_device):
    """Lowers ops for the device itself, for a large GPU, and for the least that Vulkan allows."""
    changes = {
        "own": {},
        "large": {"compute_units": 132},
        "least": {"compute_units": 1, "max_invocations": 128, "max_shared_bytes": 16384},
    }[request.param]
    with lesser_device(**changes):
        yield
