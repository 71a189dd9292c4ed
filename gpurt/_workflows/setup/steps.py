"""The order in which set-up tries its means, until the probes find nothing missing."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from gpurt._core.files import cache_dir, toolchain_dir
from gpurt._drivers.kompute.library import note_setup_failure
from gpurt._drivers.packages import Part, install_command
from gpurt._workflows.setup import apt, conda, kompute
from gpurt._workflows.setup.commands import Report, SetupError
from gpurt._workflows.setup.probe import Finding, probe, survey

PARTS = (Part.LOADER, Part.DRIVER, Part.COMPILER, Part.LAYERS, Part.SPIRV_TOOLS)

Findings = Mapping[Part, Finding]


def set_up_toolchain(report: Report) -> Findings:
    """Returns only once every part loads."""
    findings: Findings = survey(PARTS)
    if _missing(findings) or (_wanted_from_conda(findings) and conda.find_clients()):
        with _sole_installer(report):
            findings = survey(PARTS)  # Another set-up may just have done the work.
            findings = _install_with_apt(_install_with_conda(findings, report), report)
    if _missing(findings):
        raise _still_missing_error(findings)
    return findings


def set_up_kompute(report: Report) -> None:
    if probe("kompute").state == "ready":
        return
    with _sole_installer(report):
        note_setup_failure("")
        try:
            _install_kompute(report)
        except SetupError as error:
            note_setup_failure(str(error))
            raise SetupError(f"Kompute could not be installed. {error}") from None


def _install_with_conda(findings: Findings, report: Report) -> Findings:
    for client in conda.find_clients():
        if not (wanted := _wanted_from_conda(findings)):
            break
        report(f"Installing with {Path(client).name} into {toolchain_dir()}: {_listed(wanted)}.")
        try:
            conda.replace_toolchain(client, conda.toolchain_parts().union(wanted))
            findings = survey(PARTS)
            if Part.LAYERS in _missing(findings):  # Left there, they would hide the system's.
                conda.replace_toolchain(client, conda.toolchain_parts() - {Part.LAYERS})
                findings = survey(PARTS)
        except SetupError as error:
            report(str(error))
        else:
            break  # Another client would only fetch the same packages.
    return findings


def _install_with_apt(findings: Findings, report: Report) -> Findings:
    missing = _missing(findings)
    if not missing or not apt.is_usable():
        return findings
    report(f"Installing with apt: {_listed(missing)}.")
    try:
        apt.install(missing)
    except SetupError as error:
        report(str(error))
    return survey(PARTS)


def _install_kompute(report: Report) -> None:
    if wheel := kompute.kept_wheel():
        report(f"Installing Kompute from {wheel}.")
        with suppress(SetupError):  # A damaged wheel is built again.
            return _install_and_verify(wheel)
    return _install_and_verify(kompute.build_wheel(report))


def _install_and_verify(wheel: Path) -> None:
    kompute.install_wheel(wheel)
    if (finding := probe("kompute")).state != "ready":
        raise SetupError(f"{wheel} does not work here. {finding.reason}")


@contextmanager
def _sole_installer(report: Report) -> Iterator[None]:
    lock = filelock.FileLock(cache_dir() / "setup.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        report("Waiting for another `gpurt setup` to finish.")
        lock.acquire()
    except OSError as error:
        raise SetupError(
            f"Cannot write to the cache folder {cache_dir()}: {error.strerror}. "
            "Set GPURT_CACHE_DIR to a folder that you can write to."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _missing(findings: Findings) -> list[Part]:
    return [part for part, finding in findings.items() if finding.state == "missing"]


def _wanted_from_conda(findings: Findings) -> list[Part]:
    """What is missing, and what the system has only in a version that is too old."""
    installed = conda.toolchain_parts()
    return [
        part
        for part, (state, _) in findings.items()
        if state == "missing" or (state == "outdated" and part not in installed)
    ]


def _still_missing_error(findings: Findings) -> SetupError:
    missing = _missing(findings)
    # With no loader, the driver and the layers fail in the loader's words.
    reasons = dict.fromkeys(findings[part].reason for part in missing)
    if command := install_command(*missing):
        way_out = f"Run this, then `gpurt setup` again:\n  {command}"
    else:
        way_out = "Install micromamba, or your system's packages, then run `gpurt setup` again."
    lines = [f"Still missing: {_listed(missing)}.", *(f"  {reason}" for reason in reasons), way_out]
    return SetupError("\n".join(lines))


def _listed(parts: Iterable[Part]) -> str:
    return ", ".join(part.value for part in parts)
