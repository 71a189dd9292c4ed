import numpy as np
import pytest
from onnx import TensorProto, helper

import gpurt
from gpurt._session.session import NodeArg
from gpurt._workflows.feeds import read_feeds
from gpurt._workflows.onnx_feeds import make_feeds
from tests.onnx.support import declared, graph, node
from tests.support import assert_identical

X, Y = np.arange(3, dtype=np.float32), np.ones((2, 2), np.int64)
ITEMS = helper.make_tensor_sequence_value_info("items", TensorProto.FLOAT, [3])


def taking(nodes=(), constants=None, **inputs):
    """Each input is a dtype and then its axes."""
    infos = [declared(name, np.zeros(0, kind), axes) for name, (kind, *axes) in inputs.items()]
    return graph(nodes, infos, constants=constants)


def inputs(*names, kind="tensor(float)"):
    return [NodeArg(name, kind, []) for name in names]


def made(of, given=None, sizes=None, seed=0):
    return {name: x.value for name, x in make_feeds(of, given or {}, sizes or {}, seed).items()}


def shapes(*arguments):
    return {name: value.shape for name, value in made(*arguments).items()}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, array in {"x": X, "y": Y, "lr=1": X}.items():
        np.save(f"{name}.npy", array)
    np.savez("both.npz", a=X, b=Y)
    np.savez("unnamed.npz", X)


@pytest.mark.parametrize(
    ("names", "arguments", "want"),
    [
        (["a/b:0", "a", "a=b"], ["a/b:0=x.npy", "a=b=y.npy"], {"a/b:0": X, "a=b": Y}),
        (["a", "b"], ["a=lr=1.npy"], {"a": X}),
        (["a", "weight"], ["x.npy"], {"a": X}),
        (["a", "weight"], ["weight=y.npy"], {"weight": Y}),
        (["a"], ["lr=1.npy"], {"a": X}),
        (["a"], ["unnamed.npz"], {"a": X}),
        (["a", "b", "c"], ["both.npz", "c=unnamed.npz"], {"a": X, "b": Y, "c": X}),
        (["a", "b"], ["b=both.npz"], {"b": Y}),
    ],
)
def test_files_reach_their_inputs(files, names, arguments, want):
    required = [name for name in names if name != "weight"]
    got = read_feeds(inputs(*required), inputs("weight"), arguments)
    assert got.keys() == want.keys()
    for name, array in want.items():
        assert_identical(got[name], array)


def test_a_sequence_comes_from_an_archive(files):
    got = read_feeds(inputs("items", kind="seq(tensor(float))"), [], ["items=both.npz"])
    assert [item.tolist() for item in got["items"]] == [X.tolist(), Y.tolist()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["z=x.npy"], "no input 'z'. The model takes 'a', 'c'"),
        (["both.npz"], "no input 'b'"),
        (["x.npy"], "say which input"),
        (["a=x.npy", "a=y.npy"], "'a' is given twice"),
        (["a="], "path must follow"),
        (["c=both.npz"], "no array named 'c'"),
    ],
)
def test_a_wrong_argument_is_explained(files, arguments, message):
    with pytest.raises(gpurt.ArgumentError, match=message):
        read_feeds(inputs("a", "c"), [], arguments)


def test_sizes_come_from_given_inputs_then_choices_then_defaults():
    of = taking(a=("f4", "n", "m"), b=("f4", "m", "k", 5, "sequence"), c=("f4", None, None))
    assert shapes(of, {"a": np.zeros((2, 7))}, {"m": 9, "k": 0, "c[1]": 3}) == {
        "b": (7, 0, 5, 16),
        "c": (1, 3),
    }
    assert shapes(taking(x=("f4", -1, "channels", "h", "w"))) == {"x": (1, 3, 64, 64)}
    speech = taking(input_values=("f4", "b", "length"), mask=("i8", "b", "length"))
    assert set(shapes(speech).values()) == {(1, 4000)}
    with pytest.raises(gpurt.ArgumentError, match=r"--dim q: .* 'n', 'm', 'k'"):
        made(of, {}, {"q": 1})


@pytest.mark.parametrize("total", ["past_sequence_length + 1", "total_sequence_length"])
@pytest.mark.parametrize(("sizes", "past"), [({}, 15), ({"past_sequence_length": 4}, 4)])
def test_a_decoders_mask_covers_its_cache_and_its_token(total, sizes, past):
    of = taking(
        input_ids=("i8", "batch", "sequence_length"),
        attention_mask=("i8", "batch", total),
        past_key=("f4", "batch", 2, "past_sequence_length", 8),
    )
    assert list(shapes(of, {}, sizes).values()) == [(1, 1), (1, past + 1), (1, 2, past, 8)]


def test_integers_suit_their_uses():
    nodes = [
        node("Reshape", ["ids", "shape"], ["flat"]),
        node("Gather", ["words", "flat"], ["a"]),
        node("Gather", ["kinds", "types"], ["b"], axis=1),
    ]
    text = ("i8", "batch", "length")
    of = taking(
        nodes,
        {"words": np.zeros((7, 50)), "kinds": np.zeros((50, 2))},
        **dict.fromkeys(["ids", "types", "attention_mask", "position_ids"], text),
        input_lengths=("i4", "batch"),
        steps=("i8",),
    )
    got = made(of, {}, {"batch": 2, "length": 200})
    assert set(got["ids"].flat) == set(range(7))
    assert set(got["types"].flat) == {0, 1}
    assert_identical(got["attention_mask"], np.ones((2, 200), np.int64))
    assert_identical(got["position_ids"], np.tile(np.arange(200), (2, 1)))
    assert_identical(got["input_lengths"], np.full(2, 200, np.int32))
    assert_identical(got["steps"], np.array(1))


def test_a_seed_fixes_each_input_whatever_else_is_given():
    of = taking(a=("f4", 9), b=("f2", 9))
    assert_identical(made(of)["b"], made(of, {"a": X})["b"])
    assert (made(of)["b"] != made(of, seed=1)["b"]).any()


def test_a_sequence_is_made_and_an_unknown_rank_is_refused():
    assert [item.shape for item in made(graph([], [ITEMS]))["items"]] == [(3,), (3,)]
    shapeless = helper.make_tensor_value_info("x", TensorProto.FLOAT, None)
    with pytest.raises(gpurt.ArgumentError, match=r"--input x=FILE\.npy"):
        made(graph([], [shapeless]))
