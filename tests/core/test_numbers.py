from math import inf

import pytest

from gpurt._core.dtypes import as_float32
from gpurt._core.shapes import non_negative


@pytest.mark.parametrize("huge", [1e39, 10**400], ids=["float", "int"])
def test_a_number_past_float32_is_an_infinity(huge):
    assert (as_float32("op", "x", huge), as_float32("op", "x", -huge)) == (inf, -inf)
    assert non_negative("op", "x", huge) >= huge
