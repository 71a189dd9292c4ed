"""Past a binding, 32 bits or 64 axes, a call works or is refused with the limit named."""

import numpy as np
import pytest

import gpurt
from gpurt import OutOfMemoryError, ShapeError, UnsupportedError, fft, nn, ones, quant
from gpurt._graph.capture import Recorder, recording
from gpurt._ops.program import planned
from tests.support import assert_identical, lesser_device

REQUANT = quant.Requant(2**30, 0)
SIGNED, UNSIGNED, CONSTANT = "at most 2,147,483,647", "at most 4,000,000,000", "32-bit limit"


def wide(*shape, dtype="float32"):
    return gpurt.broadcast_to(ones((), dtype), shape)


def lower(function):
    """Lowers all that it does for a device that binds 4 GiB, with no memory and no pipelines."""
    with lesser_device(max_binding_bytes=2**32 - 4), recording(recorder := Recorder()):
        function()
        return [
            planned(gpurt.device().capabilities, op, tuple(x.spec for x in ys + xs), options, None)
            for op, ys, xs, options, _ in recorder.graph.nodes
        ]


def bytes_(*shape):
    return gpurt.empty(shape, "int8")


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x + 1,
        lambda x: x[::-1].copy(),
        lambda x: x[-5:].astype("float32"),
        lambda x: x.fill(7),
        lambda x: x[gpurt.asarray([2**31 + 1, -1])],
        lambda x: x.sum(),
        lambda x: x[-5:].copy().argmax(),
        lambda x: x[: 2**31 - 1].argmax(),
        lambda x: quant.dequantize(x[-5:], 1),
    ],
)
def test_maps_copies_indexing_and_reductions_go_past_2_to_the_31(vulkan_device, call):
    assert all(plan.dispatches for plan in lower(lambda: call(bytes_(2**31 + 5))))


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        (lambda: bytes_(2**32 - 4) + 1, UNSIGNED),
        (lambda: bytes_(2**32 - 4).max(), UNSIGNED),
        (lambda: bytes_(2**31 + 5).argmax(), SIGNED),
        (lambda: bytes_(2**31 + 5)[-5:].argmax(), SIGNED),
        (lambda: bytes_(2**31 + 5).cumsum(dtype="int8"), SIGNED),
        (lambda: gpurt.sort(bytes_(2**28, 9)), SIGNED),
        (lambda: gpurt.pad(bytes_(2**16, 2**15), 1), SIGNED),
        (lambda: nn.max_pool2d(bytes_(9, 1, 2**14, 2**14), 2), SIGNED),
        (lambda: bytes_(2**26, 33) @ bytes_(33, 1), SIGNED),
        (lambda: quant.fully_connected(bytes_(2**26, 48), bytes_(4, 48), requant=REQUANT), SIGNED),
        (lambda: bytes_(2, 2**31 - 4).reshape(-1)[:: 2**31] + 1, CONSTANT),
        (lambda: gpurt.searchsorted(wide(2**31), ones(1)), SIGNED),
        (lambda: wide(2, 2**33, dtype="int32") @ wide(2**33, 2, dtype="int32"), SIGNED),
        (lambda: wide(2**33).argmax(), r"fewer than 2\*\*32"),
        (lambda: wide(2**33)[gpurt.asarray([2**32 + 5])], CONSTANT),
        (lambda: nn.pad(ones(3), (1 - 2**31, 2**31 - 1)), "up to 1,073,741,823"),
        (lambda: gpurt.pad(ones(3), 2**40), "up to 1,073,741,823"),
    ],
)
def test_past_32_bits(vulkan_device, call, limit):
    with pytest.raises(UnsupportedError, match=limit):
        lower(call)


@pytest.mark.parametrize(
    "call",
    [
        lambda: gpurt.empty(2**40),
        lambda: gpurt.full(2**40, 1),
        lambda: gpurt.eye(2**20),
        lambda: gpurt.diag(ones(3), 2**40),
        lambda: gpurt.linspace(0, 1, 2**40),
        lambda: fft.fftfreq(2**70),
        lambda: fft.rfft(ones(3), 2**40),
        lambda: gpurt.repeat(ones(3), 2**40),
        lambda: gpurt.tile(ones(3), 2**70),
        lambda: gpurt.concat([wide(2**31, dtype="int8")] * 2),
        lambda: wide(2**32, dtype="bool").numpy(),
        lambda: wide(2**33).sum(),
        lambda: wide(2**33) @ wide(2**33),
        lambda: ones(3)[wide(2**33, dtype="int32")],
        lambda: ones(3)[np.broadcast_to(0, 2**40)],
        lambda: nn.affine_grid(ones((1, 2, 3)), (1, 1, 2**40, 2)),
        lambda: nn.conv2d(ones((1, 4, 5, 5)), ones((4, 4, 3, 3)), padding=2**20),
        lambda: nn.interpolate(ones((1, 4, 5, 5)), 2**20),
        lambda: gpurt.compile(gpurt.sum)(wide(2**33)),
    ],
)
def test_past_the_binding_limit_before_the_host_allocates(device, call):
    limit = device.capabilities.max_binding_bytes
    with pytest.raises(OutOfMemoryError, match=f"at most {limit:,} .maxStorageBufferRange"):
        call()


def test_an_intermediate_result_is_refused_in_the_callers_name(vulkan_device):
    with pytest.raises(OutOfMemoryError, match=r"^mean: needs a buffer"):
        wide(2**30 + 1, dtype="int8").mean()


def test_huge_steps_and_offsets_do_not_wrap(device):
    x = gpurt.arange(3)
    assert (x[:: 2**32 + 1] + x[:: -(2**70)]).tolist() == [2]
    assert gpurt.roll(x, 2**70).tolist() == [2, 0, 1]
    assert not gpurt.eye(3, k=2**32).any()
    assert (wide(2**33)[:: 2**32] + wide(2**33)[[2**32 + 5]]).tolist() == [2, 2]
    assert nn.pad(x, (1 - 2**30, 2**30 - 1), "replicate").tolist() == [2, 2, 2]


@pytest.mark.guards
def test_the_longest_strides_pads_and_dilations(device):
    far, x = 2**30 - 1, gpurt.arange(25.0).reshape(1, 1, 5, 5)
    w = gpurt.arange(9.0).reshape(1, 1, 3, 3)
    assert nn.conv2d(x, w, dilation=far, padding=far).tolist() == (4 * x).tolist()
    middle = nn.conv2d(x, w, stride=far, padding=far)
    assert middle.ravel().tolist() == [0, 0, 0, 0, (x[..., :3, :3] * w).sum().item(), 0, 0, 0, 0]
    assert nn.max_pool2d(x, 2, stride=far).item() == 6


HIGHEST = np.arange(6, dtype="int32").reshape((1,) * 62 + (2, 3))


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, x: x.T + 1,
        lambda xp, x: x.max(-1),
        lambda xp, x: x @ x.mT,
        lambda xp, x: xp.cumsum(x, -1),
        lambda xp, x: xp.tile(x, 2),
        lambda xp, x: xp.take(x, [2, 0], -1),
        lambda xp, x: xp.concat([x, x], axis=-1),
    ],
)
def test_64_axes_work(execute, call):
    assert_identical(execute(lambda x: call(gpurt, x), HIGHEST), call(np, HIGHEST))


def test_64_axes_print_in_summary(vulkan_device):
    host = np.arange(2000).reshape(*[1] * 63, -1)
    assert str(gpurt.asarray(host)) == str(host)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: ones((1,) * 65),
        lambda x: x[None],
        lambda x: x[np.zeros((1, 1), int)],
        lambda x: x.reshape(1, *x.shape),
        lambda x: gpurt.expand_dims(x),
        lambda x: gpurt.stack([x, x]),
        lambda x: gpurt.asarray([x]),
        lambda x: gpurt.array(x, ndmin=2**40),
        lambda x: gpurt.take(x, [[0]], 0),
        lambda x: gpurt.tile(x, (1,) * 65),
        lambda x: gpurt.tensordot(x, x, 0),
        lambda x: gpurt.meshgrid(*[ones(1)] * 65),
        lambda x: nn.one_hot(x, 6),
        lambda x: nn.embedding(HIGHEST, ones((6, 2))),
        lambda x: fft.rfft(x),
    ],
)
def test_65_axes_are_refused(vulkan_device, call):
    with pytest.raises(ShapeError, match="at most 64 axes"):
        call(gpurt.asarray(HIGHEST))
