"""Installing conda-forge's packages as the toolchain, all or nothing.

Each install makes a new prefix. `toolchain_dir()` is a link that moves to it once it is whole, so
no program ever sees half of one, and a failed install leaves the last one in place.
"""

import os
import shutil
import sys
import uuid
from collections.abc import Collection, Iterable
from pathlib import Path

from gpurt._core.files import cache_dir, toolchain_dir
from gpurt._drivers.packages import Part
from gpurt._workflows.setup.commands import run

_PACKAGES = {
    Part.LOADER: "libvulkan-loader",
    Part.DRIVER: "mesa-lavapipe",
    Part.COMPILER: "shaderc",
    Part.LAYERS: "vulkan-validation-layers",
    Part.SPIRV_TOOLS: "spirv-tools",
}
# Later layers need a newer libstdc++ than Debian 12's, which NumPy will already have loaded.
_VERSIONS = {Part.LAYERS: "<1.4.328"}


def find_clients() -> list[str]:
    if sys.platform == "win32":  # A prefix has another layout there, and links need privileges.
        return []
    # Where a client is a shell function, only these variables lead to its program.
    names = ["micromamba", "mamba", os.getenv("MAMBA_EXE"), "conda", os.getenv("CONDA_EXE")]
    found = (shutil.which(name) for name in names if name)
    return list(dict.fromkeys(client for client in found if client))


def create_prefix(client: str, prefix: Path, specs: Iterable[str]) -> None:
    channels = ("--override-channels", "--channel", "conda-forge")
    run(client, "create", "--yes", "--prefix", prefix, *channels, *specs)


def toolchain_parts() -> set[Part]:
    records = toolchain_dir().glob("conda-meta/*.json")
    installed = {record.name.rsplit("-", 2)[0] for record in records}  # name-version-build.json
    return {part for part, package in _PACKAGES.items() if package in installed}


def replace_toolchain(client: str, parts: Collection[Part]) -> None:
    """The caller holds the set-up lock."""
    prefixes = cache_dir() / "prefixes"
    prefixes.mkdir(parents=True, exist_ok=True)
    prefix = prefixes / uuid.uuid4().hex[:8]
    # The loader is small, and stands in for a system's that is too old to be shown the rest.
    specs = [
        package + _VERSIONS.get(part, "")
        for part, package in _PACKAGES.items()
        if part in parts or part is Part.LOADER
    ]
    try:
        create_prefix(client, prefix, specs)
        _point_toolchain_at(prefix)
    finally:
        for entry in prefixes.iterdir():
            if entry.resolve() != toolchain_dir().resolve():
                shutil.rmtree(entry, ignore_errors=True)


def _point_toolchain_at(prefix: Path) -> None:
    toolchain = toolchain_dir()
    link = toolchain.with_suffix(".next")
    link.unlink(missing_ok=True)
    link.symlink_to(prefix.relative_to(toolchain.parent))
    if toolchain.is_dir() and not toolchain.is_symlink():  # A link cannot replace a folder.
        toolchain.rename(prefix.with_suffix(".old"))
    link.replace(toolchain)
