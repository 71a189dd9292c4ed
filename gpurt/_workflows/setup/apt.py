"""Installing Debian's packages, where that needs no password."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress

from gpurt._drivers.packages import DEBIAN, Part
from gpurt._workflows.setup.commands import SetupError, run

# sudo drops the caller's environment, so the setting travels in the command.
_APT_GET = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q", "-oDPkg::Lock::Timeout=120")


def is_usable() -> bool:
    if not shutil.which("apt-get"):
        return False
    try:
        _run_apt_get("--version")
    except SetupError:
        return False
    return True


def install(parts: Iterable[Part]) -> None:
    """Takes the parts one by one, since a release may lack one and still have the rest."""
    with suppress(SetupError):  # One dead source fails the update, but seldom the install.
        _run_apt_get("update")
    failures = []
    for part in parts:
        try:
            _run_apt_get("install", "-y", "--no-install-recommends", *DEBIAN.packages([part]))
        except SetupError as error:
            failures.append(str(error))
    if failures:
        raise SetupError("\n".join(failures))


def _run_apt_get(*arguments: str) -> None:
    as_root = () if os.geteuid() == 0 else ("sudo", "-n")
    run(*as_root, *_APT_GET, *arguments)
