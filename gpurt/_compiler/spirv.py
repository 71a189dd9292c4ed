"""Reads the declarations of a SPIR-V module. Numbers are those of the SPIR-V specification."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from gpurt._compiler.capability_names import CAPABILITY_NAMES
from gpurt._core.errors import CompileError

_MAGIC = b"\x03\x02\x23\x07"
_HEADER_WORDS = 5

Words = tuple[int, ...]
Decorations = dict[int, int]  # To the first operand, or 0 where there is none.


class Op(IntEnum):
    NAME = 5
    MEMBER_NAME = 6
    EXECUTION_MODE = 16
    CAPABILITY = 17
    TYPE_BOOL = 20
    TYPE_INT = 21
    TYPE_FLOAT = 22
    TYPE_VECTOR = 23
    TYPE_MATRIX = 24
    TYPE_IMAGE = 25
    TYPE_SAMPLER = 26
    TYPE_SAMPLED_IMAGE = 27
    TYPE_ARRAY = 28
    TYPE_RUNTIME_ARRAY = 29
    TYPE_STRUCT = 30
    TYPE_POINTER = 32
    CONSTANT_TRUE = 41
    CONSTANT = 43
    CONSTANT_COMPOSITE = 44
    SPEC_CONSTANT_TRUE = 48
    SPEC_CONSTANT = 50
    SPEC_CONSTANT_COMPOSITE = 51
    SPEC_CONSTANT_OP = 52
    FUNCTION = 54
    VARIABLE = 59
    ARRAY_LENGTH = 68
    DECORATE = 71
    MEMBER_DECORATE = 72
    EXECUTION_MODE_ID = 331


# The types whose first operand is the type of their parts.
_OF_ONE_TYPE = {
    Op.TYPE_VECTOR,
    Op.TYPE_MATRIX,
    Op.TYPE_SAMPLED_IMAGE,
    Op.TYPE_ARRAY,
    Op.TYPE_RUNTIME_ARRAY,
}


class Decoration(IntEnum):
    SPEC_ID = 1
    BLOCK = 2
    BUFFER_BLOCK = 3
    ROW_MAJOR = 4
    ARRAY_STRIDE = 6
    MATRIX_STRIDE = 7
    BUILT_IN = 11
    NON_WRITABLE = 24
    NON_READABLE = 25
    BINDING = 33
    DESCRIPTOR_SET = 34
    OFFSET = 35


class Storage(IntEnum):
    UNIFORM = 2
    WORKGROUP = 4
    PUSH_CONSTANT = 9
    STORAGE_BUFFER = 12


class Type(NamedTuple):
    op: int
    operands: Words


class Constant(NamedTuple):
    op: int
    type: int
    operands: Words


class Variable(NamedTuple):
    id: int
    type: int  # Of what it points to.
    storage: int


class Module:
    def __init__(self, spirv: bytes) -> None:
        self.execution_modes: dict[int, Words] = {}
        self.names: dict[int, str] = {}
        self.member_names: dict[tuple[int, int], str] = {}
        self.decorations: dict[int, Decorations] = defaultdict(dict)
        self.member_decorations: dict[tuple[int, int], Decorations] = defaultdict(dict)
        self.types: dict[int, Type] = {}
        self.constants: dict[int, Constant] = {}
        self.variables: list[Variable] = []
        self._held: set[int] = set()  # The types that are part of another.
        for op, operands in _declarations(spirv):
            self._declare(op, operands)

    def type(self, type_id: int) -> Type:
        """Types that reflection has no use for, such as cooperative matrices, come back empty."""
        return self.types.get(type_id, Type(0, ()))

    def scalar(self, type_id: int) -> str | None:
        """NumPy's name for a scalar type; None for any other."""
        match self.type(type_id):
            case Op.TYPE_BOOL, _:
                return "bool"
            case Op.TYPE_INT, (bits, signed):
                return f"int{bits}" if signed else f"uint{bits}"
            case Op.TYPE_FLOAT, (bits,):
                return f"float{bits}"
            case Op.TYPE_FLOAT, (bits, _):  # bfloat16 and float8, which NumPy knows only as bits.
                return f"uint{bits}"
            case Op.TYPE_POINTER, _:  # A buffer reference.
                return "uint64"
        return None

    def _declare(self, op: int, operands: Words) -> None:
        match op, operands:
            case Op.NAME, (target, *text):
                # `const uint B = A;` gives a specialization constant a second name.
                self.names.setdefault(target, _string(text))
            case Op.DECORATE, (target, decoration, *values):
                self.decorations[target][decoration] = values[0] if values else 0
            case Op.MEMBER_NAME, (target, member, *text):
                self.member_names[target, member] = _string(text)
            case Op.MEMBER_DECORATE, (target, member, decoration, *values):
                self.member_decorations[target, member][decoration] = values[0] if values else 0
            case Op.VARIABLE, (pointer, result, storage, *_):
                self.variables.append(Variable(result, self.types[pointer].operands[1], storage))
            case Op.EXECUTION_MODE | Op.EXECUTION_MODE_ID, (_, mode, *_):
                self.execution_modes[mode] = operands[2:]
            case _, (result, *_) if Op.TYPE_BOOL <= op <= Op.TYPE_POINTER:
                self._declare_type(result, Type(op, operands[1:]))
            case _, (type_id, result, *_) if Op.CONSTANT_TRUE <= op <= Op.SPEC_CONSTANT_OP:
                self.constants[result] = Constant(op, type_id, operands[2:])

    def _declare_type(self, type_id: int, declared: Type) -> None:
        """A type comes after its parts, so no walk through them goes in a circle."""
        op, operands = declared
        if op == Op.TYPE_STRUCT or op in _OF_ONE_TYPE:
            self._held.update(operands if op == Op.TYPE_STRUCT else operands[:1])
            if type_id in self._held:
                raise CompileError(f"the SPIR-V module is damaged: type {type_id} is used early.")
        self.types[type_id] = declared


@lru_cache(maxsize=256)
def parsed(spirv: bytes) -> Module:
    """Each of a shader's pipelines reads it again."""
    return Module(spirv)


def capabilities(spirv: bytes) -> frozenset[str]:
    leading = takewhile(lambda instruction: instruction[0] == Op.CAPABILITY, _declarations(spirv))
    return frozenset(CAPABILITY_NAMES.get(n, f"Capability{n}") for _, (n,) in leading)


def measured_bindings(spirv: bytes) -> set[int]:
    """Those whose `.length()` the shader asks for."""
    decorations = parsed(spirv).decorations
    blocks = (operands[2] for op, operands in _instructions(spirv) if op == Op.ARRAY_LENGTH)
    return {decorations[block].get(Decoration.BINDING, -1) for block in blocks}


def with_defaults(spirv: bytes, values: Mapping[int, int]) -> bytes:
    """The module with new defaults for 32-bit specialization constants, given as bits by id."""
    edited = bytearray(spirv)
    for spec_id, word in _default_words(spirv):
        if spec_id in values:
            struct.pack_into("<I", edited, 4 * word, values[spec_id])
    return bytes(edited)


@lru_cache(maxsize=256)
def _default_words(spirv: bytes) -> list[tuple[int, int]]:
    """Each numeric specialization constant's id, and the position of its last word."""
    ids, found, end = {}, [], _HEADER_WORDS
    for op, operands in _declarations(spirv):
        end += 1 + len(operands)
        if op == Op.DECORATE and operands[1] == Decoration.SPEC_ID:
            ids[operands[0]] = operands[2]
        elif op == Op.SPEC_CONSTANT and operands[1] in ids:
            found.append((ids[operands[1]], end - 1))
    return found


def with_uniforms_as_buffers(spirv: bytes) -> bytes:
    """The module, of SPIR-V 1.3 or older, with storage buffers in place of its uniform blocks."""
    blocks = {v.type for v in parsed(spirv).variables if v.storage == Storage.UNIFORM}
    edited, end = bytearray(spirv), _HEADER_WORDS
    for op, operands in _declarations(spirv):
        end += 1 + len(operands)
        if op == Op.DECORATE and operands[0] in blocks and operands[1] == Decoration.BLOCK:
            struct.pack_into("<I", edited, 4 * (end - 1), Decoration.BUFFER_BLOCK)
    return bytes(edited)


def _declarations(spirv: bytes) -> Iterator[tuple[int, Words]]:
    return takewhile(lambda instruction: instruction[0] != Op.FUNCTION, _instructions(spirv))


def _instructions(spirv: bytes) -> Iterator[tuple[int, Words]]:
    if not spirv.startswith(_MAGIC) or len(spirv) % 4:
        raise CompileError("this is not a SPIR-V module.")
    words = struct.unpack(f"<{len(spirv) // 4}I", spirv)
    start = _HEADER_WORDS
    while start < len(words):
        length, op = divmod(words[start], 1 << 16)
        if not 0 < length <= len(words) - start:
            raise CompileError(f"the SPIR-V module is damaged at word {start}.")
        yield op, words[start + 1 : start + length]
        start += length


def _string(words: list[int]) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode(errors="replace")
