"""Checks that the tests and the recipes of pooling, padding, resizing and sampling share."""

from functools import partial

import numpy as np

import gpurt
from gpurt import nn
from tests.references import sampling as references
from tests.support import EPS, assert_identical, assert_rounded, assert_sums, in_float64


def on_images(execute):
    """`execute`, with the first argument as an image. It must give one, with spare lanes 0."""

    def checked(function, *hosts, **options):
        def on_image(x, *others):
            y = function(gpurt.Image.from_tensor(x), *others)
            assert isinstance(y, gpurt.Image)
            # The same texels, as an image whose channels fill them.
            batch, channels, *size = y.shape
            padded_shape = (batch, channels + -channels % 4, *size)
            counts.append(channels)
            return gpurt.Image(y._storage, y._spec._replace(shape=padded_shape))

        counts = []
        values, spare = np.split(execute(on_image, *hosts, **options), counts[:1], axis=1)
        assert not spare.any()
        return np.ascontiguousarray(values)

    return checked


def check_pool(execute, name, options, x):
    layer, geometry = partial(getattr(nn, name), **options), dict(options)
    with_indices = geometry.pop("return_indices", False)
    rules = {k: geometry.pop(k) for k in ("count_include_pad", "divisor_override") if k in options}
    place = references.dividing if "adaptive" in name else references.sliding
    windows = place(x.shape[-int(name[-2]) :], **geometry)
    if "avg" in name:
        assert_sums(execute(layer, x), lambda x: references.averages(x, windows, **rules), x)
        return
    got = execute((lambda x: layer(x)[0]) if with_indices else layer, x)
    np.testing.assert_array_equal(got, references.maxima(x, windows), strict=True)
    if with_indices:
        assert_identical(
            execute(lambda x: layer(x)[1], x), references.indices_of_maxima(x, windows)
        )


def check_resize(execute, name, options, x):
    got = execute(partial(getattr(nn, name), **options), x)
    reference = partial(getattr(references, name), **options)
    if "nearest" in options.get("mode", "nearest"):
        assert_identical(got, reference(x))
    else:
        assert_rounded(got, in_float64(reference, x), x.dtype, error=4 * EPS * np.abs(x).max())


def check_grid_sample(execute, options, x, grid):
    got = execute(partial(nn.grid_sample, **options), x, grid)
    want = in_float64(partial(references.grid_sample, **options), x, grid)
    # A position is rounded to float32, and the input's slope carries that into the result.
    error = 4 * EPS * np.abs(x).max() * max(x.shape[2:]) * (1 + np.abs(grid).max(initial=0))
    assert_rounded(got, want, x.dtype, error=0 if options.get("mode") == "nearest" else error)
