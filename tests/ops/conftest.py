from dataclasses import replace

import pytest

from gpurt._ops.plan import Plan
from gpurt._ops.program import prepare


@pytest.fixture(params=["own", "large", "least"])
def limits(request, vulkan_device, monkeypatch):
    """Lowers ops for the device itself, for a large GPU, and for the least that Vulkan allows."""
    changes = {
        "own": {},
        "large": {"compute_units": 132},
        "least": {"compute_units": 1, "max_invocations": 128, "max_shared_bytes": 16384},
    }[request.param]
    init = Plan.__init__
    monkeypatch.setattr(
        Plan,
        "__init__",
        lambda plan, op, caps, *rest: init(plan, op, replace(caps, **changes), *rest),
    )
    prepare.cache_clear()
    yield
    prepare.cache_clear()
