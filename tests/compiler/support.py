"""What the tests of the compiler and of `gpurt build` share."""

import json
import os
import shutil

import pytest

from gpurt._compiler.library import user_shader
from gpurt._compiler.sources import Source
from gpurt._compiler.template import render
from gpurt._core.files import toolchain_dir

TOOLCHAIN = toolchain_dir()

HEAD = """#version 450
layout(local_size_x = 8) in;
layout(binding = 0) buffer Data { float data[]; };
"""
RELU = (
    HEAD
    + """void main() {
#ifdef RELU
    data[0] = max(data[0], 0.0);
#endif
}
"""
)


def tool(name):
    path = shutil.which(name, path=f"{TOOLCHAIN / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return path or pytest.skip(f"{name} is not installed")


def use_empty_cache(folder, monkeypatch):
    folder.mkdir()
    (folder / "toolchain").symlink_to(TOOLCHAIN)
    monkeypatch.setenv("GPURT_CACHE_DIR", str(folder))
    return folder


def write(root, files):
    """Bytes and strings go in as they are; anything else as JSON."""
    for name, content in files.items():
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def storing(expression):
    return f"{HEAD}void main() {{ data[0] = {expression}; }}\n"


def rendered(text, **variables):
    return render(Source("t.comp", text, None), variables).text


def compiled(source, *, defines=None, variables=None, include_dirs=(), target_env=None):
    return user_shader(
        source,
        defines=defines or {},
        variables=variables or {},
        include_dirs=include_dirs,
        target_env=target_env,
    )
