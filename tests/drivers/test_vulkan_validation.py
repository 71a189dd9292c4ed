"""lavapipe forgives a missing barrier, so the validation layers must be shown to see one."""

import numpy as np
import pytest

import gpurt
from tests import validation
from tests.runtime.support import run_python
from tests.support import unavailable

WORKLOAD = """
    import numpy as np, gpurt

    host = np.arange(300_000, dtype=np.float32)
    x = gpurt.asarray(host)
    small = x[:100].copy()
    for _ in range(150):  # Several batches, and several descriptor pools.
        small += small * 0 + 1
    assert (small.numpy() == host[:100] + 150).all()

    chain = gpurt.compile(lambda x: gpurt.sum((x + x)[None], 0) * 2 + x)
    results = [(chain(y), y) for y in (x, small, x, small, x + x)]
    assert all((got.numpy() == 5 * y.numpy()).all() for got, y in results)
    for _ in range(100):  # Recorded in place after a while.
        small = chain(small) / 5
    del chain

    image = gpurt.Image.from_tensor(host[:84].reshape(2, 7, 2, 3))
    sample = gpurt.Kernel('''#version 450
        layout(binding = 0, rgba32f) writeonly uniform image2D y;
        layout(binding = 1) uniform sampler nearest;
        layout(binding = 2) uniform texture2D x;
        layout(binding = 3) uniform U { vec2 at; };
        void main() { imageStore(y, ivec2(0), texture(sampler2D(x, nearest), at)); }''')
    sample(image, gpurt.compile(lambda x: x[::-1])(image), grid=1, at=(0.01, 0.01))
    assert image.numpy()[0, :5, 0, 0].tolist() == [42, 48, 54, 60, 24]
    for width in range(1, 300):  # The pool frees idle images that queued work still uses.
        gpurt.Image.zeros((width,))

    odd = np.random.default_rng(0).integers(0, 255, (21 << 20) + 3, dtype=np.uint8)
    assert (gpurt.asarray(odd).numpy() == odd).all()

    cycle = [gpurt.compile(lambda x: x + x)(x) + x]  # Still queued at exit.
    cycle.append(cycle)
"""
DEVICES = {
    "as it is": ("", ""),
    "without push descriptors": (
        """
        from gpurt._drivers.vulkan import instance, physical
        for index in range(len(instance.physical_handles())):
            physical.physical_device(index).extensions -= {"VK_KHR_push_descriptor"}
        """,
        """
        assert x.device._context.driver._device.push_descriptors is None
        """,
    ),
    "with non-coherent memory": (
        """
        from gpurt._drivers.vulkan import memory
        memory._COHERENT = 0
        """,
        """
        assert not x.device._context.driver._uploads._allocation.coherent
        """,
    ),
    "with little memory, none of it mapped": (
        """
        from gpurt._drivers.vulkan import memory, staging
        memory._SMALL_WINDOW_BYTES = staging._LARGEST_SHARE = 1 << 60
        """,
        """
        assert x.device._context.driver._uploads.nbytes == 16 << 20
        """,
    ),
}


@pytest.fixture
def layers(vulkan_device):
    if not validation.is_installed():
        unavailable("the validation layers are not installed")


def messages_from(tmp_path, *script):
    log = tmp_path / "messages.txt"
    assert not run_python(*script, **validation.environment(log)).stderr
    return log.read_text()


@pytest.mark.parametrize("kind", DEVICES)
def test_a_workload_is_right(vulkan_device, kind):
    before, after = DEVICES[kind]
    assert not run_python(before, WORKLOAD, after).stderr


@pytest.mark.parametrize("kind", DEVICES)
def test_a_workload_is_clean_through_exit(layers, tmp_path, kind):
    before, after = DEVICES[kind]
    assert messages_from(tmp_path, before, WORKLOAD, after) == ""


def test_the_layers_see_an_object_that_is_leaked(layers, tmp_path):
    script = "import gpurt; gpurt.device()._context.driver._device._owned.popitem()"
    assert "vkDestroyDevice" in messages_from(tmp_path, script)


@pytest.fixture
def said(layers, vulkan_device, validation_log):
    """Runs a function in this process, as all tests are run, and gives the layers' messages."""

    def run(function):
        x = gpurt.asarray(np.ones(1000, np.float32))
        x.numpy()
        function(x)
        vulkan_device.synchronize()
        return validation_log.read()

    return run


def dependent_pair(x):
    return gpurt.sum(x + x)


def test_the_layers_catch_a_barrier_removed_between_eager_ops(said, vulkan_device, monkeypatch):
    def without_barriers(x):
        with monkeypatch.context() as patch:
            patch.setitem(vars(vulkan_device._context.driver), "barrier", lambda: None)
            dependent_pair(x)

    assert said(dependent_pair) == ""
    assert "READ_AFTER_WRITE" in said(without_barriers).replace("-", "_")


def test_the_layers_catch_a_barrier_removed_from_a_recording(said, vulkan_device, monkeypatch):
    assert said(gpurt.compile(dependent_pair)) == ""
    driver = vulkan_device._context.driver
    record = driver.record
    monkeypatch.setitem(
        vars(driver), "record", lambda stages: record([[task for s in stages for task in s]])
    )
    assert "READ_AFTER_WRITE" in said(gpurt.compile(dependent_pair)).replace("-", "_")


def test_the_layers_catch_a_barrier_removed_before_a_replay(said, vulkan_device, monkeypatch):
    fast = gpurt.compile(lambda x: x + x)

    def without_barriers(x):
        with monkeypatch.context() as patch:
            patch.setitem(vars(vulkan_device._context.driver), "barrier", lambda: None)
            fast(x)

    assert said(fast) == ""
    assert "READ_AFTER_WRITE" in said(without_barriers).replace("-", "_")
