"""`einsum`'s subscripts, against NumPy's reading of them. None of it needs a device."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import gpurt
from gpurt._core.subscripts import parse
from tests.support import seeded

TERMS = st.lists(st.sampled_from([*"aaabbC ", "..."]), max_size=3).map("".join)
STRAYS = st.sampled_from(["", "", "", ".", ",", "->", "-", "1", "é"])


def result_shape(text, shapes):
    inputs, output = parse(text).expand(shapes)
    axes = [pair for each in zip(inputs, shapes, strict=True) for pair in zip(*each, strict=True)]
    return tuple(max(size for label, size in axes if label == wanted) for wanted in output)


@seeded(300)
@given(st.lists(TERMS, min_size=1, max_size=3), st.none() | TERMS, STRAYS, st.data())
def test_any_text_means_what_it_does_to_numpy_or_is_refused_by_both(terms, output, stray, data):
    text = ",".join(terms) + stray + ("" if output is None else f"->{output}")
    ranks = [sum(map(str.isalpha, term)) + ("..." in term) for term in terms]
    shapes = [data.draw(st.tuples(*[st.sampled_from([2, 2, 2, 1, 3])] * rank)) for rank in ranks]
    try:
        want = np.einsum(text, *map(np.zeros, shapes)).shape
    except ValueError:
        want = None
    try:
        got = result_shape(text, shapes)
    except gpurt.Error:
        got = None
    assert got == want
