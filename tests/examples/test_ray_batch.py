import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import gpurt
from gpurt._core.files import cache_dir
from tests.onnx.support import assert_alike, model, node
from tests.support import normal

pytestmark = pytest.mark.skipif(not find_spec("ray"), reason="ray is not installed")
ROWS, FILES = 240, 8


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(dir="/tmp") as path:  # A socket's path must be short.
        yield Path(path)


def private_ray(home):
    """The environment of a Ray that listens on loopback alone, and calls nobody."""
    # Without this file it asks three clouds' metadata servers where it is, even with no dashboard.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {name: x for name, x in os.environ.items() if not name.startswith("RAY_")} | {
        "HOME": str(home),
        "GPURT_CACHE_DIR": str(cache_dir()),
        "PYTHONPATH": os.pathsep.join(sys.path),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this means loopback.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_memory_monitor_refresh_ms": "0",  # Other tests' memory must not cost a worker.
    }


@pytest.mark.slow
def test_every_row_comes_once_though_a_worker_is_killed(vulkan_device, rng, folder):
    import pyarrow as pa
    from pyarrow import parquet

    x, w = normal(rng, (ROWS, 5)), normal(rng, (5, 3))
    nodes = [node("MatMul", ["x", "w"], ["y"])]
    made = model(nodes, {"x": x}, constants={"w": w}, shapes={"x": ["n", 5]})
    onnx.save(made, path := folder / "model.onnx")
    (given := folder / "given").mkdir()
    for at, ids in enumerate(np.split(np.arange(ROWS), FILES)):
        table = pa.table({"id": ids, "x": pa.array([*x[ids]], pa.list_(pa.float32(), 5))})
        parquet.write_table(table, given / f"{at}.parquet")

    job = [sys.executable, Path(__file__).with_name("ray_job.py"), folder]
    done = subprocess.run(  # Ray's processes end with the one that starts them.
        [*job, path, given, folder / "results", "--actors=2", "--batch-size=16"],
        env=private_ray(folder),
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert (folder / "killed").exists()
    results = parquet.read_table(folder / "results").sort_by("id")
    assert results["id"].to_pylist() == [*range(ROWS)]
    assert_alike(np.float32(results["y"].to_pylist()), x @ w)


def test_a_missing_column_is_named_before_any_actor_starts(vulkan_device, tmp_path, monkeypatch):
    from examples import ray_batch

    made = model([node("Neg", ["x"], ["y"])], {"x": np.float32([1])})
    onnx.save(made, path := tmp_path / "model.onnx")
    rows = SimpleNamespace(columns=lambda: ["id"])  # So that no Ray starts.
    monkeypatch.setattr(ray_batch.ray.data, "read_parquet", lambda _: rows)
    monkeypatch.setattr(sys, "argv", ["ray_batch.py", str(path), "rows", "results"])
    with pytest.raises(SystemExit, match=r"rows has no columns for the inputs \['x'\]"):
        ray_batch.main()


def test_rays_gpus_are_found_among_vulkans():
    from examples.ray_batch import list_devices, vulkan_index

    (real, *_), listed = list_devices(), []
    for kind, address, uuid in [
        ("cpu", None, "00"),
        ("discrete", "0000:af:00.0", "b2c4"),
        ("integrated", "0000:00:02.0", "11"),
        ("discrete", "0000:3b:00.0", "a7e0"),
    ]:
        facts = {"index": len(listed), "pci_address": address, "uuid": uuid, "name": kind}
        assert facts.keys() <= real.keys()
        listed.append(facts | {"capabilities": {"kind": kind}})
    assert [vulkan_index(x, listed) for x in ("0", "1", "GPU-b2c4", "GPU-a7")] == [3, 1, 1, 3]
    for gpu_id, devices in ("2", listed), ("GPU-ff", listed), ("0", listed[:1]):
        with pytest.raises(gpurt.DeviceError, match="Install its Vulkan driver"):
            vulkan_index(gpu_id, devices)
