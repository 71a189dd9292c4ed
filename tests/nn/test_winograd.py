from fractions import Fraction
from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt import nn
from gpurt._ops.convolution.cook_toom import transforms
from tests import references
from tests.support import assert_rounded, in_float64, lesser_device, normal, run

# By (outputs, taps), the largest error as a share of the result's root mean square.
ERRORS = {(2, 3): 3e-6, (4, 3): 1e-5, (6, 3): 6e-5, (4, 5): 6e-5, (2, 7): 6e-5}


def check(rng, form, shape, kernel, dtype="float32", *, image=False, layout="dense", **options):
    """`kernel` is the weight's shape."""

    def layer(x, *parameters):
        x = gpurt.Image.from_tensor(x) if image else x
        return nn.conv2d(x, *parameters, algorithm="winograd_f{}_{}".format(*form), **options)

    hosts = [normal(rng, size, dtype) for size in (shape, kernel, kernel[:1])]
    want = in_float64(partial(references.conv2d, **options), *hosts)
    error = ERRORS[form] * np.sqrt(np.mean(want**2))
    assert_rounded(run(layer, *hosts, layout=layout), want, dtype, error=error)


@pytest.mark.parametrize("form", ERRORS, ids=str)
def test_the_matrices_are_exact(rng, form):
    outputs, taps = form
    into, of_weight, back = (np.array(matrix) for matrix in transforms(*form))
    line, weight = (
        np.array([Fraction(int(x)) for x in rng.integers(-99, 99, size)])
        for size in (outputs + taps - 1, taps)
    )
    want = [line[at : at + taps] @ weight for at in range(outputs)]
    assert list(back @ ((of_weight @ weight) * (into @ line))) == want


@pytest.mark.parametrize("axes", [(1, 1), (1, 0), (0, 1)], ids=["square", "column", "row"])
@pytest.mark.parametrize("form", ERRORS, ids=str)
def test_every_form_at_odd_sizes(device, rng, form, axes):
    size = [form[1] if used else 1 for used in axes]
    check(rng, form, (2, 5, 13, 17), (7, 5, *size), padding=(2, 1))


@pytest.mark.parametrize("padding", [0, "same", (9, 0)])
def test_padding_and_maps_smaller_than_a_tile(device, rng, padding):
    check(rng, (6, 3), (3, 1, 3, 4), (1, 1, 3, 3), padding=padding)


@pytest.mark.parametrize("image", [False, True])
@pytest.mark.parametrize(("channels", "filters", "groups"), [(8, 16, 2), (9, 6, 3), (5, 5, 5)])
def test_groups(device, rng, channels, filters, groups, image):
    kernel = filters, channels // groups, 3, 3
    check(rng, (2, 3), (2, channels, 7, 9), kernel, groups=groups, image=image)


@pytest.mark.parametrize("layout", ["channels_last", "odd_slice", "reversed"])
def test_views(device, rng, layout):
    check(rng, (2, 3), (2, 8, 7, 9), (4, 8, 3, 3), padding=1, layout=layout)


def test_float16_is_rounded_once(device, rng):
    check(rng, (6, 3), (1, 64, 13, 13), (7, 64, 3, 3), "float16")


def test_transformed_values_may_pass_the_range_of_float16(device):
    x, weight = np.full((1, 1, 8, 8), 60_000, "float16"), np.full((1, 1, 3, 3), 1 / 16, "float16")
    got = run(partial(nn.conv2d, algorithm="winograd_f6_3"), x, weight)
    assert (got == np.float16(60_000 * 9 / 16)).all()


def test_no_channels_leave_the_bias(device, rng):
    check(rng, (2, 3), (2, 0, 7, 9), (5, 0, 3, 3))


def test_tiles_too_many_for_one_buffer_are_taken_in_parts(device, dispatches, rng):
    with lesser_device(max_binding_bytes=10_000):
        check(rng, (2, 3), (2, 5, 13, 11), (7, 5, 3, 3))
    assert sum("OUTPUT" in dispatch.shader.name for dispatch in dispatches) > 1


def test_a_nan_stays_within_the_tiles_that_hold_it(device, rng):
    x, weight = normal(rng, (1, 5, 14, 14)), normal(rng, (7, 5, 3, 3))
    x[0, 2, 5, 7] = np.nan
    spoilt = np.isnan(run(partial(nn.conv2d, algorithm="winograd_f4_3"), x, weight))
    assert spoilt[..., 3:6, 5:8].all()
    spoilt[..., 0:8, 4:8] = False
    assert not spoilt.any()


def test_conv1d(device, rng):
    x, weight = normal(rng, (2, 5, 37)), normal(rng, (7, 5, 5))
    got = run(partial(nn.conv1d, algorithm="winograd_f4_5"), x, weight)
    want = in_float64(references.conv2d, x[:, :, None], weight[:, :, None])[:, :, 0]
    assert_rounded(got, want, "float32", error=5e-5)


def test_compile_transforms_constant_weights_once(device, spy, rng):
    weight, x = gpurt.constant(normal(rng, (7, 5, 3, 3))), gpurt.asarray(normal(rng, (1, 5, 7, 9)))
    calls = spy(device)
    gpurt.compile(lambda x: nn.relu(nn.conv2d(x, weight, algorithm="winograd_f2_3")))(x)
    (stages,) = calls["record"][-1]
    assert sum(map(len, stages)) == 3


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [((3, 5), {}, r"3 x 3, .*\(3, 5\)"), ((1, 1), {}, "3 x 3"), ((3, 3), {"stride": 2}, "stride")],
)
def test_what_does_not_suit_it_is_refused(vulkan_device, size, options, message):
    x, weight = gpurt.ones((1, 1, 8, 8)), gpurt.ones((1, 1, *size))
    with pytest.raises(gpurt.Error, match=message):
        nn.conv2d(x, weight, algorithm="winograd_f2_3", **options)
