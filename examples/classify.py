"""Prints the five likeliest ImageNet labels for an image, from ResNet-50 on a Vulkan device."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import checkpoint
import images
import numpy as np
from resnet import ResNet

import gpurt

EXIT_OFFLINE = 3


def classify(image: Path, model: str, precision: str) -> None:
    picture = images.open_rgb(image)
    saved = checkpoint.read(checkpoint.locate(model))
    pixels = images.preprocess(picture, saved.preprocessor).astype(precision)
    try:
        network = ResNet(saved.weights, saved.depths, precision)
    except KeyError as name:
        raise checkpoint.CheckpointError(f"{model} has no weight named {name}") from None

    @gpurt.compile
    def probabilities(x: gpurt.Tensor) -> gpurt.Tensor:
        return gpurt.nn.softmax(network(x).astype(gpurt.float32), dim=-1)

    def predict() -> np.ndarray:
        return probabilities(gpurt.asarray(pixels)).numpy()[0]

    first_call = seconds(predict)
    likelihood = predict()
    print(image)
    for index in np.argsort(-likelihood)[:5]:
        print(f"{likelihood[index]:9.2%}  {saved.labels.get(index, f'class {index}')}")

    device = gpurt.device()
    print(f"device        {device.name} ({device.driver} driver), {precision}")
    print(f"first call    {first_call * 1e3:.0f} ms, with compilation")
    print(f"steady state  {steady_seconds(predict) * 1e3:.2f} ms, host array to host array")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def steady_seconds(work: Callable[[], object], budget: float = 0.5) -> float:
    samples = [seconds(work)]
    while sum(samples) < budget:
        samples.append(seconds(work))
    return statistics.median(samples)


def fail(message: object, status: int = 1) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "image", nargs="?", type=Path, default=images.PHOTOGRAPH, help="default: a cup of espresso"
    )
    parser.add_argument(
        "--model",
        default="microsoft/resnet-50",
        metavar="HUB_ID_OR_FOLDER",
        help="default: %(default)s",
    )
    parser.add_argument(
        "--precision",
        choices=("float16", "float32"),
        default="float16",
        help="default: %(default)s",
    )
    arguments = parser.parse_args()
    try:
        classify(arguments.image, arguments.model, arguments.precision)
    except checkpoint.HubUnreachableError as error:
        files = f"{checkpoint.CONFIG} and {checkpoint.WEIGHTS}"
        fail(f"{error}. Put its {files} in a folder and pass --model FOLDER.", EXIT_OFFLINE)
    except (checkpoint.CheckpointError, images.ImageError, gpurt.Error) as error:
        fail(error)


if __name__ == "__main__":
    main()
