"""Runs examples/ray_batch.py on a Ray of its own, with an actor that dies in the middle of it.

The first argument is a folder for Ray's files and the actors' notes. The rest are the example's.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import ray

from examples import ray_batch

FOLDER = Path(sys.argv.pop(1))
FATAL_ROW = 130


class MortalPredictor(ray_batch.Predictor):
    def __init__(self, pickled_session):
        super().__init__(pickled_session)
        (FOLDER / f"{os.getpid()}.actor").touch()

    def __call__(self, batch):
        while len([*FOLDER.glob("*.actor")]) < 2:  # Else one could do it all.
            time.sleep(0.05)
        results = super().__call__(batch)
        with suppress(FileExistsError):
            if FATAL_ROW in batch["id"]:
                (FOLDER / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
        return results


ray.init(
    "local",
    num_cpus=2,
    resources={"TPU": 0},  # Ray asks Google's metadata server about any that it finds.
    object_store_memory=100 << 20,
    include_dashboard=False,
    _temp_dir=str(FOLDER),
)
try:
    assert ray.util.get_node_ip_address() in ("127.0.0.1", "::1")
    ray_batch.Predictor = MortalPredictor
    ray_batch.main()
finally:
    ray.shutdown()
