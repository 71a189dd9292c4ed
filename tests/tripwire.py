"""Rewrites a compiled shader so that it reports each index past the end of a buffer's data.

Guard bytes alone miss a read whose value goes unused, and an access so far off that it skips them,
or that the driver clamps, as lavapipe does. Numbers are those of the SPIR-V specification.
"""

import struct
from dataclasses import replace
from functools import cache
from itertools import count

from gpurt._compiler.shader import Binding
from gpurt._compiler.spirv import Decoration, Op, Storage, parsed

ENTRY_POINT, TYPE_VOID, LOAD, STORE, ACCESS_CHAIN, RETURN = 15, 19, 61, 62, 65, 253
ADD, SUBTRACT, SELECT, LESS, OR = 128, 130, 169, 176, 197
PRIVATE, LISTS_ALL_VARIABLES = 6, 0x10400


@cache
def with_tripwire(shader, guard_bytes):
    """Each buffer is taken to end in `guard_bytes`, whose start a stray access is sent to.

    A new last binding, of two words, gets in its second a bit for each binding that was left.
    """
    bindings = shader.reflection.bindings
    report = Binding(0, bindings[-1].binding + 1, "", "storage_buffer", 1, False, True, None, 0)
    spirv = _Rewriter(shader.spirv, guard_bytes, report.binding).rewritten()
    reflection = replace(shader.reflection, bindings=(*bindings, report))
    return replace(shader, spirv=spirv, reflection=reflection)


class _Rewriter:
    def __init__(self, spirv, guard_bytes, report_binding):
        self.module, self.guard_bytes = parsed(spirv), guard_bytes
        words = struct.unpack(f"<{len(spirv) // 4}I", spirv)
        self.header, self.instructions, at = [*words[:5]], [], 5
        while at < len(words):
            length, op = divmod(words[at], 1 << 16)
            self.instructions.append((op, *words[at + 1 : at + length]))
            at += length
        self.ids, self.declarations, self.code = count(self.header[3]), [], []
        self.buffers = {
            v.id: v.type for v in self.module.variables if v.storage == Storage.STORAGE_BUFFER
        }
        self.bool, self.uint = self.scalar(Op.TYPE_BOOL), self.scalar(Op.TYPE_INT, 32, 0)
        self.zero = self.number(0)
        self.strays = self.variable(PRIVATE, self.uint, self.zero)
        array = self.type(Op.TYPE_RUNTIME_ARRAY, self.uint)
        block = self.type(Op.TYPE_STRUCT, array)
        self.report = self.variable(Storage.STORAGE_BUFFER, block)
        self.word = self.type(Op.TYPE_POINTER, Storage.STORAGE_BUFFER, self.uint)
        self.decorations = [
            (Op.DECORATE, array, Decoration.ARRAY_STRIDE, 4),
            (Op.DECORATE, block, Decoration.BLOCK),
            (Op.MEMBER_DECORATE, block, 0, Decoration.OFFSET, 0),
            (Op.DECORATE, self.report, Decoration.DESCRIPTOR_SET, 0),
            (Op.DECORATE, self.report, Decoration.BINDING, report_binding),
        ]

    def rewritten(self):
        for op, *operands in self.instructions:
            if op == ENTRY_POINT and self.header[1] >= LISTS_ALL_VARIABLES:
                operands += self.strays, self.report
            elif op == ACCESS_CHAIN and operands[2] in self.buffers and operands[4:]:
                operands[4] = self.checked(*operands[2:5])
            elif op == RETURN:
                self.send_report()
            self.code.append((op, *operands))
        first_type = [op for op, *_ in self.code].index(TYPE_VOID)
        self.code[first_type:first_type] = *self.decorations, *self.declarations
        self.header[3] = next(self.ids)
        words = [w for op, *rest in self.code for w in ((len(rest) + 1) << 16 | op, *rest)]
        return struct.pack(f"<{5 + len(words)}I", *self.header, *words)

    def checked(self, buffer, member, index):
        decorations, (member,) = self.module.decorations, self.module.constants[member].operands
        array = self.module.types[self.buffers[buffer]].operands[member]
        spare = self.number(self.guard_bytes // decorations[array][Decoration.ARRAY_STRIDE])
        end = self.compute(SUBTRACT, self.compute(Op.ARRAY_LENGTH, buffer, member), spare)
        index = self.compute(ADD, index, self.zero)  # It may have a sign.
        inside = self.compute(LESS, index, end, type=self.bool)
        bit = self.number(1 << decorations[buffer][Decoration.BINDING])
        mark = self.compute(SELECT, inside, self.zero, bit)
        strays = self.compute(OR, self.compute(LOAD, self.strays), mark)
        self.code.append((STORE, self.strays, strays))
        return self.compute(SELECT, inside, index, end)

    def send_report(self):
        strays = self.compute(LOAD, self.strays)
        some = self.compute(LESS, self.zero, strays, type=self.bool)
        place = self.compute(SELECT, some, self.number(1), self.zero)
        word = self.compute(ACCESS_CHAIN, self.report, self.zero, place, type=self.word)
        self.code.append((STORE, word, strays))

    def compute(self, op, *operands, type=None):
        self.code.append((op, type or self.uint, result := next(self.ids), *operands))
        return result

    def scalar(self, op, *operands):
        """It cannot be declared twice, so the module's own declaration moves up."""
        for id, type in self.module.types.items():
            if type == (op, operands):
                self.instructions.remove((op, id, *operands))
                self.declarations.append((op, id, *operands))
                return id
        return self.type(op, *operands)

    def type(self, op, *operands):
        self.declarations.append((op, result := next(self.ids), *operands))
        return result

    def number(self, value):
        self.declarations.append((Op.CONSTANT, self.uint, result := next(self.ids), value))
        return result

    def variable(self, storage, type, *initial):
        pointer = self.type(Op.TYPE_POINTER, storage, type)
        self.declarations.append((Op.VARIABLE, pointer, id := next(self.ids), storage, *initial))
        return id
