"""Recipes for random numbers."""

import numpy as np

from gpurt._api.randomness import RandomStream


def philox(counter, key):
    """Philox 4x32-10, of arrays of four words and of two."""
    a, b, c, d = (np.asarray(word, np.uint64) for word in counter)
    low, high = key
    for _ in range(10):
        (p, q), (r, s) = divmod(a * 0xD2511F53, 2**32), divmod(c * 0xCD9E8D57, 2**32)
        a, b, c, d = r ^ b ^ low, s, p ^ d ^ high, q
        low, high = (low + 0x9E3779B9) % 2**32, (high + 0xBB67AE85) % 2**32
    return np.stack([a, b, c, d], -1)


def draws(rng, distribution=None):
    key, shape = int(rng.integers(2**64, dtype=np.uint64)), (37, 61)
    stream = RandomStream(key)
    for draw in range(2):
        bits = philox((np.arange(565), 0, draw, 0), (key % 2**32, key >> 32))
        want = (bits >> 8).reshape(-1, 2) / 2**24
        if distribution == "NORMAL":
            points = np.sqrt(-2 * np.log1p(-want[:, 0])) * np.exp(2j * np.pi * want[:, 1])
            got, want, error = stream.normal(shape), points.view(float), 3e-6
        else:
            got, error = stream.uniform(shape), 0
        want = want.ravel()[: got.size].reshape(shape)
        np.testing.assert_allclose(got.numpy(), want, rtol=0, atol=error)


RECIPES = {"random/philox.comp": draws}
