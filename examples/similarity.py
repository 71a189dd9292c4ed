"""Ranks sentences by their likeness to the first, with an ONNX sentence encoder."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import checkpoint
import numpy as np
from tokenizers import Padding, Tokenizer

import gpurt

MODEL, TOKENIZER = "onnx/model.onnx", "tokenizer.json"
SENTENCES = [
    "How do I make my program run faster?",
    "The soup needs a little more salt.",
    "Tips for speeding up slow code",
    "She ran the marathon faster than last year.",
]


def embed(folder: Path, sentences: Sequence[str], precision: str) -> np.ndarray:
    """A unit vector for each sentence: the mean of its tokens' vectors."""
    tokenizer = Tokenizer.from_file(str(folder / TOKENIZER)).compile()
    encodings = tokenizer.encode_batch(sentences, padding=Padding())  # To the longest.
    tokens = {
        "input_ids": np.array([x.ids for x in encodings], np.int64),
        "attention_mask": np.array([x.attention_mask for x in encodings], np.int64),
        "token_type_ids": np.array([x.type_ids for x in encodings], np.int64),
    }

    session = gpurt.InferenceSession(folder / MODEL, precision=precision)
    hidden, *_ = session.run(None, {x.name: tokens[x.name] for x in session.get_inputs()})
    totals = (hidden * tokens["attention_mask"][..., None]).sum(axis=1)
    return totals / np.linalg.norm(totals, axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("sentences", nargs="*", default=SENTENCES, help="a query, and then its candidates")
    option("--model", default="Xenova/all-MiniLM-L6-v2", metavar="HUB_ID_OR_FOLDER")
    option("--precision", choices=("float16", "float32"), default="float32")
    arguments = parser.parse_args()
    query, *others = arguments.sentences
    if not others:
        parser.error("give a query, and then the sentences to compare it with")
    try:
        folder = checkpoint.locate(arguments.model, [TOKENIZER, MODEL], optional=())
        if not (folder / TOKENIZER).is_file():
            raise checkpoint.CheckpointError(f"{folder} has no {TOKENIZER}")
        vectors = embed(folder, arguments.sentences, arguments.precision)
    except (checkpoint.CheckpointError, gpurt.Error) as error:
        sys.exit(f"error: {error}")
    print(query)
    for likeness, sentence in sorted(zip(vectors[1:] @ vectors[0], others, strict=True))[::-1]:
        print(f"{likeness:6.2f}  {sentence}")


if __name__ == "__main__":
    main()
