"""`gpurt.compile`."""

import functools
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from gpurt._api import trees
from gpurt._api.creation import asarray
from gpurt._api.execute import fills_storage, require_writable
from gpurt._api.manipulation import assign
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ArgumentError
from gpurt._core.spec import Spec, dense
from gpurt._graph.capture import Recorder, active_recorder, recording
from gpurt._graph.executable import Executable

P = ParamSpec("P")
R = TypeVar("R")

_CAPTURES_KEPT = 16  # Each holds its own arena and packed weights.
_TENSOR = object()  # Marks where tensors go in what a function returned.


def compile(function: Callable[P, R]) -> Callable[P, R]:
    """Captures `function` once for each signature, then replays it without running its Python.

    A signature is the shapes and dtypes of the tensors, and the values of the other arguments.
    Tensors that the function closes over are read afresh on each call, unless they are constant.
    """
    if not callable(function):
        raise ArgumentError(f"compile: takes a function, but got a {type(function).__name__}.")
    captures: OrderedDict[Hashable, _Capture] = OrderedDict()
    lock = threading.RLock()

    @functools.wraps(function, updated=())
    def compiled(*args: P.args, **kwargs: P.kwargs) -> R:
        if active_recorder():  # It becomes part of the function that calls it.
            return function(*args, **kwargs)
        tensors: list[Tensor] = []
        key = trees.signature((args, kwargs), functools.partial(_describe, tensors))
        with lock:
            if key not in captures:
                captures[key] = _Capture(function, (args, kwargs), tensors)
                if len(captures) > _CAPTURES_KEPT:
                    captures.popitem(last=False)
            captures.move_to_end(key)
            capture = captures[key]
        if capture.writes_shared_memory(tensors):
            args, kwargs = _with_tensors((args, kwargs), tensors)
            return function(*args, **kwargs)
        return cast(R, capture.run(tensors))

    return compiled


def _describe(tensors: list[Tensor], leaf: Any) -> Hashable:
    if not isinstance(leaf, Tensor | np.ndarray):
        return trees.static_value(leaf)
    x = leaf if isinstance(leaf, Tensor) else asarray(leaf)
    tensors.append(x)
    return x._storage.context, _captured_spec(x)


def _captured_spec(x: Tensor) -> Spec:
    """Slices are copied on the way in, so that all the slices of one shape share a capture."""
    return dense(x.shape, x.dtype, x._spec.memory_order() if fills_storage(x) else None)


def _with_tensors(arguments: Any, tensors: Sequence[Tensor]) -> Any:
    remaining = iter(tensors)
    return trees.map_leaves(
        lambda leaf: next(remaining) if isinstance(leaf, Tensor | np.ndarray) else leaf, arguments
    )


class _Capture:
    def __init__(
        self, function: Callable[..., Any], arguments: Any, tensors: Sequence[Tensor]
    ) -> None:
        recorder = Recorder()
        with recording(recorder):
            stand_ins = [
                Tensor(recorder.argument(x._storage.context, x.nbytes), _captured_spec(x))
                for x in tensors
            ]
            args, kwargs = _with_tensors(arguments, stand_ins)
            self._results: list[tuple[int, Spec]] = []
            self._returned = trees.map_leaves(
                functools.partial(self._note_result, recorder), function(*args, **kwargs)
            )
        graph = recorder.graph
        self._written = [at for at, value in enumerate(graph.arguments) if value in graph.mutated]
        self._closed_over = {
            value.storage: value in graph.mutated
            for node in graph.nodes
            for value, _ in (*node.outputs, *node.inputs)
            if value.storage is not None and not value.is_constant
        }
        self._mutates = bool(self._written) or any(self._closed_over.values())
        self._executable = recorder.context and Executable(recorder.context, graph)

    def writes_shared_memory(self, tensors: Sequence[Tensor]) -> bool:
        """The graph takes arguments to be apart from each other and from what it closes over."""
        if not self._mutates:
            return False
        uses = Counter([*(x._storage for x in tensors), *self._closed_over])
        written = [tensors[at]._storage for at in self._written]
        written += [storage for storage, mutated in self._closed_over.items() if mutated]
        return any(uses[storage] > 1 for storage in written)

    def run(self, tensors: Sequence[Tensor]) -> Any:
        for at in self._written:
            require_writable("compile", tensors[at])
        whole = [x if fills_storage(x) else x.copy() for x in tensors]
        storages = self._executable.run([x._storage for x in whole]) if self._executable else []
        for at in self._written:
            assign(tensors[at], whole[at])
        results = (Tensor(storages[index], spec) for index, spec in self._results)
        return trees.map_leaves(
            lambda leaf: next(results) if leaf is _TENSOR else leaf, self._returned
        )

    def _note_result(self, recorder: Recorder, leaf: Any) -> Any:
        if not isinstance(leaf, Tensor):
            return leaf
        # A result must outlast later calls, so it cannot be a view of anything else.
        x = leaf if recorder.made(leaf._storage) else leaf.copy()
        results, value = recorder.graph.results, recorder.value(x._storage)
        if value not in results:
            results.append(value)
        self._results.append((results.index(value), x._spec))
        return _TENSOR
