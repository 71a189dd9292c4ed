"""Runs a model over a Parquet data set on Ray Data, with one session in each actor.

The model's inputs are the columns of those names, and its outputs become new columns.
"""

import argparse
import json
import math
import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import ray

import gpurt

Batch = dict[str, np.ndarray]


class Predictor:
    """An actor. If it dies, Ray makes another, and gives that the batches that were lost."""

    def __init__(self, pickled_session: bytes) -> None:
        if gpu_ids := ray.get_gpu_ids():
            os.environ["GPURT_DEVICE"] = str(vulkan_index(str(gpu_ids[0]), list_devices()))
        self.session = pickle.loads(pickled_session)  # On this process's default device.

    def __call__(self, batch: Batch) -> Batch:
        feeds = {x.name: dense(batch[x.name]) for x in self.session.get_inputs()}
        names = [y.name for y in self.session.get_outputs()]
        return batch | dict(zip(names, self.session.run(names, feeds), strict=True))


def dense(column: np.ndarray) -> np.ndarray:
    """Ray gives a column of lists as an array of arrays."""
    is_nested = column.dtype == object and isinstance(column[0], np.ndarray)
    return np.stack([*map(dense, column)]) if is_nested else column


def list_devices() -> list[dict[str, Any]]:
    return json.loads(subprocess.check_output([sys.executable, "-m", "gpurt", "devices", "--json"]))


def vulkan_index(gpu_id: str, devices: list[dict[str, Any]]) -> int:
    """Ray gives a GPU's UUID, or its place on the PCI bus. Vulkan sees all, in its own order."""
    gpus = [x for x in devices if x["capabilities"]["kind"] != "cpu"]
    if gpu_id.isdecimal():
        cards = [x for x in gpus if x["capabilities"]["kind"] == "discrete"] or gpus
        in_order = sorted(cards, key=lambda x: x["pci_address"] or "")
        found = [*{x["pci_address"] or x["uuid"]: x for x in in_order}.values()][int(gpu_id) :]
    else:
        found = [x for x in gpus if f"GPU-{x['uuid']}".startswith(gpu_id)]
    if not found:
        raise gpurt.DeviceError(
            f"Ray gave this actor the GPU {gpu_id}, but Vulkan sees only "
            f"{[x['name'] for x in devices]}. Install its Vulkan driver."
        )
    return found[0]["index"]


def predict(
    rows: ray.data.Dataset, session: gpurt.InferenceSession, actors: int | None, batch_size: int
) -> ray.data.Dataset:
    """By default with an actor for each GPU that Ray has. If it has none, they share a device."""
    resources = ray.cluster_resources()
    gpus = int(resources.get("GPU", 0))
    actors = actors or max(gpus, 1)
    pickled = pickle.dumps(session)  # Ray would unpickle a session before the actor picks its GPU.
    return rows.map_batches(
        Predictor,
        fn_constructor_args=(pickled,),
        compute=ray.data.ActorPoolStrategy(size=actors),
        batch_size=batch_size,
        num_gpus=1 / math.ceil(actors / gpus) if gpus else 0,
        num_cpus=min(1, resources["CPU"] / 2 / actors),  # Half are left to read and write.
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("model", type=Path, help="an ONNX or TFLite file")
    option("input", help="a Parquet file, or a folder of them")
    option("output", help="a new folder for the results")
    option("--actors", type=int, help="default: one for each GPU")
    option("--batch-size", type=int, default=64)
    option("--precision", choices=("float32", "float16"), default="float32")
    arguments = parser.parse_args()
    try:  # A faulty model fails here, once, and not in every actor.
        session = gpurt.InferenceSession(arguments.model, precision=arguments.precision)
    except gpurt.Error as error:
        sys.exit(f"error: {error}")
    rows = ray.data.read_parquet(arguments.input)  # This starts Ray, or joins RAY_ADDRESS.
    if missing := {x.name for x in session.get_inputs()}.difference(rows.columns() or ()):
        sys.exit(f"error: {arguments.input} has no columns for the inputs {sorted(missing)}")
    results = predict(rows, session, arguments.actors, arguments.batch_size)
    results.write_parquet(arguments.output, mode=ray.data.SaveMode.ERROR)


if __name__ == "__main__":
    main()
