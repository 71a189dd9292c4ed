"""What is checked, refused and expanded as a model loads."""

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, defs, helper

import gpurt
from tests.onnx.support import assert_alike, assert_matches, graph, model, node, one_node
from tests.support import normal

FEEDS = {"x": np.float32([[1, -2, 3]])}
OPSETS = [helper.make_opsetid("", 18), helper.make_opsetid("mine", 1)]
ONE_OUTPUT = graph([], outputs=["x"])


def test_all_that_is_lacking_is_listed_in_one_error():
    branch = graph([node("ImageDecoder", ["b"], ["inner"], "decode")], outputs=["inner"])
    nodes = [
        node("Mystery", ["x"], ["a"], "first"),
        node("Gelu", ["a"], ["b"], "fused", domain="com.microsoft"),
        node("Mystery", ["b"], ["c"]),
        node("Cast", ["c"], ["d"], "widen", to=TensorProto.DOUBLE),
        node("Softsign", ["c"], ["e"], "fine"),
        node("If", ["c"], ["f"], then_branch=branch, else_branch=branch),
        node("Pad", ["x", "pads"], ["y"], "border", mode="mirror"),
    ]
    feeds = {**FEEDS, "text": np.array(["a"], object), "pads": np.zeros(4, "int64")}
    with pytest.raises(gpurt.UnsupportedError) as raised:
        gpurt.InferenceSession(model(nodes, feeds, opset=20))
    assert str(raised.value).splitlines()[1:-1] == [
        "  operator Mystery, unknown in opset 20: node 'first', node 'c'",
        "  operator com.microsoft.Gelu: node 'fused'",
        "  type tensor(double): node 'widen'",
        "  operator ImageDecoder: node 'decode'",
        "  operator Pad with mode='mirror': node 'border'",
        "  type tensor(string): input 'text'",
    ]


@pytest.mark.parametrize(
    ("opset", "message"),
    [(6, "Add as it was in opset 6"), (defs.onnx_opset_version() + 1, "upgrade onnx")],
)
def test_opsets_out_of_reach(opset, message):
    with pytest.raises(gpurt.UnsupportedError, match=message):
        gpurt.InferenceSession(model([node("Add", ["x", "x"], ["y"])], FEEDS, opset=opset))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (
            [node("Add", ["x", "y"], ["a"], "one"), node("Neg", ["a"], ["y"], "two")],
            "cycle, through the nodes 'one' -> 'two' -> 'one'",
        ),
        ([node("Neg", ["y"], ["y"], "self")], "cycle, through the nodes 'self' -> 'self'"),
        ([node("Neg", ["ghost"], ["y"], "n")], r"input 'ghost' is made by no node.*\n.*node 'n'"),
        ([node("Neg", ["x"], ["a"])], "output 'y' is made by no node"),
        ([node("Neg", ["x"], ["y"]), node("Abs", ["x"], ["y"])], "'y' is made twice"),
        ([node("Neg", ["x", "x"], ["y"], "n")], r"(?s)Neg is not valid here.*node 'n'"),
        ([node("Neg", ["x"], ["y"], alpha=1.0)], "Neg is not valid here.*alpha"),
        ([node("Concat", ["x", ""], ["y"], axis=0)], "Concat .* leaves out its input 1"),
        ([node("Concat", ["x"], ["y"])], "Concat is not valid here.*axis"),
        ([node("And", ["x", "x"], ["y"])], r"And is not valid here, with tensor\(float\)"),
        ([node("Constant", [], ["y"])], "Constant needs one value"),
        ([node("If", ["x"], ["y"], then_branch=graph([], outputs=["x"]))], "If is not valid"),
        (
            [node("Neg", ["y"], ["x"], "n"), node("Constant", [], ["y"], value_int=1)],
            "an input and",
        ),
        (
            [node("If", ["x"], ["a", "y"], then_branch=ONE_OUTPUT, else_branch=ONE_OUTPUT)],
            "If needs a body of 0 inputs and 2 outputs here, but 'graph' has 0 and 1",
        ),
        ([node("Loop", ["", "", "x"], ["y"], body=ONE_OUTPUT)], "of 3 inputs and 2 outputs"),
    ],
)
def test_a_faulty_graph_is_refused(nodes, message):
    with pytest.raises(gpurt.ModelError, match=message):
        gpurt.InferenceSession(model(nodes, FEEDS))


@pytest.mark.parametrize("name", [b"Concat", b"axis"])
def test_names_that_are_not_utf8(name):
    data = model([node("Concat", ["x"], ["y"], axis=0)], FEEDS).SerializeToString()
    with pytest.raises(gpurt.Error, match="Conc"):
        gpurt.InferenceSession(data.replace(name, name[:-1] + b"\xff"))


def test_a_body_may_list_its_initializers_as_inputs(vulkan_device):
    body = graph([node("Mul", ["x", "k"], ["a"])], ["k"], ["a"], {"k": np.float32(3)})
    nodes = [node("If", ["go"], ["y"], then_branch=body, else_branch=body)]
    session = gpurt.InferenceSession(model(nodes, FEEDS, constants={"go": True}))
    assert_alike(session.run(None, FEEDS), [FEEDS["x"] * 3])


def test_nodes_in_any_order(vulkan_device):
    branch = graph([node("Neg", ["a"], ["inner"])], outputs=["inner"])
    nodes = [
        node("Add", ["b", "a"], ["y"]),
        node("If", ["yes"], ["b"], then_branch=branch, else_branch=branch),
        node("Exp", ["x"], ["a"]),
    ]
    made = model(nodes, FEEDS, ["y", "b"], {"yes": True})
    assert_alike(
        gpurt.InferenceSession(made).run(None, FEEDS), [0 * FEEDS["x"], -np.exp(FEEDS["x"])]
    )


def referring(made, name, to, kind=AttributeProto.FLOAT):
    made.attribute.append(AttributeProto(name=name, ref_attr_name=to, type=kind))
    return made


def test_functions_of_the_model_with_attributes_defaults_and_absent_inputs(device):
    leak = referring(node("LeakyRelu", ["a"], ["t"]), "alpha", "slope")
    inner = helper.make_function(
        "mine", "Inner", ["a", "top"], ["b"], [leak, node("Clip", ["t", "", "top"], ["b"])], OPSETS
    )
    inner.attribute_proto.append(helper.make_attribute("slope", 0.5))
    calls = [
        referring(node("Inner", ["a"], ["t"], domain="mine"), "slope", "steep"),
        node("Inner", ["t", "top"], ["b"], domain="mine"),
    ]
    outer = helper.make_function("mine", "Outer", ["a", "top"], ["b"], calls, OPSETS, ["steep"])
    nodes = [node("Outer", ["x", "two"], ["y"], domain="mine", steep=3.0)]
    options = {"functions": [inner, outer], "opset_imports": OPSETS}
    made = model(nodes, FEEDS, constants={"two": np.float32(2)}, **options)
    assert gpurt.InferenceSession(made).run(None, FEEDS)[0].tolist() == [[1, -3, 2]]


def test_a_function_that_calls_itself_is_refused():
    call = node("Again", ["x"], ["y"], domain="mine")
    again = helper.make_function("mine", "Again", ["x"], ["y"], [call], OPSETS)
    with pytest.raises(gpurt.ModelError, match="may not call itself") as raised:
        gpurt.InferenceSession(model([call], FEEDS, functions=[again], opset_imports=OPSETS))
    assert len(str(raised.value)) < 2000


@pytest.mark.parametrize("attributes", [{}, {"alpha": 0.3}])
def test_an_operator_that_is_expanded_from_its_onnx_function(device, rng, attributes):
    assert_matches(*one_node("ThresholdedRelu", [normal(rng, (3, 5, 7))], opset=10, **attributes))


@pytest.mark.parametrize(
    "attribute", [{"value_float": 2.5}, {"value_floats": [1.0, 2, 3]}, {"value_int": 2**40}]
)
def test_constants_given_as_numbers(vulkan_device, attribute):
    assert_matches(model([node("Constant", [], ["y"], **attribute)], {}), {})


def test_float64_is_fine_where_the_host_folds_it(device, rng):
    nodes = [
        node("Shape", ["x"], ["shape"], start=1),
        node("Cast", ["shape"], ["size"], to=TensorProto.DOUBLE),
        node("Sqrt", ["size"], ["root"]),
        node("Div", ["w", "root"], ["wide"]),
        node("Cast", ["wide"], ["scale"], to=TensorProto.FLOAT),
        node("Mul", ["x", "scale"], ["y"]),
    ]
    assert_matches(model(nodes, FEEDS, constants={"w": rng.random((2001, 1))}), FEEDS)


def test_stale_declarations_of_shapes_do_no_harm(vulkan_device):
    made = model([node("Neg", ["x"], ["a"]), node("Abs", ["a"], ["y"])], FEEDS)
    made.graph.value_info.append(helper.make_tensor_value_info("a", TensorProto.FLOAT, [7]))
    assert_alike(gpurt.InferenceSession(made).run(None, FEEDS), [abs(FEEDS["x"])])
