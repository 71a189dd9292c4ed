"""Shows a peer the Vulkan drivers that gpurt sees, and learns which device it really opened."""

import os
import re

from gpurt._drivers.loader import load_vulkan
from tools.benchmark.bench import Bench, BenchmarkError

# The loader prints this on every vkCreateDevice, whatever the peer says of itself.
_DEVICE_OPENED = re.compile(r'Using "(.+?)" (?:with|using) driver')


def open_loader() -> None:
    """Call this before the peer first uses Vulkan."""
    os.environ["VK_LOADER_DEBUG"] = "layer"
    load_vulkan()


def require_same_device(process: str, bench: Bench) -> None:
    opened = set(_DEVICE_OPENED.findall(bench.log(process).read_text(errors="replace")))
    if opened != {bench.device.name}:
        where = ", ".join(sorted(opened)) or "no Vulkan device"
        raise BenchmarkError(f"it opened {where}, not {bench.device.name}")
