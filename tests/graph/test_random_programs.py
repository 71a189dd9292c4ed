"""Random programs give the same compiled as eager. Small whole numbers make that exact."""

import random

import numpy as np
import pytest

import gpurt
from gpurt._graph import executable
from tests.runtime.support import AXPY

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
                    lambda: gpurt.nn.relu(read()),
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
                gpurt.nn.relu(target, inplace=True)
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


@pytest.mark.parametrize("rebound", [False, True], ids=["copied", "rebound"])
def test_compiled_equals_eager(device, monkeypatch, rebound):
    if rebound:
        monkeypatch.setattr(executable, "_LARGEST_COPIED", 0)
    # Kompute builds a pipeline for each new set of buffers.
    for seed in range(rebound, 12 if device.driver == "kompute" else 200, 2):
        assert history(seed, gpurt.compile) == history(seed, with_copied_results), f"seed {seed}"
