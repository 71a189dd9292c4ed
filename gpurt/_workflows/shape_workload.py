"""What the tuner is to work on for a file of shapes."""

from collections import Counter
from collections.abc import Collection, Iterator
from math import prod

from gpurt._core.capabilities import Capabilities, Triple
from gpurt._core.spec import Spec, dense
from gpurt._graph.workload import Case
from gpurt._ops.matmul import MATMUL
from gpurt._ops.plan import most_threads
from gpurt._tune.tuner import Demand, Tuner
from gpurt._workflows.shape_files import Product, Shapes

_YARDSTICK = 256, 256, 256, 1  # Timing every shape could take the whole budget, so this is scaled.
_ELEMENT_COST = 8  # Of reading or writing one, in multiply-adds.


def cases_of(product: Product, rights: Collection[str]) -> Iterator[Case]:
    """As `a @ b` runs it, with a "shared" right operand, one "per-batch", or both."""
    m, n, k, batch, dtype = product
    batches = dict.fromkeys(
        (batch,) if right == "per-batch" and batch > 1 else () for right in rights
    )
    for leading in batches:
        shapes = (batch, m, n), (batch, m, k), (*leading, k, n)
        yield Case(MATMUL, tuple(dense(x, dtype) for x in shapes), (("algorithm", None),))


def is_usable(size: Triple, caps: Capabilities) -> bool:
    """gpurt's workgroups lie along one axis, so only the count of invocations matters."""
    return 0 < prod(size) <= most_threads(caps)


def demands_of(
    tuner: Tuner, shapes: Shapes, rights: Collection[str], caps: Capabilities
) -> list[Demand]:
    runs: Counter[Case] = Counter()
    sizes: dict[Case, list[int]] = {}
    for product, size in shapes.rows:
        for case in cases_of(product, rights):
            runs[case] += 1
            sizes.setdefault(case, []).extend(
                [prod(size)] if size and is_usable(size, caps) else []
            )
    pace = {}
    for dtype in {product.dtype for product, _ in shapes.rows}:
        [yardstick] = cases_of(Product(*_YARDSTICK, dtype), ["shared"])
        seconds = min(tuner.seconds_of(yardstick) for _ in range(3))
        pace[dtype] = seconds / _work(*yardstick.specs)
    return [
        Demand(case, pace[case.specs[0].dtype] * _work(*case.specs), count, tuple(sizes[case]))
        for case, count in runs.items()
    ]


def _work(out: Spec, a: Spec, b: Spec) -> int:
    return out.size * a.shape[-1] + _ELEMENT_COST * (out.size + a.size + b.size)
