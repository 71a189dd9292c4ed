"""Running a check in a new process, which sees what was just installed and may crash harmlessly."""

import os
import subprocess
import sys
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple

from gpurt._drivers.packages import Part

OUTDATED_STATUS = 10
_TIMEOUT_SECONDS = 120


class Finding(NamedTuple):
    # What is outdated works, but not with cooperative matrices.
    state: Literal["ready", "outdated", "missing"]
    reason: str = ""


def survey(parts: Collection[Part]) -> dict[Part, Finding]:
    with ThreadPoolExecutor() as pool:
        return dict(zip(parts, pool.map(probe, (part.name.lower() for part in parts)), strict=True))


def probe(check: str) -> Finding:
    """`check` names a function in `checks`."""
    try:
        done = subprocess.run(
            [sys.executable, "-m", f"{__package__}.checks", check],
            env={**os.environ, "PYTHONIOENCODING": "utf-8:replace"},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return Finding("missing", f"Loading it took over {_TIMEOUT_SECONDS} seconds.")
    if done.returncode == 0:
        return Finding("ready")
    if done.returncode == OUTDATED_STATUS:
        return Finding("outdated")
    last_words = done.stderr.strip().rpartition("\n")[2]
    crash = f"Loading it ended with status {done.returncode}. {last_words}"
    return Finding("missing", done.stdout.strip() or crash.strip())
