"""Trained models against onnxruntime."""

import json

import numpy as np
import pytest

import gpurt
from tests.hub import from_hub
from tests.onnx.support import assert_alike, oracle

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


@pytest.fixture
def encoder():
    return from_hub("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx") / "onnx/model.onnx"


def padded_batch(rng, lengths):
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype("int64")
    ids = rng.integers(1000, 30000, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("float16", 3e-3)])
def test_minilm_on_padded_batches_of_changing_length(device, rng, encoder, precision, tolerance):
    ours, theirs = gpurt.InferenceSession(encoder, precision=precision), oracle(encoder)
    for lengths in ([7, 3], [1], [5, 21, 12], [7, 6], [16, 0]):
        feeds = padded_batch(rng, lengths)
        assert_alike(ours.run(None, feeds), theirs.run(None, feeds), tolerance)


@pytest.mark.slow
def test_a_piper_voice_without_its_noise(device):
    path = from_hub("rhasspy/piper-voices", VOICE, f"{VOICE}.json") / VOICE
    ids = json.loads(path.with_suffix(".onnx.json").read_bytes())["phoneme_id_map"]
    ours, theirs = gpurt.InferenceSession(path), oracle(path)
    for phonemes in ("həlˈoʊ", "jˈɛs"):  # noqa: RUF001
        spoken = [number for symbol in f"^{phonemes}" for number in (*ids[symbol], *ids["_"])]
        feeds = {
            "input": np.int64([[*spoken, *ids["$"]]]),
            "input_lengths": np.int64([len(spoken) + 1]),
            "scales": np.float32([0, 1, 0]),
        }
        (audio,) = theirs.run(None, feeds)
        assert audio.std() > 0.01
        assert_alike(ours.run(None, feeds), [audio], 1e-3)
