"""Seeded random models of float32 matrices, whose sizes follow from the feeds and from the data.

Every matrix has `COLUMNS` columns and any number of rows, so any of them fits any recipe. Values
are small whole numbers, which both precisions hold exactly.
"""

from itertools import count

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tests.onnx.support import declared, graph, model, node

COLUMNS = 3
_MATRIX, _FLAG, _COUNT = np.zeros((1, COLUMNS), np.float32), np.array(True), np.array(0)
_DEEPEST = 2


def random_feeds(rng):
    x, y = (_whole_numbers(rng, rng.choice([1, 2, 5])) for _ in range(2))
    return {
        "x": x,
        "y": y,
        "flag": np.array(rng.random() < 0.5),
        "trips": np.array(rng.integers(3)),
    }


def random_model(rng, steps):
    functions = []
    scope = _Scope(rng, count(), functions, ["x", "y"], ["flag"], ["trips"])
    scope.grow(steps)
    outputs = [*scope.matrices[-3:], scope.pick(), scope.pick(), scope.counts[-1]]
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    return model(
        scope.nodes,
        random_feeds(rng),
        outputs,
        scope.constants,
        shapes={"x": ["m", COLUMNS], "y": ["n", COLUMNS]},
        functions=functions,
        opset_imports=opsets,
    )


def _whole_numbers(rng, rows):
    return rng.integers(-4, 5, (rows, COLUMNS)).astype(np.float32)


def _matrix(name):
    return declared(name, _MATRIX, [None, COLUMNS])


class _Scope:
    def __init__(self, rng, serials, functions, matrices, flags=(), counts=(), depth=0):
        self.rng, self.serials, self.functions, self.depth = rng, serials, functions, depth
        self.matrices, self.flags, self.counts = [*matrices], [*flags], [*counts]
        self.nodes, self.constants, self.in_function = [], {}, False

    def grow(self, steps):
        recipes = [self.add, self.product, self.view, self.resize, self.select, self.sequence]
        recipes += [self.stored, self.measure]
        if self.depth < _DEEPEST:
            recipes += [self.branch, self.loop, self.scan, self.call]
        for _ in range(steps):
            self.matrices.append(self.pick(recipes)(self.pick()))

    def pick(self, choices=None):
        """By default a matrix, and more likely a recent one."""
        if choices is None:
            return self.matrices[-min(self.rng.geometric(0.4), len(self.matrices))]
        return choices[self.rng.integers(len(choices))]

    def name(self):
        return f"v{next(self.serials)}"

    def op(self, op_type, *inputs, outputs=1, **attributes):
        inputs = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        names = [self.name() for _ in range(outputs)]
        self.nodes.append(node(op_type, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def constant(self, x):
        if self.in_function or self.rng.random() < 0.3:
            return self.op("Constant", value=numpy_helper.from_array(np.asarray(x)))
        self.constants[name := self.name()] = x
        return name

    def inner(self, *matrices, counts=()):
        seen = [*self.matrices, *matrices], self.flags, [*self.counts, *counts]
        scope = _Scope(self.rng, self.serials, self.functions, *seen, self.depth + 1)
        scope.grow(self.rng.integers(3))
        return scope

    def result(self):
        return self.op("Identity", self.pick())

    def rows(self, x):
        return self.op("Gather", self.op("Shape", x), 0)

    def total(self, x):
        return self.bounded(self.op("ReduceMax", x, [0]))

    def bounded(self, x):
        return self.op("Clip", x, np.float32(-9), np.float32(9))

    def add(self, x):
        return self.bounded(self.op(self.pick(["Add", "Sub", "Mul"]), x, self.total(self.pick())))

    def product(self, x):
        return self.bounded(self.op("MatMul", x, _whole_numbers(self.rng, COLUMNS)))

    def stored(self, _):
        rows = self.pick([1, 2, 400])
        return self.op("Slice", self.op("Neg", _whole_numbers(self.rng, rows)), [-3], [999])

    def view(self, x):
        if self.rng.random() < 0.5:
            return self.op("Slice", x, [-1], [-99], [self.rng.integers(2)], [-1])
        return self.op("Reshape", self.op("Transpose", x), [-1, COLUMNS])

    def measure(self, x):
        self.counts.append(size := self.op("Mod", self.rows(x), 3))
        self.flags.append(self.op("Greater", size, 1))
        self.flags.append(self.op("Greater", self.op("ReduceMin", x, keepdims=0), np.float32(-4)))
        return self.bounded(self.op("Add", x, self.op("Cast", size, to=TensorProto.FLOAT)))

    def resize(self, x):
        end = self.op("Add", self.pick(self.counts or [0]), [1])
        return self.op("Slice", self.op("Concat", x, self.pick(), axis=0), [0], end)

    def select(self, x):
        positive = self.op("Greater", self.op("Gather", x, 0, axis=1), np.float32(0))
        found = self.op(
            "Concat", self.op("Squeeze", self.op("NonZero", positive), [0]), [0], axis=0
        )
        return self.op("Gather", x, found)

    def sequence(self, x):
        parts = self.op("SequenceInsert", self.op("SplitToSequence", x), self.pick(), 0)
        if self.rng.random() < 0.5:
            self.counts.append(self.op("Mod", self.op("SequenceLength", parts), 3))
            return self.op("SequenceAt", parts, self.op("Mod", self.pick(self.counts), 2))
        return self.op("ConcatFromSequence", self.op("SequenceErase", parts), axis=0)

    def branch(self, _):
        branches = {}
        for side in ("then_branch", "else_branch"):
            scope = self.inner()
            outputs = [_matrix(scope.result()), declared(scope.rows(scope.pick()), _COUNT)]
            branches[side] = graph(scope.nodes, [], outputs, scope.constants)
        y, rows = self.op("If", self.pick([*self.flags, True]), outputs=2, **branches)
        self.counts.append(self.op("Mod", rows, 3))
        return y

    def loop(self, x):
        step, on, state = self.name(), self.name(), self.pick(["x", self.name()])  # May shadow.
        scope = self.inner(state, counts=[step])
        again = declared(scope.op("And", on, scope.pick([*scope.flags, True])), _FLAG)
        outputs = [again, _matrix(scope.result()), declared(scope.total(scope.pick()), _MATRIX)]
        inputs = [declared(step, _COUNT), declared(on, _FLAG), _matrix(state)]
        body = graph(scope.nodes, inputs, outputs, scope.constants)
        trips, go = self.pick([*self.counts, 2]), self.pick([*self.flags, True, True])
        end, totals = self.op("Loop", trips, go, x, outputs=2, body=body)
        return self.op("Concat", end, self.op("Reshape", totals, [-1, COLUMNS]), axis=0)

    def scan(self, x):
        state, row = self.name(), self.name()
        scope = self.inner(state, row)
        outputs = [declared(scope.total(scope.pick()), _MATRIX) for _ in range(2)]
        inputs = [declared(name, _MATRIX) for name in (state, row)]
        body = graph(scope.nodes, inputs, outputs, scope.constants)
        given = self.total(self.pick()), self.op("Unsqueeze", x, [1])
        ways = {f"scan_{side}_directions": [self.rng.integers(2)] for side in ("input", "output")}
        end, rows = self.op("Scan", *given, outputs=2, body=body, num_scan_inputs=1, **ways)
        return self.op("Add", self.op("Squeeze", rows, [1]), end)

    def call(self, x):
        scope = _Scope(self.rng, self.serials, self.functions, ["y", "x"], depth=self.depth + 1)
        scope.in_function = True
        scope.grow(2)
        name, results, opsets = self.name(), [scope.result()], [helper.make_opsetid("", 18)]
        opsets.append(helper.make_opsetid("local", 1))
        made = helper.make_function("local", name, ["y", "x"], results, scope.nodes, opsets)
        self.functions.append(made)
        return self.op(name, self.op(name, x, self.pick(), domain="local"), x, domain="local")
