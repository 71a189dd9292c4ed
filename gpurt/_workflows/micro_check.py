"""Compares a TFLite model's outputs with tflite-micro's, and finds the operator where they part."""

import pickle
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpurt._api.hardware import Device
from gpurt._core.errors import UnsupportedError
from gpurt._core.model_files import read_model
from gpurt._tflite.batches import Batching
from gpurt._tflite.graph import Node
from gpurt._tflite.model import Model, describe
from gpurt._workflows import micro_process
from gpurt._workflows.array_files import Array
from gpurt._workflows.comparison import Comparison, compare

_SPARE_ARENA = 16 << 20


class Culprit(NamedTuple):
    sample: int
    node: Node | None  # None if every operator matches when the sample runs alone.
    comparison: Comparison


class MicroCheck:
    """Making one runs tflite-micro on each sample of the feeds, singly."""

    def __init__(self, file: Path, feeds: Mapping[str, Any], outputs: Mapping[str, Any]) -> None:
        self._content = read_model(file)
        self._graph = graph = describe(self._content).graph
        self._batching = batching = Batching(graph)
        self.sample_count = batching.count(feeds)
        self._samples = [
            [
                np.require(batching.part(x, feeds[x.name], at, at + 1), x.dtype, "C")
                for x in graph.inputs
            ]
            for at in range(self.sample_count)
        ]
        self._got, self._want = outputs, self._in_micro(self._samples)

    def compare_outputs(self) -> dict[str, Comparison]:
        found = {}
        for at, y in enumerate(self._graph.outputs):
            stack = np.array([each[at] for each in self._want], y.dtype).reshape(-1, *y.shape)
            found[y.name] = compare(self._got[y.name], self._batching.unstacked(y, stack), 0)
        return found

    def culprit(self, device: Device) -> Culprit:
        """In the first sample that differs, of which there must be one."""
        graph = self._graph
        got = [self._batching.stacked(y, self._got[y.name]) for y in graph.outputs]
        sample = next(
            at
            for at, wanted in enumerate(self._want)
            if any(compare(y[at, ...], want, 0).fault for y, want in zip(got, wanted, strict=True))
        )
        inner = tuple(node.outputs[0] for node in graph.nodes)
        feeds = {x.name: fed for x, fed in zip(graph.inputs, self._samples[sample], strict=True)}
        results = Model(graph._replace(outputs=inner), device).run(feeds)
        (wanted,) = self._in_micro([self._samples[sample]], [y.index for y in inner])
        for node, y, want in zip(graph.nodes, results, wanted, strict=True):
            if (found := compare(np.asarray(y), want.reshape(y.shape), 0)).fault:
                return Culprit(sample, node, found)
        return Culprit(sample, None, Comparison(0))

    def _in_micro(self, samples: list[list[Array]], inner: Sequence[int] = ()) -> list[list[Array]]:
        graph = self._graph
        values = {x for node in graph.nodes for x in (*node.inputs, *node.outputs) if x}
        arena_bytes = _SPARE_ARENA + 8 * sum(x.nbytes for x in values)
        job = self._content, arena_bytes, samples, len(graph.outputs), inner
        command = [sys.executable, "-P", micro_process.__file__]
        done = subprocess.run(command, input=pickle.dumps(job), capture_output=True, check=False)
        if done.returncode:
            said = done.stderr.decode(errors="replace").partition("Traceback")
            why = said[0] or said[2].strip().rpartition("\n")[2] or f"status {done.returncode}"
            raise UnsupportedError(
                "there is no reference to check against, as tflite-micro cannot run this model: "
                + " ".join(why.split())
            )
        results: list[list[Array]] = pickle.loads(done.stdout)
        return results
