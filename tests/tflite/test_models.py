"""The keyword spotting and visual wake words models of MLPerf Tiny."""

import zlib
from functools import cache

import numpy as np
import pytest
import tflite

import gpurt
from tests.support import assert_identical
from tests.tflite import oracle
from tests.tflite.support import published, run

COUNT = 100
KEYWORDS, WAKE_WORDS = NAMES = "kws_ref_model", "vww_96_int8"
# CRC-32 of tflite-micro's scores and logits, for machines that do not have it.
CHECKSUMS = {KEYWORDS: [3308666731, 1454490027], WAKE_WORDS: [3636079573, 1917386484]}


@cache
def inputs_of(name):
    """Patches of any size and contrast, under noise. Plain noise gives much the same output."""
    shape, middle = ((49, 10, 1), 83) if name == KEYWORDS else ((96, 96, 3), 0)
    rng, made = np.random.RandomState(0), []  # Its numbers are the same in every NumPy.
    for _ in range(COUNT):
        rows, columns = (np.arange(size) // rng.randint(1, size // 3) for size in shape[:2])
        contrast = rng.randint(2, 40 if name == KEYWORDS else 128)
        patches = rng.randint(-contrast, contrast, shape)[rows][:, columns]
        made.append(middle + patches + rng.randint(-3, 4, shape))
    return np.clip(made, -128, 127).astype(np.int8)


def without_softmax(model):
    content = bytearray(model)
    graph = tflite.Model.GetRootAs(content).Subgraphs(0)
    graph.OutputsAsNumpy()[0] = graph.Operators(graph.OperatorsLength() - 1).Inputs(0)
    return bytes(content)


def forms_of(name):
    return published(name), without_softmax(published(name))


@cache
def expected(model, name):
    return np.concatenate(
        [oracle.run(model, x[None], arena_size=1 << 19)[0] for x in inputs_of(name)]
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_checksums_are_of_tflite_micros_varied_outputs(name):
    scores, logits = (expected(model, name) for model in forms_of(name))
    assert [zlib.crc32(scores), zlib.crc32(logits)] == CHECKSUMS[name]
    assert len(np.unique(scores, axis=0)) > 25
    assert len(np.unique(logits, axis=0)) > 50


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_scores_and_logits_are_tflite_micros_singly_and_in_a_batch(device, name):
    for model, checksum in zip(forms_of(name), CHECKSUMS[name], strict=True):
        session, inputs = gpurt.InferenceSession(model), inputs_of(name)
        (batch,) = run(session, [inputs])
        assert_identical(np.concatenate([run(session, [x[None]])[0] for x in inputs]), batch)
        assert zlib.crc32(batch) == checksum


def test_the_session_describes_the_model(vulkan_device):
    session = gpurt.InferenceSession(published(KEYWORDS))
    (x,), (y,) = session.get_inputs(), session.get_outputs()
    assert (x.name, x.type, x.shape) == ("input_1", "tensor(int8)", ["batch", 49, 10, 1])
    assert x.quantization == (pytest.approx(0.5847029), 83)
    assert (y.name, y.shape) == ("Identity", ["batch", 12])
    assert (y.quantization.scale, y.quantization.zero_point) == (1 / 256, -128)
    about = session.get_modelmeta()
    assert (about.graph_name, about.description) == ("main", "MLIR Converted.")
    assert about.custom_metadata_map == {"min_runtime_version": "1.5.0"}


@pytest.mark.parametrize("name", NAMES)
def test_a_truncated_file_is_named_as_such(vulkan_device, rng, name):
    model = published(name)
    for length in [*range(8, 40), *rng.integers(40, len(model), 60), len(model) - 4]:
        with pytest.raises(gpurt.ModelError, match=f"{length:,} bytes is a truncated or corrupt"):
            gpurt.InferenceSession(model[:length])


def mutants(model, rng, count):
    """Each has another byte or word in its tables. Any weights would do, so those are spared."""
    content, root = np.frombuffer(model, np.uint8), tflite.Model.GetRootAs(model)
    in_tables = np.ones(len(model), bool)
    for at in range(root.BuffersLength()):
        if (size := root.Buffers(at).DataLength()) > 16:
            start = root.Buffers(at).DataAsNumpy().ctypes.data - content.ctypes.data
            in_tables[start : start + size] = False
    for at in rng.choice(np.flatnonzero(in_tables), count):
        mutant = content.copy()
        if rng.random() < 0.5:
            mutant[at] = rng.integers(256)
        else:
            mutant.view(np.int32)[at // 4] = rng.choice([0, 1, 2, -1, 2**31 - 1, -(2**31)])
        yield mutant.tobytes()


@pytest.mark.sampled(every=2)
@pytest.mark.parametrize("name", NAMES)
def test_a_corrupt_file_gives_only_gpurts_errors(vulkan_device, rng, name):
    refused = 0
    for mutant in mutants(published(name), rng, 100):
        try:
            gpurt.InferenceSession(mutant)
        except gpurt.Error:
            refused += 1
    assert refused > 10
