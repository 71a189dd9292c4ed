"""Evaluates a module's constants."""

import operator
import struct
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from gpurt._compiler.spirv import Constant, Decoration, Module, Op, Words

_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
_VECTOR_SHUFFLE = 79
_COMPOSITE_EXTRACT = 81


def _truncating_division(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# Opcodes that read their operands as unsigned, whatever their types say.
_UNSIGNED: dict[int, Callable[..., int]] = {
    113: int,
    128: operator.add,
    130: operator.sub,
    132: operator.mul,
    134: operator.floordiv,
    137: operator.mod,
    164: operator.eq,
    165: operator.ne,
    166: operator.or_,
    167: operator.and_,
    168: operator.not_,
    169: lambda condition, a, b: a if condition else b,
    170: operator.eq,
    171: operator.ne,
    172: operator.gt,
    174: operator.ge,
    176: operator.lt,
    178: operator.le,
    194: operator.rshift,
    196: lambda a, b: a << min(b, 64),
    197: operator.or_,
    198: operator.xor,
    199: operator.and_,
    200: operator.invert,
}
_SIGNED: dict[int, Callable[..., int]] = {
    114: int,
    126: operator.neg,
    135: _truncating_division,
    138: lambda a, b: a - b * _truncating_division(a, b),
    139: operator.mod,
    173: operator.gt,
    175: operator.ge,
    177: operator.lt,
    179: operator.le,
    195: operator.rshift,
}


class Constants:
    def __init__(self, module: Module, specialized: Mapping[int, int]) -> None:
        """`specialized` holds bits by id. Other specialization constants keep their defaults."""
        self._module = module
        # A scalar's bits, or a tuple for a composite. What cannot be evaluated is left out.
        self._bits: dict[int, Any] = {}
        for result, constant in module.constants.items():
            given = specialized.get(module.decorations[result].get(Decoration.SPEC_ID, -1))
            with suppress(LookupError, ArithmeticError, TypeError, ValueError):
                self._bits[result] = self._evaluate(constant) if given is None else given

    def size(self, constant_id: int) -> int:
        """An array's length or a workgroup's; 1, the least it can be, if that cannot be told."""
        return max(1, int(self.value(constant_id))) if constant_id in self._bits else 1

    def value(self, constant_id: int) -> bool | int | float:
        bits = int(self._bits[constant_id])
        type_id = self._module.constants[constant_id].type
        match self._module.type(type_id):
            case Op.TYPE_BOOL, _:
                return bool(bits)
            case Op.TYPE_FLOAT, (width,):
                form = _FLOAT_FORMATS[width]
                return float(struct.unpack(form, bits.to_bytes(width // 8, "little"))[0])
            case Op.TYPE_INT, (width, 1):
                return _signed(bits, min(width, 64))
        return bits

    def _evaluate(self, constant: Constant) -> Any:
        match constant.op:
            case Op.CONSTANT_TRUE | Op.SPEC_CONSTANT_TRUE:
                return 1
            case Op.CONSTANT | Op.SPEC_CONSTANT:
                bits = sum(word << 32 * index for index, word in enumerate(constant.operands[:2]))
                return bits % (1 << self._width(constant.type))
            case Op.CONSTANT_COMPOSITE | Op.SPEC_CONSTANT_COMPOSITE:
                return tuple(self._bits[part] for part in constant.operands)
            case Op.SPEC_CONSTANT_OP:
                return self._operate(constant.operands[0], constant.operands[1:], constant.type)
        return 0  # False, or null.

    def _operate(self, op: int, operands: Words, result_type: int) -> Any:
        if op == _COMPOSITE_EXTRACT:
            part = self._bits[operands[0]]
            for index in operands[1:]:
                part = part[index]
            return part
        if op == _VECTOR_SHUFFLE:
            lanes = self._bits[operands[0]] + self._bits[operands[1]]
            return tuple(lanes[index] for index in operands[2:])
        widths = [self._width(self._module.constants[operand].type) for operand in operands]

        def apply(*arguments: int) -> int:
            if op in _SIGNED:
                result = _SIGNED[op](*map(_signed, arguments, widths))
            else:
                result = _UNSIGNED[op](*map(int, arguments))  # A tuple would be repeated.
            return result % (1 << self._width(result_type))

        values = [self._bits[operand] for operand in operands]
        return tuple(map(apply, *values)) if isinstance(values[0], tuple) else apply(*values)

    def _width(self, type_id: int) -> int:
        match self._module.type(type_id):
            case Op.TYPE_VECTOR, (lane, _):
                return self._width(lane)
            case Op.TYPE_INT | Op.TYPE_FLOAT, (width, *_):
                return min(width, 64)
        return 1


def _signed(bits: int, width: int) -> int:
    return bits - (bits >> (width - 1) << width)
