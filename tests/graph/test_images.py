import numpy as np
import pytest

import gpurt
from gpurt import Image
from tests.recipes.images import assert_holds, values


def flipped(image):
    return image[:, ::-1]


@pytest.mark.parametrize("size", [3, 200], ids=["copied", "rebound"])
def test_arguments_results_and_intermediates(device, rng, size):
    fast = gpurt.compile(lambda x: {"y": flipped(flipped(x)[..., 1:]), "x": x, "t": x.to_tensor()})
    hosts = [values(rng, (1, 7, size, size), "float32") for _ in range(3)]
    for host, result in zip(hosts, [fast(Image.from_tensor(h)) for h in hosts], strict=True):
        assert_holds(result["y"], host[..., 1:])
        assert_holds(result["x"], host)
        np.testing.assert_array_equal(result["t"].numpy(), host)


def test_an_image_and_a_tensor_of_one_shape_are_captured_apart(device):
    fast = gpurt.compile(lambda x: x.copy())
    assert type(fast(gpurt.ones((1, 4, 2, 2)))) is gpurt.Tensor
    assert type(fast(Image.zeros((1, 4, 2, 2)))) is Image


def test_closed_over_images_and_arguments_are_read_and_written_afresh(device):
    state, given = Image.zeros((1, 3, 1, 1)), Image.zeros((1, 1, 1, 1))

    @gpurt.compile
    def shift(x):
        last = state[:, 2]
        state[:, 1:] = state[:, :2]
        state[:, 0] = x
        x.fill(-1)
        return last

    results = []
    for value in range(1, 6):
        given.fill(value)
        results.append(shift(given))
    assert [result.numpy().item() for result in results] == [0, 0, 0, 1, 2]
    assert (state.numpy().ravel().tolist(), given.numpy().item()) == ([5, 4, 3], -1)


def test_intermediates_take_turns_in_a_few_images(vulkan_device, rng, spy):
    def chain(x):
        for _ in range(20):
            x = flipped(x)
        return x

    host, fast = values(rng, (1, 5, 3, 3), "float16"), gpurt.compile(chain)
    calls = spy(vulkan_device)
    assert_holds(fast(Image.from_tensor(host)), host)
    ((stages,),) = calls["record"]
    assert len({region for stage in stages for _, regions in stage for region in regions}) == 2


def test_a_constant_becomes_an_image_once(device, rng, spy):
    host = values(rng, (1, 5, 3, 3), "float32")
    weights, calls = gpurt.constant(host), spy(device)
    fast = gpurt.compile(lambda x: Image.concat([x, Image.from_tensor(weights)], axis=1))
    assert_holds(fast(Image.from_tensor(-host)), np.concatenate([-host, host], axis=1))
    ((stages,),) = calls["record"]
    assert sum(map(len, stages)) == 2
