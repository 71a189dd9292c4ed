import pytest
from einops import rearrange

import gpurt
from gpurt import nn
from tests.nn.support import on_images
from tests.support import assert_identical, random_bits

PATTERNS = {
    "pixel_shuffle": ("n (c i j) h w -> n c (h i) (w j)", {"i": 3, "j": 3}),
    "pixel_unshuffle": ("n c (h i) (w j) -> n (c i j) h w", {"i": 3, "j": 3}),
    "channel_shuffle": ("n (g c) h w -> n (c g) h w", {"g": 3}),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_shuffles(execute, rng, name):
    x, (pattern, sizes) = random_bits(rng, (2, 18, 3, 6), "int32"), PATTERNS[name]
    want = rearrange(x, pattern, **sizes)

    def shuffle(x):
        return getattr(nn, name)(x, 3)

    assert_identical(execute(shuffle, x, layout="channels_last"), want)
    assert_identical(on_images(execute)(shuffle, x), want)
    assert_identical(execute(shuffle, x[:0]), want[:0])


@pytest.mark.parametrize("name", PATTERNS)
def test_factors_must_divide(device, name):
    with pytest.raises(gpurt.ShapeError, match=rf"{name}: .*\(1, 4, 4, 4\)"):
        getattr(nn, name)(gpurt.ones((1, 4, 4, 4)), 3)
    with pytest.raises(gpurt.ArgumentError, match="1 or more"):
        getattr(nn, name)(gpurt.ones((1, 4, 4, 4)), 0)
