"""A tuning file of the test's own, the command line, and made-up times."""

import pytest

import gpurt
from gpurt._ops.program import prepare
from gpurt._tune.rig import Rig
from tests.tune.support import reload_tuning


@pytest.fixture
def tuning_path(tmp_path, monkeypatch):
    """Request a device first."""
    monkeypatch.setenv("GPURT_TUNING", str(tmp_path / "tuning.txt"))
    reload_tuning(monkeypatch).save({})
    yield tmp_path / "tuning.txt"
    prepare.cache_clear()


@pytest.fixture
def command(tmp_path, monkeypatch, run_cli):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gpurt.device()._context.driver, "saves_caches", True)  # To restore it.

    def run(*arguments, status=0):
        reload_tuning(monkeypatch)
        return run_cli(*arguments, status=status)

    return run


@pytest.fixture
def timed_by_steps(monkeypatch):
    """Programs are still run, but each is said to take a microsecond a step."""
    real = Rig.seconds

    def seconds(rig, programs, rounds):
        real(rig, programs, 1)
        return [[1e-6 * len(rig.repeated_steps(program))] * rounds for program in programs]

    monkeypatch.setattr(Rig, "seconds", seconds)
