"""A small model cannot take all of the host's memory or time, and a long or deep one runs."""

import signal
import tracemalloc

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper

import gpurt
from gpurt._core.model_limits import (
    FOLDED_BYTES,
    GRAPH_NESTING,
    NESTING,
    NODES,
    TENSORS,
    UNPACKED_BYTES,
)
from gpurt._onnx import host_memory, reader, weights
from tests.onnx.support import assert_alike, declared, graph, model, node, one_node, outputs_of

FEEDS = {"x": np.float32([1, -2, 3]), "go": np.array(True)}
OPSETS = [helper.make_opsetid("", 18), helper.make_opsetid("mine", 1)]
HUGE = np.int64([2**20, 2**20])


def chain(op_type, count, **options):
    names = ["x", *map(str, range(count - 1)), "y"]
    return [node(op_type, [names[at]], [names[at + 1]], **options) for at in range(count)]


def calling(depth, calls, innermost=None):
    """Each function calls the one below it several times."""
    functions, nodes = [], innermost or chain("Neg", 1)
    for level in range(depth):
        functions.append(helper.make_function("mine", f"F{level}", ["x"], ["y"], nodes, OPSETS))
        nodes = chain(f"F{level}", calls, domain="mine")
    return model(nodes, FEEDS, functions=functions, opset_imports=OPSETS)


def branching(depth):
    """Built from the outside in, since protobuf does not copy a deep message."""
    made = model([], FEEDS, ["y0"])
    body = made.graph
    for level in range(depth):
        otherwise = graph([node("Abs", ["x"], [f"a{level}"])], outputs=[f"a{level}"])
        body.node.append(node("If", ["go"], [f"y{level}"], else_branch=otherwise))
        body = body.node[0].attribute.add(name="then_branch", type=AttributeProto.GRAPH).g
        body.output.append(declared(f"y{level + 1}", FEEDS["x"]))
    body.node.append(node("Neg", ["x"], [f"y{depth}"]))
    return made


def assert_refused(source, limit):
    with pytest.raises(gpurt.ModelError, match=f"limit of {limit.most:,} {limit.what}"):
        gpurt.InferenceSession(source)


def test_too_many_nodes_or_tensors():
    made = model([], FEEDS, ["x"])
    made.graph.MergeFromString(b"\x2a\x00" * (TENSORS.most + 1))  # Empty initializers.
    assert_refused(made, TENSORS)
    made = model([], FEEDS, ["x"])
    made.graph.MergeFromString(b"\x0a\x00" * (NODES.most + 1))
    assert_refused(made, NODES)


def test_functions_that_multiply_are_refused_before_any_is_expanded(monkeypatch):
    monkeypatch.delattr(reader.Reader, "_expand")
    assert_refused(calling(40, 2), NODES)


def test_graphs_that_multiply_as_a_functions_attributes(monkeypatch):
    def both(name):
        made = node("If", ["go"], [name])
        for branch in ("then_branch", "else_branch"):
            made.attribute.add(name=branch, ref_attr_name=name, type=AttributeProto.GRAPH)
        return made

    graphs = {f"g{at}": graph([both(f"g{at + 1}")], outputs=[f"g{at + 1}"]) for at in range(30)}
    graphs["g30"] = graph([], outputs=["go"])
    function = helper.make_function("mine", "F", ["go"], ["g0"], [both("g0")], OPSETS, [*graphs])
    call = node("F", ["go"], ["y"], domain="mine", **graphs)
    monkeypatch.setattr(reader, "NODES", limit := NODES._replace(most=300))
    assert_refused(model([call], FEEDS, functions=[function], opset_imports=OPSETS), limit)


def test_a_constant_that_functions_repeat(monkeypatch):
    monkeypatch.setattr(weights, "UNPACKED_BYTES", limit := UNPACKED_BYTES._replace(most=10**6))
    constant = node("Constant", [], ["y"], value=numpy_helper.from_array(np.ones(10**4)))
    assert_refused(calling(3, 4, [constant]), limit)


def test_nesting_up_to_the_limits_runs(vulkan_device):
    for made in calling(NESTING.most, 1), branching(GRAPH_NESTING.most).SerializeToString():
        assert_alike(gpurt.InferenceSession(made).run(None, FEEDS), [-FEEDS["x"]])


@pytest.mark.parametrize("more", [1, 40, 1200])
def test_nesting_past_the_limits(more):
    assert_refused(calling(NESTING.most + more, 1), NESTING)
    assert_refused(branching(GRAPH_NESTING.most + more), GRAPH_NESTING)


def test_a_file_that_nests_too_deep_for_protobuf():
    assert_refused(branching(70).SerializeToString(), GRAPH_NESTING)


@pytest.mark.parametrize("op_type", ["Transpose", "Neg"])
def test_a_chain_longer_than_pythons_stack_in_reverse_order(vulkan_device, op_type):
    made = model(chain(op_type, 1200)[::-1], FEEDS)
    assert_alike(gpurt.InferenceSession(made).run(None, FEEDS), [FEEDS["x"]])


def test_too_many_axes():
    made = model(chain("Neg", 1), FEEDS, shapes={"x": [1] * 65})
    with pytest.raises(gpurt.ModelError, match="'x' has 65 axes, but a tensor has at most 64"):
        gpurt.InferenceSession(made)
    doubling = [node("Gather", [f"{at}"] * 2, [f"{at + 1}"]) for at in range(40)]
    with pytest.raises(gpurt.ModelError, match="'6' has 65 axes"):
        gpurt.InferenceSession(model(doubling, {"0": np.int64([[0]])}, ["40"]))


def test_a_sparse_tensor_of_any_size():
    made = model([], FEEDS, ["w"])
    values = helper.make_tensor("w", TensorProto.FLOAT, [1], [5])
    places = numpy_helper.from_array(np.int64([3]))
    made.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2**31]))
    with pytest.raises(gpurt.ModelError, match="bytes of sparse tensors"):
        gpurt.InferenceSession(made)


def along(axis, dtype):
    return np.ones([1024 if at == axis else 1 for at in range(4)], dtype)


@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize(
    ("op_type", "inputs"),
    [
        ("ConstantOfShape", [HUGE]),
        ("Expand", [np.float32([1]), HUGE]),
        ("Expand", [np.float64([1]), HUGE]),
        ("Tile", [np.ones((2, 2), "float32"), HUGE]),
        ("Range", [np.int64(0), np.int64(2**40), np.int64(1)]),
        ("Sum", [along(axis, "float32") for axis in range(4)]),
        ("Sum", [along(axis, "float64") for axis in range(3)]),
        ("ReduceSum", [np.ones((0, 2**33), "float32"), np.int64([0])]),
        ("MelWeightMatrix", [*np.int64([2**15, 2**15, 8000]), *np.float32([0, 100])]),
    ],
)
def test_folding_does_not_exhaust_the_host(vulkan_device, op_type, inputs, precision):
    made, _ = one_node(op_type, inputs, fed=[])
    made.graph.node.extend([node("Cast", ["y0"], ["a"], to=1), node("Relu", ["a"], ["y"])])
    made.graph.output[0].name = "y"
    tracemalloc.start()
    try:
        with pytest.raises(gpurt.Error, match=r"limit|at most"):
            gpurt.InferenceSession(made, precision=precision).run(None, {})
        assert tracemalloc.get_traced_memory()[1] < 50 << 20
    finally:
        tracemalloc.stop()


def test_what_the_host_holds_counts_only_while_it_lives(vulkan_device, monkeypatch):
    w = np.ones(2000)
    monkeypatch.setattr(host_memory, "FOLDED_BYTES", FOLDED_BYTES._replace(most=5 * w.nbytes))
    nodes = [*chain("Neg", 20), node("Cast", ["y"], ["z"], to=TensorProto.FLOAT)]
    session = gpurt.InferenceSession(model(nodes, {}, ["z"], {"x": w}))
    assert_alike(session.run(None, {}), [np.float32(w)])
    nodes[-1:] = [node("Sum", [*map(str, range(19))], ["s"]), node("Cast", ["s"], ["z"], to=1)]
    with pytest.raises(gpurt.ModelError, match="kept on the host"):
        gpurt.InferenceSession(model(nodes, {}, ["z"], {"x": w})).run(None, {})


@pytest.mark.parametrize(
    ("op_type", "inputs", "message"),
    [
        ("RNN", [(2**40, 0, 1), (1, 1, 1), (1, 1, 1)], "100,000 steps"),
        ("SplitToSequence", [(2**40, 0)], "500,000 tensors"),
    ],
)
def test_work_that_the_host_does_for_each_of_a_huge_size(vulkan_device, op_type, inputs, message):
    made, feeds = one_node(op_type, [np.ones(shape, "float32") for shape in inputs])
    with pytest.raises(gpurt.ModelError, match=message):
        gpurt.InferenceSession(made).run(None, feeds)


def test_a_quantized_window_of_any_depth(vulkan_device):
    with pytest.raises(gpurt.ModelError, match="500,000 tensors"):
        outputs_of("ConvInteger", [np.ones((0, 1, 10**7, 1, 1), "int8")] * 2)


def test_no_matrices_of_any_size_have_no_determinants(vulkan_device):
    assert outputs_of("Det", [np.ones((0, 10**6, 10**6), "float32")])[0].shape == (0,)


@pytest.mark.parametrize("step", [node("Neg", ["a"], ["b"]), node("Identity", ["a"], ["b"])])
def test_ctrl_c_stops_an_endless_loop(device, step):
    body = graph([step], ["i", "on", "a"], ["on", "b"])
    feeds = {"x": FEEDS["x"], "trips": np.array(2)}
    loop = node("Loop", ["trips", "", "x"], ["y"], body=body)
    session = gpurt.InferenceSession(model([loop], feeds))
    session.run(None, feeds)
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            session.run(None, feeds | {"trips": np.array(2**62)})
    finally:
        signal.signal(signal.SIGALRM, earlier)
    assert_alike(session.run(None, feeds), [FEEDS["x"]])
