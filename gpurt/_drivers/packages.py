"""The native parts that gpurt needs, and what each system's package manager calls them."""

import platform
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum


class Part(Enum):
    LOADER = "Vulkan loader"
    DRIVER = "Vulkan driver"
    COMPILER = "shader compiler"
    LAYERS = "validation layers"
    SPIRV_TOOLS = "SPIR-V tools"
    CXX_TOOLS = "C++ build tools"
    KOMPUTE_HEADERS = "Vulkan and fmt headers"


@dataclass(frozen=True)
class Repository:
    command: str
    # Space-separated package names.
    names: Mapping[Part, str]

    def packages(self, parts: Iterable[Part]) -> list[str]:
        return list(dict.fromkeys(name for part in parts for name in self.names[part].split()))


DEBIAN = Repository(
    "sudo apt-get install",
    {
        Part.LOADER: "libvulkan1",
        Part.DRIVER: "mesa-vulkan-drivers",
        Part.COMPILER: "libshaderc1 glslc",
        Part.LAYERS: "vulkan-validationlayers",
        Part.SPIRV_TOOLS: "spirv-tools",
        Part.CXX_TOOLS: "g++ make python3-dev",
        Part.KOMPUTE_HEADERS: "libvulkan-dev libfmt-dev",
    },
)
FEDORA = Repository(
    "sudo dnf install",
    {
        Part.LOADER: "vulkan-loader",
        Part.DRIVER: "mesa-vulkan-drivers",
        Part.COMPILER: "libshaderc glslc",
        Part.LAYERS: "vulkan-validation-layers",
        Part.SPIRV_TOOLS: "spirv-tools",
        Part.CXX_TOOLS: "gcc-c++ make python3-devel",
        Part.KOMPUTE_HEADERS: "vulkan-loader-devel fmt-devel",
    },
)
ARCH = Repository(
    "sudo pacman -S --needed",
    {
        Part.LOADER: "vulkan-icd-loader",
        Part.DRIVER: "vulkan-swrast",
        Part.COMPILER: "shaderc",
        Part.LAYERS: "vulkan-validation-layers",
        Part.SPIRV_TOOLS: "spirv-tools",
        Part.CXX_TOOLS: "gcc make",
        Part.KOMPUTE_HEADERS: "vulkan-headers vulkan-icd-loader fmt",
    },
)
HOMEBREW = Repository(
    "brew install",
    {
        Part.LOADER: "vulkan-loader",
        Part.DRIVER: "molten-vk",
        Part.COMPILER: "shaderc",
        Part.LAYERS: "vulkan-validationlayers",
        Part.SPIRV_TOOLS: "spirv-tools",
        Part.CXX_TOOLS: "llvm make",
        Part.KOMPUTE_HEADERS: "vulkan-headers vulkan-loader fmt",
    },
)
WINGET = Repository(
    "winget install",
    dict.fromkeys(Part, "KhronosGroup.VulkanSDK")
    | {Part.CXX_TOOLS: "Microsoft.VisualStudio.2022.BuildTools"},
)

_BY_SYSTEM = {
    "debian": DEBIAN,
    "ubuntu": DEBIAN,
    "fedora": FEDORA,
    "arch": ARCH,
    "darwin": HOMEBREW,
    "win32": WINGET,
}


def system_repository() -> Repository | None:
    return next((_BY_SYSTEM[name] for name in _system_names() if name in _BY_SYSTEM), None)


def install_command(*parts: Part) -> str | None:
    """What a person would type on this system; None on a system that is not known here."""
    repository = system_repository()
    return " ".join([repository.command, *repository.packages(parts)]) if repository else None


def install_advice(*parts: Part) -> str:
    command = install_command(*parts)
    return f"Run `gpurt setup`, or `{command}`." if command else "Run `gpurt setup`."


def _system_names() -> list[str]:
    """This system's name, then those of the systems that it derives from."""
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return [sys.platform]
    return [release["ID"], *release.get("ID_LIKE", "").split()]
