"""What a compiled function means. `tests/graph` has how it runs."""

from collections import defaultdict, namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import gpurt
from gpurt import ArgumentError
from tests.runtime.support import AXPY

Pair = namedtuple("Pair", "first second")


@dataclass
class Layer:
    bias: gpurt.Tensor
    gain: float = 1.0


def counted(function):
    """The compiled function, and a list that grows whenever its Python runs."""
    runs = []
    return gpurt.compile(lambda *args, **kwargs: runs.append(1) or function(*args, **kwargs)), runs


def floats(*values):
    return gpurt.asarray(np.array(values, np.float32))


@pytest.mark.parametrize("size", [3, 300_000], ids=["copied", "rebound"])
def test_a_result_stays_valid_after_later_calls(device, size):
    weights = np.arange(size, dtype=np.float32)
    fast = gpurt.compile(lambda x: (x * weights, x))
    inputs = [gpurt.full(size, value) for value in (2.0, 5.0, 2.0)]
    results = [fast(x) for x in inputs]
    inputs[0] += 1
    for (product, same), value in zip(results, (2, 5, 2), strict=True):
        assert np.array_equal(product.numpy(), weights * value)
        assert (same.numpy() == value).all()


def test_each_signature_is_captured_once_and_few_are_kept(device):
    fast, runs = counted(lambda x, gain=1.0: x * gain)
    x = floats(1, 2, 3, 4)
    for _ in range(2):
        assert fast(x).tolist() == fast(x.numpy()).tolist() == [1, 2, 3, 4]
        assert [fast(part).tolist() for part in (x[:2], x[2:], x[::-2])] == [[1, 2], [3, 4], [4, 2]]
        assert fast(x.astype(gpurt.float16)).dtype == gpurt.float16
        assert fast(x, gain=2).tolist() == [2, 4, 6, 8]
    assert len(runs) == 4
    for gain in range(100):
        fast(x, gain), fast(x)
    assert len(runs) == 104  # What is in use stays,
    fast(x, 0)
    assert len(runs) == 105  # and what is not has gone.


def test_values_that_python_calls_equal_are_told_apart():
    values = [1, True, 1.0, 0.0, -0.0, np.float32(0), np.float32(-0.0), 0j, -0j, (1,), [1], {0: 1}]
    values += [float("nan"), slice(1), slice(1.0), None, "1"]
    fast, runs = counted(repr)
    assert [fast(value) for value in values] == list(map(repr, values))
    fast(np.float32("nan")), fast(np.float32("nan"))
    assert len(runs) == len(values) + 1


def test_structures_go_in_and_come_out(device):
    @gpurt.compile
    def fast(pair, *rest, layer, table):
        y = pair.first * layer.gain + layer.bias
        return {"pair": Pair(y, [y[1:], rest[0]]), "layer": Layer(table["a"][0] + y), "n": y.size}

    x = floats(1, 2)
    for gain in (2.0, 3.0, 2.0):
        table = defaultdict(list, a=[x], b=None)
        got = fast(Pair(x, "unused"), x.T, gpurt.ones(7), layer=Layer(x, gain), table=table)
        y = [gain + 1, 2 * gain + 2]
        assert [got["pair"].first.tolist(), got["n"]] == [y, 2]
        assert [part.tolist() for part in got["pair"].second] == [y[1:], [1, 2]]
        assert got["layer"].bias.tolist() == [y[0] + 1, y[1] + 2]
        got["pair"].second.clear()


def test_a_records_other_attributes_are_arguments_too(device):
    fast = gpurt.compile(lambda layer: layer.bias + layer.extra)
    for value in (1, 2):
        layer = Layer(floats(10))
        layer.extra = floats(value)
        assert fast(layer).item() == 10 + value


def test_a_method_keeps_its_objects_apart(device):
    class Model:
        def __init__(self, value):
            self.bias = gpurt.constant([value])

        @gpurt.compile
        def forward(self, x):
            """Adds."""
            return x + self.bias

    assert [Model(float(value)).forward(floats(10)).item() for value in range(3)] == [10, 11, 12]
    assert (Model.forward.__name__, Model.forward.__doc__) == ("forward", "Adds.")


def test_functions_with_little_to_do(device):
    empty = gpurt.zeros((0, 3))
    assert gpurt.compile(lambda: None)() is None
    assert gpurt.compile(lambda x: x.shape)(empty) == (0, 3)
    assert gpurt.compile(lambda: gpurt.ones(2) + 1)().tolist() == [2, 2]
    assert gpurt.compile(lambda: gpurt.empty(2))().shape == (2,)
    fast = gpurt.compile(lambda x: (x, x + gpurt.ones(3), x.sum(axis=0), x.T @ x))
    for x in (empty, gpurt.ones((2, 3))[2:]):
        assert [y.tolist() for y in fast(x)] == [[], [], [0] * 3, [[0] * 3] * 3]


def test_closed_over_tensors_are_read_and_written_afresh(device):
    gain, total = floats(1, 1), floats(0, 0, 7)

    @gpurt.compile
    def step(x):
        local = gpurt.asarray([1.0, 1.0])
        local[0] += x[0]
        total[:2] += local * gain
        return total

    first = step(floats(1))
    gain[1] = 10
    assert [step(floats(2)).tolist(), first.tolist()] == [[5, 11, 7], [2, 1, 7]]


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-2]], ids=["whole", "a view"])
def test_an_argument_is_updated_in_place(device, view):
    kernel = gpurt.Kernel(AXPY)

    @gpurt.compile
    def step(x, y):
        x += y
        kernel(y, x, grid=x.size, n=x.size, alpha=2)

    host, x = np.arange(4.0), floats(0, 1, 2, 3)
    for _ in range(2):
        step(x[view], gpurt.ones_like(x[view]))
    host[view] += 6
    assert x.tolist() == host.tolist()
    with pytest.raises(ArgumentError, match="constant"):
        step(gpurt.constant(x)[view], x[view].copy())
    with pytest.raises(ArgumentError, match=r"NumPy array.*asarray"):
        step(x[view].numpy(), x[view].copy())


@pytest.mark.parametrize("view", [lambda a: a[:, :2], lambda a: a[:2].T, lambda a: a[2:]])
@pytest.mark.parametrize("flat", [lambda x: x.reshape(-1), lambda x: x.T.reshape(-1)])
def test_a_write_through_a_reshape_reaches_the_caller_as_in_numpy(device, view, flat):
    def bump(x):
        y = flat(x)
        y += 1

    host, x = np.zeros((4, 4)), gpurt.zeros((4, 4))
    bump(view(host))
    gpurt.compile(bump)(view(x))
    assert x.tolist() == host.tolist()


def test_another_librarys_array_is_read_on_each_call(device):
    class Foreign:
        values = np.ones(2, np.float32)

        def __array__(self, dtype=None, copy=None):
            return self.values

    fast, foreign = gpurt.compile(lambda x: floats(1, 2) * x), Foreign()
    assert fast(foreign).tolist() == [1, 2]
    foreign.values = foreign.values + 5
    assert fast(foreign).tolist() == [6, 12]


def test_arguments_that_share_memory_see_each_others_updates(device):
    state = floats(1)

    @gpurt.compile
    def step(x, y):
        x += 1
        return y + state, state

    x = floats(10)
    assert [step(x, floats(0))[0].item(), step(x, x)[0].item()] == [1, 13]
    total, kept = step(state, state)
    step(state, x)
    assert [total.item(), kept.item(), state.item()] == [4, 2, 3]


def test_a_compiled_function_means_the_same_inside_another(device):
    count = floats(0)

    @gpurt.compile
    def inner(x):
        count[...] += x
        return count, x + x

    def outer(x):
        (first, twice), (second, host_twice) = inner(x), inner(np.ones(1, np.float32))
        return first, second, twice, host_twice

    for function in (outer, gpurt.compile(outer)):
        count[...] = 0
        results = function(floats(5))
        assert [(type(y), y.item()) for y in results] == [(gpurt.Tensor, v) for v in (5, 6, 10, 2)]


def test_an_exception_during_capture_leaves_no_trace(device):
    state, failures = floats(0), [KeyError("mine")]

    @gpurt.compile
    def step(x):
        state[...] += x
        if failures:
            raise failures.pop()

    with pytest.raises(KeyError, match="mine"):
        step(floats(1))
    assert (state + 1).item() == 1
    step(floats(3))
    assert state.item() == 3


def test_only_constants_can_be_read_during_capture(device):
    x, table = floats(1, 2), gpurt.constant([3.0, 4.0])
    for function in (lambda y: y.numpy(), lambda y: y if y[0] else -y, lambda y: y * float(x[0])):
        with pytest.raises(ArgumentError, match="cannot be read inside a compiled function"):
            gpurt.compile(function)(x)
    assert gpurt.compile(lambda y: y * float(table[1]))(x).tolist() == [4, 8]


def test_a_tensor_that_escapes_says_so(device):
    escaped = []
    gpurt.compile(lambda x: escaped.append(x + x))(floats(1))
    (y,) = escaped
    closure = gpurt.compile(lambda: y + y)
    for use in (y.numpy, lambda: y + y, lambda: gpurt.compile(gpurt.abs)(y), closure):
        with pytest.raises(ArgumentError, match="has no data outside it"):
            use()


def rebinds_an_item(state):
    state["x"] = state["x"] + 1


def yields(state):
    yield state["x"]


@pytest.mark.parametrize(
    ("function", "argument", "words"),
    [
        (rebinds_an_item, {}, r"changed a list, dict or dataclass.*Return"),
        (lambda state: state["log"].append(1), {"log": []}, "changed a list"),
        (yields, {}, "returned a generator"),
        (repr, {"options": SimpleNamespace()}, "hashable.*SimpleNamespace"),
        (5, {}, "takes a function.*int"),
    ],
)
def test_what_a_replay_would_get_wrong_is_refused(device, function, argument, words):
    with pytest.raises(ArgumentError, match=words):
        gpurt.compile(function)({"x": floats(1), **argument})
