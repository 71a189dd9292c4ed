"""Measures gpurt beside its peers on one device, checks every result, and prints tables.

The exit status is 1 if gpurt gave no result or a wrong one. A missed target or a missing peer
shows only in the report.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from gpurt._core.files import write_atomically
from tools.benchmark import runner, suites
from tools.benchmark.bench import Bench, BenchmarkError, caches_in
from tools.benchmark.contenders.gpurt import default_device
from tools.benchmark.plan import PEERS
from tools.benchmark.results import Results, results_of
from tools.benchmark.tables import markdown
from tools.benchmark.worker import Worker


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmark", description=__doc__)
    option = parser.add_argument
    option("--only", nargs="+", choices=suites.SUITES, help="suites to run")
    option("--peers", nargs="+", choices=PEERS, default=PEERS, help="peers to run")
    option("--work", default="*", metavar="GLOB", help="rows to run, such as 'ViT*'")
    option("--tflite", type=Path, metavar="FILE", help="an int8 model, for the quantized suite")
    option("--json", type=Path, metavar="FILE", help="write every measurement here, as it comes")
    option("--chart", type=Path, metavar="FILE", help="draw the speed-ups here, as SVG")
    option("--replay", type=Path, metavar="FILE", help="measure nothing: report this JSON file")
    option("--small", action="store_true", help="small sizes and PyTorch on the CPU, for testing")
    option("--tuning", type=float, default=8, metavar="SECONDS", help="for each `gpurt tune`")
    option("--time-limit", type=float, default=120, metavar="SECONDS", help="for each step")
    return parser.parse_args()


def benchmark(arguments: argparse.Namespace, scratch: Path) -> Results:
    with Worker(scratch / "device.log", arguments.time_limit) as worker:
        device = worker.call(default_device)
    bench = Bench(device, scratch, arguments.small, arguments.tflite, arguments.tuning)
    plan = suites.comparisons(bench, arguments.only, arguments.peers, arguments.work)
    outcomes = {}

    def saved() -> Results:
        results = results_of(plan, outcomes, bench)
        if arguments.json:
            write_atomically(arguments.json, json.dumps(results, indent=1).encode() + b"\n")
        return results

    results = saved()  # A path that cannot be written shows now.
    for job, outcome in runner.run(plan, bench, arguments.time_limit + arguments.tuning):
        outcomes[job] = outcome
        results = saved()
    return results


def main() -> None:
    arguments = parse_arguments()
    try:
        if arguments.replay:
            results = json.loads(arguments.replay.read_bytes())
        else:
            with (
                tempfile.TemporaryDirectory(prefix="gpurt-benchmark-") as scratch,
                patch.dict(os.environ, caches_in(Path(scratch))),  # Every process inherits them.
            ):
                results = benchmark(arguments, Path(scratch))
        print(f"\n{markdown(results)}", flush=True)
        if arguments.chart:
            from tools.benchmark.chart import draw

            draw(results, arguments.chart)
    except (BenchmarkError, OSError, json.JSONDecodeError, ModuleNotFoundError) as error:
        sys.exit(f"error: {error}")
    sys.exit(not all(row["ours"] for row in results["comparisons"]))


if __name__ == "__main__":
    main()
