"""Runs a case on a device, checks its results, and measures what it takes."""

import gc
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import fmean, median
from time import perf_counter

from gpurt._api.hardware import Device
from gpurt._core.errors import Error
from gpurt._runtime.profiling import profiling
from gpurt._workflows.comparison import compare_all
from gpurt._workflows.validation.case import AbsentError, Arrays, Case, Run, Trial
from gpurt._workflows.validation.sensors import Sensor, SensorError, find_sensor

# Shares of the largest result. One rounding to float16 costs up to 4.9e-4, and float32's sums here
# about 1e-6.
TOLERANCES = {"float32": 2e-5, "float16": 3e-3}
_LEAST_RUNS = 5


@dataclass
class Result:
    """A figure is None if it was not measured."""

    id: str
    fault: str | None = None
    largest_error: float | None = None
    compile_seconds: float | None = None
    host_bytes: int | None = None
    device_bytes: int | None = None
    dispatches: int | None = None
    latency_seconds: float | None = None
    watts: float | None = None
    joules: float | None = None


class Runner:
    """`notify` is told, once each, why power is not measured and why a kernel is not checked."""

    def __init__(self, device: Device, precision: str, notify: Callable[[str], None]) -> None:
        self._device = device
        self._precision = precision
        self._notify = notify
        self._absences: set[str] = set()
        self._sensor: Sensor | None = None
        try:
            self._sensor = find_sensor(device._context.adapter)
        except SensorError as error:
            notify(f"Power and energy are not measured: {error}.")

    def run(self, case: Case) -> Result:
        result = Result(case.id)
        stage = ""
        try:
            trial = case.prepare(self._precision)
            self._measure(trial, result)
            for name, other in trial.others.items():
                stage = f"with {name}: "
                if run := self._load_if_present(other):
                    self._check(run(), other, result, stage)
        except Exception as error:  # Whatever a driver's fault leads to, the other cases still run.
            told = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
            result.fault = result.fault or stage + told
        return result

    def _load_if_present(self, trial: Trial) -> Run | None:
        try:
            return trial.load(self._device)
        except AbsentError as error:
            if str(error) not in self._absences:
                self._absences.add(str(error))
                self._notify(str(error))
            return None

    def _check(self, got: Arrays, trial: Trial, result: Result, stage: str = "") -> None:
        comparison = compare_all(got, trial.expected, TOLERANCES[self._precision])
        result.largest_error = max(result.largest_error or 0, comparison.largest_error)
        if comparison.fault and not result.fault:
            result.fault = stage + comparison.fault

    def _measure(self, trial: Trial, result: Result) -> None:
        context = self._device._context
        gc.collect()  # Or earlier cases' tensors would be freed during this one, and hide its own.
        context.pool.reset_peak()
        held, start = context.pool.used_bytes, perf_counter()
        run = trial.load(self._device)
        first = run()
        result.compile_seconds = perf_counter() - start
        result.device_bytes = context.pool.peak_bytes - held
        self._check(first, trial, result)
        # A missing barrier may show only at full speed.
        self._check(self._repeat(run, result), trial, result)
        with profiling(context) as profile:
            run()
        result.dispatches = len(profile.events)
        # Tracing slows Python down, so it has a load of its own.
        result.host_bytes = _host_peak(lambda: trial.load(self._device)())

    def _repeat(self, run: Run, result: Result) -> Arrays:
        """Runs back to back, and gives the last run's results."""
        times: list[float] = []
        # A reading can take longer than a run, so another thread takes them.
        with ThreadPoolExecutor(1) as watcher:
            watts = watcher.submit(self._watts)
            while len(times) < _LEAST_RUNS or not watts.done():
                start = perf_counter()
                got = run()
                times.append(perf_counter() - start)
        result.latency_seconds, result.watts = median(times), watts.result()
        if result.watts is not None:
            result.joules = result.watts * fmean(times)
        return got

    def _watts(self) -> float | None:
        try:
            return self._sensor() if self._sensor else None
        except Exception as error:  # A sensor's fault says nothing of the device's results.
            self._sensor = None
            self._notify(f"Power and energy are no longer measured, as the sensor failed: {error}.")
            return None


def _host_peak(work: Callable[[], object]) -> int:
    """The most that Python and NumPy hold at once for `work`."""
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        held, _ = tracemalloc.get_traced_memory()
        work()
        return tracemalloc.get_traced_memory()[1] - held
    finally:
        if not was_tracing:
            tracemalloc.stop()
