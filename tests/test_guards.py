"""The guards catch a kernel that strays: here a gather or a scatter whose offsets go unchecked."""

import numpy as np
import pytest

import gpurt
from gpurt._api.execute import apply, apply_into
from gpurt._core.spec import Spec
from gpurt._ops.indexing import GATHER, SCATTER
from tests.guards import StrayAccessError, guarding

SIZE = 5
VIEW = Spec((1,), (0,), 0, gpurt.float32)


def read(x, offsets):
    return apply(GATHER, x, offsets, view=VIEW, aligned=False)


def write(x, offsets):
    apply_into(SCATTER, (x,), (gpurt.ones(1), offsets), view=VIEW, aligned=False)
    return x[-1:]


def at(move, offset):
    return move(gpurt.ones(SIZE), gpurt.asarray([offset], "uint32")).item()


@pytest.mark.parametrize(
    "move", [read, write, gpurt.compile(read)], ids=["read", "write", "replay"]
)
def test_the_tripwire_catches_any_index_past_the_last(device, move):
    with guarding(device):
        assert at(move, SIZE - 1) == 1
        for offset in (SIZE, 2**20, 2**30, 2**31, 2**32 - 2):
            with pytest.raises(StrayAccessError, match=r"indexing/move.* outside the 20 bytes"):
                at(move, offset)


def test_guard_bytes_alone_show_a_near_write_and_poison_a_near_read(device):
    with guarding(device, tripwire=False):
        assert np.isnan(at(read, SIZE))
        with pytest.raises(StrayAccessError, match="wrote outside"):
            at(write, SIZE)
