"""The types of a model's values: how they are inferred, named and held on a device."""

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress

from onnx import (
    GraphProto,
    NodeProto,
    TensorProto,
    TypeProto,
    ValueInfoProto,
    checker,
    defs,
    helper,
    shape_inference,
)

from gpurt._core.declarations import Declaration, Dimension
from gpurt._core.dtypes import DTYPES, DType
from gpurt._core.errors import ModelError
from gpurt._onnx.definition import dtype_of

UNKNOWN = TypeProto()
_ON_DEVICE = frozenset(map(helper.np_dtype_to_tensor_dtype, DTYPES))
_ONLY_ON_HOST = frozenset([TensorProto.DOUBLE, TensorProto.BFLOAT16])
_NAMES = {number: name.lower() for name, number in TensorProto.DataType.items()}
# What onnx's C++ throws at a node that it cannot make sense of.
INVALID = (
    shape_inference.InferenceError,
    checker.ValidationError,
    ValueError,
    IndexError,
    RuntimeError,
)
_CONTAINERS = {"sequence_type": "seq", "optional_type": "optional"}


def _layers(kind: TypeProto) -> Iterator[tuple[str | None, TypeProto]]:
    """The containers from the outside in, and last what they hold."""
    while (which := kind.WhichOneof("value")) in _CONTAINERS:
        yield which, kind
        kind = getattr(kind, which).elem_type
    yield which, kind


def _innermost(kind: TypeProto) -> TypeProto:
    return [*_layers(kind)][-1][1]


def is_known(kind: TypeProto) -> bool:
    which, inner = [*_layers(kind)][-1]
    return which is not None and (which != "tensor_type" or inner.tensor_type.elem_type != 0)


def type_name(kind: TypeProto) -> str:
    *containers, (which, inner) = _layers(kind)
    if which in (None, "tensor_type"):
        name = f"tensor({_NAMES.get(inner.tensor_type.elem_type, 'unknown')})"
    else:
        name = str(which).removesuffix("_type")
    for container, _ in reversed(containers):
        name = f"{_CONTAINERS[str(container)]}({name})"
    return name


def tensor_dtype(kind: TypeProto) -> DType | None:
    element = kind.tensor_type.elem_type
    return dtype_of(element) if element and element in _NAMES else None


def rank(kind: TypeProto) -> int:
    return len(_innermost(kind).tensor_type.shape.dim)


def is_supported(kind: TypeProto, *, on_host: bool = False) -> bool:
    """Shape arithmetic and constant folding can also use float64 and bfloat16."""
    element = _innermost(kind).tensor_type.elem_type
    return not is_known(kind) or element in _ON_DEVICE or (on_host and element in _ONLY_ON_HOST)


def without_shape(kind: TypeProto) -> TypeProto:
    copy = TypeProto.FromString(kind.SerializeToString())
    if (inner := _innermost(copy)).HasField("tensor_type"):
        inner.tensor_type.ClearField("shape")
    return copy


def declaration(name: str, kind: TypeProto) -> Declaration:
    inner = _innermost(kind)
    shape: list[Dimension] = [
        # Some exporters write -1 for an unknown size.
        size.dim_value if size.HasField("dim_value") and size.dim_value >= 0 else size.dim_param
        for size in inner.tensor_type.shape.dim
    ]
    known = tuple(None if size == "" else size for size in shape)
    has_rank = inner.tensor_type.HasField("shape")
    return Declaration(name, type_name(kind), tensor_dtype(inner), known if has_rank else None)


def body_inputs(
    body: GraphProto, node: NodeProto, initializers: Container[str]
) -> list[ValueInfoProto]:
    """Those that an If, Loop or Scan gives. Old models list the body's initializers too."""
    is_loop = node.op_type == "Loop"
    takes = 0 if node.op_type == "If" else max(len(node.input), 2 * is_loop)
    gives = len(node.output) + is_loop  # A loop's body first says whether to go on.
    inputs = [x for x in body.input if len(body.input) == takes or x.name not in initializers]
    if (len(inputs), len(body.output)) != (takes, gives):
        raise ModelError(
            f"{node.op_type} needs a body of {takes} inputs and {gives} outputs here, but "
            f"{body.name!r} has {len(inputs)} and {len(body.output)}."
        )
    return inputs


def inferred(
    schema: defs.OpSchema, node: NodeProto, inputs: Sequence[TypeProto], opset: int
) -> list[TypeProto]:
    """Checks a node's types against its schema, and gives its outputs'. Bodies are not entered."""
    if any(attribute.HasField("g") for attribute in node.attribute):
        return []
    if schema.deprecated:  # onnx refuses these, as GroupNormalization 18. Its successor will do.
        schema = defs.get_schema(schema.name)
    imports = [helper.make_opsetid("", opset)]

    def infer(kinds: Iterable[TypeProto]) -> list[TypeProto]:
        named = {name: kind for name, kind in zip(node.input, kinds, strict=True) if name}
        found = shape_inference.infer_node_outputs(schema, node, named, None, None, imports)
        return [found.get(name, UNKNOWN) for name in node.output]

    with suppress(*INVALID):
        return infer(inputs)
    try:  # A fault in the shapes gets a better message when the node runs, if it ever does.
        return infer(map(without_shape, inputs))
    except INVALID as error:
        present = [kind for name, kind in zip(node.input, inputs, strict=True) if name]
        if not all(map(is_known, present)):
            return []
        listed = ", ".join(map(type_name, present)) or "no inputs"
        raise ModelError(f"{node.op_type} is not valid here, with {listed}: {error}") from None
