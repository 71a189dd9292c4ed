from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import nn
from gpurt._ops.tiling import ALGORITHMS
from tests.references.convolution import conv_transpose
from tests.support import FLOATS, LAYOUTS, assert_identical, assert_sums, normal, run

# The input's shape, the weight's, and the options.
CASES = {
    "doubling": ((2, 8, 5, 7), (8, 4, 4, 4), {"stride": 2, "padding": 1}),
    "gaps": ((1, 3, 4, 3), (3, 5, 2, 1), {"stride": 3, "output_padding": (2, 1)}),
    "groups": (
        (2, 6, 5, 4),
        (6, 5, 3, 2),
        {"stride": (2, 4), "padding": ((3, 0), (1, 2)), "dilation": (3, 2), "groups": 2},
    ),
    "unit_stride": (
        (2, 6, 7, 9),
        (6, 3, 3, 2),
        {"padding": (3, 0), "dilation": (1, 2), "output_padding": (0, 1), "groups": 2},
    ),
    "single_pixel": ((3, 5, 1, 1), (5, 4, 4, 4), {}),
    "depthwise": ((2, 8, 5, 3), (8, 1, 3, 3), {"stride": 2, "output_padding": 1, "groups": 8}),
    "depthwise_multiplier": ((1, 3, 5, 3), (3, 3, 2, 3), {"stride": 2, "dilation": 3, "groups": 3}),
    "line": ((2, 5, 41), (5, 3, 16), {"stride": 8, "padding": 4}),
    "volume": ((2, 4, 7, 2, 3), (4, 3, 3, 2, 2), {"stride": (2, 1, 2), "padding": (1, 0, 1)}),
    "unit_stride_volume": ((1, 3, 5, 4, 4), (3, 2, 2, 1, 3), {"padding": (2, 0, 1)}),
    "depthwise_volume": ((2, 5, 3, 2, 3), (5, 1, 3, 2, 2), {"stride": 2, "groups": 5}),
    "no_images": ((0, 3, 2, 2), (3, 3, 2, 2), {"stride": 2}),
    "no_channels": ((2, 0, 2, 2), (0, 3, 2, 2), {"stride": 2}),
}
LAYERS = {3: nn.conv_transpose1d, 4: nn.conv_transpose2d, 5: nn.conv_transpose3d}


def check(execute, rng, case, dtype, layout="dense", algorithm=None, image=False):
    *shapes, options = CASES[case]
    filters = shapes[1][1] * options.get("groups", 1)
    x, weight, bias = (normal(rng, shape, dtype) for shape in (*shapes, filters))
    if x.size:
        x[0, 0].flat[-1], x[-1, -1].flat[0] = np.nan, np.inf

    def layer(x, *parameters):
        x = gpurt.Image.from_tensor(x) if image else x
        y = LAYERS[x.ndim](x, *parameters, **options, algorithm=algorithm)
        assert type(y) is type(x)
        return y

    got = execute(layer, x, weight, bias, layout=layout)
    assert_sums(got, partial(conv_transpose, **options), x, weight, bias)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("case", CASES)
def test_geometry(execute, rng, case, dtype):
    check(execute, rng, case, dtype)


@pytest.mark.parametrize("case", ["doubling", "groups", "unit_stride", "depthwise_multiplier"])
def test_an_image_gives_an_image(execute, rng, case):
    check(execute, rng, case, "float16", image=True)


@pytest.mark.parametrize("case", ["doubling", "unit_stride", "depthwise"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(device, rng, case, layout):
    check(run, rng, case, "float32", layout)


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "col2im", "flipped"])
def test_forced_algorithms(require_algorithm, rng, algorithm):
    require_algorithm(algorithm)
    check(run, rng, "unit_stride", "float16", algorithm=algorithm)


@pytest.mark.parametrize("case", ["doubling", "gaps", "groups", "line", "volume"])
def test_scratch_memory_is_used_in_parts(execute, dispatches, monkeypatch, rng, case):
    monkeypatch.setattr("gpurt._ops.convolution.layer.SCRATCH_BYTES", 200)
    check(execute, rng, case, "float32")
    assert sum("col2im" in dispatch.shader.name for dispatch in dispatches) > 1


def test_an_input_without_a_batch_axis(device, rng):
    x, weight = normal(rng, (3, 5)), normal(rng, (3, 2, 3))
    got = run(partial(nn.conv_transpose1d, stride=2), x, weight)
    assert_sums(got, lambda x, weight: conv_transpose(x[None], weight, stride=2)[0], x, weight)


@pytest.mark.slow
@pytest.mark.parametrize(("length", "taps"), [(3, 70_001), (8200, 8200)])
def test_long_windows_take_every_tap(device, rng, length, taps):
    x, weight = (rng.choice(np.float32([-1, 1]), (1, 1, n)) for n in (length, taps))
    crop = (length - 3, length - 3)
    got = run(partial(nn.conv_transpose1d, padding=[crop]), x, weight)
    assert_identical(got[0, 0], np.convolve(x[0, 0], weight[0, 0])[crop[0] :][: got.size])


@pytest.mark.parametrize(
    ("error", "weight", "options", "message"),
    [
        (gpurt.ShapeError, (3, 4, 2, 2), {}, r"4 channels .* first axis of weight \(3, 4, 2, 2\)"),
        (gpurt.ShapeError, (4, 1, 2, 2), {"groups": 3}, "groups=3 must divide"),
        (gpurt.ShapeError, (4, 1, 2), {}, r"weight must be \(channels, filters / groups, height"),
        (gpurt.ShapeError, (4, 1, 2, 2), {"padding": 2}, r"the padding leaves \(0, 0\)"),
        (gpurt.ShapeError, (4, 1, 2, 2), {"stride": 2**29}, "Both must be from 1 to"),
        (gpurt.ArgumentError, (4, 1, 2, 2), {"padding": "same"}, "padding must be sizes"),
        (gpurt.ArgumentError, (4, 1, 2, 2), {"output_padding": 1}, "less than the stride"),
        (gpurt.ArgumentError, (4, 1, 2, 2), {"algorithm": "im2col"}, "no algorithm 'im2col'"),
        (
            gpurt.UnsupportedError,
            (4, 1, 2, 2),
            {"stride": 2, "algorithm": "flipped"},
            "a stride of 1, .* or use 'col2im', 'portable'",
        ),
    ],
)
def test_errors(device, error, weight, options, message):
    with pytest.raises(error, match=f"conv_transpose2d: .*{message}"):
        nn.conv_transpose2d(gpurt.ones((1, 4, 3, 3)), gpurt.ones(weight), **options)
