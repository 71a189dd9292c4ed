"""Finds the layers that were written out as separate ops, and gives each its own kernel."""

from gpurt._core.capabilities import Capabilities
from gpurt._graph.nodes import Graph


def recognize(graph: Graph, caps: Capabilities) -> None:
    """Rewrites the graph's nodes. Those that it leaves unused are for the caller to drop."""
