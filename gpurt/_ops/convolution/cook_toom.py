"""The matrices of Winograd's minimal filtering, worked out exactly.

F(m, r) correlates a line d of m + r - 1 values with r taps g, as

    output @ ((weight @ g) * (input @ d))

That is the transpose of multiplying two polynomials by way of their values at m + r - 1 points,
the last of which is infinity.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from math import prod
from typing import NamedTuple

Matrix = list[list[Fraction]]

# By the length of a line. Sizes on either side of 1 amplify rounding errors least, opposite pairs
# make entries zero, and with powers of two below them the input's and output's entries are exact.
_POINTS = {4: "0 1 -1", 6: "0 3/4 -3/4 3/2 -3/2", 8: "0 1 -1 1/2 -1/2 2 -2"}


class Transforms(NamedTuple):
    input: Matrix
    weight: Matrix
    output: Matrix


@cache
def transforms(outputs: int, taps: int) -> Transforms:
    points = [Fraction(point) for point in _POINTS[outputs + taps - 1].split()]
    others = [[other for other in points if other != point] for point in points]
    # Lagrange's denominators go to the weights, which are often transformed only once.
    scales = [prod(p - q for q in rest) for p, rest in zip(points, others, strict=True)]
    weight = zip(_values(points, taps), [*scales, 1], strict=True)
    return Transforms(
        input=[[*_with_roots(rest), Fraction(0)] for rest in others] + [_with_roots(points)],
        weight=[[value / scale for value in row] for row, scale in weight],
        output=[list(row) for row in zip(*_values(points, outputs), strict=True)],
    )


def _values(points: Sequence[Fraction], terms: int) -> Matrix:
    """Takes a polynomial's coefficients to its values at the points, and then at infinity."""
    leading = [Fraction(power == terms - 1) for power in range(terms)]
    return [[point**power for power in range(terms)] for point in points] + [leading]


def _with_roots(roots: Sequence[Fraction]) -> list[Fraction]:
    """The coefficients of the product of (x - root), from the constant up."""
    product, zero = [Fraction(1)], [Fraction(0)]
    for root in roots:
        product = [a - root * b for a, b in zip(zero + product, product + zero, strict=True)]
    return product
