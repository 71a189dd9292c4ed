"""Which failures each target lets pass, with a mock for every program in .venv."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

MAKEFILE = Path(__file__).parents[2] / "Makefile"
PROGRAMS = ("gpurt", "pip", "pytest", "python")


@pytest.fixture
def make(tmp_path):
    """Runs a target, where commands that match `failing` exit with `status`."""
    if not shutil.which("make"):
        pytest.skip("needs make")
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / "pyproject.toml").touch()
    log = tmp_path / "commands"

    def make(target, failing="nothing", status=1, ci=""):
        for name in PROGRAMS:
            program = tmp_path / ".venv/bin" / name
            program.write_text(
                f'#!/bin/sh\necho "{name} $*" >>commands\n'
                f'case "{name} $*" in *{failing}*) exit {status};; esac\n'
            )
            program.chmod(0o755)
        log.write_text("")
        environment = {"PATH": os.environ["PATH"], "CI": ci}
        done = subprocess.run(["make", "-f", MAKEFILE, target], cwd=tmp_path, env=environment)
        return done.returncode == 0, log.read_text()

    return make


@pytest.mark.parametrize(
    ("failing", "status", "succeeds"),
    [("classify", 3, True), ("classify", 1, False), ("tensors", 3, False), ("pip", 1, True)],
)
def test_demo_forgives_only_a_missing_network(make, failing, status, succeeds):
    assert make("demo", failing, status)[0] == succeeds


@pytest.mark.parametrize(
    ("failing", "ci", "runs"),
    [("kompute", "", True), ("kompute", "true", False), ("setup", "", False)],
)
def test_tests_go_on_without_kompute_except_in_ci(make, failing, ci, runs):
    succeeded, commands = make("test", failing, ci=ci)
    assert succeeded == ("pytest -n auto" in commands) == runs


def test_each_test_is_in_one_of_the_two_targets(make):
    assert make("test")[1].endswith(" -m not slow\n")
    assert make("test-slow")[1].endswith(" -m slow\n")


def test_pip_runs_again_only_when_the_project_changes(make, tmp_path):
    assert ".[dev]" in make("test")[1]
    assert "pip" not in make("test")[1] + make("demo")[1]
    later = (tmp_path / ".venv/.dev-installed").stat().st_mtime + 10
    os.utime(tmp_path / "pyproject.toml", (later, later))
    assert ".[examples]" in make("demo")[1]
