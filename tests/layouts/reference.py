"""Layouts by NumPy's pad, reshape and transpose, sharing nothing with gpurt's arithmetic."""

import re
from math import prod
from pathlib import Path

import numpy as np

_LINES = Path(__file__).with_name("layout-tags.txt").read_text().splitlines()
TAGS = [line for line in _LINES if not line.startswith("#")]


def read(tag):
    """The outer letters, the same letters in logical order, and each block's size and letter."""
    outer = re.match("[a-z]+", tag.lower())[0]
    if "a" in outer:
        logical = sorted(outer)
    elif "l" in outer:
        logical = "ldigo" if "o" in outer else "ldnc"
    else:
        logical = "tnc" if "t" in outer else "goidhw" if "o" in outer else "ncdhw"
    blocks = [(int(size), letter) for size, letter in re.findall(r"(\d+)([a-z])", tag)]
    return outer, sorted(outer, key=logical.index), blocks


def awkward_shape(*tags):
    """Each blocked axis has a whole block and a part of one; the others have small primes."""
    spans = [
        [prod(size for size, of in blocks if of == letter) for letter in logical]
        for _, logical, blocks in map(read, tags)
    ]
    largest = np.max(spans, axis=0).tolist()
    return tuple(span + 3 if span > 1 else (2, 3)[at % 2] for at, span in enumerate(largest))


def numbered(shape, dtype="float32"):
    """Distinct values, none of which is zero."""
    return np.arange(1, prod(shape) + 1).astype(dtype).reshape(shape)


def pack(x, tag, padding=0):
    outer, logical, blocks = read(tag)
    names, sizes, padded = [], [], []
    for letter, size in zip(logical, x.shape, strict=True):
        own = {at: block for at, (block, of) in enumerate(blocks) if of == letter}
        span = prod(own.values())
        names += [letter, *own]
        sizes += [-(-size // span), *own.values()]
        padded.append(-(-size // span) * span)
    whole = np.full(padded, padding, x.dtype)
    whole[tuple(map(slice, x.shape))] = x
    order = [names.index(name) for name in (*outer, *range(len(blocks)))]
    return whole.reshape(sizes).transpose(order).ravel()
