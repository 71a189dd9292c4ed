"""`gpurt.InferenceSession` stands in for onnxruntime's."""

import gc
import weakref

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

import gpurt
from tests.onnx.support import assert_alike, declared, model, node, one_node, oracle
from tests.runtime.support import run_python
from tests.support import normal

SCALE = np.float32([1, 2, 3])
X = np.ones((2, 3), "float32")


def scaling(**options):
    nodes = [node("Mul", ["x", "w"], ["y"], "scale"), node("Shape", ["x"], ["shape"])]
    return model(nodes, {"x": X}, ["y", "shape"], {"w": SCALE}, shapes={"x": ["n", 3]}, **options)


def test_a_run_does_not_spoil_an_earlier_result(device):
    session = gpurt.InferenceSession(scaling())
    for to_host in (True, False):
        results = [session.run(None, {"x": X * k}, to_host=to_host) for k in (2, 5, 2)]
        assert [y.tolist()[0] for y, _ in results] == [[2, 4, 6], [5, 10, 15], [2, 4, 6]]


def test_results_belong_to_the_caller(device):
    nodes = [node("Identity", ["x"], ["same"]), node("Shape", ["x"], ["shape"])]
    made = model(nodes, {"x": X}, ["same", "shape", "w", "x"], {"w": SCALE})
    session, x = gpurt.InferenceSession(made), gpurt.asarray(X)
    for to_host in (True, False, True):
        results = session.run(None, {"x": x}, to_host=to_host)
        assert {type(y) for y in results} == {np.ndarray if to_host else gpurt.Tensor}
        assert_alike([np.asarray(y) for y in results], [X, np.int64([2, 3]), SCALE, X])
        for y in results:
            y[...] = 7


@pytest.mark.parametrize("form", [str, lambda p: p, lambda p: p.read_bytes(), onnx.load])
def test_takes_a_path_bytes_or_a_proto(device, tmp_path, form):
    onnx.save(scaling(), path := tmp_path / "módel 1.onnx")
    assert_alike(gpurt.InferenceSession(form(path)).run(["y"], {"x": X}), [X * SCALE])


def test_the_proto_is_left_as_it_was(vulkan_device):
    made = scaling()
    gpurt.InferenceSession(made, precision="float16").run(None, {"x": X})
    assert made == scaling()


OPTIONS, PROVIDERS = onnxruntime.SessionOptions(), ["CUDAExecutionProvider", "CPUExecutionProvider"]


@pytest.mark.parametrize(
    ("arguments", "keywords"),
    [
        ((OPTIONS,), {"providers": PROVIDERS}),
        ((OPTIONS, PROVIDERS, [{}, {}]), {}),
        ((None, PROVIDERS), {}),
        ((), {"sess_options": OPTIONS, "providers": None, "provider_options": None}),
        ((None, "float16"), {}),
        ((), {"precision": gpurt.float16}),
    ],
)
def test_accepts_the_arguments_of_onnxruntime(vulkan_device, arguments, keywords):
    session = gpurt.InferenceSession(scaling(), *arguments, **keywords)
    session.set_providers(PROVIDERS)
    got = session.run(output_names=["y"], input_feed={"x": X}, run_options=None)
    assert_alike(got, [X * SCALE])
    assert session.device is vulkan_device
    assert [*session.get_provider_options()] == session.get_providers()


def test_describes_itself_as_onnxruntime_does(vulkan_device):
    made = scaling(producer_name="tests", doc_string="About", model_version=3, domain="org")
    helper.set_model_props(made, {"names": "{0: 'cat'}"})
    made.graph.input.extend(
        [
            helper.make_tensor_value_info("w", TensorProto.FLOAT, [3]),
            helper.make_tensor_value_info("open", TensorProto.INT32, [None, -1]),
            helper.make_tensor_value_info("flag", TensorProto.BOOL, []),
            helper.make_tensor_sequence_value_info("list", TensorProto.FLOAT16, None),
        ]
    )
    ours, theirs = gpurt.InferenceSession(made), oracle(made)
    for getter in ("get_inputs", "get_outputs", "get_overridable_initializers"):
        got, want = (
            [(x.name, x.type, x.shape) for x in getattr(s, getter)()] for s in (ours, theirs)
        )
        assert got == want
    for name, value in vars(ours.get_modelmeta()).items():
        assert value == getattr(theirs.get_modelmeta(), name)


def test_outputs_come_in_the_order_asked(vulkan_device):
    session = gpurt.InferenceSession(scaling())
    assert [y.ndim for y in session.run(["shape", "y", "shape"], {"x": X})] == [1, 2, 1]
    assert [y.ndim for y in session.run([], {"x": X})] == [2, 1]
    for names in iter(["shape", "y"]), np.array(["shape", "y"]):
        assert [y.ndim for y in session.run(names, {"x": X})] == [1, 2]


@pytest.mark.parametrize(
    "form",
    [
        gpurt.asarray,
        lambda x: gpurt.asarray(x.T).T,
        gpurt.constant,
        np.asfortranarray,
        lambda x: x.astype(">f4"),
        lambda x: np.broadcast_to(x, x.shape),
        np.ndarray.tolist,
    ],
)
def test_feeds_in_any_form(device, rng, form):
    x = normal(rng, (5, 3))
    assert_alike(gpurt.InferenceSession(scaling()).run(["y"], {"x": form(x)}), [x * SCALE])


def test_a_feed_overrides_an_initializer_that_is_an_input(device, rng):
    nodes = [node("Neg", ["w"], ["folded"]), node("Mul", ["x", "folded"], ["y"])]
    session = gpurt.InferenceSession(model(nodes, {"x": X, "w": SCALE}, constants={"w": SCALE}))
    for w in (None, normal(rng, 3), None, normal(rng, 3)):
        feeds = {"x": X} if w is None else {"x": X, "w": w}
        assert_alike(session.run(None, feeds), [-X * feeds.get("w", SCALE)])


@pytest.mark.parametrize(
    ("names", "feeds", "error", "message"),
    [
        (None, {}, gpurt.ArgumentError, r"'x' is missing. The model takes 'x', float32 .*\(n, 3\)"),
        (None, {"x": X, "z": X}, gpurt.ArgumentError, "there is no input 'z'"),
        (None, {"x": X, "w": SCALE}, gpurt.ArgumentError, "there is no input 'w'"),
        (None, [X], gpurt.ArgumentError, "a dict by input name, but got a list"),
        (None, {"x": X.astype(float)}, gpurt.ArgumentError, "'x' must be float32.* got float64"),
        (None, {"x": X.T}, gpurt.ShapeError, r"'x' must be .*\(n, 3\), but got shape \(3, 2\)"),
        (None, {"x": X[0]}, gpurt.ShapeError, r"'x' must be .*\(n, 3\), but got shape \(3,\)"),
        (None, {"x": None}, gpurt.ArgumentError, "'x' must be float32.* got a NoneType"),
        (None, {"x": "1.5"}, gpurt.ArgumentError, "'x' must be float32.* got a str"),
        (None, {"x": [[1], [2, 3]]}, gpurt.ArgumentError, "'x' must be float32.* got a list"),
        (["z"], {"x": X}, gpurt.ArgumentError, r"no output 'z'. The model gives \['y', 'shape'\]"),
        ("y", {"x": X}, gpurt.ArgumentError, "a list of output names"),
        (0, {"x": X}, gpurt.ArgumentError, "a list of output names.* got a int"),
        ([["y"]], {"x": X}, gpurt.ArgumentError, r"no output \['y'\]"),
    ],
)
def test_a_wrong_call_is_explained(vulkan_device, names, feeds, error, message):
    session = gpurt.InferenceSession(scaling())
    with pytest.raises(error, match=message):
        session.run(names, feeds)
    assert_alike(session.run(["y"], {"x": X}), [X * SCALE])


@pytest.mark.parametrize("values", [[1.5], [2**40]])
def test_a_list_is_not_cut_to_fit_an_integer_input(vulkan_device, values):
    made, _ = one_node("Neg", [np.int32([1])])
    with pytest.raises(gpurt.ArgumentError, match="'x0' must be int32"):
        gpurt.InferenceSession(made).run(None, {"x0": values})


def test_an_unknown_precision_is_refused():
    with pytest.raises(gpurt.ArgumentError, match=r"precision .*float16.*'int8'"):
        gpurt.InferenceSession(scaling(), precision="int8")


def test_a_failing_node_is_named_with_the_sizes_that_disagree(vulkan_device):
    shapes = {"a": ["n", 3], "b": ["n", 3]}
    made = model([node("Add", ["a", "b"], ["y"], "sum/1")], {"a": X, "b": X}, shapes=shapes)
    with pytest.raises(gpurt.ShapeError, match="do not broadcast") as raised:
        gpurt.InferenceSession(made).run(None, {"a": X, "b": np.ones((5, 3), "float32")})
    assert str(raised.value).splitlines()[1:] == [
        "  in ONNX node 'sum/1' (Add, opset 18)",
        "The size 'n' is 2 in the input 'a', but 5 in 'b'.",
    ]


def test_an_index_out_of_range_names_its_node_on_every_run(device):
    ids = np.int64([2, -3])
    made = model([node("Gather", ["w", "ids"], ["y"], "lookup")], {"ids": ids}, ["y"], {"w": SCALE})
    session = gpurt.InferenceSession(made)
    for _ in range(2):
        with pytest.raises(gpurt.IndexingError, match=r"index 3 is out of range.*\n.*'lookup'"):
            session.run(None, {"ids": ids + 1})
        assert session.run(None, {"ids": ids})[0].tolist() == [3, 1]


def test_a_model_becomes_part_of_a_compiled_function(device):
    session = gpurt.InferenceSession(scaling())
    doubled = gpurt.compile(lambda x: session.run(["y"], {"x": x + x}, to_host=False)[0])
    for k in (1, 3):
        assert_alike(doubled(X * k).numpy(), 2 * k * X * SCALE)
    sparse = gpurt.InferenceSession(one_node("NonZero", [X])[0])
    with pytest.raises(gpurt.ArgumentError, match=r"NonZero.* needs the data"):
        gpurt.compile(lambda x: sparse.run(None, {"x0": x}, to_host=False))(X)


def test_a_session_may_be_made_while_a_function_is_captured(device, rng):
    nodes = [node("Relu", ["w"], ["positive"]), node("Mul", ["x", "positive"], ["y"])]
    made = model(nodes, {"x": X}, constants={"w": SCALE - 2})
    run = gpurt.compile(lambda x: gpurt.InferenceSession(made).run(None, {"x": x}, to_host=False))
    assert_alike(run(X)[0].numpy(), X * np.float32([0, 0, 1]))


def test_an_input_declared_with_no_sizes_takes_any_shape(vulkan_device):
    made = model([node("Neg", ["x"], ["y"])], {"x": np.float32(0)})
    for x in (SCALE[:1], X):
        assert_alike(gpurt.InferenceSession(made).run(None, {"x": x}), [-x])


def test_folding_lets_go_of_each_constant_after_its_last_reader(vulkan_device, rng):
    nodes = [node("Neg", [f"w{at}"], [f"w{at + 1}"]) for at in range(20)]
    w, pool = normal(rng, (301, 299)), vulkan_device._context.pool
    gc.collect()
    pool.reset_peak()
    before = pool.used_bytes
    session = gpurt.InferenceSession(model(nodes, {}, ["w20"], {"w0": w}))
    assert pool.peak_bytes - before < 2.1 * w.nbytes
    assert_alike(session.run(None, {}), [w])


def test_a_size_that_the_host_cannot_hold_names_its_node(vulkan_device):
    made, feeds = one_node("AffineGrid", [X[None], np.int64([1, 1, 2**55, 1])], opset=20)
    with pytest.raises(gpurt.Error, match="AffineGrid, opset 20"):
        gpurt.InferenceSession(made).run(None, feeds)


def test_dropping_a_session_frees_its_memory_at_once(vulkan_device, rng):
    made, feeds = one_node("MatMul", [normal(rng, (3, 501)), normal(rng, (501, 301))], fed=[0])
    gc.collect()
    gc.disable()
    try:
        before = vulkan_device._context.pool.used_bytes
        session = gpurt.InferenceSession(made)
        session.run(None, feeds)
        dropped = weakref.ref(session)
        del session
        assert dropped() is None
        assert vulkan_device._context.pool.used_bytes - before < 4096
    finally:
        gc.enable()


def test_optional_and_sequence_inputs(device):
    tensor = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    made = model(
        [node("OptionalHasElement", ["maybe"], ["y"]), node("SequenceErase", ["list"], ["rest"])],
        {},
        ["y", "rest"],
    )
    made.graph.input.append(
        helper.make_value_info("maybe", helper.make_optional_type_proto(tensor))
    )
    made.graph.input.append(helper.make_value_info("list", helper.make_sequence_type_proto(tensor)))
    session = gpurt.InferenceSession(made)
    for given in ({}, {"maybe": None}, {"maybe": X}):
        got = session.run(None, {"list": [X, SCALE, X], **given})
        assert_alike(got, [np.array(given.get("maybe") is not None), [X, SCALE]])
    with pytest.raises(gpurt.ArgumentError, match="'list' must be a list of float32 arrays"):
        session.run(None, {"list": X})


def test_an_output_of_no_declared_type_gets_the_inferred_one(vulkan_device):
    made = model([node("Less", ["x", "x"], ["y"])], {"x": X}, [declared("y")])
    (output,) = gpurt.InferenceSession(made).get_outputs()
    assert (output.type, output.shape) == ("tensor(bool)", [2, 3])


def test_without_onnx_only_loading_a_model_fails():
    script = """
        import sys
        sys.modules["onnx"] = None
        from gpurt import *
        try:
            InferenceSession("model.onnx")
        except UnsupportedError as error:
            print(error)
    """
    assert "pip install 'gpurt[onnx]'" in run_python(script).stdout
