"""Takes a module's types apart into their scalars."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from gpurt._compiler.constants import Constants
from gpurt._compiler.shader import Member
from gpurt._compiler.spirv import Decoration, Decorations, Module, Op
from gpurt._core.errors import CompileError

MAX_PARTS = 100_000  # Structs of structs multiply.


class _Axis(NamedTuple):
    length: int  # 0 if unsized.
    stride: int


class Field(NamedTuple):
    """Scalars of one type and one name, laid out as a strided array."""

    name: str
    scalar: str
    offset: int
    axes: tuple[_Axis, ...]

    @property
    def scalar_bytes(self) -> int:
        return 4 if self.scalar == "bool" else int(self.scalar.lstrip("uintfloa")) // 8

    @property
    def end(self) -> int:
        last = sum((axis.length - 1) * axis.stride for axis in self.axes)
        return self.offset + last + self.scalar_bytes

    @property
    def packed_bytes(self) -> int:
        return self.scalar_bytes * prod(axis.length for axis in self.axes)

    def as_member(self) -> Member:
        offsets = [self.offset] if self.packed_bytes else []
        for length, stride in self.axes:
            offsets = [start + index * stride for start in offsets for index in range(length)]
        return Member(self.name, self.scalar, tuple(offsets))


def span(fields: Sequence[Field]) -> int:
    """In bytes. Scalars that overlap count as if they did not."""
    return max([sum(field.packed_bytes for field in fields), *(field.end for field in fields)])


class Types:
    def __init__(self, module: Module, constants: Constants) -> None:
        self._module = module
        self._constants = constants
        self._parts_left = MAX_PARTS

    def members(self, type_id: int) -> list[tuple[str, int, Decorations]]:
        module = self._module
        op, members = module.type(type_id)
        return [
            (
                module.member_names.get((type_id, i), ""),
                member,
                module.member_decorations[type_id, i],
            )
            for i, member in enumerate(members if op == Op.TYPE_STRUCT else ())
        ]

    def length(self, array: int) -> int:
        op, operands = self._module.type(array)
        return self._constants.size(operands[1]) if op == Op.TYPE_ARRAY else 0

    def fields(self, type_id: int, layout: Decorations | None = None) -> Iterator[Field]:
        """A type taken apart. `layout` is of the member that holds it, which matrices need."""
        module, layout = self._module, layout or {}
        self._parts_left -= 1
        if self._parts_left < 0:
            raise CompileError(f"the shader's blocks have over {MAX_PARTS:,} members, the limit.")
        if scalar := module.scalar(type_id):
            yield Field("", scalar, 0, ())
        match module.type(type_id):
            case Op.TYPE_VECTOR, (lane, length):
                for field in self.fields(lane):
                    yield field._replace(axes=(_Axis(length, field.scalar_bytes),))
            case Op.TYPE_MATRIX, (column, columns):
                for field in self.fields(column):
                    rows, near = field.axes[0]
                    far = layout.get(Decoration.MATRIX_STRIDE, 0)
                    across, down = (near, far) if Decoration.ROW_MAJOR in layout else (far, near)
                    yield field._replace(axes=(_Axis(columns, across), _Axis(rows, down)))
            case Op.TYPE_ARRAY | Op.TYPE_RUNTIME_ARRAY, (element, *_):
                stride = module.decorations[type_id].get(Decoration.ARRAY_STRIDE, 0)
                for field in self.fields(element, layout):
                    yield field._replace(axes=(_Axis(self.length(type_id), stride), *field.axes))
            case Op.TYPE_STRUCT, _:
                for name, member, layout in self.members(type_id):
                    for field in self.fields(member, layout):
                        yield field._replace(
                            name=f"{name}.{field.name}" if field.name else name,
                            offset=field.offset + layout.get(Decoration.OFFSET, 0),
                        )
