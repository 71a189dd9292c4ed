"""Recipes for the kernels that only images use."""

from contextlib import nullcontext

import numpy as np

from gpurt import Image, nn
from tests import references
from tests.support import assert_identical, assert_rounded, in_float64, lesser_device, normal, run

_DTYPES = {"FP32": "float32", "FP16": "float16", "INT": "int32"}


def values(rng, shape, dtype):
    """No NaNs or subnormals, whose bits a device's image formats need not keep."""
    if np.dtype(dtype).kind == "i":
        return rng.integers(-(2**31), 2**31, shape, dtype)
    return (rng.uniform(0.01, 9, shape) * rng.choice([-1, 1], shape)).astype(dtype)


def texels_of(host):
    """The rows of texels that hold an (N, C, H, W) array."""
    batch, channels, height, width = host.shape
    texels = np.zeros((batch * height, -(-channels // 4) * width, 4), host.dtype)
    for n, c, h in np.ndindex(batch, channels, height):
        texels[n * height + h, c // 4 * width : (c // 4 + 1) * width, c % 4] = host[n, c, h]
    return texels


def assert_holds(image, host):
    """Spare lanes included."""
    assert (type(image), image.shape) == (Image, host.shape)
    texels = texels_of(host)
    assert_identical(image.to_tensor("nhCw4c").numpy().reshape(texels.shape), texels)


def _stored(*, in_buffers):
    return lesser_device(binds_images=False) if in_buffers else nullcontext()


def convert(rng, type, direction=None):
    x = values(rng, (2, 7, 3, 5), _DTYPES[type])
    with _stored(in_buffers=not direction):
        image = Image.from_tensor(x)
        assert_holds(image, x)
        assert_identical(image.numpy(), x)


def blit(rng, type, storage=None):
    x, y = (values(rng, shape, _DTYPES[type]) for shape in ((2, 7, 3, 5), (3, 11, 5, 7)))
    with _stored(in_buffers=not storage):
        image = Image.from_tensor(y)
        image[1:, 2:9, ::2, 1:6] = Image.from_tensor(x)
        y[1:, 2:9, ::2, 1:6] = x
        assert_holds(image, y)


def softmax(rng, axis, precision, storage=None):
    x, axis = normal(rng, (11, 37, 19, 13), _DTYPES[precision]), "NCHW".index(axis[-1])
    with _stored(in_buffers=not storage):
        got = run(lambda x: nn.softmax(Image.from_tensor(x), axis), x)
    assert_rounded(got, in_float64(lambda x: references.softmax(x, axis), x), x.dtype, ulps=24)


RECIPES = {
    "image/blit.comp": blit,
    "image/convert.comp": convert,
    "image/softmax.comp": softmax,
}
