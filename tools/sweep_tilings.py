"""Times GEMM tilings on this device, to check or refit the choice in `gpurt/_ops/tile_choice.py`.

    python -m tools.sweep_tilings [--wide] [--only GLOB] [--json FILE]

Each candidate's result is checked against the portable kernel's. It is then timed as a run of
dependent launches in one command buffer, which is how a compiled network meets it.
"""

import argparse
import json
from collections.abc import Iterator
from fnmatch import fnmatch
from functools import partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

import gpurt
from gpurt._api.execute import apply
from gpurt._core.threads import parallel_map
from gpurt._ops.convolution import CONV2D
from gpurt._ops.matmul import MATMUL
from gpurt._ops.plan import Op
from gpurt._ops.program import Program, prepare
from gpurt._ops.tile_choice import candidates, choose_tiling
from gpurt._ops.tiling import TILINGS, Problem, Tiling, fits
from gpurt._ops.window import Window
from gpurt._runtime.storage import allocate, region_of

# ResNet-50's convolutions (3 channels padded to 8): size, channels, filters, window, stride.
CONVOLUTIONS = [
    (224, 8, 64, 7, 2),
    (56, 64, 64, 1, 1),
    (56, 256, 64, 1, 1),
    (56, 64, 64, 3, 1),
    (56, 64, 256, 1, 1),
    *(
        layer
        for size, width in ((28, 128), (14, 256), (7, 512))
        for layer in (
            (2 * size, 2 * width, width, 1, 1),
            (2 * size, width, width, 3, 2),
            (2 * size, 2 * width, 4 * width, 1, 2),
            (size, width, 4 * width, 1, 1),
            (size, 4 * width, width, 1, 1),
            (size, width, width, 3, 1),
        )
    ),
]
# Rows, columns, depth: squares, a transformer's layers, and thin products.
PRODUCTS = [
    *((n, n, n) for n in (128, 512, 1024, 2048, 4096)),
    *((rows, *rest) for rows in (197, 6304) for rest in ((768, 768), (3072, 768), (768, 3072))),
    (1, 1000, 2048),
    (1, 4096, 4096),
    (32, 1000, 2048),
    (64, 64, 65536),
    (65536, 16, 64),
]
TOLERANCE = {"float16": 2e-3, "float32": 1e-5}


class Case(NamedTuple):
    name: str
    problem: Problem
    op: Op
    inputs: tuple[gpurt.Tensor, ...]
    options: dict[str, Any]


def random(dtype: str, *shape: int) -> gpurt.Tensor:
    values = np.random.default_rng(shape).standard_normal(shape, np.float32)
    return gpurt.asarray(values / shape[-1] ** 0.25, dtype)


def cases(pattern: str) -> Iterator[Case]:
    for dtype, (m, n, k), layout in product(TOLERANCE, PRODUCTS, ("ab", "abT")):
        if fnmatch(name := f"{dtype} {layout} {m}x{n}x{k}", pattern):
            b = random(dtype, n, k).T if layout == "abT" else random(dtype, k, n)
            yield Case(name, Problem(1, m, n, k), MATMUL, (random(dtype, m, k), b), {})
    for dtype, batch, (size, c, f, w, s) in product(TOLERANCE, (1, 32), CONVOLUTIONS):
        if fnmatch(name := f"{dtype} conv{w}/{s} {batch}x{size}x{size} {c}>{f}", pattern):
            shapes = [(batch, size, size, c), (f, w, w, c), (1, 1, 1, f)]
            shapes += [(batch, size, size, f)] * (f == 4 * c)  # These end a block: add a residual.
            inputs = [gpurt.permute_dims(random(dtype, *shape), (0, 3, 1, 2)) for shape in shapes]
            window = Window((w, w), (s, s), (w // 2, w // 2), (w // 2, w // 2))
            options = {"window": window, "groups": 1, "activation": "RELU"}
            problem = Problem(1, batch * (size // s) ** 2, f, c, w * w)
            yield Case(name, problem, CONV2D, tuple(inputs), options)


def wide_tilings() -> Iterator[Tiling]:
    tiles = [(m, n) for m, n in product((32, 64, 128, 256), repeat=2) if m <= 2 * n <= 4 * m]
    subgroup_tiles = ((16, 16), (32, 16), (32, 32), (64, 32), (64, 64))
    for (m, n), k, (each_m, each_n) in product(tiles, (32, 64, 128, 256), subgroup_tiles):
        if m % each_m == n % each_n == 0 and m * n // (each_m * each_n) in (4, 8):
            yield Tiling("cooperative", m, n, k, each_m, each_n)
    for (m, n), k, (each_m, each_n) in product(tiles, (8, 16), ((4, 4), (8, 4), (8, 8), (8, 16))):
        if n >= 8 * each_n and m * n // (each_m * each_n) in (64, 128, 256):
            yield Tiling("tiled", m, n, k, each_m, each_n)


def programs_for(case: Case, tilings: list[Tiling]) -> dict[Tiling, Program]:
    """The chosen tiling's comes first."""
    context, dtype = case.inputs[0]._storage.context, case.inputs[0].dtype
    caps, specs = context.caps, [x._spec for x in case.inputs]
    specs.insert(0, case.op.infer(*specs, **case.options))
    unfit = "tiled" if dtype == gpurt.float16 and caps.matrix_shapes else "cooperative"
    tried = [choose_tiling("sweep", caps, case.problem, dtype, None)]
    tried += candidates(caps, case.problem, (t for t in tilings if t.algorithm != unfit))

    def program(tiling: Tiling) -> Program:
        options = (*case.options.items(), ("algorithm", tiling))
        return prepare(context, case.op, tuple(specs), options)

    return dict(zip(tried, parallel_map(program, tried), strict=True))


def microseconds(case: Case, program: Program, expected: gpurt.Tensor) -> float | None:
    """None if the result is wrong."""
    context, out = expected._storage.context, expected * float("nan")
    storages = [x._storage for x in (out, *case.inputs)]
    storages += [allocate(context, nbytes) for nbytes in program.temporaries]
    stages = [[(s.launch, [region_of(storages[i]) for i in s.slots])] for s in program.steps]

    def timed(launches: int, tries: int) -> float:
        recording, best = context.driver.record(stages * launches), float("inf")
        for _ in range(tries):
            context.stream.wait()
            start = perf_counter()
            context.stream.replay(recording)
            context.stream.wait()
            best = min(best, perf_counter() - start)
        return best

    launches = max(1, min(32, int(1e-3 / timed(1, 1))))
    norm = partial(gpurt.sum, dtype=gpurt.float32)
    if not float(norm(abs(out - expected)) / norm(abs(expected))) < TOLERANCE[out.dtype.name]:
        return None
    return (timed(launches, 3) - timed(0, 3)) / launches * 1e6


def raise_clock(seconds: float) -> None:
    """An idle GPU's clock falls fivefold, and only sustained heavy work brings it back."""
    device, until = gpurt.device(), perf_counter() + seconds
    square = gpurt.ones((min(32 * device.capabilities.compute_units, 4096),) * 2)
    while perf_counter() < until:
        square @ square
        device.synchronize()


def sweep(case: Case, programs: dict[Tiling, Program]) -> dict[str, Any]:
    expected = apply(case.op, *case.inputs, **case.options, algorithm="portable")
    chosen = next(iter(programs))
    raise_clock(0.05)
    times = {tiling: microseconds(case, program, expected) for tiling, program in programs.items()}
    if wrong := [tiling for tiling, time in times.items() if time is None]:
        raise SystemExit(f"{case.name}: wrong results from {wrong}")
    best = min(times, key=times.__getitem__)
    print(
        f"{case.name:<38}{times[chosen]:8.1f} us with {tuple(chosen)[1:]}; "
        f"best {times[best]:.1f} us with {best.algorithm} {tuple(best)[1:]}",
        flush=True,
    )
    record = {"name": case.name, "problem": case.problem, "loss": times[chosen] / times[best]}
    return record | {"times": list(times.items())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--wide", action="store_true", help="also try tilings that do not ship")
    parser.add_argument("--only", action="append", help="cases to run, such as 'float16 conv*'")
    parser.add_argument("--json", type=Path, help="write every time to this file")
    options = parser.parse_args()
    caps = gpurt.device().capabilities
    tilings = [t for t in {*TILINGS, *(wide_tilings() if options.wide else ())} if fits(caps, t)]
    # All pipelines are made first: the device would sit idle meanwhile.
    chosen = (case for pattern in options.only or ["*"] for case in cases(pattern))
    work = [(case, programs_for(case, tilings)) for case in chosen]
    raise_clock(2)
    records = [sweep(case, programs) for case, programs in work]
    if options.json:
        options.json.write_text(json.dumps(records))
    loss = geometric_mean(record["loss"] for record in records)
    print(f"On {gpurt.device().name}, the chosen tiling takes {loss:.2f}x the best one's time.")


if __name__ == "__main__":
    main()
