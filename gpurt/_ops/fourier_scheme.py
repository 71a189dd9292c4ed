"""How a Fourier transform's length is factored, and the table of constants that goes with that."""

from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpurt._core.spec import ceil_div, power_of_two, round_up


class Scheme(NamedTuple):
    """A complex transform of `size` points, as passes that each fit in shared memory.

    Its table has rows of two words. For each pass there are the stages' twiddles, and then the
    place in the tile of each frequency. Bluestein's chirp and filter come last.
    """

    size: int
    lengths: tuple[int, ...]

    @property
    def padded(self) -> int:
        return prod(self.lengths)

    @property
    def convolves(self) -> bool:
        """Whether `size` has a large prime factor, and so goes by Bluestein's convolution."""
        return self.padded != self.size

    def twiddle_row(self, index: int) -> int:
        return sum(length + ceil_div(length, 2) for length in self.lengths[:index])

    @property
    def chirp_row(self) -> int:
        return self.twiddle_row(len(self.lengths))

    @property
    def filter_row(self) -> int:
        return self.chirp_row + self.size

    @property
    def rows(self) -> int:
        return self.filter_row + self.padded if self.convolves else self.chirp_row


def choose_scheme(size: int, *, longest_whole: int, longest_pass: int) -> Scheme:
    padded = size if prod(radices(size)) == size else _next_smooth(2 * size - 1)
    return Scheme(size, (padded,) if padded <= longest_whole else _split(padded, longest_pass))


def radices(length: int) -> list[int]:
    """The stages of a pass. They leave out any prime factor above 7."""
    found = []
    for radix in (8, 4, 2, 7, 5, 3):
        while length % radix == 0:
            found.append(radix)
            length //= radix
    return found


def _next_smooth(least: int) -> int:
    """The smallest number from `least` up that has no prime factor above 7."""
    odd = [1]
    for prime in (3, 5, 7):
        powers = [prime**power for power in range(least.bit_length())]
        odd = [
            product * power for product in odd for power in powers if product * power < 2 * least
        ]
    return min(product * power_of_two(ceil_div(least, product)) for product in odd)


@lru_cache(maxsize=4096)
def _split(size: int, longest: int) -> tuple[int, ...]:
    """The fewest passes, of lengths as even as they can be."""
    if size <= longest:
        return (size,)
    firsts = (first for first in range(2, longest + 1) if size % first == 0)
    splits = ((first, *_split(size // first, longest)) for first in firsts)
    return min(splits, key=lambda lengths: (len(lengths), sum(lengths)))


def table(scheme: Scheme) -> NDArray[np.float32]:
    """In the filter's rows is the chirp, wrapped around; the filter is the transform of that."""
    parts = [part for length in scheme.lengths for part in (_twiddles(length), _places(length))]
    if scheme.convolves:
        size = scheme.size
        chirp = _roots(np.arange(size, dtype=np.int64) ** 2 % (2 * size), 2 * size)
        gap = np.zeros(scheme.padded - (2 * size - 1), np.complex64)
        parts += [chirp, chirp, gap, chirp[:0:-1]]
    return np.concatenate(parts).view(np.float32).reshape(-1, 2)


def _roots(powers: NDArray[np.int64], period: int) -> NDArray[np.complex64]:
    return np.asarray(np.exp(powers * (-2j * np.pi / period)), np.complex64)


def _twiddles(length: int) -> NDArray[np.complex64]:
    """Each stage's [radix - 1, span], which come to one row less than `length`."""
    stages, span = [], length
    for radix in radices(length):
        span //= radix
        stages.append(_roots(np.outer(range(1, radix), range(span)).ravel(), radix * span))
    return np.concatenate([*stages, np.zeros(1, np.complex64)])


def _places(length: int) -> NDArray[np.complex64]:
    """The stages leave each frequency at its digits reversed. Two such integers make a row."""
    places = np.zeros(round_up(length, 2), np.uint32)
    places[:length] = np.arange(length).reshape(radices(length)).T.ravel()
    return places.view(np.complex64)
