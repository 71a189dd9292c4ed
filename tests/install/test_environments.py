"""Each way of installing gpurt, for real, in a new environment outside the checkout."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from gpurt._compiler.installed import candidates
from gpurt._compiler.library import shipped_variants
from gpurt._core.files import cache_dir, toolchain_dir
from gpurt._workflows.setup import conda
from tests.compiler.support import RELU, write
from tests.support import unavailable

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
SOURCES = {"Makefile", "docs", "examples", "gpurt", "shaders", "tests", "tools", "variants.json"}
SOURCES |= {".gitignore", "LICENSE", "README.md", "pyproject.toml"}
ALL_BUILT = f"build/spirv: {len(shipped_variants())} built, 0 up to date.\n"


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


class User:
    """Has a new environment and an empty cache folder, and no program but git and conda's."""

    def __init__(self, home):
        self.home, self.cache, self._programs = home, home / "cache", home / "env/bin"
        run(sys.executable, "-m", "venv", home / "env")
        (self._programs / "git").symlink_to(shutil.which("git"))
        self.cache.mkdir()
        hidden = ("PYTHONPATH", "PYTHONWARNINGS", "VK_ADD_", "GPURT_DRIVER")
        self._variables = {k: v for k, v in os.environ.items() if not k.startswith(hidden)} | {
            "PATH": str(self._programs),
            "GPURT_CACHE_DIR": str(self.cache),
            "MAMBA_EXE": conda.find_clients()[0],
        }

    def run(self, program, *arguments, status=0):
        command = self._programs / program, *arguments
        return run(*command, status=status, cwd=self.home, env=self._variables)

    def install(self, source):
        self.run("pip", "install", source, "onnx")

    def borrow_vulkan(self):
        """The loader and the driver that these tests run on, without the compiler beside them."""
        (lib := self.cache / "toolchain/lib").mkdir(parents=True)
        (lib.parent / "share").symlink_to(toolchain_dir() / "share")
        for loader in toolchain_dir().glob("lib/libvulkan.*"):
            (lib / loader.name).symlink_to(loader)

    def build_own_template(self, status=0):
        write(self.home, {"mine/variants.json": {"a.comp": ["RELU"]}, "mine/shaders/a.comp": RELU})
        return self.run("gpurt", "build", "mine/variants.json", "-o", "mine/out", status=status)

    def follow_the_readme(self):
        """Returns the compilers that were loaded, and how often one was missed."""
        assert self.run("gpurt", "build").stdout == ALL_BUILT
        done = self.run("python", Path(__file__).with_name("newcomer.py"), ROOT / "README.md")
        assert "check passed" in self.run("gpurt", "run", "model.onnx", "--check").stdout
        package, *compilers = map(Path, filter(None, done.stdout.splitlines()))
        assert package.is_relative_to(self.home / "env")
        return compilers, done.stderr.count("Run `gpurt setup`")


@pytest.fixture
def user(tmp_path):
    if not (shutil.which("git") and conda.find_clients()):
        pytest.skip("needs git and a conda client")
    if any(not found.path.is_relative_to(toolchain_dir()) for found in candidates()):
        pytest.skip("needs a system with no shader compiler but the toolchain's")
    fetch = ("download", "--no-deps", "--retries", "0", "--dest", tmp_path, "hatchling")
    if subprocess.run([sys.executable, "-m", "pip", *fetch], capture_output=True).returncode:
        unavailable("pip cannot reach a package index")
    return User(tmp_path.resolve() / "new user")


@pytest.fixture
def clone(tmp_path):
    """A repository of the working tree, with things lying about that no release should have."""
    clone = tmp_path / "clone"
    clone.mkdir()
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, clone / name)
    git = ("git", "-c", "user.name=a", "-c", "user.email=a@localhost", "-c", "commit.gpgSign=false")
    for step in (["init"], ["add", "."], ["commit", "-m", "Everything"]):
        run(*git, *step, cwd=clone)
    write(clone, {"notes.txt": "", "model/big.onnx": "", "gpurt/__pycache__/a.pyc": ""})
    return clone


def test_the_wheel_needs_a_compiler_only_for_what_it_cannot_carry(user, clone):
    run(sys.executable, "-m", "build", clone)  # The sdist, and the wheel from that.
    (sdist,), (wheel,) = clone.glob("dist/*.tar.gz"), clone.glob("dist/*-none-any.whl")
    with tarfile.open(sdist) as archive:
        names = archive.getnames()
    assert {name.split("/")[1] for name in names} == SOURCES | {"PKG-INFO"}
    assert not [name for name in names if name.endswith((".pyc", ".spv")) or "_shipped" in name]

    user.install(wheel)
    user.borrow_vulkan()
    assert user.follow_the_readme() == ([], 1)
    assert "Run `gpurt setup`" in user.build_own_template(status=1).stderr

    write(user.home, {"typed.py": "import gpurt\nreveal_type(gpurt.nn.relu(gpurt.ones(3)))"})
    python = f"--python-executable={user.home / 'env/bin/python'}"
    checked = run(sys.executable, "-m", "mypy", "--strict", python, "typed.py", cwd=user.home)
    assert checked.stdout.splitlines()[0].endswith('Tensor"')


def test_a_git_url_installs_with_no_compiler_and_set_up_supplies_one(user, clone):
    user.install(f"git+{clone.as_uri()}")
    assert not list(user.home.glob("env/lib/*/site-packages/gpurt/_shipped/prebuilt/*"))
    for command in (("gpurt", "build"), ("python", "-c", "import gpurt; gpurt.ones(3) + 1")):
        assert "Run `gpurt setup`" in user.run(*command, status=1).stderr.splitlines()[-1]

    assert "shader compiler: ready\n" in user.run("gpurt", "setup").stdout
    (compiled := cache_dir() / "spirv").mkdir(exist_ok=True)
    (user.cache / "spirv").symlink_to(compiled)  # Saves compiling every variant once more.
    assert user.follow_the_readme()[1] == 0


def test_the_platform_wheel_needs_only_a_driver(user, clone):
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    run(sys.executable, "-m", "tools.wheels.manylinux", cwd=clone)
    (wheel,) = clone.glob("dist/*-py3-none-manylinux_*.whl")
    with zipfile.ZipFile(wheel) as archive:
        licensed = [Path(name).parent.name for name in archive.namelist() if "/licenses/" in name]
    bundled = {"glslang", "shaderc", "spirv-headers", "spirv-tools"}
    assert bundled <= {folder.rpartition("-")[0] for folder in licensed}

    user.install(wheel)
    user.borrow_vulkan()
    (compiler,), misses = user.follow_the_readme()
    assert compiler.is_relative_to(user.home / "env")
    assert misses == 0
    assert "2 built" in user.build_own_template().stdout
    # Another SPIRV-Tools in the process, such as Mesa's, shares nothing with the bundled one.
    (tools,) = user.home.glob("env/lib/*/site-packages/gpurt.libs/libSPIRV-Tools-[!o]*")
    look = "import ctypes, sys; print(hasattr(ctypes.CDLL(sys.argv[1]), 'spvTargetEnvNameMap'))"
    assert user.run("python", "-c", look, tools).stdout == "False\n"
