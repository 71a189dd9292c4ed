"""If, Loop, Scan and sequences."""

import numpy as np
import pytest

import gpurt
from tests.onnx.support import (
    assert_alike,
    assert_matches,
    declared,
    graph,
    model,
    node,
    oracle,
    outputs_of,
)
from tests.support import normal

FLAG, COUNT, ROW = np.array(True), np.array(0), np.zeros(3, "float32")


def assert_match_in_turn(made, all_feeds):
    ours, theirs = gpurt.InferenceSession(made), oracle(made)
    for feeds in all_feeds:
        assert_alike(ours.run(None, feeds), theirs.run(None, feeds))


def test_if_on_the_data_takes_either_branch_in_turn(device, rng):
    positive = graph([node("Mul", ["x", "k"], ["a"])], outputs=["a"], constants={"k": ROW + 2})
    negative = graph([node("Concat", ["e", "x"], ["b"], axis=0)], outputs=["b"])
    nodes = [
        node("Exp", ["x"], ["e"]),
        node("ReduceSum", ["x"], ["total"]),
        node("Greater", ["total", "zero"], ["flag"]),
        node("If", ["flag"], ["chosen"], then_branch=positive, else_branch=negative),
        node("Neg", ["chosen"], ["y"]),
    ]
    made = model(nodes, {"x": ROW}, constants={"zero": np.float32(0)})
    assert_match_in_turn(made, [{"x": sign * abs(normal(rng, 3))} for sign in (1, -1, -1, 1)])


@pytest.mark.parametrize("op_type", ["Neg", "NonZero"])
def test_if_on_a_shape_runs_only_the_branch_that_fits(device, rng, op_type):
    squeezing = [node("Squeeze", ["x", "first"], ["s"]), node(op_type, ["s"], ["a"])]
    broken = [node("Reshape", ["first", "bad"], ["b"]), node("CastLike", ["b", "like"], ["c"])]
    never = graph(broken, outputs=["c"], constants={"bad": [5]})
    other = [
        node(op_type, ["x"], ["like"]),
        node(
            "If",
            ["no"],
            ["d"],
            then_branch=never,
            else_branch=graph([node("Abs", ["like"], ["e"])], outputs=["e"]),
        ),
    ]
    branches = {
        "then_branch": graph(squeezing, outputs=["a"]),
        "else_branch": graph(other, outputs=["d"]),
    }
    nodes = [
        node("Shape", ["x"], ["rows"], end=1),
        node("Equal", ["rows", "one"], ["flag"]),
        node("If", ["flag"], ["y"], **branches),
    ]
    constants = {"first": [0], "one": [1], "no": False}
    session = gpurt.InferenceSession(
        model(nodes, {"x": ROW}, constants=constants, shapes={"x": ["n", 3]})
    )
    function = np.negative if op_type == "Neg" else lambda x: np.stack(x.nonzero())
    for rows in (1, 2, 1, 2):
        x = normal(rng, (rows, 3)).clip(0)
        want = function(x[0]) if rows == 1 else abs(function(x))
        assert_alike(session.run(None, {"x": x}), [want])


def looping(trips="trips", condition="go"):
    """Adds row `i` of an outer value to its state, until that passes a limit."""
    body = graph(
        [
            node("Gather", ["rows", "i"], ["row"]),
            node("Add", ["state", "row"], ["next"]),
            node("Add", ["count", "one"], ["more"]),
            node("ReduceMax", ["next"], ["peak"], keepdims=0),
            node("Less", ["peak", "limit"], ["again"]),
            node("Mul", ["next", "next"], ["squares"]),
            node("Neg", ["i"], ["down"]),
        ],
        [declared(*x) for x in (("i", COUNT), ("on", FLAG), ("state", ROW), ("count", COUNT))],
        ["again", "next", "more", declared("squares", ROW), declared("down", COUNT)],
    )
    nodes = [
        node("Abs", ["x"], ["rows"]),
        node("Loop", [trips, condition, "start", "one"], ["y", "n", "all", "steps"], body=body),
    ]
    feeds = {"x": np.zeros((40, 3), "float32"), "trips": COUNT, "go": FLAG, "limit": ROW[0]}
    return model(nodes, feeds, ["y", "n", "all", "steps"], {"start": ROW, "one": 1})


@pytest.mark.parametrize("inputs", [("trips", "go"), ("trips", ""), ("", "go")])
def test_loop_ends_by_its_count_or_its_condition(device, rng, inputs):
    cases = [(5, True, 9.0), (30, True, 4.0), (0, True, 9.0), (3, False, 9.0), (-2, True, 1.0)]
    all_feeds = [
        {
            "x": normal(rng, (40, 3)),
            "trips": np.array(trips),
            "go": np.array(go),
            "limit": np.array(limit, "float32"),
        }
        for trips, go, limit in cases
    ]
    assert_match_in_turn(looping(*inputs), all_feeds)


def test_a_loop_captures_its_body_once(vulkan_device, rng, spy):
    session = gpurt.InferenceSession(looping())
    feeds = {"x": normal(rng, (40, 3)), "go": FLAG, "limit": np.array(1e9, "float32")}
    session.run(None, {**feeds, "trips": np.array(2)})
    calls = spy(vulkan_device)
    assert session.run(["n"], {**feeds, "trips": np.array(40)})[0] == 41
    assert not calls["record"]


def test_a_stretch_is_not_captured_again_for_a_value_that_it_does_not_read(vulkan_device, spy):
    nodes = [
        node("NonZero", ["x"], ["found"]),
        node("Neg", ["x"], ["negated"]),
        node("NonZero", ["negated"], ["again"]),
    ]
    session = gpurt.InferenceSession(model(nodes, {"x": ROW}, ["found", "again"]))
    session.run(None, {"x": np.float32([1, 0, 0])})
    calls = spy(vulkan_device)
    assert_alike(session.run(None, {"x": np.float32([1, 0, 1])}), [np.int64([[0, 2]])] * 2)
    assert not calls["record"]


def test_a_loop_grows_its_state_and_a_sequence(device, rng):
    inner = graph([node("Concat", ["state", "x"], ["longer"], axis=0)], outputs=["longer"])
    body = graph(
        [
            node("If", ["on"], ["next"], then_branch=inner, else_branch=inner),
            node("SequenceInsert", ["list", "next"], ["list2"]),
            node("Identity", ["on"], ["again"]),
        ],
        [declared("i", COUNT), declared("on", FLAG), "state", "list"],
        ["again", "next", "list2"],
    )
    nodes = [
        node("SequenceEmpty", [], ["empty"]),
        node("Loop", ["trips", "", "x", "empty"], ["y", "parts"], body=body),
        node("ConcatFromSequence", ["parts"], ["joined"], axis=0),
    ]
    x = normal(rng, 3)
    made = model(nodes, {"x": x}, ["y", "parts", "joined"], {"trips": 3})
    parts = [np.tile(x, count) for count in (2, 3, 4)]
    assert_alike(gpurt.InferenceSession(made).run(None, {"x": x}), [parts[2], parts, np.tile(x, 9)])


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"scan_input_directions": [1, 0], "scan_output_directions": [0, 1]},
        {"scan_input_axes": [-1, 0], "scan_output_axes": [1, -1]},
    ],
)
def test_scan(device, rng, attributes):
    row = np.zeros(5, "float32")
    body = graph(
        [
            node("Mul", ["state", "a"], ["t"]),
            node("Add", ["t", "b"], ["next"]),
            node("Neg", ["next"], ["negated"]),
        ],
        [declared(name, row) for name in ("state", "a", "b")],
        [declared(name, row) for name in ("next", "t", "negated")],
    )
    feeds = {"s": normal(rng, 5), "u": normal(rng, (5, 5)), "v": normal(rng, (5, 5))}
    scan = node("Scan", [*feeds], ["y", "p", "q"], body=body, num_scan_inputs=2, **attributes)
    assert_matches(model([scan], feeds, ["y", "p", "q"]), feeds)


@pytest.mark.parametrize("count", [0, 3, 4])
def test_scan_of_more_inputs_than_it_has_or_of_none(vulkan_device, count):
    body = graph([node("Add", ["a", "b"], ["c"])], ["a", "b"], ["c"])
    with pytest.raises(gpurt.ArgumentError, match="num_scan_inputs must be from 1 to 2"):
        outputs_of("Scan", [ROW, ROW], body=body, num_scan_inputs=count)


@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize(
    ("results", "message"),
    [
        (["on", "parts"], "its input 'a' must be a tensor, but is a sequence"),
        (["on", "nothing"], "its input 'a' must be a tensor, but is empty"),
        (["parts", "b"], "its condition must be a tensor"),
    ],
)
def test_a_body_that_changes_the_kind_of_a_value(vulkan_device, results, message, precision):
    nodes = [
        node("Neg", ["a"], ["b"]),
        node("SplitToSequence", ["b"], ["parts"]),
        node("Optional", [], ["nothing"], type=declared("any", ROW).type),
        node("Identity", ["b"], ["kept"]),
    ]
    body = graph(nodes, ["i", "on", "a"], [*results, "kept"])
    loop = node("Loop", ["two", "", "x"], ["end", "y"], body=body)
    made = model([loop], {"x": ROW}, constants={"two": 2})
    with pytest.raises(gpurt.ModelError, match=message):
        gpurt.InferenceSession(made, precision=precision).run(None, {"x": ROW})


@pytest.mark.parametrize(
    ("split", "attributes"),
    [(None, {}), (None, {"keepdims": 0}), (3, {}), ([1, 0, 6], {})],
)
def test_sequences(device, rng, split, attributes):
    feeds = {"x": normal(rng, (3, 7)), "at": np.array(-2)}
    inputs = ["x"] if split is None else ["x", "split"]
    nodes = [
        node("SplitToSequence", inputs, ["parts"], axis=-1, **attributes),
        node("SequenceAt", ["parts", "at"], ["part"]),
        node("Neg", ["part"], ["negated"]),
        node("SequenceInsert", ["parts", "negated", "at"], ["more"]),
        node("SequenceErase", ["more", "zero"], ["y"]),
        node("SequenceLength", ["y"], ["n"]),
    ]
    made = model(nodes, feeds, ["y", "n"], {"zero": 0, "split": split or 0})
    want = oracle(made).run(None, feeds)
    session = gpurt.InferenceSession(made)
    assert_alike(session.run(None, feeds), want)
    with pytest.raises(gpurt.IndexingError, match="position 9 is outside a sequence"):
        session.run(None, feeds | {"at": np.array(9)})
