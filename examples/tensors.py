"""A tour of gpurt's tensors. Each result is checked against NumPy."""

import numpy as np

import gpurt

AXPY = """
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform Parameters { uint n; float alpha; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < n) y[i] += alpha * x[i];
}
"""


def check(what: str, tensor: gpurt.Tensor, expected: np.ndarray, tolerance: float = 1e-5) -> None:
    found = np.asarray(tensor)  # Work is asynchronous: reading a result back waits for it.
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    if found.shape != expected.shape or not error < tolerance:
        raise SystemExit(f"{what} differs from NumPy: shape {found.shape}, error {error:.1e}")
    print(f"{what:<18} {found.dtype} {found.shape!s:<10} matches NumPy, error {error:.0e}")


print(f"Running on {gpurt.device().name}")
rng = np.random.default_rng(0)
a = rng.standard_normal((300, 200), np.float32)
b = rng.standard_normal((100, 200), np.float32)

# Tensors live on the device and follow NumPy's rules: broadcasting, views, reductions.
x, w = gpurt.asarray(a), gpurt.asarray(b)
check("arithmetic", (x - gpurt.mean(x, axis=0)) * 2 + 1, (a - a.mean(axis=0)) * 2 + 1)
check("strided views", x[::3, 100:].T / 4, a[::3, 100:].T / 4)

# float16 products use the device's matrix units where it has them, and are summed in float32.
check("matmul", x @ w.T, a @ b.T)
check("float16 matmul", x.astype(gpurt.float16) @ w.astype(gpurt.float16).T, a @ b.T, 1e-3)

# A compiled function is captured and fused on its first call, and replayed from then on.
weight, bias = gpurt.constant(b), gpurt.constant(b[:, 0])


@gpurt.compile
def layer(inputs: gpurt.Tensor) -> gpurt.Tensor:
    return gpurt.nn.relu(gpurt.nn.linear(inputs, weight, bias))


check("compiled layer", layer(x), np.maximum(a @ b.T + b[:, 0], 0))
check("replayed layer", layer(x * 2), np.maximum(2 * a @ b.T + b[:, 0], 0))

# Your own GLSL takes tensors in binding order, and push constants by name.
axpy = gpurt.Kernel(AXPY)
y = gpurt.ones(a.shape)
axpy(x, y, grid=(a.size,), n=a.size, alpha=0.5)
check("your own kernel", y, 1 + 0.5 * a)
