import numpy as np
import pytest

from gpurt._core.host_copy import row_major

VIEWS = {
    "whole": lambda x: x,
    "one of a batch": lambda x: x[None].transpose(0, 3, 1, 2),
    "reversed": lambda x: x[::-1, :, ::2],
    "broadcast": lambda x: np.broadcast_to(x[:1], x.shape),
    "0-d": lambda x: x[0, 0, 0, ...],
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_any_view_becomes_row_major(rng, view, dtype):
    host = VIEWS[view](rng.standard_normal((701, 599, 3), np.float32))
    got = row_major(host, np.dtype(dtype))
    assert got.flags.c_contiguous
    np.testing.assert_array_equal(got, host.astype(dtype), strict=True)


def test_every_thread_follows_the_callers_errstate():
    host = np.full(1 << 22, 1e30, np.float32)
    with np.errstate(over="ignore"):
        assert np.isinf(row_major(host, np.dtype("float16"))).all()
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        row_major(host, np.dtype("float16"))
