import copy
import pickle

import numpy as np
import pytest

import gpurt
from tests.support import STORED, assert_identical, normal, random_bits

KEYS = [np.s_[1:], np.s_[:, 1::2], np.s_[::-1, ::-1], np.s_[1:4, 4:8], np.s_[2, -3, ...]]


@pytest.mark.parametrize("dtype", STORED)
def test_views_keep_every_bit(execute, rng, dtype):
    host = random_bits(rng, (5, 13), dtype)
    for key in KEYS:
        assert_identical(execute(lambda x, key=key: x[key].T, host), host[key].T)


@pytest.mark.parametrize("dtype", STORED)
def test_assignment_spares_the_neighbours(execute, rng, dtype):
    for key in KEYS:
        host = random_bits(rng, (5, 13), dtype)
        values = random_bits(rng, host[key].shape, dtype)

        def assigned(x, values, key=key):
            x[key] = values
            return x

        assert_identical(execute(assigned, host, values), assigned(host.copy(), values))


@pytest.mark.parametrize("dtype", ["uint8", "float16", "int64"])
@pytest.mark.parametrize(
    ("target", "source"),
    [(np.s_[1:], np.s_[:-1]), (np.s_[:-3], np.s_[3:]), (np.s_[:], np.s_[::-1]), (np.s_[:], 7)],
    ids=str,
)
def test_overlapping_assignment_reads_the_old_values(device, rng, target, source, dtype):
    host = random_bits(rng, 20_003, dtype)
    x = gpurt.asarray(host)
    x[target] = x[source]
    host[target] = host[source].copy()
    assert_identical(x.numpy(), host)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("float32", -0.0),
        ("float32", np.array([[[1, 2.5, 3]]], "float32")),
        ("float16", np.array([0.1, 2, 3])),
        ("int8", -128),
        ("int32", 2.9),
        ("int64", -(2**53) - 3),
        ("uint64", [2**64 - 1, 2**63 + 1, 0]),
        ("bool", 2),
    ],
    ids=repr,
)
def test_assigned_values_convert_as_in_numpy(device, dtype, value):
    host = np.zeros((2, 3), dtype)
    x = gpurt.asarray(host)
    x[1], host[1] = value, value
    assert_identical(x.numpy(), host)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "int64"])
def test_more_axes_than_a_kernel_has(execute, rng, dtype):
    host = random_bits(rng, (2, 3, 2, 3, 2, 2, 3, 5), dtype)
    assert_identical(execute(lambda x: x.T.copy(), host), host.T)


def test_as_many_axes_as_numpy_has(device, rng):
    host = normal(rng, (2, *[1] * 62, 3))
    x = gpurt.asarray(host)
    assert_identical((x.T - x.T[0]).sum(-1).numpy(), (host.T - host.T[0]).sum(-1))


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, x: xp.reshape(x, -1),
        lambda xp, x: x.reshape(3, -1, 2),
        lambda xp, x: x[:0].reshape([-1, 4]),
        lambda xp, x: x.T.reshape(np.int64(6), 4),
        lambda xp, x: xp.squeeze(x),
        lambda xp, x: xp.squeeze(x[:1], (0, -3)),
        lambda xp, x: xp.expand_dims(x, -1),
        lambda xp, x: xp.expand_dims(x, (0, -2)),
        lambda xp, x: xp.permute_dims(x, (-1, 0, 2, 1)),
        lambda xp, x: xp.matrix_transpose(x),
        lambda xp, x: x.mT,
        lambda xp, x: xp.broadcast_to(x, (2, 2, 5, 3, 4)),
        lambda xp, x: x[np.int8(-1), None, ..., 2**70 :: -(2**70)],
        lambda xp, x: xp.astype(x.T, xp.float16),
        lambda xp, x: list(x)[1],
    ],
)
def test_functions_follow_numpy(device, rng, call):
    host = normal(rng, (2, 1, 3, 4))
    assert_identical(call(gpurt, gpurt.asarray(host)).numpy(), call(np, host))


@pytest.mark.parametrize(
    ("call", "shares"),
    [
        (lambda x: x.reshape(6), True),
        (lambda x: gpurt.reshape(x.T, (3, 1, 2), copy=False), True),
        (lambda x: x.astype("float32", copy=False), True),
        (lambda x: x.T.reshape(6), False),
        (lambda x: gpurt.reshape(x, 6, copy=True), False),
        (lambda x: x.astype("float32"), False),
        (lambda x: +x, False),
        (lambda x: x.sum(()), False),
        (copy.copy, False),
        (copy.deepcopy, False),
        (lambda x: pickle.loads(pickle.dumps(x)), False),
    ],
)
def test_what_shares_memory(device, call, shares):
    x = gpurt.ones((2, 3))
    y = call(x)
    x[...] = 2
    assert set(y.numpy().flat) == {2 if shares else 1}
