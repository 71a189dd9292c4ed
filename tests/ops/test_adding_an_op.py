"""The manual's worked example still works, when it is followed to the letter in a copy."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "adding-an-op.md").read_text("utf-8")
EDITS = re.findall(r"(Create|In) `(\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.S)
# `make` would install the copy into the environment.
COMMANDS = re.findall(r"^\.venv/bin/(?:python -m )?(.*)", PAGE, re.M)


def patched(text, diff):
    old, new = (
        "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] != other)
        for other in "+-"
    )
    assert text.count(old) == 1, old
    return text.replace(old, new)


@pytest.mark.slow
@pytest.mark.usefixtures("vulkan_device")
def test_the_example_builds_passes_its_tests_and_enters_the_reference(tmp_path):
    pytest.importorskip("onnx")  # For the reference.
    for name in ("docs", "gpurt", "shaders", "tests", "tools"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("pyproject.toml", "variants.json"):
        shutil.copy(ROOT / name, tmp_path)
    for verb, name, block in EDITS:
        path = tmp_path / name
        assert path.exists() == (verb == "In"), name
        path.write_text(patched(path.read_text("utf-8"), block) if verb == "In" else block, "utf-8")

    assert len(COMMANDS) == 3
    for command in COMMANDS:
        done = subprocess.run(
            [sys.executable, "-m", *shlex.split(command)],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
    assert "`polyval(p, x, /)`" in (tmp_path / "docs" / "api.md").read_text("utf-8")
