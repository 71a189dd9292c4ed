import re
import sys
from dataclasses import replace
from functools import wraps

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import gpurt
from gpurt._graph import fusion
from gpurt._onnx.files import parse
from gpurt._onnx.model import OPERATORS
from gpurt._ops.formula import as_activation
from gpurt._workflows import check
from gpurt._workflows.check import Check, default_tolerance
from gpurt._workflows.randomness import random_nodes
from gpurt._workflows.reference import Reference
from tests.onnx.support import declared, graph, model, node

X = np.random.default_rng(0).standard_normal((5, 7), np.float32)
W = np.random.default_rng(1).standard_normal((7, 7), np.float32)
FEEDS = {"x": X}


@pytest.fixture
def checked(tmp_path, vulkan_device):
    """Gives the outputs' comparisons and the nodes to blame, of a model or a path."""

    def run(source, feeds=FEEDS, precision="float32"):
        if isinstance(source, onnx.ModelProto):
            onnx.save(source, source := tmp_path / "model.onnx")
        session = gpurt.InferenceSession(source, precision=precision)
        names = [each.name for each in session.get_outputs()]
        proto = parse(source)
        tolerance = default_tolerance(proto, precision)
        checking = Check(proto, source, feeds, vulkan_device, precision, tolerance)
        found = checking.compare_outputs(dict(zip(names, session.run(None, feeds), strict=True)))
        differing = {name: each for name, each in found.items() if each.fault}
        return found, checking.culprits(differing) if differing else []

    return run


@pytest.fixture
def break_operator(monkeypatch):
    def patch(name, spoil=lambda y: y + 1):
        def spoilt(function):
            return wraps(function)(lambda *args, **options: spoil(function(*args, **options)))

        forms = [replace(form, function=spoilt(form.function)) for form in OPERATORS[name]]
        monkeypatch.setitem(OPERATORS, name, forms)

    return patch


def chain(*op_types):
    names = ["x", *(f"v{at}" for at in range(len(op_types) - 1)), "y"]
    return [node(op, [names[at]], [names[at + 1]], f"n{at}") for at, op in enumerate(op_types)]


@pytest.mark.parametrize("batch_bytes", [1, 3 * X.nbytes, 1 << 20])
def test_the_first_wrong_node_is_found_in_any_batch(
    checked, break_operator, monkeypatch, batch_bytes
):
    monkeypatch.setattr(check, "_FIRST_BATCH", 2)
    monkeypatch.setattr(check, "_BATCH_BYTES", batch_bytes)
    break_operator("Abs")
    harmless = [node("Abs", ["x"], ["a"]), node("Shape", ["a"], ["shape"])]
    nodes = harmless + chain("Neg", "Neg", "Neg", "Neg", "Abs", "Neg", "Abs")
    found, (culprit,) = checked(model(nodes, FEEDS, ["shape", "y"]))
    assert (found["shape"].fault, bool(found["y"].fault)) == (None, True)
    assert (culprit.node.name, culprit.output, culprit.only_when_fused) == ("n4", "v4", False)
    assert culprit.comparison.largest_error == pytest.approx(1 / np.abs(X).max())


def test_a_value_that_only_a_branch_reads_is_followed_in_an_unsorted_graph(checked, break_operator):
    break_operator("Abs")
    branch = graph([node("Neg", ["a"], ["b"])], outputs=[declared("b", X)])
    nodes = [
        node("If", ["go"], ["y"], then_branch=branch, else_branch=branch),
        node("Abs", ["x"], ["a"]),
    ]
    feeds = FEEDS | {"go": np.array(True)}
    assert checked(model(nodes, feeds), feeds)[1][0].output == "a"


@pytest.mark.parametrize(("first_batch", "blamed"), [(2, [("v", True)]), (9, [])])
def test_a_fault_of_fusion_is_not_laid_on_the_next_node(checked, monkeypatch, first_batch, blamed):
    monkeypatch.setattr(check, "_FIRST_BATCH", first_batch)
    monkeypatch.setattr(
        fusion, "as_activation", lambda f: re.sub("(?i)relu", r"\g<0>6", as_activation(f))
    )
    nodes = [node("MatMul", ["x", "w"], ["a"]), node("Relu", ["a"], ["v"])]
    made = model([*nodes, node("Neg", ["v"], ["y"])], FEEDS, constants={"w": W * 9})
    found, culprits = checked(made)
    assert found["y"].fault
    assert [(each.output, each.only_when_fused) for each in culprits] == blamed


@pytest.mark.parametrize("mask", [-1e9, -3e38])
def test_an_overflow_is_blamed_and_a_mask_is_not(checked, mask):
    nodes = [
        node("Add", ["x", "mask"], ["scores"]),
        node("Softmax", ["scores"], ["p"]),
        node("MatMul", ["p", "w"], ["a"]),
        node("MatMul", ["a", "w"], ["b"], "too_large"),
        node("MatMul", ["b", "w"], ["y"]),
    ]
    constants = {"w": W * 300, "mask": np.float32([0, 0, 0, 0, 0, mask, mask])}
    made = model(nodes, FEEDS, constants=constants)
    assert checked(made)[1] == []
    with pytest.warns(RuntimeWarning, match="float16 may have overflowed"):
        _, (culprit,) = checked(made, precision="float16")
    assert (culprit.node.name, culprit.overflows) == ("too_large", True)


@pytest.mark.parametrize("factor", [2, np.nan])
def test_a_slight_difference_does_not_hide_a_grave_one(checked, break_operator, factor):
    break_operator("Neg", lambda y: y * 1.002)
    break_operator("Abs", lambda y: y * factor)
    _, culprits = checked(model(chain("Neg", "Neg", "Abs", "Neg"), FEEDS))
    assert [each.node.name for each in culprits] == ["n0", "n2"]


def test_a_mean_that_cancels_to_noise_is_not_blamed(checked, break_operator):
    break_operator("ReduceMean", lambda y: y + 1e-7)
    break_operator("Abs")
    nodes = [
        node("ReduceMean", ["x", "axes"], ["mean"]),
        node("Sub", ["x", "mean"], ["centred"]),
        node("Abs", ["centred"], ["y"]),
    ]
    feeds = {"x": X - X.mean(axis=1, keepdims=True)}
    assert checked(model(nodes, feeds, constants={"axes": [1]}), feeds)[1][0].output == "y"


def test_both_sides_get_the_same_draws(checked, break_operator):
    nodes = [
        node("RandomNormalLike", ["x"], ["noise"]),
        node("Abs", ["x"], ["a"]),
        node("Add", ["a", "noise"], ["y"]),
    ]
    made = model(nodes, FEEDS, ["noise", "y"])
    found, culprits = checked(made)
    assert (list(found), culprits) == (["y"], [])
    break_operator("Abs")
    assert checked(made)[1][0].output == "a"


def test_a_wrong_shape_that_the_draws_do_not_fit_is_blamed(checked, break_operator):
    break_operator("Abs", lambda y: y[:3])
    nodes = [
        node("Abs", ["x"], ["a"]),
        node("RandomUniformLike", ["a"], ["noise"]),
        node("Add", ["a", "noise"], ["y"]),
    ]
    _, (culprit,) = checked(model(nodes, FEEDS))
    assert (culprit.output, "shape" in culprit.comparison.fault) == ("a", True)


def test_random_nodes_are_found_in_bodies_and_functions():
    draw = node("Bernoulli", ["x"], ["r"])
    branch = graph([draw], outputs=["r"])
    off = node("Constant", [], ["off"], value=numpy_helper.from_array(np.array(False)))
    nodes = [
        node("If", ["on"], ["branch"], then_branch=branch, else_branch=branch),
        node("Noise", ["x"], ["call"], domain="own"),
        node("Dropout", ["x", "", "on"], ["training"]),
        node("Dropout", ["x", "", "off"], ["resting"]),
        node("Dropout", ["x"], ["plain"]),
    ]
    function = helper.make_function("own", "Noise", ["x"], ["r"], [draw], [])
    outputs = [each.output[0] for each in nodes]
    made = model([off, draw, *nodes], FEEDS, outputs, {"on": True}, functions=[function])
    assert [each.output[0] for each in random_nodes(made, FEEDS)] == ["branch", "call", "training"]


@pytest.mark.parametrize("reference", ["onnxruntime", "onnx.reference"])
def test_external_data_is_read_through_a_hubs_links(
    checked, break_operator, tmp_path, monkeypatch, reference
):
    if reference == "onnx.reference":
        monkeypatch.setitem(sys.modules, "onnxruntime", None)
    nodes = [
        node("Constant", [], ["bias"], value=numpy_helper.from_array(X, "bias")),
        node("Gemm", ["x", "w", "bias"], ["a"]),
        node("Abs", ["a"], ["y"]),
    ]
    path = tmp_path / "model.onnx"
    apart = {"location": "data", "size_threshold": 0, "convert_attribute": True}
    onnx.save(model(nodes, FEEDS, constants={"w": W}), path, save_as_external_data=True, **apart)
    (tmp_path / "blobs").mkdir()
    for file in (path, tmp_path / "data"):
        file.symlink_to(file.rename(tmp_path / "blobs" / f"{file.name}.blob"))
    part, cpu = parse(path), Reference(path)
    np.testing.assert_allclose(cpu.run(part, FEEDS)[0], np.abs(X @ W + X), atol=1e-5)
    assert str(cpu).startswith(reference)
    break_operator("Abs")
    assert checked(path)[1][0].output == "y"


def test_the_evaluator_takes_over_and_its_failure_is_an_error(tmp_path):
    reference, feeds = Reference(tmp_path), {"x": np.int16([-1, 2])}
    newest = model([node("Neg", ["x"], ["y"])], feeds)
    newest.ir_version = onnx.IR_VERSION
    reference.run(newest, feeds)
    assert str(reference).startswith("onnxruntime")
    (got,) = reference.run(model([node("Relu", ["x"], ["y"])], feeds), feeds)
    assert got.tolist() == [0, 2]
    assert str(reference).startswith("onnx.reference")
    assert "onnxruntime cannot run this model" in reference.excuse
    with pytest.raises(gpurt.UnsupportedError, match=r"no CPU reference.*Unheard"):
        reference.run(model([node("Unheard", ["x"], ["y"])], feeds), feeds)


def test_float16_in_the_model_or_the_run_loosens_the_tolerance():
    plain = model(chain("Neg"), FEEDS)
    cast = model([node("Cast", ["x"], ["y"], to=TensorProto.FLOAT16)], FEEDS)
    assert default_tolerance(plain, "float32") == 1e-3
    assert default_tolerance(plain, "float16") == default_tolerance(cast, "float32") == 2e-2
