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
        lambda xp, x: xp.transpose(x),
        lambda xp, x: xp.swapaxes(x, 0, -1),
        lambda xp, x: xp.moveaxis(x, (0, -1), (2, 0)),
        lambda xp, x: xp.ravel(x.T),
        lambda xp, x: xp.flip(x),
        lambda xp, x: xp.flip(x, (0, -1)),
        lambda xp, x: xp.broadcast_arrays(x, x[0].T[:, :, None, None, None])[0],
        lambda xp, x: xp.concat([x, x[:, :, :0], x[:, :, ::-2]], axis=-2),
        lambda xp, x: xp.concat((x.T, x[0, 0, 0, 0, ...]), axis=None),
        lambda xp, x: xp.concatenate([x.T, x.T.astype("int8"), x.T > 0], 1),
        lambda xp, x: xp.concat(x),
        lambda xp, x: xp.stack([x, -x, x], axis=-1),
        lambda xp, x: xp.stack(list(xp.ravel(x))),
        lambda xp, x: xp.hstack([x, x]),
        lambda xp, x: xp.hstack([x[0, 0, 0], x[0, 0, 0, 0]]),
        lambda xp, x: xp.vstack([x[0, 0, 0], x[1, 0]]),
        lambda xp, x: xp.unstack(x, axis=-2)[2],
        lambda xp, x: xp.split(x, 2, -1)[1],
        lambda xp, x: xp.hstack(xp.split(x[0, 0], [3, 1, 9], 1)),
        lambda xp, x: xp.array_split(xp.ravel(x), 7)[3],
        lambda xp, x: xp.roll(x, 5),
        lambda xp, x: xp.roll(x, (1, -7, 1), axis=(0, -1, 3)),
        lambda xp, x: xp.roll(x, -1, axis=(2, 3)),
        lambda xp, x: xp.roll(x[:0], 1, axis=0),
        lambda xp, x: xp.tile(x, (2, 3)),
        lambda xp, x: xp.tile(x[0, 0].T, (2, 1, 2)),
        lambda xp, x: xp.tile(x, 0),
        lambda xp, x: xp.repeat(x, 2),
        lambda xp, x: xp.repeat(x, [3], axis=-1),
        lambda xp, x: xp.repeat(x, [2, 0, 5], axis=2),
        lambda xp, x: xp.repeat(x, [0, 0], axis=0),
        lambda xp, x: xp.tril(x),
        lambda xp, x: xp.tril(x > 0, k=-2),
        lambda xp, x: xp.triu(x.mT, k=1),
        lambda xp, x: xp.triu(x, k=-9),
        lambda xp, x: xp.diagonal(x, 1, -2, 3),
        lambda xp, x: xp.diagonal(x, -1, 3, 0),
        lambda xp, x: xp.diag(x[0, 0], 7),
        lambda xp, x: xp.diag(x[0, 0, 0], -2),
        lambda xp, x: xp.trace(x[:, 0], 1),
    ],
)
def test_functions_follow_numpy(execute, rng, call):
    host = normal(rng, (2, 1, 3, 4))
    assert_identical(execute(lambda x: call(gpurt, x), host), call(np, host))


@pytest.mark.parametrize("dtype", STORED)
def test_joining_keeps_every_bit(device, rng, dtype):
    hosts = [random_bits(rng, (3, size), dtype) for size in (1, 8, 3, 5)]
    assert_identical(gpurt.concat([*map(gpurt.asarray, hosts)], 1).numpy(), np.concat(hosts, 1))


def test_joining_keeps_channels_last(device):
    x = gpurt.ones((2, 3, 5, 4)).transpose(0, 3, 1, 2)
    assert gpurt.concat([x, x], axis=1).strides == (480, 4, 160, 32)


def test_counts_on_the_device(device, rng):
    host, counts = normal(rng, (3, 1031)), rng.integers(4, size=1031, dtype="uint8")
    got = gpurt.asarray(host).repeat(gpurt.asarray(counts), axis=1)
    assert_identical(got.numpy(), host.repeat(counts, axis=1))


@pytest.mark.parametrize(
    ("call", "shares"),
    [
        (lambda x: x.reshape(6), True),
        (lambda x: gpurt.reshape(x.T, (3, 1, 2), copy=False), True),
        (lambda x: x.astype("float32", copy=False), True),
        (lambda x: x.ravel(), True),
        (lambda x: x.view(), True),
        (gpurt.flip, True),
        (gpurt.diagonal, True),
        (lambda x: gpurt.split(x, 2)[1], True),
        (lambda x: x.T.reshape(6), False),
        (lambda x: x.flatten(), False),
        (lambda x: gpurt.concat([x]), False),
        (lambda x: gpurt.roll(x, 0), False),
        (lambda x: gpurt.tile(x, 1), False),
        (lambda x: gpurt.repeat(x, 1), False),
        (lambda x: gpurt.meshgrid(x[0])[0], False),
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
