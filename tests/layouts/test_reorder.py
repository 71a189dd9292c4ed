"""pack, unpack and reorder on a device."""

from functools import partial

import numpy as np
import pytest

import gpurt
from gpurt.layouts import pack, reorder, unpack
from tests.layouts import reference
from tests.layouts.reference import TAGS, awkward_shape, numbered
from tests.support import LAYOUTS, STORED, assert_identical, random_bits

GENERAL = "layout/reorder_INT"


def check_reorder(execute, x, src, dst, **options):
    """The source's padding holds ones, which must not reach the result."""
    flat = reference.pack(x, src, padding=1)
    got = execute(lambda flat: reorder(flat, src, dst, x.shape), flat, **options)
    assert_identical(got, reference.pack(x, dst))


def test_every_listed_tag_round_trips_through_a_few_pipelines(device, dispatches):
    assert len(TAGS) == 473
    for tag in TAGS:
        x = numbered(awkward_shape(tag))
        flat = pack(gpurt.asarray(x), tag)
        np.testing.assert_array_equal(flat.numpy(), reference.pack(x, tag), tag, strict=True)
        np.testing.assert_array_equal(unpack(flat, tag, x.shape).numpy(), x, tag, strict=True)
    assert len({(d.shader.name, d.constants) for d in dispatches}) < 40


def test_random_pairs_of_listed_tags(device, rng):
    for src in rng.choice(TAGS, 60).tolist():
        dst = str(rng.choice([t for t in TAGS if len(awkward_shape(t)) == len(awkward_shape(src))]))
        shape = tuple(rng.integers(1, np.minimum(awkward_shape(src, dst), 70) + 1).tolist())
        x = numbered(shape)
        got = reorder(gpurt.asarray(reference.pack(x, src, padding=-1)), src, dst, shape).numpy()
        np.testing.assert_array_equal(got, reference.pack(x, dst), f"{src} {dst} {shape}")


@pytest.mark.parametrize(
    ("src", "dst", "shape"),
    [
        ("Ohwi48o", "Ohwi32o", (100, 3, 2, 3)),
        ("Ohwi48o", "Ohwi32o", (96, 3, 2, 3)),
        ("NChw40n32c", "NChw32n16c", (83, 35, 1, 3)),
        ("nChw4c", "nChw4c", (2, 6, 3, 5)),
        ("nChw16c", "nChw4c", (2, 6, 3, 5)),
        ("aB3b", "Ab5a", (7, 11)),
        ("A7a", "A3a2a", (1,)),
        ("ABCDEFg2a2b2c2d2e2f", "GFEDCba2g3f2e2d2c2g", (3, 3, 3, 3, 3, 4, 5)),
        ("abcdefghijkl", "lkjihgfedcba", (2,) * 12),
    ],
)
def test_awkward_pairs_take_one_dispatch(execute, dispatches, src, dst, shape):
    check_reorder(execute, numbered(shape), src, dst)
    assert [d.shader.name for d in dispatches] == [GENERAL]


@pytest.mark.parametrize(
    ("src", "dst", "channels"),
    [
        ("nchw", "nhwc", 7),
        ("nchw", "nChw4c", 8),
        ("nChw4c", "nchw", 8),
        ("nChw4c", "nchw", 3),
        ("nChw4c", "nchw", 6),
        ("nChw16c", "nChw4c", 20),
        ("nChw16c", "nhwc", 35),
    ],
)
def test_what_strides_can_say_is_a_plain_copy(execute, dispatches, src, dst, channels):
    check_reorder(execute, numbered((2, channels, 9, 12)), src, dst)
    assert GENERAL not in [d.shader.name for d in dispatches]


@pytest.mark.parametrize("dtype", STORED)
@pytest.mark.parametrize("dst", ["nChw3c", "nchw"])
def test_every_dtype_moves_bit_for_bit(device, rng, dtype, dst):
    x = random_bits(rng, (1, 7, 3, 5), dtype)
    got = reorder(gpurt.asarray(reference.pack(x, "nChw4c", 1)), "nChw4c", dst, x.shape)
    assert_identical(got.numpy(), reference.pack(x, dst))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("tag", ["nChw4c", "nChw2c"])
def test_views(execute, layout, tag):
    x = numbered((2, 6, 3, 5))
    assert_identical(execute(partial(pack, tag=tag), x, layout=layout), reference.pack(x, tag))
    check_reorder(execute, x, "nChw16c", tag, layout=layout)


def test_a_broadcast_view(execute):
    x = numbered((3, 1, 5))
    got = execute(lambda x: pack(gpurt.broadcast_to(x, (2, 3, 4, 5)), "NC4HW4"), x)
    assert_identical(got, reference.pack(np.broadcast_to(x, (2, 3, 4, 5)), "nChw4c"))


@pytest.mark.parametrize("shape", [(0, 3), (2, 0), (1, 1)])
@pytest.mark.parametrize("tag", ["nC4c", "cn"])
def test_empty_and_single(execute, shape, tag):
    x = numbered(shape)
    assert_identical(execute(lambda x: unpack(pack(x, tag), tag, shape), x), x)


def test_results_are_fresh(device):
    x = gpurt.asarray(numbered((6,)))
    for y in (pack(x, "a"), unpack(x, "nc", (2, 3)), reorder(x, "nc", "nc", (2, 3))):
        y[...] = 0
    assert_identical(x.numpy(), numbered((6,)))


def test_positions_past_what_float32_counts(vulkan_device, rng):
    x = random_bits(rng, (7, 2_400_001), "uint8")
    assert_identical(pack(gpurt.asarray(x), "Ab3a").numpy(), reference.pack(x, "Ab3a"))


def test_errors(device):
    x, shape = gpurt.ones((2, 6, 3, 5)), (2, 6, 3, 5)
    with pytest.raises(gpurt.ShapeError, match=r"unpack: .*\(2, 6, 3, 5\).* 240 .*\(180,\)"):
        unpack(x.reshape(-1), "nChw4c", shape)
    with pytest.raises(gpurt.ShapeError, match=r"flat.reshape\(-1\)"):
        unpack(x, "nhwc", shape)
    with pytest.raises(gpurt.ShapeError, match=r"^pack: .* has 3 and shape"):
        pack(x, "ncw")
    with pytest.raises(gpurt.ShapeError, match=r"^reorder: .* has 5 and shape"):
        reorder(x.reshape(-1), "nchw", "ncdhw", shape)
    with pytest.raises(gpurt.ShapeError, match="negative"):
        unpack(x.reshape(-1), "nc", (-1, 6))
    with pytest.raises(gpurt.ArgumentError, match=r"^reorder: bad layout tag"):
        reorder(x.reshape(-1), "nchw", "nChw4", shape)
    with pytest.raises(gpurt.ArgumentError, match=r"gpurt\.asarray"):
        pack(np.ones(shape), "nchw")
    with pytest.raises(gpurt.OutOfMemoryError, match=r"^pack: "):
        pack(x, "nChw2000000000c")
