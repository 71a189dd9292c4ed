"""Applies ops to tensors: queued on the device, or added to the graph that is being captured."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, overload

from gpurt._api.image import Image
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ArgumentError
from gpurt._core.spec import Spec
from gpurt._graph.capture import active_recorder
from gpurt._ops.plan import Attributes, Op, Update, refuse_images
from gpurt._ops.program import prepare
from gpurt._runtime.context import Context
from gpurt._runtime.storage import Storage, allocate, footprint_of, region_of

Array = Tensor | Image


@overload
def apply(op: Op, /, *inputs: Tensor, **attributes: Any) -> Tensor: ...
@overload
def apply(op: Op, first: Image, /, *inputs: Array, **attributes: Any) -> Image: ...
@overload
def apply(op: Op, /, *inputs: Array, **attributes: Any) -> Array: ...
def apply(op: Op, /, *inputs: Array, **attributes: Any) -> Array:
    context, options = shared_context(op.name, inputs), tuple(attributes.items())
    spec = _infer(op, tuple([x._spec for x in inputs]), options)
    out = array_of(new_storage(op.name, context, spec), spec)
    _run(context, op, (out,), inputs, options)
    return out


def apply_into(
    op: Op | Update, outputs: Sequence[Array], inputs: Sequence[Array], **attributes: Any
) -> None:
    """The caller has checked shapes and dtypes, and that no output overlaps an input harmfully."""
    for out in outputs:
        require_writable(op.name, out)
    context = shared_context(op.name, (*outputs, *inputs))
    _run(context, op, outputs, inputs, tuple(attributes.items()))


def array_of(storage: Storage, spec: Spec) -> Array:
    return Image(storage, spec) if spec.is_image else Tensor(storage, spec)


def new_tensor(op: str, context: Context, spec: Spec) -> Tensor:
    return Tensor(new_storage(op, context, spec), spec)


def new_storage(op: str, context: Context, spec: Spec) -> Storage:
    footprint = footprint_of(op, spec, context.caps)
    if recorder := active_recorder():
        return recorder.fresh(context, footprint)
    with context.lock:
        return allocate(context, footprint)


def shared_context(op: str, tensors: Sequence[Array]) -> Context:
    context = tensors[0]._storage.context
    for x in tensors:
        if x._storage.context is not context:
            raise ArgumentError(
                f"{op}: the tensors must be on one device, but are on {context} and "
                f"{x._storage.context}. Move one with gpurt.asarray(x, device=...)."
            )
    return context


def require_writable(op: str, x: Array) -> None:
    if x._storage.constant:
        raise ArgumentError(f"{op}: cannot write to a constant tensor. Write to x.copy().")
    if x._spec.repeats_elements:
        raise ArgumentError(
            f"{op}: cannot write to a broadcast view, which repeats elements. Write to x.copy()."
        )


def fills_storage(x: Array) -> bool:
    return x._spec.fills(x._storage.nbytes)


@lru_cache(maxsize=4096)
def _infer(op: Op, inputs: tuple[Spec, ...], attributes: Attributes) -> Spec:
    refuse_images(op, inputs)
    return op.infer(*inputs, **dict(attributes))


def _run(
    context: Context,
    op: Op | Update,
    outputs: Sequence[Array],
    inputs: Sequence[Array],
    attributes: Attributes,
) -> None:
    if recorder := active_recorder():
        written, read = ([(x._storage, x._spec) for x in xs] for xs in (outputs, inputs))
        recorder.add(op, written, read, attributes)
        return
    operands = (*outputs, *inputs)
    with context.lock:
        program = prepare(context, op, tuple([x._spec for x in operands]), attributes)
        program.run(context, [region_of(x._storage) for x in operands])
