"""Applies ops to tensors: queued on the device, or added to the graph that is being captured."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, overload

from gpurt._api.image import Image
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ArgumentError
from gpurt._core.spec import Spec
from gpurt._graph.capture import Recorder, active_recorder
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
    return applied(op, inputs, tuple(attributes.items()))


def applied(op: Op, inputs: Sequence[Array], attributes: Attributes = ()) -> Array:
    """Every eager op comes through here, so it is written out, with few calls."""
    context, specs = inputs[0]._storage.context, []
    regions: list[Any] = []
    for x in inputs:
        storage = x._storage
        if storage.context is not context:
            shared_context(op.name, inputs)  # Raises.
        specs.append(x._spec)
        regions.append(storage.region)
    spec, footprint, operands = _infer(op, attributes, *specs)
    kind = Image if spec.is_image else Tensor
    if footprint is None or footprint > context.caps.max_binding_bytes:
        footprint = footprint_of(op.name, spec, context.caps)
    if recorder := active_recorder():
        out = kind(recorder.fresh(context, footprint), spec)
        _add(recorder, op, (out,), inputs, attributes)
        return out
    with context.lock:
        if None in regions:
            regions = [region_of(x._storage) for x in inputs]
        region = context.pool.allocate(footprint)
        out = kind(Storage(context, footprint, region), spec)
        prepare(context, op, operands, attributes).run(context, [region, *regions])
    return out


def apply_into(
    op: Op | Update, outputs: Sequence[Array], inputs: Sequence[Array], **attributes: Any
) -> None:
    """The caller has checked shapes and dtypes, and that no output overlaps an input harmfully."""
    for out in outputs:
        require_writable(op.name, out)
    operands = *outputs, *inputs
    context = shared_context(op.name, operands)
    options = tuple(attributes.items())
    if recorder := active_recorder():
        _add(recorder, op, outputs, inputs, options)
        return
    with context.lock:
        program = prepare(context, op, tuple([x._spec for x in operands]), options)
        program.run(context, [region_of(x._storage) for x in operands])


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
                f"{x._storage.context}. Move one with x.to_device(y.device)."
            )
    return context


def require_writable(op: str, x: Array) -> None:
    if x._storage.constant:
        raise ArgumentError(f"{op}: cannot write to a constant tensor. Write to x.copy().")
    if 0 in x._spec.strides and x._spec.repeats_elements:
        raise ArgumentError(
            f"{op}: cannot write to a broadcast view, which repeats elements. Write to x.copy()."
        )


def fills_storage(x: Array) -> bool:
    return x._spec.fills(x._storage.nbytes)


@lru_cache(maxsize=4096)
def _infer(op: Op, attributes: Attributes, *inputs: Spec) -> tuple[Spec, Any, tuple[Spec, ...]]:
    """The output's spec, its bytes unless it is an image, and all the operands' specs."""
    refuse_images(op, inputs)
    spec = op.infer(*inputs, **dict(attributes))
    return spec, None if spec.is_image else spec.nbytes, (spec, *inputs)


def _add(
    recorder: Recorder,
    op: Op | Update,
    outputs: Sequence[Array],
    inputs: Sequence[Array],
    attributes: Attributes,
) -> None:
    written, read = ([(x._storage, x._spec) for x in xs] for xs in (outputs, inputs))
    recorder.add(op, written, read, attributes)
