"""What a new user runs first: `python newcomer.py README.md`. It leaves model.onnx behind."""

import re
import sys
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

import gpurt

examples = re.findall(r"```python\n(.*?)```", Path(sys.argv[1]).read_text("utf-8"), re.S)
assert examples
for example in examples:
    exec(example, {})

# Where there is a compiler, the product takes an epilogue, and the rest becomes a chain.
x, w = np.random.default_rng(0).standard_normal((2, 64, 64), np.float32) / 4
nodes = [
    helper.make_node("MatMul", ["x", "w"], ["product"]),
    helper.make_node("Tanh", ["product"], ["gate"]),
    helper.make_node("Mul", ["gate", "x"], ["gated"]),
    helper.make_node("Add", ["gated", "x"], ["y"]),
]
feed, result = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, x.shape)] for n in "xy")
graph = helper.make_graph(nodes, "gate", feed, result, [numpy_helper.from_array(w, "w")])
save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), "model.onnx")
for precision, error in (("float32", 1e-5), ("float16", 5e-3)):
    (y,) = gpurt.InferenceSession("model.onnx", precision=precision).run(None, {"x": x})
    np.testing.assert_allclose(y, np.tanh(x @ w) * x + x, atol=error)

print(gpurt.__file__)
if (maps := Path("/proc/self/maps")).exists():
    print(*set(re.findall(r"/.*libshaderc.*", maps.read_text())), sep="\n")
