"""Builds .tflite models, and runs them in tflite-micro.

    x, y = Tensor((1, 2), "int8", 0.5, -1), Tensor((1, 2), "int8", 0.5, 3)
    w = constant(np.int8([[1, 2], [-1, -2]]), 0.25)
    model = build(Operator("FULLY_CONNECTED", [x, w, None], y, fused_activation_function="RELU"))
    (result,) = run(model, np.int8([[0, 1]]))

Building needs only the `tflite` package. Running skips the test where tflite-micro is absent.
"""

from dataclasses import dataclass
from itertools import accumulate

import flatbuffers
import numpy as np
import pytest
import tflite

# Where the name of an operator's options does not follow from its own.
_OPTIONS = {"AVERAGE_POOL_2D": "POOL2D", "MAX_POOL_2D": "POOL2D", "MEAN": "REDUCER"}
_OPTIONS_BY_NAME = {name.upper(): name for name in vars(tflite.BuiltinOptions)}
_ENUMS = (tflite.ActivationFunctionType, tflite.Padding, tflite.TensorType)
_STRIDES = {"stride_h": 1, "stride_w": 1}
_DEFAULTS = {"Conv2DOptions": _STRIDES, "DepthwiseConv2DOptions": _STRIDES}


@dataclass(eq=False)
class Tensor:
    """`scale` is None, a number, or one for each place along `axis`. `data` is as stored."""

    shape: tuple
    dtype: object = "int8"
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    data: np.ndarray | None = None
    name: str | None = None
    is_variable: bool = False
    is_sparse: bool = False
    signature: tuple | None = None


class Operator:
    """An absent input is None. Options are named as in the schema; enum values may be text."""

    def __init__(self, name, inputs, outputs, **options):
        self.name, self.inputs, self.options = name, inputs, options
        self.outputs = [outputs] if isinstance(outputs, Tensor) else outputs


def constant(values, scale=None, zero_point=0, axis=0, int4=False):
    values = np.asarray(values)
    if int4:
        return Tensor(values.shape, "int4", scale, zero_point, axis, packed(values))
    return Tensor(values.shape, values.dtype, scale, zero_point, axis, values)


def packed(values):
    nibbles = np.append(values.ravel(), [0] * (values.size % 2)).astype(np.uint8) & 15
    return nibbles[::2] | nibbles[1::2] << 4


def lstm(x, input_weights, recurrent_weights, biases, y, cell_scale, **options):
    """Four tensors of each kind, in the order i f g o. `cell_clip` is a real number."""
    state = (x.shape[1 if options.get("time_major") else 0], y.shape[-1])
    hidden = Tensor(state, y.dtype, y.scale, y.zero_point, is_variable=True)
    cell = Tensor(state, "int16", cell_scale, is_variable=True)
    inputs = [x, *input_weights, *recurrent_weights, *[None] * 3, *biases, None, None, hidden, cell]
    options = {"fused_activation_function": "TANH"} | options
    return Operator("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs + [None] * 4, y, **options)


def build(*operators, inputs=None, outputs=None, subgraphs=1, metadata=None, appended_at=None):
    """By default the inputs are what nothing makes, and the outputs what nothing reads.

    An operator whose name is not built in is a custom one. Equal data shares a buffer. With
    `appended_at`, it follows the flatbuffer from that offset on, as in a very large model.
    """
    read = dict.fromkeys(x for op in operators for x in op.inputs if x is not None)
    made = dict.fromkeys(y for op in operators for y in op.outputs)
    if inputs is None:
        inputs = [x for x in read if x not in made and x.data is None and not x.is_variable]
    if outputs is None:
        outputs = [y for y in made if y not in read]
    tensors = [*dict.fromkeys([*inputs, *read, *made, *outputs])]
    metadata = metadata or {}
    contents = [x.data.tobytes() for x in tensors if x.data is not None]
    stored = [*dict.fromkeys([b"", *contents, *metadata.values()])]
    offsets = accumulate(map(len, stored), initial=appended_at or 0)
    names = [*dict.fromkeys(op.name for op in operators)]

    def indices(some):
        return np.int32([-1 if x is None else tensors.index(x) for x in some])

    b = flatbuffers.Builder()
    graph = _table(
        b,
        "SubGraph",
        tensors=[
            _tensor(b, x, f"t{at}", 0 if x.data is None else stored.index(x.data.tobytes()))
            for at, x in enumerate(tensors)
        ],
        inputs=indices(inputs),
        outputs=indices(outputs),
        operators=[
            _table(
                b,
                "Operator",
                opcode_index=names.index(op.name),
                inputs=indices(op.inputs),
                outputs=indices(op.outputs),
                **_options(b, op),
            )
            for op in operators
        ],
    )
    model = _table(
        b,
        "Model",
        version=3,
        operator_codes=[_code(b, name) for name in names],
        subgraphs=[graph] * subgraphs,
        buffers=[_buffer(b, data, appended_at and next(offsets)) for data in stored],
        metadata=[
            _table(b, "Metadata", name=name, buffer=stored.index(data))
            for name, data in metadata.items()
        ],
        signature_defs=[
            _table(
                b,
                "SignatureDef",
                signature_key="serving_default",
                inputs=_aliases(b, indices(inputs)),
                outputs=_aliases(b, indices(outputs)),
            )
        ],
    )
    b.Finish(model, b"TFL3")
    head = bytes(b.Output())
    return head.ljust(appended_at, b"\0") + b"".join(stored) if appended_at else head


def micro():
    """tflite-micro's `runtime` module."""
    return pytest.importorskip(
        "tflite_micro.python.tflite_micro.runtime", reason="tflite-micro is not installed"
    )


def run(model, *inputs, arena_size=1 << 24):
    """The model's outputs, from a new interpreter, so with no state."""
    interpreter = micro().Interpreter.from_bytes(model, arena_size=arena_size)
    for at, x in enumerate(inputs):
        interpreter.set_input(np.require(x, requirements="C"), at)
    interpreter.invoke()
    count = tflite.Model.GetRootAs(model).Subgraphs(0).OutputsLength()
    return [interpreter.get_output(at) for at in range(count)]


def _table(b, kind, **fields):
    """A list is a vector of tables."""
    values = {name: _field(b, x) for name, x in fields.items() if x is not None}
    getattr(tflite, f"{kind}Start")(b)
    for name, value in values.items():
        getattr(tflite, f"{kind}Add{name.title().replace('_', '')}")(b, value)
    return b.EndObject()


def _field(b, x):
    if isinstance(x, np.ndarray):
        return b.CreateNumpyVector(x)
    if isinstance(x, str):
        return b.CreateString(x)
    if isinstance(x, list):
        b.StartVector(4, len(x), 4)
        for table in reversed(x):
            b.PrependUOffsetTRelative(table)
        return b.EndVector()
    return x


def _buffer(b, data, offset):
    if not data:
        return _table(b, "Buffer")
    if offset:
        return _table(b, "Buffer", offset=offset, size=len(data))
    b.Prep(16, len(data))
    return _table(b, "Buffer", data=np.frombuffer(data, np.uint8))


def _aliases(b, indices):
    return [_table(b, "TensorMap", name=f"alias{at}", tensor_index=at) for at in indices.tolist()]


def _tensor(b, x, name, buffer):
    quantization = None
    if x.scale is not None:
        scale = np.float32(x.scale).reshape(-1)
        quantization = _table(
            b,
            "QuantizationParameters",
            scale=scale,
            zero_point=np.int64(x.zero_point) + np.zeros(len(scale), np.int64),
            quantized_dimension=x.axis,
        )
    dtype = x.dtype if isinstance(x.dtype, str) else np.dtype(x.dtype).name
    return _table(
        b,
        "Tensor",
        shape=np.array(x.shape, np.int32),
        shape_signature=x.signature and np.int32(x.signature),
        type=getattr(tflite.TensorType, dtype.upper()),
        buffer=buffer,
        name=name if x.name is None else x.name,
        quantization=quantization,
        is_variable=x.is_variable,
        sparsity=_table(b, "SparsityParameters") if x.is_sparse else None,
    )


def _code(b, name):
    code = getattr(tflite.BuiltinOperator, name, None)
    if code is None:
        code, custom = tflite.BuiltinOperator.CUSTOM, name
    else:
        custom = None
    return _table(
        b,
        "OperatorCode",
        builtin_code=code,
        deprecated_builtin_code=min(code, 127),
        custom_code=custom,
    )


def _options(b, op):
    kind = _OPTIONS_BY_NAME.get(_OPTIONS.get(op.name, op.name.replace("_", "")) + "OPTIONS")
    if kind is None:
        assert not op.options, f"{op.name} has no options"
        return {}
    fields = {name: _option(x) for name, x in (_DEFAULTS.get(kind, {}) | op.options).items()}
    return {
        "builtin_options_type": getattr(tflite.BuiltinOptions, kind),
        "builtin_options": _table(b, kind, **fields),
    }


def _option(x):
    if isinstance(x, str):
        return next(vars(enum)[x] for enum in _ENUMS if x in vars(enum))
    return np.array(x, np.int32) if isinstance(x, list | tuple) else x
