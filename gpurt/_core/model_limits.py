"""The limits on a model, which keep a small file from taking all of the host's memory or time."""

from typing import NamedTuple

from gpurt._core.errors import ModelError


class LimitError(ModelError):
    """The model may be well formed, but is too large."""


class Limit(NamedTuple):
    most: int
    what: str
    way_out: str

    def require(self, count: int) -> None:
        if count > self.most:
            raise LimitError(
                f"The model passes gpurt's limit of {self.most:,} {self.what}. {self.way_out}"
            )


class Tally:
    """Counts toward a limit."""

    def __init__(self, limit: Limit) -> None:
        self._limit, self._count = limit, 0

    def add(self, count: int) -> None:
        self._limit.require(self._count + count)
        self._count += count


_SPLIT = "Split it into several, or repeat its work with a loop."
NODES = Limit(250_000, "nodes, with its functions expanded", _SPLIT)
TENSORS = Limit(500_000, "tensors", _SPLIT)
NESTING = Limit(48, "levels of functions and graphs", "A function may not call itself.")
GRAPH_NESTING = Limit(30, "levels of graphs in graphs", "Flatten its If, Loop and Scan nodes.")
UNPACKED_BYTES = Limit(
    1 << 30,
    "bytes of sparse tensors, and of what it stores once and repeats",
    "Store its tensors as plain initializers.",
)
FOLDED_BYTES = Limit(
    1 << 30,
    "bytes of constants that are computed or kept on the host",
    "Check its sizes, and use float32 in place of float64.",
)
STEPS = Limit(100_000, "steps of a recurrent layer", "Run a long sequence in parts.")
