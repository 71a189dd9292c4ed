"""Measures gpurt beside its peers on one device, checks every result, and prints a table.

The exit status is 1 if gpurt gave no result or a wrong one. A missed target or a missing peer
shows only in the report.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from examples import checkpoint
from tools.benchmark import plan, runner
from tools.benchmark.bench import Bench, BenchmarkError
from tools.benchmark.contenders.gpurt import default_device
from tools.benchmark.report import Report
from tools.benchmark.weights import save_random_resnet
from tools.benchmark.worker import Worker


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmark", description=__doc__)
    option = parser.add_argument
    option("--only", nargs="+", choices=plan.SUITES, default=plan.SUITES, help="suites to run")
    option("--peers", nargs="+", choices=plan.PEERS, default=plan.PEERS, help="peers to run")
    option("--model", type=Path, metavar="FOLDER", help="ResNet-50's weights; default: random ones")
    option("--tflite", type=Path, metavar="FILE", help="an int8 model, for the quantized suite")
    option("--json", type=Path, metavar="FILE", help="also write every measurement here")
    option("--small", action="store_true", help="small sizes and PyTorch on the CPU, for testing")
    option("--time-limit", type=float, default=120, metavar="SECONDS", help="for each measurement")
    return parser.parse_args()


def benchmark(arguments: argparse.Namespace, scratch: Path) -> Report:
    comparisons = plan.comparisons(
        arguments.only, arguments.peers, arguments.small, arguments.tflite
    )
    if not comparisons:
        raise BenchmarkError("those peers take part in none of those suites")
    with Worker(scratch / "device.log", arguments.time_limit) as worker:
        device = worker.call(default_device)
    if device.is_cpu and not arguments.small and set(arguments.only) != {"build"}:
        raise BenchmarkError(f"{device.name} is a CPU, too slow for the full sizes: pass --small")

    model = (arguments.model or scratch / "model").absolute()
    has_resnet = not {"resnet", "onnx"}.isdisjoint(arguments.only)
    weights = _provide_model(model, arguments.model is None) if has_resnet else None
    bench = Bench(device, scratch, model, arguments.small, arguments.tflite)
    outcomes = runner.run(comparisons, bench, arguments.time_limit)
    return Report(comparisons, outcomes, bench, weights)


def _provide_model(folder: Path, random: bool) -> str:
    """Fills the folder or checks it, and says which weights it holds."""
    if random:
        save_random_resnet(folder)
        return "random weights"
    checkpoint.read(folder)  # One clear error now, in place of one per contender.
    return f"the weights of {folder.name}"


def main() -> None:
    arguments = parse_arguments()
    try:
        with tempfile.TemporaryDirectory(prefix="gpurt-benchmark-") as scratch:
            report = benchmark(arguments, Path(scratch))
        print(f"\n{report.markdown()}")
        if arguments.json:
            arguments.json.write_text(json.dumps(report.as_json(), indent=2) + "\n")
    except (BenchmarkError, checkpoint.CheckpointError, OSError) as error:
        sys.exit(f"error: {error}")
    sys.exit(any(isinstance(report.outcomes[row.ours], BenchmarkError) for row in report.plan))


if __name__ == "__main__":
    main()
