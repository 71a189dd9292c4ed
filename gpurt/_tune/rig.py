"""One case's operands on the device, on which programs are checked and timed."""

from collections.abc import Sequence
from functools import cache, cached_property
from math import isfinite
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt._api import closeness, statistics
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import upload
from gpurt._core.dtypes import DType, float16, uint32
from gpurt._core.spec import Footprint, Spec, dense
from gpurt._graph.workload import Case
from gpurt._ops.program import Program, Step
from gpurt._runtime.pool import whole_words
from gpurt._runtime.storage import Storage, allocate, region_of
from gpurt._runtime.stream import Recording
from gpurt._tune.stopwatch import Stopwatch

# Of the largest output: room for sums in another order, and for a rounding or two in float16.
_TOLERANCE, _HALF_TOLERANCE = 2e-5, 4e-3
_POISON, _OTHER_POISON = 0xFFFFFFFF, 0x7FFE7FFE  # Both are NaN, in float32 and in float16.
# Random words repeat after a prime number of them, so that a matrix's rows differ. Each operand
# starts at another.
_RANDOM_PERIOD, _RANDOM_SHIFT = 262_147, 10_007
# An activation may magnify a sum's last bit without limit, as round and log do. Its product gets
# odd multiples of this step, whose sums are exact in any order.
_COARSE_STEP = 2.0**-6
# A run of launches is about this long, which hides the cost of starting it.
_RUN_SECONDS, _MOST_LAUNCHES = 4e-4, 48


class Rig:
    def __init__(self, stopwatch: Stopwatch, case: Case, reference: Program) -> None:
        """Other programs must give what `reference` does."""
        self._stopwatch, self._context = stopwatch, stopwatch.context
        self._case, self._reference = case, reference
        given = dict(case.integers)
        self._inputs = [given.get(at) or self._random(at) for at in range(1, len(case.specs))]
        self._launches = 1

    def calibrate(self) -> float:
        """Sets the length of a run, alike for all programs, and gives the reference's time."""
        seconds = self.seconds([self._reference], rounds=2)[0][-1]
        self._launches = int(np.clip(_RUN_SECONDS / seconds, 1, _MOST_LAUNCHES))
        return seconds

    def is_right(self, program: Program) -> bool:
        result, expected = self._result(program, _POISON), self._expected
        if expected.dtype.kind != "f":
            return closeness.array_equal(result, expected)
        has_half = any(spec.dtype == float16 for spec in self._case.specs)
        tolerance = _HALF_TOLERANCE if has_half else _TOLERANCE
        if not isfinite(self._peak):
            return closeness.allclose(result, expected, tolerance, equal_nan=True)
        return float(statistics.max(abs(result - expected))) <= tolerance * self._peak

    def seconds(self, programs: Sequence[Program], rounds: int) -> list[list[float]]:
        """Each program's time in each round, among dependent launches as in a network."""
        out = self._allocate(_reach(self._case.specs[0]))
        held = [[out, *self._inputs, *map(self._allocate, p.temporaries)] for p in programs]
        recordings = list(map(self._recording, programs, held))
        times = self._stopwatch.seconds(recordings * rounds)
        each = [max(time, 1e-9) / self._launches for time in times]
        return [each[at :: len(programs)] for at in range(len(programs))]

    def typical_seconds(self, program: Program, rounds: int) -> float:
        return median(self.seconds([program], rounds)[0])

    def repeated_steps(self, program: Program) -> list[Step]:
        """Those that a compiled network runs each time, unlike packing its weights."""
        changing = {*range(len(self._case.specs))} - self._case.constant
        while True:
            steps = [step for step in program.steps if not changing.isdisjoint(step.slots)]
            written = {step.slots[at] for step in steps for at in step.writes}
            if written <= changing:
                return steps
            changing |= written

    @cached_property
    def _expected(self) -> Tensor:
        return self._result(self._reference, _OTHER_POISON)

    @cached_property
    def _peak(self) -> float:
        return float(statistics.max(abs(self._expected)))

    def _recording(self, program: Program, storages: Sequence[Storage]) -> Recording:
        repeated = self.repeated_steps(program)
        self._run([step for step in program.steps if step not in repeated], storages)
        stages = [[(x.launch, [region_of(storages[slot]) for slot in x.slots])] for x in repeated]
        with self._context.lock:
            return self._context.stream.record(stages * self._launches)

    def _result(self, program: Program, poison: int) -> Tensor:
        """What a program fails to write must not be left over from one that did write it."""
        spec = self._case.specs[0]
        out, *temporaries = fresh = [*map(self._allocate, (_reach(spec), *program.temporaries))]
        for storage in fresh:
            if isinstance(storage.footprint, int):
                _words(storage)[...] = poison
        self._run(program.steps, [out, *self._inputs, *temporaries])
        return Tensor(out, spec)

    def _run(self, steps: Sequence[Step], storages: Sequence[Storage]) -> None:
        with self._context.lock:
            Program((), tuple(steps)).run(self._context, [*map(region_of, storages)])

    def _allocate(self, footprint: Footprint) -> Storage:
        size = whole_words(footprint) if isinstance(footprint, int) else footprint
        with self._context.lock:
            return allocate(self._context, size)

    def _random(self, slot: int) -> Storage:
        spec = self._case.specs[slot]
        words = _words(storage := self._allocate(_reach(spec)))
        coarse = bool(dict(self._case.attributes).get("activation"))
        host = np.roll(_random_words(spec.dtype, coarse), _RANDOM_SHIFT * slot)[: words.size]
        period = upload(self._context, host, uint32, constant=True)
        repeats, rest = divmod(words.size, period.size)
        words[:rest] = period[:rest]
        words[rest:].reshape((repeats, period.size))[...] = period
        return storage


def _words(storage: Storage) -> Tensor:
    return Tensor(storage, dense((storage.nbytes // 4,), uint32))


def _reach(spec: Spec) -> int:
    """The bytes of a storage that holds the view."""
    last = sum(max((n - 1) * step, 0) for n, step in zip(spec.shape, spec.strides, strict=True))
    return (spec.offset + last + 1) * spec.dtype.itemsize


@cache
def _random_words(dtype: DType, coarse: bool) -> NDArray[Any]:
    rng, count = np.random.default_rng(0), _RANDOM_PERIOD * 4 // dtype.itemsize
    values: NDArray[Any] = rng.uniform(-1, 1, count)
    if dtype.kind != "f":
        values = rng.integers(0, 2 if dtype.kind == "b" else 256, count)
    elif coarse:
        values = (values // (2 * _COARSE_STEP) * 2 + 1) * _COARSE_STEP
    return values.astype(dtype).view(uint32)
