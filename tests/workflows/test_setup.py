"""Set-up against mock installers, on a pretend system that has only what they have installed."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpurt._core.files import cache_dir, toolchain_dir
from gpurt._drivers import packages
from gpurt._drivers.kompute.library import unusable_error
from gpurt._drivers.packages import DEBIAN, Part
from gpurt._workflows.setup import conda, kompute, steps
from gpurt._workflows.setup.commands import SetupError
from gpurt._workflows.setup.probe import Finding, probe, survey

CONDA = """
prefix=$4; shift 7
mkdir -p "$prefix/conda-meta"
for spec; do : >"$prefix/conda-meta/${spec%%<*}-1.0-0.json"; done
"""
OFFLINE = "echo no network; exit 1"
APT_GET = 'case "$*" in *install*) echo "$*" >>"$0.installed";; esac'


class System:
    def __init__(self, programs):
        self.programs = programs
        self.states = {}  # Of the system's own parts.
        self.unloadable = set()  # Of conda-forge's.
        self.said = []

    def add_program(self, name, script):
        path = self.programs / name
        path.write_text(f'#!/bin/sh\necho "$*" >>"$0.calls"\n{script}\n')
        path.chmod(0o755)

    def lines_of(self, name):
        path = self.programs / name
        return path.read_text().splitlines() if path.exists() else []

    def survey(self, parts):
        return {part: Finding(self._state(part), f"No {part.value}.") for part in parts}

    def set_up(self):
        return {finding.state for finding in steps.set_up_toolchain(self.said.append).values()}

    def _state(self, part):
        if part in conda.toolchain_parts():
            return "missing" if part in self.unloadable else "ready"
        if any(DEBIAN.names[part] in line for line in self.lines_of("apt-get.installed")):
            return "ready"
        return self.states.get(part, "missing")


@pytest.fixture
def system(tmp_path, monkeypatch):
    system = System(tmp_path / "bin")
    system.programs.mkdir()
    for name in ("env", "mkdir"):
        (system.programs / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(system.programs))
    monkeypatch.setenv("GPURT_CACHE_DIR", str(tmp_path / "caché dir"))
    for name in ("MAMBA_EXE", "CONDA_EXE", "CXX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(packages, "system_repository", lambda: DEBIAN)
    monkeypatch.setattr(steps, "survey", system.survey)
    return system


@pytest.mark.parametrize("client", ["micromamba", "mamba", "conda"])
def test_conda_forge_alone_supplies_everything_once(system, client):
    system.add_program(client, CONDA)
    system.add_program("apt-get", APT_GET)
    assert system.set_up() == system.set_up() == {"ready"}
    (call,) = system.lines_of(f"{client}.calls")
    assert "--override-channels --channel conda-forge " in call
    assert not system.lines_of("apt-get.calls")


def test_with_nothing_missing_nothing_is_run_or_written(system):
    system.add_program("micromamba", CONDA)
    system.states = dict.fromkeys(Part, "ready")
    assert system.set_up() == {"ready"}
    assert not system.lines_of("micromamba.calls")
    assert not cache_dir().exists()


def test_outdated_parts_are_replaced_only_where_conda_works(system):
    system.add_program("apt-get", APT_GET)
    system.states = dict.fromkeys(Part, "ready") | {Part.COMPILER: "outdated"}
    assert system.set_up() == {"ready", "outdated"}
    system.add_program("micromamba", OFFLINE)
    assert system.set_up() == {"ready", "outdated"}
    system.add_program("micromamba", CONDA)
    assert system.set_up() == {"ready"}
    assert conda.toolchain_parts() == {Part.LOADER, Part.COMPILER}
    assert not system.lines_of("apt-get.calls")


def test_a_later_install_keeps_the_earlier_parts_and_drops_their_folder(system):
    system.add_program("micromamba", CONDA)
    system.states = dict.fromkeys(Part, "ready")
    (toolchain_dir() / "conda-meta").mkdir(parents=True)  # As if made by hand.
    (toolchain_dir() / "conda-meta/spirv-tools-1.0-0.json").touch()
    for part in (Part.COMPILER, Part.DRIVER):
        system.states[part] = "missing"
        system.set_up()
    assert conda.toolchain_parts() == set(steps.PARTS) - {Part.LAYERS}
    assert list((cache_dir() / "prefixes").iterdir()) == [toolchain_dir().resolve()]


def test_each_failure_falls_through_to_the_next_means(system):
    system.add_program("micromamba", OFFLINE)
    system.add_program("conda", OFFLINE)
    system.add_program("apt-get", APT_GET)
    assert system.set_up() == {"ready"}
    assert sum("no network" in line for line in system.said) == 2


def test_a_killed_install_is_never_used_and_spares_the_last(system):
    system.add_program("micromamba", CONDA)
    system.states = {Part.DRIVER: "ready"}
    system.set_up()
    before = toolchain_dir().resolve()
    system.states = {}
    system.add_program("micromamba", CONDA + "kill -KILL $$")
    with pytest.raises(SetupError, match=r"Still missing: Vulkan driver\."):
        system.set_up()
    assert list((cache_dir() / "prefixes").iterdir()) == [before] == [toolchain_dir().resolve()]


def test_layers_that_do_not_load_make_way_for_the_systems(system):
    system.add_program("micromamba", CONDA)
    system.add_program("apt-get", APT_GET)
    system.unloadable = {Part.LAYERS}
    assert system.set_up() == {"ready"}
    assert conda.toolchain_parts() == set(steps.PARTS) - {Part.LAYERS}


def test_two_at_once_install_once(system):
    system.add_program("micromamba", CONDA)
    second_is_waiting = threading.Event()

    def report(line):
        if line.startswith("Waiting"):
            second_is_waiting.set()
        assert second_is_waiting.wait(60)

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(steps.set_up_toolchain, [report, report])
    assert first == second
    assert len(system.lines_of("micromamba.calls")) == 1


def test_a_user_goes_through_sudo_only_if_it_needs_no_password(system, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    system.states = {Part.LOADER: "ready", Part.DRIVER: "ready", Part.LAYERS: "ready"}
    system.add_program("apt-get", APT_GET)
    system.add_program("sudo", "exit 1")
    with pytest.raises(
        SetupError, match=r"\n  sudo apt-get install libshaderc1 glslc spirv-tools$"
    ):
        system.set_up()
    system.add_program("sudo", 'shift; exec "$@"')
    assert system.set_up() == {"ready"}
    assert all(call.startswith("-n ") for call in system.lines_of("sudo.calls"))


def test_a_package_that_apt_lacks_does_not_hold_back_the_rest(system):
    system.add_program("apt-get", f'case "$*" in *update*|*glslc*) exit 100;; esac\n{APT_GET}')
    with pytest.raises(SetupError, match=r"Still missing: shader compiler\."):
        system.set_up()


def test_an_unusable_cache_folder_is_named(system):
    cache_dir().touch()
    with pytest.raises(SetupError, match=r"caché dir.*GPURT_CACHE_DIR"):
        system.set_up()


@pytest.fixture
def pip_calls(system, monkeypatch):
    """Stands in for pip. Kompute works once a wheel that says so is installed."""
    calls, installed = [], [""]

    def pip(*arguments, env=None):
        if arguments[0] == "wheel":
            calls.append("build")
            (arguments[arguments.index("--wheel-dir") + 1] / "kp-0.9.0.whl").write_text("ready")
        elif "--no-deps" in arguments:
            calls.append("install")
            installed[0] = arguments[-1].read_text()

    monkeypatch.setattr(kompute, "_pip", pip)
    monkeypatch.setattr(steps, "probe", lambda check: Finding(installed[0] or "missing"))
    return calls


@pytest.mark.parametrize(
    ("kept", "calls"),
    [
        (None, ["build", "install"]),
        ("ready", ["install"]),
        ("damaged", ["install", "build", "install"]),
    ],
)
def test_kompute_is_built_only_without_a_sound_wheel(system, pip_calls, monkeypatch, kept, calls):
    monkeypatch.setattr(kompute, "_has_cxx_tools", lambda: True)
    system.add_program("c++", "")
    if kept:
        kompute._wheel_dir().mkdir(parents=True)
        (kompute._wheel_dir() / "kp-0.9.0.whl").write_text(kept)
    for _ in range(2):
        steps.set_up_kompute(system.said.append)
    assert pip_calls == calls
    assert kompute.kept_wheel().read_text() == "ready"


def test_komputes_build_needs_come_from_apt_without_conda(system, pip_calls):
    system.add_program("apt-get", APT_GET)
    steps.set_up_kompute(system.said.append)
    tools, headers = system.lines_of("apt-get.installed")
    assert tools.endswith("g++ make python3-dev")
    assert headers.endswith("libvulkan-dev libfmt-dev")


def test_why_kompute_was_not_built_reaches_the_drivers_error(system, pip_calls):
    with pytest.raises(SetupError, match=r"sudo apt-get install g\+\+"):
        steps.set_up_kompute(system.said.append)
    assert "sudo apt-get install g++" in str(unusable_error("no kp"))


def test_the_real_probes_find_every_part():
    assert [each.reason for each in survey(steps.PARTS).values() if each.state == "missing"] == []


def test_a_probe_survives_a_crash(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert probe("driver") == Finding("missing", "Loading it ended with status -9.")


def test_with_no_means_the_command_fails_with_advice(system):
    done = subprocess.run([sys.executable, "-m", "gpurt", "setup"], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("error: Still missing:")
    assert "spirv-val is neither in the toolchain nor on PATH." in done.stderr
    assert "`gpurt setup` again" in done.stderr
