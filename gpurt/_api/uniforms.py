"""Finds the value of each uniform block among the arguments of a `Kernel`'s call."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from gpurt._api.tensor import Tensor
from gpurt._api.transfer import upload
from gpurt._compiler.shader import Binding, Shader
from gpurt._core.dtypes import uint8
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._core.spec import round_up
from gpurt._runtime.arguments import uniform_block
from gpurt._runtime.context import Context

BLOCK_ALIGNMENT = 16  # std140 rounds a block's size up to this.


def place_of(shader: Shader, binding: Binding) -> str:
    """For messages."""
    return f"{shader.name}, binding {binding.binding} ({binding.name})"


def in_binding_order(shader: Shader, given: Sequence[Any], named: dict[str, Any]) -> Sequence[Any]:
    """A value for each binding. Those of uniform blocks are taken out of `named`, unless given."""
    bindings = shader.reflection.operands
    if len(given) == len(bindings):
        return given
    blocks = [binding for binding in bindings if binding.kind == "uniform_buffer"]
    if len(given) != len(bindings) - len(blocks):
        listing = ", ".join(f"{b.binding}: {b.name}" for b in bindings)
        kinds = "tensors and images" if any(b.is_image for b in bindings) else "tensors"
        otherwise = f", or {len(bindings) - len(blocks)} and uniforms by name" if blocks else ""
        raise ArgumentError(
            f"{shader.name}: takes {len(bindings)} {kinds}, one for each binding ({listing})"
            f"{otherwise}, but got {len(given)}."
        )
    members = [member.name for member in shader.reflection.push_constants]
    values = {
        block.binding: named.pop(block.name)
        for block in blocks
        if block.name in named and not _is_member(shader, block.name)
    }
    by_member = [block for block in blocks if block.binding not in values]
    members += ["grid", *(member.name for block in by_member for member in block.members)]
    for block in by_member:
        names = [member.name for member in block.members]
        if shared := [name for name in names if members.count(name) > 1]:
            raise ArgumentError(
                f"{shader.name}: {shared[0]}= could mean more than the member of uniform block "
                f"{block.name}. Pass that block whole, in its binding's place or by its name: "
                f"{block.name}={{{shared[0]!r}: ...}}."
            )
        values[block.binding] = {name: named.pop(name) for name in names if name in named}
    others = iter(given)
    return [values[b.binding] if b.binding in values else next(others) for b in bindings]


def _is_member(shader: Shader, name: str) -> bool:
    about = shader.reflection
    members = (*about.push_constants, *(m for block in about.bindings for m in block.members))
    return any(member.name == name for member in members)


def uploaded_block(shader: Shader, block: Binding, value: Any, context: Context) -> Tensor:
    where = place_of(shader, block)
    if isinstance(value, Mapping) and block.members:
        data = uniform_block(shader, block, value)
    elif isinstance(value, bytes | bytearray | memoryview):
        data = bytes(value)
    else:
        raise ArgumentError(
            f"{where}: a uniform block takes its members in a dict, or bytes or a tensor that are "
            f"laid out as it is, but got a {type(value).__name__}."
        )
    if len(data) < block.min_bytes:
        raise ShapeError(f"{where}: needs {block.min_bytes} bytes, but got {len(data)}.")
    return _constant(context, data.ljust(round_up(len(data), BLOCK_ALIGNMENT), b"\0"))


@lru_cache(maxsize=256)
def _constant(context: Context, data: bytes) -> Tensor:
    """Values that recur are uploaded once."""
    return upload(context, np.frombuffer(data, uint8), uint8, constant=True)
