import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from tools import soak

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the soak reads /proc")


def test_growth_after_the_warm_up_is_seen():
    def samples(leak):
        flat = dict.fromkeys(soak.SLACK, 100)
        return [flat | {"host MiB": 100 * min(at, 3), "files": leak * at} for at in range(10)]

    assert (soak.growth(samples(0)), soak.growth(samples(1))) == ([], ["files"])


def test_a_result_that_changes_is_seen():
    clock = count()
    steady = soak.Series(lambda rng: [rng.random(3)])
    drifting = soak.Series(lambda _: [np.array(next(clock))])
    for series in (steady, drifting):
        series.take(4 * soak.RECURRING_SHAPES)
    assert (steady.changes, steady.repeats) == (0, soak.RECURRING_SHAPES)
    assert drifting.changes == soak.RECURRING_SHAPES


@pytest.mark.slow
def test_nothing_grows_in_100_000_ops_and_10_000_model_runs(vulkan_device):
    command = [sys.executable, "-m", "tools.soak"]
    done = subprocess.run(
        command, cwd=Path(soak.__file__).parents[1], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.splitlines()[-1].startswith("0 of 9,928 repeated results changed")
