"""What kernels can index with 32-bit integers.

Within a binding of 4 GiB, only tensors of bytes and broadcast views come near these limits.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from gpurt._core.errors import ArgumentError, UnsupportedError
from gpurt._core.spec import Spec

MOST_SIGNED = 2**31 - 1
# Short of 2**32, so that a position in the last workgroup or chunk cannot wrap around.
MOST_UNSIGNED = 4_000_000_000
# These count without a sign throughout, and give no positions, which are stored with one.
_UNSIGNED_TEMPLATES = ("copy/", "elementwise/", "indexing/", "quant/map", "reduction/reduce")


def require_indexable(op: str, shader: str, specs: Iterable[Spec]) -> None:
    unsigned = shader.startswith(_UNSIGNED_TEMPLATES)
    for spec in specs:
        if spec.is_image or not spec.size:
            continue
        if unsigned and spec.size > MOST_UNSIGNED:
            raise UnsupportedError(
                f"{op}: with 32-bit indexing it takes at most {MOST_UNSIGNED:,} elements, but got "
                f"{spec.size:,}. Work in smaller parts."
            )
        if not unsigned and (needed := max(_reach(spec), *spec.shape, 0)) > MOST_SIGNED:
            raise UnsupportedError(
                f"{op}: with 32-bit indexing it reaches at most {MOST_SIGNED:,} elements along an "
                f"axis or into a buffer, but needs {needed:,}. Work on copies of smaller parts."
            )


@contextmanager
def within_32_bits(op: str) -> Iterator[None]:
    """For packing a kernel's constants, which refuses any that would wrap around."""
    try:
        yield
    except ArgumentError as error:
        raise UnsupportedError(
            f"{op}: a size, stride or option is past the 32-bit limit of its kernel. {error} Work "
            "in smaller parts."
        ) from None


def _reach(spec: Spec) -> int:
    steps = zip(spec.shape, spec.strides, strict=True)
    return spec.offset + 1 + sum((size - 1) * stride for size, stride in steps if stride > 0)
