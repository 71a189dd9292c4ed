"""Kompute's algorithms, kept because each is a whole Vulkan pipeline."""

from collections import OrderedDict, defaultdict
from typing import Any, NamedTuple

from gpurt._core.capabilities import Triple
from gpurt._drivers.interface import Buffer


class AlgorithmKey(NamedTuple):
    """All that Kompute fixes when it builds an algorithm. Push constants can change later."""

    pipeline_serial: int
    buffers: tuple[Buffer, ...]
    workgroups: Triple


class AlgorithmCache:
    """Drops the least recently used. A queued or recorded dispatch keeps its own reference."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._algorithms: OrderedDict[AlgorithmKey, Any] = OrderedDict()
        self._keys_using: defaultdict[int | Buffer, set[AlgorithmKey]] = defaultdict(set)

    def get(self, key: AlgorithmKey) -> Any:
        if (algorithm := self._algorithms.get(key)) is not None:
            self._algorithms.move_to_end(key)
        return algorithm

    def add(self, key: AlgorithmKey, algorithm: Any) -> None:
        self._algorithms[key] = algorithm
        for part in _parts(key):
            self._keys_using[part].add(key)
        if len(self._algorithms) > self._capacity:
            self._drop(next(iter(self._algorithms)))

    def drop_users_of(self, part: int | Buffer) -> None:
        """`part` is a pipeline's serial number, or a buffer."""
        for key in list(self._keys_using.get(part, ())):
            self._drop(key)

    def _drop(self, key: AlgorithmKey) -> None:
        del self._algorithms[key]
        for part in _parts(key):
            self._keys_using[part].remove(key)
            if not self._keys_using[part]:
                del self._keys_using[part]


def _parts(key: AlgorithmKey) -> set[int | Buffer]:
    return {key.pipeline_serial, *key.buffers}
