import os
import subprocess
import sys
from pathlib import Path

import pytest

from examples import checkpoint
from tests.hub import from_hub

EXAMPLES = Path(checkpoint.__file__).parent


@pytest.fixture(scope="session")
def trained_model():
    return from_hub("microsoft/resnet-50")


@pytest.fixture
def example(tmp_path):
    """Runs an example as a user would, from another folder."""

    def run(script, *arguments, **environment):
        return subprocess.run(
            [sys.executable, EXAMPLES / script, *arguments],
            cwd=tmp_path,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=600,
        )

    return run
