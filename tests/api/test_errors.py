"""Bad input is refused at the call, with the op, the values and the way out."""

import operator

import numpy as np
import pytest

import gpurt
from gpurt import ArgumentError, IndexingError, ShapeError, UnsupportedError, nn, ones


def ints(*shape):
    return ones(shape, "int32")


def image():
    return ones((1, 4, 5, 5))


def conv(weight=(6, 4, 3, 3), **options):
    return nn.conv2d(image(), ones(weight), **options)


def assign(x, value, key=...):
    x[key] = value


# For each error, calls and what their messages must match.
REFUSALS = {
    ShapeError: [
        (lambda: ones((2, 3)) + ones(2), r"add: shapes \(2, 3\) and \(2,\) do not broadcast"),
        (lambda: operator.iadd(ones(3), ones((2, 3))), r"add in place: .*\(2, 3\).*\(3,\)"),
        (lambda: assign(ones(3), ones((2, 3))), r"assignment: .*\(2, 3\).*\(3,\)"),
        (lambda: ones((2, 3)) @ ones((2, 3)), "matmul: .* 3 columns, .* 2 rows"),
        (lambda: ones((2, 1, 1)) @ ones((3, 1, 1)), r"batch axes: shapes \(2,\) and \(3,\)"),
        (lambda: ones(3) @ 2, r"matmul: .*\(3,\) and \(\)"),
        (lambda: operator.imatmul(ones((2, 3)), ones((3, 1))), r"\(2, 1\) cannot replace"),
        (lambda: ones(6).reshape(4, -1), r"reshape: the 6 elements .*\(4, -1\)"),
        (lambda: ones(1).reshape(-1, -1), "at most one may be -1"),
        (lambda: ones(0).reshape(0, -1), "reshape: the 0 elements"),
        (lambda: ones((2, 3)).squeeze(0), "squeeze: only axes of size 1"),
        (lambda: gpurt.permute_dims(ones((2, 3)), (0,)), "must name each axis"),
        (lambda: gpurt.broadcast_to(ones(3), (3, 1)), "broadcast_to: "),
        (lambda: ones(3).mT, "matrix_transpose: needs two axes"),
        (lambda: ones((2, 3)).sum((1, -1)), "sum: .* names an axis twice"),
        (lambda: ones((2, 0)).max(1), "max: there is no max of nothing"),
        (lambda: ones((2, -1)), "ones: sizes cannot be negative"),
        (lambda: bool(ones(2)), r"the shape is \(2,\)"),
        (lambda: conv((6, 2, 3, 3)), r"conv2d: .* 4 channels .* groups=2, or .*\(6, 4, 3, 3\)"),
        (lambda: conv((5, 2, 3, 3), groups=2), "groups=2 must divide the 5 filters"),
        (lambda: conv((6, 4, 3)), "conv2d: weight must be"),
        (lambda: conv(bias=ones(1)), r"conv2d: bias .*\(6,\)"),
        (lambda: conv(dilation=3), "conv2d: a window .* does not fit"),
        (lambda: nn.max_pool2d(ones((5, 5)), 2), r"max_pool2d: the input must be .*\(5, 5\)"),
        (lambda: nn.avg_pool2d(image(), 6), "avg_pool2d: a window .* does not fit"),
        (lambda: nn.adaptive_avg_pool2d(ones((1, 0, 3)), 1), "no pixels"),
        (lambda: nn.linear(ones((2, 3)), ones((3, 2))), r"linear: .*\(3, 2\) and \(2, 3\)"),
        (lambda: nn.linear(ones(3), ones((2, 3)), ones(3)), "linear's bias"),
        (lambda: nn.batch_norm(image(), ones(4), ones(1)), "batch_norm: running_var must"),
        (lambda: gpurt.concat([ones((2, 3)), ones((2, 4))]), r"concat: .* axis 0, .*\(2, 4\)"),
        (lambda: gpurt.concat([ones((2, 3)), ones(2)], 1), r"concat: .*\(2, 3\) and \(2,\)"),
        (lambda: gpurt.stack([ones(2), ones(())]), r"stack: .*\(2,\) and \(\)"),
        (lambda: gpurt.asarray([ones(2), [1]]), r"asarray: .*\(2,\) and \(1,\)"),
        (lambda: gpurt.split(ones(5), 2), "split: .* 2 equal parts"),
        (lambda: gpurt.roll(ones((2, 3)), (1, 2, 3), (0, 1)), "roll: give one shift"),
        (lambda: gpurt.moveaxis(ones((2, 3)), (0, 1), 0), "moveaxis: .* as many axes"),
        (lambda: gpurt.repeat(ones(3), [1, 2]), r"repeat: .* has shape \(2,\)"),
        (lambda: gpurt.tril(ones(3)), "tril: needs two axes"),
        (lambda: gpurt.diag(ones(())), "diag: takes a vector or a matrix"),
        (lambda: gpurt.eye(-1), "eye: sizes cannot be negative"),
        (lambda: ones(3).view("int64"), "view: .* no whole int64s"),
        (lambda: gpurt.take_along_axis(ones((2, 3)), [0]), "take_along_axis: .* as many axes"),
        (lambda: gpurt.gather(ones((2, 3)), 1, ints(3, 1)), r"gather: .*\(3, 1\) reaches past"),
        (lambda: assign(ones(3), [1, 2, 3], [0, 1]), r"assignment: shapes \(3,\) and \(2,\)"),
        (lambda: assign(ones(3), [1, 2], ones(3) > 0), r"assignment: shapes \(2,\) and \(3,\)"),
        (lambda: nn.embedding([0], ones(3)), "embedding: weight must be"),
    ],
    IndexingError: [
        (lambda: ones(3)[ones(2)], "An array of float32 is not an index"),
        (lambda: ones(3)[[[0], [1, 2]]], "Cannot index with this list"),
        (lambda: ones(3)[[2**70]], "not an index"),
        (lambda: ones(3)[[True, False]], r"A mask of shape \(2,\) does not match \(3,\)"),
        (lambda: ones((3, 3))[[0, 1], [0, 1, 2]], r"indexing: shapes \(2,\) and \(3,\)"),
        (lambda: ones(0)[ints(1)], "axis 0, whose size is 0"),
        (lambda: ones(0).take([0], mode="wrap"), "take: index 0 is out of range"),
        (lambda: ones(3).take([1.0]), "take: indices must be integers"),
        (lambda: gpurt.take_along_axis(ones((2, 3)), ints(3, 1)), "every axis but 1"),
        (lambda: ones(3)[-4], r"Index -4 is out of range for axis 0 of \(3,\)"),
        (lambda: ones(3)[0, 0], "2 indices are too many"),
        (lambda: ones(3)[..., ...], "only once"),
        (lambda: ones(3)[1.0], "1.0 is not an index"),
        (lambda: ones(3).mean(1), "mean: axis 1 is out of range .* Use -1 to 0"),
        (lambda: nn.softmax(ones(3), -2), "softmax: axis -2 is out of range"),
    ],
    ArgumentError: [
        (lambda: nn.softmax(ones((2, 3, 4))), r"softmax: pass dim=.*\(2, 3, 4\)"),
        (lambda: gpurt.asarray([[1], [2, 3]]), "asarray: cannot make a tensor of this list"),
        (lambda: gpurt.asarray("1"), "asarray: cannot make a tensor of this str"),
        (lambda: gpurt.asarray([300], "int8"), "300 out of bounds for int8"),
        (lambda: gpurt.asarray(np.ma.masked_array([1])), "no mask"),
        (lambda: gpurt.zeros(2, 3), "zeros: 3 is not a dtype"),
        (lambda: gpurt.zeros(2.0), "zeros: shape must be an integer"),
        (lambda: gpurt.full(2, [1, 2]), "full: fill_value must be a number"),
        (lambda: gpurt.zeros_like(np.ones(2)), "zeros_like: takes a gpurt tensor"),
        (lambda: ones(3) + None, "add: cannot make a tensor of this NoneType"),
        (lambda: ones(3)[::0], "step cannot be zero"),
        (lambda: ones((2, 3)).sum(True), "sum: axis must be an integer"),
        (lambda: gpurt.var(ones(3), correction="1"), "var: correction must be a number"),
        (lambda: assign(ints(3), 2**31), "int32 cannot hold 2147483648"),
        (lambda: assign(ints(3), np.int64(2**31)), "int32 cannot hold .*2147483648"),
        (lambda: assign(ints(3), np.nan), "int32 cannot hold nan"),
        (lambda: assign(gpurt.constant([1.0]), 2), "cannot write to a constant"),
        (lambda: operator.iadd(gpurt.broadcast_to(ones(1), (3,)), 1), "broadcast view"),
        (lambda: gpurt.reshape(ones((2, 3)).T, 6, copy=False), "needs a copy"),
        (lambda: np.asarray(ones(3), copy=False), "needs a copy"),
        (lambda: len(ones(())), "no length"),
        (lambda: gpurt.matmul(ones(3), ones(3), algorithm="fast"), "no algorithm 'fast'"),
        (lambda: conv(stride=0), "conv2d: stride must be .* but got 0"),
        (lambda: conv(padding=(1, 1, 1, 1)), "conv2d: padding must be"),
        (lambda: conv(padding="same", stride=2), "'same' with a stride of 1"),
        (lambda: conv(groups=0), "groups must be at least 1"),
        (lambda: nn.max_pool2d(image(), 3, padding=2), "at most half"),
        (lambda: nn.adaptive_avg_pool2d(image(), [None]), "output_size must be"),
        (lambda: nn.avg_pool2d(image(), 2, divisor_override=0), "cannot be 0"),
        (lambda: nn.batch_norm(image(), ones(4), ones(4), eps=-1), "batch_norm: eps"),
        (lambda: gpurt.arange(0, 1, 0), "arange: a step of 0 never"),
        (lambda: gpurt.arange(np.inf), "arange: stop must be a finite"),
        (lambda: gpurt.arange(2**63 - 2, 2**63 + 1), "int64 cannot hold 9223372036854775808"),
        (lambda: gpurt.arange(-1, 2, dtype="uint8"), "uint8 cannot hold -1"),
        (lambda: gpurt.arange(2, dtype=bool), "arange: makes numbers"),
        (lambda: gpurt.linspace(0, 1, -1), "linspace: num cannot be negative"),
        (lambda: gpurt.meshgrid(ones(1), indexing="yx"), "one of xy, ij"),
        (lambda: gpurt.concat([]), "concat: takes a list or tuple"),
        (lambda: gpurt.tile(ones(3), -1), "tile: repetitions cannot be negative"),
        (lambda: gpurt.repeat(ones(2), -ints(2)), "repeat: repeats must be"),
        (lambda: ones(3).take(0, mode="skip"), "take: mode must be"),
        (lambda: gpurt.scatter(ones(3), 0, [0], 1, reduce="sum"), "scatter: reduce .* add, mul"),
        (lambda: assign(gpurt.constant([1.0]), 2, [0]), "cannot write to a constant"),
        (lambda: ones(3)[1:].view("int64"), "view: .* aligned to 8 bytes"),
        (lambda: gpurt.from_dlpack([1]), "from_dlpack: a list has no __dlpack__"),
        (lambda: nn.one_hot([0], 0), "one_hot: pass a num_classes"),
    ],
    UnsupportedError: [
        (lambda: gpurt.linspace(0, 2**64 - 1, 3, dtype="uint64"), "more than 64 bits"),
        (lambda: ones(3).reshape(3, order="F"), "order='F' is not supported"),
        (lambda: nn.embedding([0], ones((1, 1)), max_norm=1), "embedding: max_norm"),
        (lambda: ones(3).sum(out=ones(())), "sum: out= is not supported"),
        (lambda: gpurt.zeros(3, "float64"), "zeros: float64 is not supported"),
        (lambda: ones(3).astype(np.float64), "astype: float64 is not supported"),
        (lambda: gpurt.asarray([1j], "float32"), "complex128 is not supported"),
        (lambda: nn.avg_pool2d(ints(1, 2, 2), 2), "avg_pool2d: .* got int32"),
        (lambda: nn.batch_norm(ints(1, 2), ones(2), ones(2)), "batch_norm: .* got int32"),
        (lambda: gpurt.matmul(ones(3), ones(3), algorithm="cooperative"), "float16"),
        (lambda: nn.batch_norm(image(), None, None, training=True), "training"),
    ],
    gpurt.OutOfMemoryError: [
        (lambda: gpurt.arange(2**70, dtype="float32"), "arange: needs a buffer"),
        (lambda: gpurt.zeros(2**38), "zeros: .* 1,099,511,627,776 bytes"),
        (lambda: gpurt.broadcast_to(ones(1), (2**40, 2**40)) + 1, "add: needs a buffer"),
        (lambda: gpurt.asarray(np.broadcast_to(np.int8(1), 2**40)), "asarray: needs a buffer"),
    ],
}


@pytest.mark.parametrize(
    ("error", "call", "message"),
    [pytest.param(error, *row, id=row[1]) for error, rows in REFUSALS.items() for row in rows],
)
def test_refusals(device, error, call, message):
    with pytest.raises(error, match=message):
        call()


def test_numpy_does_not_compute_on_the_host_unasked(device):
    with pytest.raises(TypeError):
        np.exp(ones(3))
    assert isinstance(np.ones(3, "float32") + ones(3), gpurt.Tensor)
