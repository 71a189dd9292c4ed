import numpy as np
import pytest

import gpurt

MIB = 1 << 20


def test_queued_uploads_survive_the_ring_wrapping_around(device, rng):
    sizes = [1, 255, 257, 4095, 4096, 4097, 4 * MIB, 16 * MIB, 32 * MIB + 1, 65 * MIB + 3]
    sizes += [int(size) for size in rng.integers(1, 3 * MIB, 40)]
    hosts = [rng.integers(0, 256, size, dtype=np.uint8) for size in rng.permutation(sizes)]
    tensors = []
    for at, host in enumerate(hosts):
        tensors.append(gpurt.asarray(host))
        if at % 19 == 18:
            assert np.array_equal(tensors[at // 2].numpy(), hosts[at // 2])
    assert all(np.array_equal(x.numpy(), host) for x, host in zip(tensors, hosts, strict=True))


def test_an_upload_copies_its_data_at_once(device):
    host, tensors = np.zeros(7, np.float32), []
    for value in range(1500):  # More batches than may be in flight.
        host[:] = value
        tensors.append(gpurt.asarray(host))
    assert [x.tolist() for x in tensors[::50]] == [[value] * 7 for value in range(0, 1500, 50)]


@pytest.mark.parametrize(
    ("code", "kind", "words"),
    [
        (-2, gpurt.OutOfMemoryError, "OUT_OF_DEVICE_MEMORY"),
        (-4, gpurt.DeviceError, "DEVICE_LOST.*Restart the process"),
        (-123_456, gpurt.DeviceError, "-123456"),
    ],
)
def test_a_failed_call_is_named(vulkan_device, code, kind, words):
    from gpurt._drivers.vulkan.api import check

    with pytest.raises(kind, match=f"vkQueueSubmit failed with .*{words}"):
        check(code, "vkQueueSubmit")
