"""Random quantized layers, whose scales spread their outputs over the stored range."""

import numpy as np

import gpurt
from tests.support import assert_identical, shared_file
from tests.tflite import oracle
from tests.tflite.oracle import Operator, Tensor, constant


def published(name):
    return shared_file(f"models/{name}.tflite").read_bytes()


def drawn(rng, shape, dtype):
    if dtype == "float32":
        return rng.uniform(-9, 9, shape).astype(dtype)
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))


def activation(rng, shape, dtype="int8", reach=8.0):
    """Its real values go about as far as `reach`."""
    limits = np.iinfo(dtype)
    middle, steps = (limits.min + limits.max + 1) // 2, (limits.max - limits.min) / 2
    zero_point = middle + int(rng.integers(-20, 20)) * (limits.bits == 8)
    return Tensor(shape, dtype, float(np.float32(reach / steps * rng.uniform(1, 1.2))), zero_point)


def like(x, shape=None):
    return Tensor(x.shape if shape is None else shape, x.dtype, x.scale, x.zero_point)


def filled(rng, x):
    return constant(drawn(rng, x.shape, x.dtype), x.scale, x.zero_point)


def indices(*values):
    return constant(np.int32(values))


def weights(rng, shape, axis=None, int4=False, gain=1.0):
    """With `axis`, one scale for each channel. A row keeps the size of what it multiplies."""
    top, depth = 7 if int4 else 127, np.prod(shape) / shape[axis or 0]
    scales = rng.uniform(1, 2, () if axis is None else shape[axis]) * gain / top / depth**0.5
    values = rng.integers(-top - int4, top + 1, shape, np.int8)
    return constant(values, scales.astype(np.float32), axis=axis or 0, int4=int4)


def bias_for(rng, x, w, dtype):
    scale = x.scale * w.scale
    return constant((rng.uniform(-1, 1, w.shape[w.axis]) / scale).astype(dtype), scale)


def layer(rng, name, x, w, out, dtype="int8", bias="int32", each=True, int4=False, **options):
    """`x` is a Tensor or a shape, and `each` gives each channel a scale."""
    x = x if isinstance(x, Tensor) else activation(rng, x, dtype)
    axis = 3 if name == "DEPTHWISE_CONV_2D" else 0
    w = weights(rng, w, axis, int4)
    if not each:
        w.scale = w.scale[0]
    inputs = [x, w, bias and bias_for(rng, x, w, bias)]
    return Operator(name, inputs, activation(rng, out, x.dtype), **options)


def recurrent(rng, shape, dtype="int8", cell_scale=2**-11, units=5, **options):
    x, y = activation(rng, shape, dtype, 2), activation(rng, (*shape[:2], units), dtype, 0.8)
    inputs = [weights(rng, (units, shape[2]), gain=2) for _ in range(4)]
    recurrents = [weights(rng, (units, units), gain=2) for _ in range(4)]
    biases = [bias_for(rng, x, w, "int32" if dtype == "int8" else "int64") for w in inputs]
    return oracle.lstm(x, inputs, recurrents, biases, y, cell_scale, **options)


def samples_for(rng, session, count):
    """Each is a list of inputs, in the shapes that the model was saved with."""
    dtypes = [x.type[len("tensor(") : -1].replace("float", "float32") for x in session.get_inputs()]
    shapes = [[1 if size == "batch" else size for size in x.shape] for x in session.get_inputs()]
    return [[drawn(rng, *pair) for pair in zip(shapes, dtypes, strict=True)] for _ in range(count)]


def run(session, inputs, **options):
    names = [x.name for x in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)), **options)


def joined(samples, about):
    """Lists of arrays, end to end along the axes that the NodeArgs leave open."""
    axes = [[type(size) is int for size in x.shape].index(False) for x in about]
    return [np.concatenate(arrays, axis) for axis, *arrays in zip(axes, *samples, strict=True)]


def assert_all_identical(got, want):
    for pair in zip(got, want, strict=True):
        assert_identical(*pair)


def load(*operators, **options):
    return gpurt.InferenceSession(oracle.build(*operators, **options))
