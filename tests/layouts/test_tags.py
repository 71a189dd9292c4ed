"""Parsing tags, and the arithmetic of a layout. None of it needs a device."""

import pickle
import re
from enum import Enum
from string import ascii_lowercase

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurt
from gpurt.layouts import parse
from tests.layouts import reference
from tests.support import seeded

WORKED = [
    ("nchw", (2, 6, 3, 5), (1, 4, 1, 2), 157, 180),
    ("nhwc", (2, 6, 3, 5), (1, 4, 1, 2), 136, 180),
    ("nChw4c", (2, 6, 3, 5), (1, 3, 1, 2), 151, 240),
    ("Cnhw4c", (2, 6, 3, 5), (1, 3, 1, 2), 91, 240),
    ("OIhw16i16o", (20, 18, 3, 3), (17, 5, 1, 2), 5969, 9216),
    ("OIhw4i16o4i", (20, 18, 3, 3), (17, 6, 1, 2), 5958, 9216),
    ("Goihw8g", (10, 1, 1, 3, 3), (9, 0, 0, 2, 1), 129, 144),
    ("ldgOi32o", (1, 2, 3, 4, 40), (0, 1, 2, 3, 33), 1505, 1536),
    ("NC64n16c", (70, 20), (65, 3), 2067, 4096),
    ("OI16i64o", (70, 20), (65, 3), 2241, 4096),
]


@pytest.mark.parametrize(("tag", "shape", "index", "offset", "size"), WORKED)
def test_worked_offsets(tag, shape, index, offset, size):
    assert (parse(tag).offset(index, shape), parse(tag).size(shape)) == (offset, size)
    x = reference.numbered(shape)
    assert reference.pack(x, tag)[offset] == x[index]


@pytest.mark.parametrize(
    ("abstract", "spellings"),
    [
        ("abcd", "nchw NCHW oihw ldnc abcd ABCD"),
        ("abdec", "ldgoi"),
        ("bac", "ntc"),
        ("aBcd4b", "nChw4c NCHW4c nchw4c NC4HW4 nc4hw4 aBcd4b"),
        ("ABcd16b16a", "OIhw16i16o OIHW16i16o"),
        ("Acdb32a", "OhwI32o Ohwi32o"),
        ("AB64a16b", "NC64n16c"),
        ("aCBde2c8b16c2b", "gIOhw2i8o16i2o"),
        ("aBcd1b", "NCHW1c"),
    ],
)
def test_spellings_of_one_layout(abstract, spellings):
    layouts = {parse(tag) for tag in spellings.split()}
    assert [layout.abstract for layout in layouts] == [abstract]


def test_a_layout_is_a_value():
    layout = parse("NC4HW4")
    assert (str(layout), repr(layout), layout.ndim) == ("NC4HW4", "<Layout NC4HW4 = aBcd4b>", 4)
    assert layout.padded_shape([2, 6, 0, 5]) == (2, 8, 0, 5)
    assert layout != parse("Cnhw4c")
    assert parse(layout) is layout
    assert parse(Enum("Format", {"BLOCKED": "nChw4c"}, type=str).BLOCKED) == layout
    assert pickle.loads(pickle.dumps(layout)) == layout


def assert_points_at(error, rest):
    """`rest` is the tag as it is shown, from the caret on."""
    *_, shown, caret = str(error).split("\n")
    assert caret.strip() == "^"
    assert shown[len(caret) - 1 :] == rest
    assert shown.isascii()
    assert shown.isprintable()


@pytest.mark.parametrize(
    ("tag", "rest", "rule"),
    [
        ("", "", "starts with one letter"),
        ("4c", "4c", "starts with one letter"),
        ("nchc", "c", "'c' comes twice"),
        ("nCchw", "chw", "'c' comes twice"),
        ("nxhw", "xhw", "'x' is not among the letters of activations"),
        ("oihc", "c", "weights (with 'o'): g, o, i, d, h, w"),
        ("ldigon", "n", "RNN weights"),
        ("tnch", "h", "a sequence"),
        ("abd", "d", "3 abstract axes (with 'a'): a, b, c"),
        ("bc", "bc", "none of 'a'"),
        ("nChw4d", "d", "(n, c, h, w), not 'd'"),
        ("nChw4a", "a", "not 'a'"),
        ("nChw4C", "C", "lower case"),
        ("NC8HW8", "HW8", "blocks come last"),
        ("nChw4cc", "c", "needs a size"),
        ("NC4cHW", "HW", "needs a size"),
        ("nChw0c", "0c", "1 or more"),
        ("nChw04c", "04c", "leading zero"),
        ("nChw4", "4", "needs its axis's letter"),
        ("nChw4c16", "16", "needs its axis's letter"),
        ("nChw2147483648c", "2147483648c", "more than 2,147,483,647"),
        ("NChw65536c65536n", "65536n", "multiply to more"),
        pytest.param("nChw" + "9" * 9999 + "c", "9" * 20 + "...", "multiply to more", id="long"),
        pytest.param("nChw" + "1c" * 999 + "1x", "x", "not 'x'", id="late"),
        ("nChw-4c", "-4c", "'-' is not an ASCII letter or digit"),
        ("nchw ", " ", "' ' is not"),
        ("nchw\n", r"\n", r"'\n' is not"),
        ("n\0c\x1b", r"\x00c\x1b", r"'\x00' is not"),
        ("nChw\u0664c", r"\u0664c", "not an ASCII"),
        ("nChw\xb2c", r"\xb2c", "not an ASCII"),
        ("n\u0441hw", r"\u0441hw", "not an ASCII"),
        ("n\ud800", r"\ud800", "not an ASCII"),
    ],
)
def test_a_bad_tag_is_pointed_at(tag, rest, rule):
    with pytest.raises(gpurt.ArgumentError, match=f"^parse: .*{re.escape(rule)}") as caught:
        parse(tag)
    assert_points_at(caught.value, rest)
    assert len(str(caught.value)) < 300


@pytest.mark.parametrize("tag", [None, 4, b"nchw", ["n", "c"]])
def test_a_tag_is_a_string(tag):
    with pytest.raises(gpurt.ArgumentError, match=f"a string .* {type(tag).__name__}"):
        parse(tag)


@pytest.mark.parametrize(
    ("tag", "rank", "rest"), [("nChw4c", 2, "hw4c"), ("nChw4c", 5, "w4c"), ("NC4HW4", 3, "W4")]
)
def test_a_shape_of_the_wrong_rank(tag, rank, rest):
    with pytest.raises(gpurt.ShapeError, match=f"^size: .* has 4 and .* has {rank}") as caught:
        parse(tag).size((2,) * rank)
    assert_points_at(caught.value, rest)


@pytest.mark.parametrize("index", [(0, 3), (-1, 0), (0,), (0, 0, 0)])
def test_an_index_outside_the_shape(index):
    with pytest.raises(gpurt.IndexingError, match="not within shape"):
        parse("nC4c").offset(index, (2, 3))


@st.composite
def tags_and_shapes(draw):
    kept, optional = draw(
        st.sampled_from([("lo", "dig"), ("l", "dnc"), ("t", "nc"), ("o", "gidhw"), ("c", "ndhw")])
    )
    letters = [*kept, *draw(st.lists(st.sampled_from(optional), unique=True))]
    if draw(st.booleans()):
        letters = ascii_lowercase[: len(letters)]
    outer = [draw(st.sampled_from([c, c.upper()])) for c in draw(st.permutations(letters))]
    blocks = draw(st.lists(st.tuples(st.integers(1, 11), st.sampled_from(letters)), max_size=3))
    tag = "".join(outer + [f"{size}{letter}" for size, letter in blocks])
    return tag, tuple(draw(st.integers(1, 4)) for _ in letters)


@seeded(150)
@given(tags_and_shapes(), st.data())
def test_any_tag_of_the_grammar_agrees_with_the_reference(case, data):
    tag, shape = case
    layout, x = parse(tag), reference.numbered(shape)
    index = tuple(data.draw(st.integers(0, size - 1)) for size in shape)
    want = reference.pack(x, tag)
    assert layout.size(shape) == want.size
    assert want[layout.offset(index, shape)] == x[index]
    assert parse(layout.abstract) == layout
    np.testing.assert_array_equal(reference.pack(x, layout.abstract), want)


@seeded(400)
@given(st.text("abcnChwoIl0149", max_size=7) | st.text(max_size=4))
def test_any_text_is_a_tag_of_the_grammar_or_is_pointed_at(text):
    try:
        layout = parse(text)
    except gpurt.ArgumentError as error:
        _, shown, caret = str(error).split("\n")
        at_fault = shown[len(caret) - 1 :].encode().decode("unicode_escape")
        assert text.endswith(at_fault)
    else:
        assert re.fullmatch("[a-zA-Z]+([1-9][0-9]*[a-z])*", text)
        assert layout.size((1,) * layout.ndim) == np.prod([n for n, _ in reference.read(text)[2]])
