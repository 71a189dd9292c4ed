"""A new interpreter, small shaders, and a device that exists only on paper."""

import os
import subprocess
import sys
import textwrap
from dataclasses import replace

from gpurt._core.capabilities import Capabilities

_CAPABILITIES = Capabilities(
    kind="discrete",
    vulkan_version=(1, 1),
    features=frozenset(),
    matrix_shapes=(),
    subgroup_size=32,
    compute_units=8,
    max_workgroups=(65_535,) * 3,
    max_workgroup_size=(128, 128, 64),
    max_invocations=128,
    max_shared_bytes=16 << 10,
    max_push_bytes=128,
    max_bindings=4,
    max_storage_images=4,
    max_sampled_images=16,
    max_uniform_blocks=12,
    max_uniform_bytes=16 << 10,
    max_binding_bytes=128 << 20,
    max_allocation_bytes=1 << 30,
    memory_bytes=1 << 30,
    binds_images=True,
    max_image_size=4096,
    filterable_dtypes=("float16",),
    binding_alignment=256,
    max_loop_iterations=None,
    packs_half_to_nearest=False,
)


def capabilities(**changes):
    return replace(_CAPABILITIES, **changes)


def shader(body, *buffers, push=None):
    """`buffers` are like "readonly buffer float x". The body sees its index as `i`."""
    lines = [
        "#version 450",
        "#extension GL_EXT_shader_explicit_arithmetic_types : enable",
        "layout(local_size_x = 64) in;",
        f"layout(push_constant) uniform Push {{ {push} }};" if push else "",
    ]
    for binding, buffer in enumerate(buffers):
        kind, scalar, name = buffer.rsplit(maxsplit=2)
        lines.append(f"layout(binding = {binding}) {kind} {name.upper()} {{ {scalar} {name}[]; }};")
    return "\n".join([*lines, f"void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}"])


AXPY = shader(
    "if (i < n) y[i] += alpha * x[i];",
    "readonly buffer float x",
    "buffer float y",
    push="uint n; float alpha;",
)


def run_python(*parts, status=0, **variables):
    """Runs the parts as one script, without the warning about a CPU device."""
    environment = dict(os.environ, PYTHONWARNINGS="ignore:gpurt found no GPU")
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(map(textwrap.dedent, parts))],
        env=environment | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done
