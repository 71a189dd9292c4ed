"""`gpurt.compile`."""

import functools
import threading
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable, Hashable, Iterator, Sequence
from typing import Any, ParamSpec, TypeVar, cast, get_args

import numpy as np

from gpurt._api import trees
from gpurt._api.creation import constant
from gpurt._api.execute import Array, apply, array_of, fills_storage
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import download_all
from gpurt._core.errors import ArgumentError
from gpurt._core.origin import originating
from gpurt._core.spec import Spec, dense
from gpurt._graph.capture import Recorder, active_recorder, recording
from gpurt._graph.executable import Executable
from gpurt._graph.nodes import Value
from gpurt._graph.workspace import Workspace
from gpurt._ops.copying import COPY
from gpurt._runtime.storage import Storage, footprint_of

__all__ = ["compile"]

P = ParamSpec("P")
R = TypeVar("R")

# Captures share their weights and their workspace. Fewer are kept of those that hold much besides.
_CAPTURES_KEPT, _LARGE_CAPTURES_KEPT = 64, 16
_ARRAYS = frozenset(get_args(Array))
_TENSOR = object()  # Marks where tensors go in arguments and results.


def compile(function: Callable[P, R]) -> Callable[P, R]:
    """Captures `function` once for each signature, then replays it without running its Python.

    A signature is the devices, shapes, dtypes and memory orders of the tensors and images, and the
    other arguments' values. Tensors that the function closes over are read afresh on each call,
    unless they are constant. All else that it reads is fixed by the capture: numbers, NumPy arrays,
    and which tensor a name or an attribute holds. So update state in place (`w[...] = new`), or
    pass it as an argument. Threads may share the result.
    """
    if not callable(function):
        raise ArgumentError(f"compile: takes a function, but got a {type(function).__name__}.")
    captures: OrderedDict[Hashable, _Capture] = OrderedDict()
    lock, workspace = threading.RLock(), Workspace()

    @functools.wraps(function, updated=())
    def compiled(*args: P.args, **kwargs: P.kwargs) -> R:
        structure, tensors = _taken_apart(args, kwargs)
        if active_recorder():  # It becomes part of the function that calls it.
            return cast(R, _call(function, (args, kwargs), tensors))
        key = structure, *[(x._storage.context, _captured_spec(x._spec)) for x in tensors]
        with lock:
            if capture := captures.get(key):
                captures.move_to_end(key)
            else:
                capture = captures[key] = _Capture(function, (args, kwargs), tensors, workspace)
                _evict(captures)
        if capture.writes_shared_memory(tensors):
            return cast(R, _call(function, (args, kwargs), tensors))
        return cast(R, capture.run(tensors))

    return compiled


def _taken_apart(args: Sequence[Any], kwargs: Any) -> tuple[Hashable, Sequence[Array]]:
    """What picks the capture besides the tensors, and the tensors."""
    if not kwargs and _ARRAYS.issuperset(map(type, args)):  # Most calls.
        return None, args
    arrays: list[Any] = []
    structure = trees.signature((args, kwargs), functools.partial(_describe, arrays))
    tensors = [x if isinstance(x, Array) else _uploaded(x, arrays) for x in arrays]
    is_flat = not kwargs and [*map(id, arrays)] == [*map(id, args)]
    return None if is_flat else structure, tensors


def _evict(captures: "OrderedDict[Hashable, _Capture]") -> None:
    large = [key for key, capture in captures.items() if capture.is_large]
    if len(large) > _LARGE_CAPTURES_KEPT:
        del captures[large[0]]
    elif len(captures) > _CAPTURES_KEPT:
        captures.popitem(last=False)


def _is_array(leaf: Any) -> bool:
    """Other libraries' arrays count, as an op would upload them. NumPy's scalars are numbers."""
    return hasattr(type(leaf), "__array__") and not isinstance(leaf, np.generic)


def _describe(arrays: list[Any], leaf: Any) -> Hashable:
    if not _is_array(leaf):
        return trees.static_value(leaf)
    arrays.append(leaf)
    return _TENSOR


def _uploaded(host: Any, others: Sequence[Any]) -> Tensor:
    """As in an op, it joins the tensors. It is constant, since no update would reach the host."""
    return constant(host, device=next((x.device for x in others if isinstance(x, Array)), None))


@functools.lru_cache(maxsize=4096)
def _captured_spec(spec: Spec) -> Spec:
    return spec if spec.is_image else dense(spec.shape, spec.dtype, spec.memory_order())


def _whole(x: Array) -> Array:
    """Slices are copied on the way in, so that all the slices of one shape share a capture."""
    return x if fills_storage(x) else apply(COPY, x, dtype=x.dtype, order=x._spec.memory_order())


def _call(function: Callable[..., Any], arguments: Any, tensors: Sequence[Array]) -> Any:
    """Runs the function's Python on `tensors`, under the rules that a replay keeps to."""
    remaining = iter(tensors)
    args, kwargs = given = trees.map_leaves(
        lambda leaf: next(remaining) if _is_array(leaf) else leaf, arguments
    )
    recorder = active_recorder()
    start = recorder.made_count if recorder else 0
    before = trees.signature(given, id)
    returned = function(*args, **kwargs)
    if trees.signature(given, id) != before:
        raise ArgumentError(
            "compile: the function changed a list, dict or dataclass that it was given, which a "
            "replay cannot do. Return the new values, or write into a tensor: state[...] = y."
        )

    def lasting(leaf: Any) -> Any:
        if isinstance(leaf, Iterator | Awaitable):
            raise ArgumentError(
                f"compile: the function returned a {type(leaf).__name__}, whose work would come "
                "after the capture. Return tensors, or a list of them."
            )
        # A result must outlast later calls, so it cannot be a view of anything older.
        if isinstance(leaf, Array) and not (recorder and recorder.made(leaf._storage, start)):
            return leaf.copy()
        return leaf

    return trees.map_leaves(lasting, returned)


def _stand_in(recorder: Recorder, x: Array) -> Array:
    context, spec = x._storage.context, _captured_spec(x._spec)
    return array_of(recorder.argument(context, footprint_of("compile", spec, context.caps)), spec)


class _Capture:
    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Any,
        tensors: Sequence[Array],
        workspace: Workspace,
    ) -> None:
        recorder = Recorder()
        with recording(recorder):
            stand_ins = [_stand_in(recorder, x) for x in tensors]
            returned = _call(function, arguments, stand_ins)
        positions: dict[Value, int] = {}
        self._results: list[tuple[int, Spec]] = []
        self._returned = trees.map_leaves(
            functools.partial(self._note_result, recorder, positions), returned
        )
        self._checks = [
            (positions.setdefault(value, len(positions)), spec, judge, origin)
            for (value, spec), judge, origin in recorder.checks
        ]
        graph = recorder.graph
        graph.results += positions
        self._written = [at for at, value in enumerate(graph.arguments) if value in graph.mutated]
        self._closed_over = {
            value.storage: value in graph.mutated
            for node in graph.nodes
            for value, _ in (*node.outputs, *node.inputs)
            if value.storage is not None and not value.is_constant
        }
        self._mutates = bool(self._written) or any(self._closed_over.values())
        self._executable = recorder.context and Executable(recorder.context, graph, workspace)
        self.is_large = bool(self._executable and self._executable.is_large)

    def writes_shared_memory(self, tensors: Sequence[Array]) -> bool:
        """The graph takes what it writes to be whole, and apart from all else that it is given."""
        if not self._mutates:
            return False
        if not all(fills_storage(tensors[at]) for at in self._written):
            return True
        uses = Counter([*(x._storage for x in tensors), *self._closed_over])
        written = [tensors[at]._storage for at in self._written]
        written += [storage for storage, mutated in self._closed_over.items() if mutated]
        return any(uses[storage] > 1 for storage in written)

    def run(self, tensors: Sequence[Array]) -> Any:
        for at in self._written:
            if tensors[at]._storage.constant:
                raise ArgumentError(
                    "compile: the function updates an argument in place, but was given a constant "
                    "or a NumPy array. Pass a tensor of its own: gpurt.asarray(x).copy()."
                )
        arguments = [_whole(x)._storage for x in tensors]
        storages = self._executable.run(arguments) if self._executable else []
        if self._checks:
            self._verify(storages)
        results = [array_of(storages[index], spec) for index, spec in self._results]
        if self._returned is _TENSOR:
            return results[0]
        remaining = iter(results)
        return trees.map_leaves(
            lambda leaf: next(remaining) if leaf is _TENSOR else leaf, self._returned
        )

    def _verify(self, storages: Sequence[Storage]) -> None:
        evidence = download_all([Tensor(storages[at], spec) for at, spec, _, _ in self._checks])
        for host, (_, _, judge, origin) in zip(evidence, self._checks, strict=True):
            with originating(origin):
                judge(host)

    def _note_result(self, recorder: Recorder, positions: dict[Value, int], leaf: Any) -> Any:
        if not isinstance(leaf, Array):
            return leaf
        position = positions.setdefault(recorder.value(leaf._storage), len(positions))
        self._results.append((position, leaf._spec))
        return _TENSOR
