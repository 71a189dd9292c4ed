"""Random programs give the same compiled as eager. Products see small whole numbers only."""

import random
from contextlib import suppress

import numpy as np
import pytest

import gpurt
from gpurt import nn
from gpurt._graph import executable
from tests.runtime.support import AXPY
from tests.support import assert_identical

SIDE = 4
VIEWS = [
    *[lambda x: x] * 5,
    lambda x: x.T,
    lambda x: x[::-1],
]
PARTS = [np.s_[1:3], np.s_[::2], np.s_[:2]]


def random_program(seed, closed_over, constants):
    """A function of three square tensors. Every step leaves one more square tensor."""
    axpy = gpurt.Kernel(AXPY)
    inner = gpurt.compile(lambda x, y: (x - y, y))

    def program(*arguments):
        rng = random.Random(seed)
        writable = [*arguments, *closed_over]

        def pick(among):
            # Favouring the newest makes the chains that fusion looks for.
            x = among[-1] if rng.random() < 0.5 else rng.choice(among)
            return rng.choice(VIEWS)(x)

        def read():
            return pick([*constants, *writable])

        def fresh():
            return rng.choice(
                [
                    lambda: read() + read(),
                    lambda: read() + rng.choice([1.0, read()[0], read()[:, :1]]),
                    lambda: nn.relu(read()),
                    lambda: (read().reshape(2, -1) + read().reshape(2, -1)).reshape(SIDE, SIDE),
                    lambda: read() * rng.choice(constants).sum(0),
                    lambda: rng.choice(constants) @ read(),
                    lambda: read() @ rng.choice(constants),
                    lambda: pick(constants) + pick(constants),
                    lambda: gpurt.zeros((SIDE, SIDE)),
                    lambda: gpurt.asarray(np.eye(SIDE, dtype=np.float32)),
                    lambda: rng.choice(inner(read(), read())),
                ]
            )()

        for _ in range(rng.randrange(3, 25)):
            step, target = rng.randrange(12), pick(writable)
            if step == 0:
                target += read()
            elif step == 1:
                target[...] = read()
            elif step == 2:
                target[rng.choice(PARTS)] = read()[rng.choice(PARTS)]
            elif step == 3:
                nn.relu(target, inplace=True)
            elif step == 4:
                axpy(read(), target, grid=SIDE**2, n=rng.randrange(SIDE**2), alpha=-1)
            else:
                writable.append(fresh())
        return [read()[rng.choice([..., 1])] for _ in range(rng.randrange(5))]

    return program


def history(seed, transform):
    """Everything that can be seen after several calls, with results read only at the end."""
    rng = np.random.default_rng(seed)

    def numbers(*shape):
        return rng.integers(-2, 3, (*shape, SIDE, SIDE)).astype(np.float32)

    closed_over = [gpurt.asarray(numbers()) for _ in range(2)]
    # Signed permutations keep the numbers small.
    constants = [gpurt.constant(rng.permutation(np.diag(np.sign(numbers()[0])))) for _ in range(2)]
    function, seen = transform(random_program(seed, closed_over, constants)), []
    for call in range(4):
        a, b, stack = (gpurt.asarray(numbers(*shape)) for shape in ((), (), (2,)))
        others = [stack[1], stack[1], a, closed_over[0]]
        seen += [*function(a, b.T, others[call]), a, b, stack]
        seen += [x.copy() for x in closed_over]
        closed_over[call % 2][...] = numbers()
    return [x.tolist() for x in seen]


def with_copied_results(function):
    return lambda *arguments: [y.copy() for y in function(*arguments)]


@pytest.mark.sampled(every=2)
@pytest.mark.parametrize("rebound", [False, True], ids=["copied", "rebound"])
def test_compiled_equals_eager(device, monkeypatch, rebound):
    if rebound:
        monkeypatch.setattr(executable, "_LARGEST_COPIED", 0)
    # Kompute builds a pipeline for each new set of buffers.
    for seed in range(rebound, 12 if device.driver == "kompute" else 200, 2):
        assert history(seed, gpurt.compile) == history(seed, with_copied_results), f"seed {seed}"


DTYPES = ["float32", "float16"] * 4 + [
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
]
UNARY = """negative abs sign square positive floor ceil round trunc reciprocal sqrt exp expm1 log
log1p sin cos tan atan sinh tanh acosh erf isnan isinf isfinite logical_not bitwise_invert
nan_to_num"""
BINARY = """add subtract multiply divide floor_divide remainder fmod pow maximum minimum hypot atan2
nextafter logaddexp equal not_equal less less_equal greater greater_equal logical_and logical_xor
bitwise_and bitwise_or bitwise_left_shift bitwise_right_shift"""
ACTIVATIONS = [nn.relu, nn.gelu, nn.silu, nn.sigmoid, nn.hardswish, nn.elu, nn.leaky_relu]
NUMBERS = [0, 1, -1, 3, 100, True, 0.1, -2.5, 1e-3, 6e4, float("inf")]
# Each gives a tensor that broadcasts to the shape of the one that it takes.
LOOKS = [
    *[lambda x: x] * 12,
    lambda x: x.T.copy().T,
    lambda x: x[::-1],
    lambda x: x[..., ::-1],
    lambda x: x[-1],
    lambda x: x[..., :1],
    lambda x: x.T.reshape(x.shape),
    lambda x: (x.reshape(-1) * 2).reshape(x.shape),
    lambda x: (x.T + 1).T,
]


def random_formulas(seed):
    """A function of tensors of one shape and any dtypes, made of elementwise ops alone."""

    def program(*arguments):
        rng, values = random.Random(seed), list(arguments)

        def read():
            x = values[-1] if rng.random() < 0.6 else rng.choice(values)
            return rng.choice(LOOKS)(x) if x.ndim else x

        def operand():
            return rng.choice(NUMBERS) if rng.random() < 0.35 else read()

        def update():
            target = rng.choice(values)
            if rng.random() < 0.5:
                target[...] = read() * operand()
            else:
                target -= read()
            return target

        steps = [
            *[lambda: rng.choice([gpurt.add, gpurt.subtract, gpurt.multiply])(read(), operand())]
            * 4,
            *[lambda: getattr(gpurt, rng.choice(UNARY.split()))(read())] * 2,
            *[lambda: getattr(gpurt, rng.choice(BINARY.split()))(read(), operand())] * 3,
            *[lambda: read().astype(rng.choice(DTYPES))] * 2,
            lambda: rng.choice(ACTIVATIONS)(read()),
            lambda: gpurt.where(read(), operand(), read()),
            lambda: gpurt.clip(read(), operand(), operand()),
            lambda: gpurt.full_like(read(), 3) - read(),
            update,
        ]
        for _ in range(rng.randrange(4, 16)):
            with suppress(gpurt.ArgumentError, gpurt.ShapeError, gpurt.UnsupportedError):
                values.append(rng.choice(steps)())
        return [values[-1], *rng.sample(values, rng.randrange(2))]

    return program


def outcome(seed, transform):
    """The results and the arguments afterwards. One NaN stands for all."""
    rng = np.random.default_rng(seed)
    shape = [(3, 5, 7), (6, 8), (37,), (2, 1, 4, 4)][seed % 4]
    hosts = (rng.normal(size=shape) * rng.choice([1, 1, 50]) for _ in range(3))
    dtypes = rng.choice(DTYPES, 2)[[0, 0, 1]]
    arguments = [gpurt.asarray(x, "float32").astype(t) for x, t in zip(hosts, dtypes, strict=True)]
    seen = [x.numpy() for x in (*transform(random_formulas(seed))(*arguments), *arguments)]
    return [np.where(np.isnan(x), np.nan, x) if x.dtype.kind == "f" else x for x in seen]


@pytest.mark.parametrize("seed", range(4, 10))
def test_chains_give_the_bits_of_eager_ops(device, seed):
    compiled, eager = (outcome(seed, each) for each in (gpurt.compile, with_copied_results))
    for got, want in zip(compiled, eager, strict=True):
        assert_identical(got, want)
