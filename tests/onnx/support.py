"""Builds small models, and compares gpurt's results for them with onnxruntime's."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import gpurt

node = helper.make_node
_IR_VERSION = 10  # onnxruntime refuses the newest.


def declared(name, array=None, shape=None):
    """A graph's input or output, of an array's dtype, and by default of its shape."""
    if array is None:
        return helper.make_empty_tensor_value_info(name)
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, kind, array.shape if shape is None else shape)


def graph(nodes, inputs=(), outputs=("y",), constants=None):
    """An input or output is declared, or is a name. `constants` maps names to arrays."""
    inputs, outputs = (
        [declared(x) if isinstance(x, str) else x for x in xs] for xs in (inputs, outputs)
    )
    weights = [numpy_helper.from_array(np.asarray(x), n) for n, x in (constants or {}).items()]
    return helper.make_graph(nodes, "graph", inputs, outputs, weights)


def model(nodes, feeds, outputs=("y",), constants=None, *, opset=18, shapes=None, **options):
    """Its inputs are declared from `feeds`, but for the symbolic `shapes` given by name."""
    inputs = [declared(name, x, (shapes or {}).get(name)) for name, x in feeds.items()]
    options.setdefault("opset_imports", [helper.make_opsetid("", opset)])
    made = graph(nodes, inputs, outputs, constants)
    return helper.make_model(made, ir_version=_IR_VERSION, **options)


def one_node(op_type, inputs, *, fed=None, outputs=1, opset=18, **attributes):
    """A model and its feeds. An input is an array, or None if it is left out.

    `fed` holds the positions of those that are graph inputs: by default all. Others are constant.
    """
    names = ["" if x is None else f"x{at}" for at, x in enumerate(inputs)]
    arrays = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    feeds = {n: x for n, x in arrays.items() if fed is None or names.index(n) in fed}
    constants = {name: x for name, x in arrays.items() if name not in feeds}
    results = [f"y{at}" for at in range(outputs)]
    nodes = [node(op_type, names, results, **attributes)]
    return model(nodes, feeds, results, constants, opset=opset), feeds


def oracle(source):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = source.SerializeToString() if hasattr(source, "SerializeToString") else source
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def assert_alike(got, want, tolerance=1e-5):
    """Floats may differ by `tolerance` of the largest finite value; all else must be equal."""
    if isinstance(want, list):
        assert len(got) == len(want)
        for pair in zip(got, want, strict=True):
            assert_alike(*pair, tolerance)
    elif want.dtype.kind == "f":
        scale = float(np.abs(want[np.isfinite(want)]).max(initial=0))
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * scale, strict=True)
    else:
        np.testing.assert_array_equal(got, want, strict=True)


def assert_matches(made, feeds, tolerance=1e-5, **options):
    got = gpurt.InferenceSession(made, **options).run(None, feeds)
    assert_alike(got, oracle(made).run(None, feeds), tolerance)


def outputs_of(op_type, inputs, **options):
    """gpurt's results for one node, for tests that have their own reference."""
    made, feeds = one_node(op_type, inputs, **options)
    return gpurt.InferenceSession(made).run(None, feeds)
