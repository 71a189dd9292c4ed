import importlib
import os
import signal
import time

import pytest

from tools.benchmark.bench import BenchmarkError
from tools.benchmark.worker import Worker


@pytest.fixture
def worker(tmp_path):
    with Worker(tmp_path / "worker.log", time_limit=60) as running:
        yield running


def test_calls_share_one_other_process(worker):
    assert worker.call(os.getpid) == worker.call(os.getpid) != os.getpid()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ((signal.raise_signal, signal.SIGKILL), "crashed: Killed"),
        ((os._exit, 7), "crashed: exit status 7"),
        ((importlib.import_module, "absent_peer"), "absent_peer is not installed"),
        ((int, "seven"), "ValueError: invalid literal"),
    ],
)
def test_a_failure_is_named_and_costs_only_that_call(worker, call, message):
    with pytest.raises(BenchmarkError, match=message):
        worker.call(*call)
    assert worker.call(abs, -1) == 1


def test_output_is_shown_only_after_a_failure(worker, capfd):
    worker.call(os.write, 1, b"chatter\n")
    with pytest.raises(BenchmarkError):
        worker.call(int, "seven")
    shown = "".join(capfd.readouterr())
    assert "Traceback" in shown
    assert "chatter" not in shown


def test_a_hang_is_waited_for_only_once(tmp_path):
    with Worker(tmp_path / "worker.log", time_limit=0.1) as worker:
        with pytest.raises(BenchmarkError, match=r"no result within 0\.1 s"):
            worker.call(time.sleep, 600)
        with pytest.raises(BenchmarkError, match="not run"):
            worker.call(abs, -1)
