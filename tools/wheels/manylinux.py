"""Builds the Linux wheel that bundles conda-forge's shader compiler.

python -m tools.wheels.manylinux [FOLDER]
"""

import argparse
import json
import os
import platform
import re
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

from gpurt._core.files import cache_dir
from gpurt._workflows.setup import conda
from gpurt._workflows.setup.commands import SetupError, run

ROOT = Path(__file__).parents[2]
PACKAGES = ("shaderc=2026.3", "glslang=16.6", "spirv-tools=2026.4")
HEADERS = "spirv-headers"  # SPIRV-Tools has their tables compiled in, and so their licence.
SHADERC = "libshaderc.so.1"
LIBRARIES = (SHADERC, "libglslang.so.16", "libSPIRV-Tools.so", "libSPIRV-Tools-opt.so")
# auditwheel looks for patchelf on the path, and this environment need not be active.
PATH = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])


def build(out: Path, scratch: Path) -> Path:
    libraries = scratch / "libraries"
    print("Fetching the shader compiler.", flush=True)
    records = fetch(scratch / "toolchain", *PACKAGES) + fetch(scratch / "headers", HEADERS)
    print("Compiling the shaders.", flush=True)
    tree = unpacked_pure_wheel(scratch)
    print("Bundling the compiler.", flush=True)
    copy_with_private_names(scratch / "toolchain/lib", libraries)
    (tree / "gpurt/_shipped/lib").mkdir()
    shutil.move(libraries / SHADERC, tree / "gpurt/_shipped/lib")
    (info,) = tree.glob("*.dist-info")
    add_licences(records, info)
    replace_fields(
        info / "WHEEL", {"Root-Is-Purelib": "false", "Tag": f"py3-none-linux_{platform.machine()}"}
    )
    module("wheel", "pack", tree, "--dest-dir", scratch)
    # This adds the other libraries under names of their own, and works out the tag.
    repair = ("repair", "-z", "9", "--wheel-dir", scratch / "done", *scratch.glob("*.whl"))
    module("auditwheel", *repair, AUDITWHEEL_LD_LIBRARY_PATH=str(libraries))
    (wheel,) = (scratch / "done").glob("*.whl")
    out.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(wheel, out))


def fetch(prefix: Path, *specs: str) -> list[dict]:
    """Returns conda's record of each package."""
    if sys.platform != "linux" or not (clients := conda.find_clients()):
        raise SetupError("The platform wheel is built on Linux, with micromamba, mamba or conda.")
    conda.create_prefix(clients[0], prefix, specs)
    patterns = (f"conda-meta/{spec.partition('=')[0]}-[0-9]*.json" for spec in specs)
    return [json.loads(next(prefix.glob(pattern)).read_bytes()) for pattern in patterns]


def unpacked_pure_wheel(scratch: Path) -> Path:
    """As a cache folder, `scratch` has the bundled compiler for its toolchain."""
    compiled = cache_dir() / "spirv"  # It is keyed by the compiler, and so can be shared.
    compiled.mkdir(parents=True, exist_ok=True)
    (scratch / "spirv").symlink_to(compiled)
    # The build hook would forgive a variant that fails.
    module("gpurt._compiler.prebuild", scratch / "prebuilt", GPURT_CACHE_DIR=str(scratch))
    module("build", "--wheel", "--outdir", scratch / "pure", ROOT, GPURT_CACHE_DIR=str(scratch))
    module("wheel", "unpack", *(scratch / "pure").glob("*.whl"), "--dest", scratch / "tree")
    (tree,) = (scratch / "tree").iterdir()
    return tree


def copy_with_private_names(source: Path, target: Path) -> None:
    """Mesa and the validation layers may load another SPIRV-Tools into the same process.

    Some of its tables are GNU unique symbols, which all copies share whatever their files' names.
    """
    target.mkdir()
    copies = [Path(shutil.copy(source / name, target)) for name in LIBRARIES]
    defined = {name for copy in copies for name in defined_symbols(copy)}
    renames = target / "renames.txt"
    private = sorted(name for name in defined if not name.startswith("shaderc_"))
    renames.write_text("".join(f"{name} gpurt{at:x}\n" for at, name in enumerate(private)))
    run("patchelf", "--rename-dynamic-symbols", renames, *copies, env={"PATH": PATH})
    run("patchelf", "--set-soname", "libshaderc-gpurt.so", target / SHADERC, env={"PATH": PATH})


def defined_symbols(library: Path) -> list[str]:
    with library.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
        return [symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"]


def add_licences(records: list[dict], info: Path) -> None:
    licences, files = {"Apache-2.0"}, ["LICENSE"]
    for record in records:
        texts = Path(record["extracted_package_dir"], "info/licenses")
        folder = f"{record['name']}-{record['version']}"
        shutil.copytree(texts, info / "licenses" / folder)
        licences.add(record["license"])
        files += [f"{folder}/{text.name}" for text in sorted(texts.iterdir())]
    fields = {
        "License-Expression": " AND ".join(sorted(licences)),
        "License-File": "\nLicense-File: ".join(files),
    }
    replace_fields(info / "METADATA", fields)


def replace_fields(path: Path, fields: dict[str, str]) -> None:
    text = path.read_text("utf-8")
    for name, value in fields.items():
        text = re.sub(rf"^{name}: .*", f"{name}: {value}", text, count=1, flags=re.MULTILINE)
    path.write_text(text, "utf-8")


def module(*command: str | Path, **variables: str) -> None:
    run(sys.executable, "-m", *command, env={"PATH": PATH, **variables})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", nargs="?", type=Path, default=ROOT / "dist", metavar="FOLDER")
    out = parser.parse_args().out
    try:
        with tempfile.TemporaryDirectory(prefix="gpurt-wheel-") as scratch:
            print(build(out, Path(scratch)))
    except SetupError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
