"""`gpurt bench`."""

import json
from functools import partial
from math import inf
from time import perf_counter
from typing import Annotated, Any

import typer

from gpurt._cli.options import (
    Dims,
    Inputs,
    Model,
    Precision,
    PrecisionOption,
    Seed,
    precision_for,
    sizes_of,
)
from gpurt._cli.output import duration, say
from gpurt._core.errors import ArgumentError


def bench(
    model: Model,
    inputs: Inputs = None,
    precision: PrecisionOption = Precision.FLOAT32,
    dims: Dims = None,
    seed: Seed = 0,
    seconds: Annotated[
        float, typer.Option("--seconds", metavar="SECONDS", help="How long to time runs for.")
    ] = 2,
    runs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Time this many runs instead.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False,
) -> None:
    """Measure a model's latency, throughput and device memory.

    A run goes from host arrays to host arrays. The first, which compiles, is reported apart.

    \b
    Examples:
      gpurt bench model.onnx --precision float16 --dim batch=32
      GPURT_TUNING=off gpurt bench model.onnx --runs 100 --json
    """
    from gpurt._api.hardware import device
    from gpurt._session import InferenceSession
    from gpurt._workflows import model_benchmark
    from gpurt._workflows.model_inputs import feeds_for, first_run

    if not 0 < seconds < inf:
        raise ArgumentError(f"--seconds takes a finite number above 0; got {seconds:g}.")
    sizes, chosen, opened = sizes_of(dims), precision_for(model, precision), device()
    memory, start = model_benchmark.MemoryMeter(opened._context), perf_counter()
    session = InferenceSession(model, device=opened, precision=chosen)
    opened.synchronize()
    load = perf_counter() - start
    given, made = feeds_for(model, session, inputs or (), sizes, seed)
    feeds = given | {name: each.value for name, each in made.items()}
    start = perf_counter()
    first_run(session, feeds, some_random=bool(made))
    first = perf_counter() - start

    run, tuning = partial(session.run, None, feeds), opened._context.tuning
    times = model_benchmark.time_runs(run, seconds, runs)
    names = dict.fromkeys([x.name for x in session.get_inputs() if x.name in feeds] + [*feeds])
    shapes = {name: getattr(feeds[name], "shape", None) for name in names}
    batch = next((shape[0] for shape in shapes.values() if shape and len(shape) > 1), 1)
    rate = len(times) / sum(times)
    report = {
        "model": str(model),
        "device": opened.name,
        "driver": opened.driver,
        "driver_version": opened.driver_version,
        "precision": chosen,
        "tuned_configurations": len(tuning.used),
        "inputs": shapes,
        "batch": batch,
        "load_ms": round(1000 * load, 3),
        "first_result_ms": round(1000 * (load + first), 3),
        "runs": len(times),
        "latency_ms": model_benchmark.latency_ms(times),
        "runs_per_second": round(rate, 4),
        "samples_per_second": round(batch * rate, 4),
        "memory_bytes": memory.read(run),
    }
    say(json.dumps(report, indent=2) if as_json else _text(**report))


def _text(**report: Any) -> str:
    precision, tuned = report["precision"], report["tuned_configurations"]
    inputs = (f"{name!r} {shape or ''}".rstrip() for name, shape in report["inputs"].items())
    latencies = (f"{name} {ms:,.3f}" for name, ms in report["latency_ms"].items())
    memory = (f"{name} {n / 2**20:,.2f}" for name, n in report["memory_bytes"].items())
    return "\n".join(
        [
            f"device: {report['device']} ({report['driver']} driver)"
            + (f", in {precision}" if precision else ""),
            f"tuning: {tuned:,} of its configurations from the tuning file",
            f"inputs: {', '.join(inputs) or 'none'}",
            f"first result: {duration(report['first_result_ms'] / 1000)}, of which loading "
            f"{duration(report['load_ms'] / 1000)}",
            f"latency in ms, of {report['runs']:,} runs: {', '.join(latencies)}",
            f"throughput: {report['runs_per_second']:,.2f} runs/s, "
            f"{report['samples_per_second']:,.2f} samples/s at batch {report['batch']:,}",
            f"device memory in MiB: {', '.join(memory)}",
        ]
    )
