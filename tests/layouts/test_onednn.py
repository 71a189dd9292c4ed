"""The comparison with oneDNN itself, where that is installed."""

from ctypes.util import find_library
from pathlib import Path
from shutil import which

import pytest

from tools import compare_onednn


@pytest.mark.slow
def test_every_tag_that_onednn_has_matches_it(vulkan_device, capsys):
    if not (
        which("cc")
        and Path("/usr/include/dnnl.h").exists()
        and find_library("dnnl") == "libdnnl.so.2"
    ):
        pytest.skip("no C compiler, or no oneDNN 2 with its header (Debian 12's libdnnl-dev)")
    assert compare_onednn.main() == 0
    assert "identical: 470 of 473" in capsys.readouterr().out
