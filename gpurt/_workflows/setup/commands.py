"""Running installers and builds, quietly unless they fail."""

import os
import shlex
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

from gpurt._core.errors import DeviceError

Report = Callable[[str], None]

_TAIL_LINES = 20


class SetupError(DeviceError):
    """One way of installing something failed. Another may still work."""


def run(*command: str | Path, env: Mapping[str, str] | None = None) -> None:
    shown = shlex.join(map(str, command))
    try:
        done = subprocess.run(
            command,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise SetupError(f"`{shown}` did not start: {error.strerror}.") from None
    if done.returncode:
        tail = [f"  {line}" for line in done.stdout.splitlines() if line.strip()][-_TAIL_LINES:]
        raise SetupError("\n".join([f"`{shown}` failed with status {done.returncode}:", *tail]))
