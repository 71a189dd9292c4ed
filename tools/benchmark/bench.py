"""What the processes of one run share."""

from dataclasses import dataclass
from pathlib import Path

from gpurt._core.files import toolchain_dir

PROJECT = Path(__file__).parents[2]
_DRIVER_CACHES = ("__GL_SHADER_DISK_CACHE_PATH", "MESA_SHADER_CACHE_DIR", "XDG_CACHE_HOME")


class BenchmarkError(Exception):
    """A result cannot be had, or cannot be trusted. The message goes into the report."""


@dataclass(frozen=True)
class Device:
    name: str
    is_cpu: bool
    memory_bytes: int
    driver: str
    driver_version: str


@dataclass(frozen=True)
class Bench:
    """`device` is the one that gpurt opens; every peer has to run there too."""

    device: Device
    scratch: Path
    small: bool = False
    tflite_model: Path | None = None
    tuning_seconds: float = 0

    @property
    def image_size(self) -> int:
        return 64 if self.small else 224

    @property
    def tflite_reference(self) -> Path:
        return self.scratch / "tflite.npz"

    @property
    def reference_spirv(self) -> Path:
        return self.scratch / "spirv.npy"

    def file(self, network: str, suffix: str) -> Path:
        return self.scratch / f"{network}.{suffix}"

    def log(self, process: str) -> Path:
        return self.scratch / f"{process}.log"


def caches_in(folder: Path) -> dict[str, str]:
    """Environment variables that put gpurt's caches and the driver's in `folder`, untuned."""
    ours, drivers = folder / "gpurt-cache", folder / "driver-cache"
    if not ours.exists():
        ours.mkdir(parents=True)
        drivers.mkdir()
        if toolchain_dir().exists():  # The compiler is installed in the cache, but is no result.
            (ours / toolchain_dir().name).symlink_to(toolchain_dir().resolve())
    variables = {"GPURT_CACHE_DIR": str(ours), "GPURT_TUNING": "off"}
    return variables | dict.fromkeys(_DRIVER_CACHES, str(drivers))
