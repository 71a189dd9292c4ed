from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurt
from gpurt import ArgumentError, ShapeError, einsum, ones
from tests.support import assert_identical, assert_sums, normal, random_bits, run, seeded

EINSUMS = [
    ("ij,jk", (3, 5), (5, 7)),
    ("ba", (3, 5)),
    ("aB,Bc,cA", (3, 5), (5, 2), (2, 3)),
    ("ii", (5, 5)),
    ("iji->ji", (5, 3, 5)),
    ("i,i", (5,), (5,)),
    ("i,j->ji", (5,), (3,)),
    (",ij->", (), (3, 5)),
    ("", ()),
    ("bij,bij->b", (2, 3, 5), (2, 3, 5)),
    (" b h i d , b h j d -> b i j h ", (2, 3, 5, 7), (2, 3, 5, 7)),
    ("...ij,...jk", (2, 1, 3, 5), (3, 5, 7)),
    ("i...j,j->...i", (3, 2, 2, 5), (5,)),
    ("ij,jk->ik", (3, 1), (5, 7)),
    ("ij,ij,ij->j", (3, 5), (1, 5), (3, 1)),
    ("ij,jk->ik", (3, 0), (0, 7)),
    ("ij,jk->k", (0, 1), (5, 7)),
]


@pytest.mark.parametrize("case", EINSUMS, ids=str)
def test_einsum_follows_numpy(execute, rng, case):
    text, *shapes = case
    hosts = [normal(rng, shape) for shape in shapes]
    assert_sums(execute(partial(einsum, text), *hosts), partial(np.einsum, text), *hosts)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64"])
def test_einsum_of_integers_keeps_their_dtype(device, rng, dtype):
    a, b = random_bits(rng, (3, 5, 2), dtype), random_bits(rng, (5, 3), dtype)
    for text in ("ijl,jk->ik", "ijl,ji->i"):
        assert_identical(run(partial(einsum, text), a, b), np.einsum(text, a, b))


@seeded(30)
@given(st.lists(st.text("abcd", max_size=3), min_size=1, max_size=4), st.randoms())
def test_random_einsums(vulkan_device, rng, terms, random):
    sizes = {"a": 3, "b": 2, "c": 3, "d": 1}
    letters = sorted(set("".join(terms)))
    text = f"{','.join(terms)}->{''.join(random.sample(letters, random.randint(0, len(letters))))}"
    hosts = [random_bits(rng, [sizes[letter] for letter in term], "int32") for term in terms]
    assert_identical(run(partial(einsum, text), *hosts), np.einsum(text, *hosts))


def test_einsum_takes_sublists_and_a_dtype(device, rng):
    a, b = random_bits(rng, (2, 3, 5), "int8"), random_bits(rng, (5, 7), "int8")
    for output in ([], [[2, ..., 0]]):
        arguments = a, [..., 0, 1], b, [1, 2], *output
        got = einsum(*arguments, dtype="int32").numpy()
        assert_identical(got, np.einsum(*arguments, dtype="int32"))


def test_einsum_pairs_operands_so_that_results_stay_small(device):
    """From left to right, the first product would take 16 GiB."""
    x = ones(65_536)
    assert einsum("i,j,i,j", x, x, x, x).item() == 2**32


@pytest.mark.parametrize("text", ["ij,jk,k->i", "ij,kj,j->ik", "ij,ij,k->ik"])
def test_float16_intermediates_may_pass_its_range(device, text):
    hosts = np.full((4, 4), 512, "float16"), np.full((4, 4), 512, "float16")
    hosts += (np.full(4, 2**-12, "float16"),)
    assert_sums(run(partial(einsum, text), *hosts), partial(np.einsum, text), *hosts)


def test_float16_dot_products_may_pass_its_range(device):
    assert run(gpurt.vecdot, np.float16([512, 512, 1]), np.float16([512, -512, 3])) == 3


@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        ("tensordot", [(2, 3, 5), (3, 5, 7)], {}),
        ("tensordot", [(2, 3), (5,)], {"axes": 0}),
        ("tensordot", [(2, 3, 5), (5, 7, 2)], {"axes": ([-1, 0], [0, 2])}),
        ("tensordot", [(2, 3), (5, 2)], {"axes": (0, 1)}),
        ("vecdot", [(3, 5), (3, 5)], {}),
        ("vecdot", [(3, 1, 5), (7, 5)], {}),
        ("vecdot", [(2, 5, 3), (5, 1)], {"axis": -2}),
        ("vecdot", [(5, 2, 3), (5, 3)], {"axis": 0}),
        ("vecdot", [(3, 0), (0,)], {}),
        ("dot", [(2, 3, 5), (7, 5, 3)], {}),
        ("dot", [(3, 5), (5,)], {}),
        ("dot", [(), (3, 5)], {}),
        ("inner", [(2, 3, 5), (7, 5)], {}),
        ("outer", [(2, 3), (5,)], {}),
        ("kron", [(2, 3), (2, 5, 3)], {}),
        ("kron", [(), ()], {}),
    ],
    ids=str,
)
def test_products_follow_numpy(device, rng, name, shapes, options):
    hosts = [normal(rng, shape) for shape in shapes]
    function, reference = (partial(getattr(library, name), **options) for library in (gpurt, np))
    assert_sums(run(function, *hosts, layout="reversed"), reference, *hosts)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: einsum("i$", x), ArgumentError, r"this is '\$':\n    i\$\n     \^"),
        (lambda x: einsum("i..", x), ArgumentError, r"this is '\.'"),
        (lambda x: einsum("...i...", x), ArgumentError, "at most one '...'"),
        (lambda x: einsum("ij->i,j", x), ArgumentError, "one output"),
        (lambda x: einsum("ij,j", x), ArgumentError, "for 2 operands, but 1"),
        (lambda x: einsum("ij->k", x), ArgumentError, "'k' is in no operand"),
        (lambda x: einsum("ij->ii", x), ArgumentError, "'i' appears twice"),
        (lambda x: einsum("i", x), ShapeError, r"operand 0 has shape \(2, 3\), .* name 1"),
        (lambda x: einsum("...i->i", x), ShapeError, "the output needs it too"),
        (lambda x: einsum("ii", x), ShapeError, "'i' repeats in operand 0"),
        (lambda x: einsum("ij,jk", x, x), ShapeError, "'j' has size 3 in operand 0, .* but 2"),
        (lambda x: einsum("...,...", x, x.T), ShapeError, "axis -2 of '...'"),
        (lambda x: einsum(x), ArgumentError, "takes subscripts and operands"),
        (lambda x: einsum(x, x), ArgumentError, "list of integers"),
        (lambda x: einsum(x, [0, -1]), ArgumentError, "from 0 up"),
        (lambda x: gpurt.tensordot(x, x, 1), ShapeError, r"axes \(1,\) of shape \(2, 3\)"),
        (lambda x: gpurt.tensordot(x, x, ([0], [0, 1])), ShapeError, "as many"),
        (lambda x: gpurt.tensordot(x, x, -1), ArgumentError, "axes is a count"),
        (lambda x: gpurt.tensordot(x, x, 2**40), ShapeError, f"cannot sum {2**40} axes"),
        (lambda x: gpurt.vecdot(x, x[:, :1]), ShapeError, "vecdot: .* equal sizes"),
    ],
)
def test_errors(vulkan_device, call, error, message):
    with pytest.raises(error, match=message):
        call(ones((2, 3)))
