"""Runs eager ops and models at changing shapes, and checks that nothing grows or changes its bits.

    python -m tools.soak [--ops 100000] [--runs 10000] [MODEL.onnx ...]

Every other shape is one of a few that come back, and must give the bits that it gave before. The
rest are drawn afresh, so that each cache fills and then keeps evicting. The first half of the
rounds is the warm-up. It reads /proc, so it needs Linux.
"""

import argparse
import gc
import hashlib
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import default_rng
from onnx import numpy_helper, parser

import gpurt
from gpurt import nn

ROUNDS, RECURRING_SHAPES, OPS_IN_A_STEP = 10, 24, 10
# How far the second half's peak may pass the first's: a share, and an amount.
SLACK = {
    "host MiB": (0.02, 4),
    "device MiB": (0.02, 0),
    "Vulkan objects": (0.1, 0),
    "files": (0, 0),
    "threads": (0, 0),
}
SMALL_MODELS = {
    """convolutions (float[batch, 4, height, width] x) => (float[batch, 5] y) {
        a = Conv <pads = [1, 1, 1, 1]> (x, filters)
        b = Relu(a)
        c = GlobalAveragePool(b)
        d = Flatten(c)
        y = MatMul(d, classes)
    }""": {"filters": (8, 4, 3, 3), "classes": (8, 5)},
    """attention (float[batch, length, 16] x) => (float[batch, length, 16] y) {
        q = MatMul(x, queries)
        k = Transpose <perm = [0, 2, 1]> (x)
        scores = MatMul(q, k)
        weights = Softmax(scores)
        mixed = MatMul(weights, x)
        sum = Add(mixed, x)
        y = LayerNormalization(sum, gain)
    }""": {"queries": (16, 16), "gain": (16,)},
}

Step = Callable[[np.random.Generator], list[np.ndarray]]


def eager_ops(rng: np.random.Generator) -> list[np.ndarray]:
    rows, columns = rng.integers(1, 61, 2)
    x = gpurt.asarray(rng.standard_normal((rows, columns), np.float32))
    y = nn.softmax(gpurt.tanh(x * 0.5 + 1) @ x.T)
    y += y.T
    return [gpurt.where(y > 0.1, y, 0.0).astype(gpurt.float16).sum(axis=0).numpy()]


def model_run(session: gpurt.InferenceSession, rng: np.random.Generator) -> list[np.ndarray]:
    sizes: dict[object, int] = {}
    feeds = {}
    for feed in session.get_inputs():
        shape = [
            n if isinstance(n, int) else sizes.setdefault(n, rng.integers(1, 41 if at else 5))
            for at, n in enumerate(feed.shape)
        ]
        is_float = feed.type == "tensor(float)"
        feeds[feed.name] = (
            rng.random(shape, np.float32) if is_float else rng.integers(2, size=shape)
        )
    return session.run(None, feeds)


def small_model(text: str, shapes: dict[str, tuple[int, ...]]) -> gpurt.InferenceSession:
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> {text}')
    rng = default_rng(0)
    for name, shape in shapes.items():
        weight = rng.standard_normal(shape, np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    return gpurt.InferenceSession(model)


class Series:
    """Takes steps of one kind, and counts the recurring ones whose results changed."""

    def __init__(self, step: Step) -> None:
        self._step, self._digests = step, {}
        self._taken = self.repeats = self.changes = 0

    def take(self, count: int) -> None:
        for _ in range(count):
            self._taken += 1
            if self._taken % 2:
                self._step(default_rng(RECURRING_SHAPES + self._taken))
                continue
            seed = self._taken // 2 % RECURRING_SHAPES
            digest = hashlib.sha256(
                b"".join(x.tobytes() for x in self._step(default_rng(seed)))
            ).digest()
            self.repeats += seed in self._digests
            self.changes += self._digests.setdefault(seed, digest) != digest


def usage(device: gpurt.Device) -> dict[str, float]:
    device.synchronize()
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "host MiB": pages * os.sysconf("SC_PAGE_SIZE") / 2**20,
        "device MiB": device._context.pool.reserved_bytes / 2**20,
        "Vulkan objects": device._context.driver._device.object_count(),
        "files": len([*Path("/proc/self/fd").iterdir()]),
        "threads": len([*Path("/proc/self/task").iterdir()]),
    }


def growth(samples: list[dict[str, float]]) -> list[str]:
    """The measures whose peak after the warm-up is past its slack."""
    early, late = samples[: len(samples) // 2], samples[len(samples) // 2 :]
    return [
        name
        for name, (share, amount) in SLACK.items()
        if max(x[name] for x in late) > max(x[name] for x in early) * (1 + share) + amount
    ]


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("models", nargs="*", help="run in float16; by default, two small ones")
    options.add_argument("--ops", type=int, default=100_000)
    options.add_argument("--runs", type=int, default=10_000)
    asked = options.parse_args()
    if (device := gpurt.device()).driver != "vulkan":
        sys.exit("error: only the vulkan driver counts its objects. Unset GPURT_DRIVER.")
    sessions = [gpurt.InferenceSession(path, precision="float16") for path in asked.models]
    sessions = sessions or [small_model(*each) for each in SMALL_MODELS.items()]
    work = {Series(eager_ops): asked.ops / OPS_IN_A_STEP}
    work |= {Series(partial(model_run, x)): asked.runs / len(sessions) for x in sessions}

    print(device.name, f"\n{'round':>5}", *(f"{name:>15}" for name in SLACK))
    samples = []
    for index in range(ROUNDS):
        for series, count in work.items():
            series.take(int(np.ceil(count / ROUNDS)))
        samples.append(usage(device))
        print(
            f"{index + 1:>5}", *(f"{value:>15,.0f}" for value in samples[-1].values()), flush=True
        )
    repeats, changes = sum(x.repeats for x in work), sum(x.changes for x in work)
    grown = growth(samples)
    print(f"Grew after the warm-up: {', '.join(grown) or 'nothing'}.")
    print(f"{changes:,} of {repeats:,} repeated results changed.")
    sys.exit(bool(changes or grown))


if __name__ == "__main__":
    main()
