"""Hypothesis strategies for shapes and for chains of views."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

_SIZES = st.sampled_from([4, 3, 2, 1, 5, 8, 4, 3, 2, 6, 7, 0])
SHAPES = st.lists(_SIZES, max_size=4).map(tuple)


def _slices(size):
    """Mostly long ones, since Hypothesis's own leave little of a tensor after a few axes."""
    steps = st.sampled_from([1, -1, 2, -2, 3])
    return st.builds(slice, st.sampled_from([None, None, 1, -2]), st.none(), steps) | st.slices(
        size
    )


@st.composite
def view_steps(draw, shape, kinds=("index", "permute", "broadcast")):
    """Pairs of a kind and its argument, to be applied in turn."""
    host, steps = np.empty(shape), []
    for kind in draw(st.lists(st.sampled_from(kinds), max_size=3)):
        if kind == "index":
            anything = npst.basic_indices(host.shape, allow_newaxis=True, max_dims=5)
            argument = draw(st.tuples(*map(_slices, host.shape)) | anything)
            host = np.asarray(host[argument])
        elif kind == "permute":
            argument = tuple(draw(st.permutations(range(host.ndim))))
            host = host.transpose(argument)
        else:
            argument = tuple(draw(_SIZES) if size == 1 else size for size in (1, *host.shape))
            host = np.broadcast_to(host, argument)
        steps.append((kind, argument))
    return steps


def viewed(library, x, steps):
    """`library` is NumPy or gpurt."""
    for kind, argument in steps:
        if kind == "index":
            key = argument if isinstance(argument, tuple) else (argument,)
            x = x[key if ... in key else (*key, ...)]  # So that NumPy gives a view, never a number.
        else:
            x = (library.permute_dims if kind == "permute" else library.broadcast_to)(x, argument)
    return x


@st.composite
def reshapes(draw, size):
    shape = []
    for _ in range(draw(st.integers(0, 3))):
        shape.append(draw(st.sampled_from([n for n in range(1, 65) if size % n == 0])))
        size //= shape[-1]
    return tuple(draw(st.permutations([*shape, size])))


def advanced_key(rng, shape):
    """Mixes arrays of integers and masks with the items that give views. Most broadcast."""
    common = rng.choice([0, 1, 2, 3, 4], rng.integers(3), p=[0.05, 0.1, 0.3, 0.3, 0.25])
    kinds = ["array"] * 5 + ["slice"] * 3 + ["mask", "mask", "integer", "none", "truth", "..."]
    key, sizes = [], list(shape)
    while sizes:
        kind = rng.choice(kinds)
        if kind == "none":
            key.append(None)
        elif kind == "truth":
            key.append(np.array(rng.random() < 0.9))
        elif kind == "...":
            kinds.remove("...")
            key.append(...)
            del sizes[: rng.integers(3)]
        elif kind == "mask":
            covered = rng.integers(1, 3)
            mask = np.zeros(sizes[:covered], bool)
            mask.flat[rng.permutation(mask.size)[: common[-1] if common.size else 3]] = True
            key.append(mask)
            del sizes[:covered]
        elif not (size := sizes.pop(0)) or kind == "slice":
            key.append(slice(rng.choice([None, 1]), None, rng.choice([1, 1, -1, 2])))
        elif kind == "integer":
            key.append(rng.integers(-size, size))
        else:
            own = np.where(rng.random(common.size) < 0.3, 1, common)
            key.append(rng.integers(-size, size, own, rng.choice(["int64", "int8"])))
    return tuple(key)
