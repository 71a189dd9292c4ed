"""A program that runs a model once, and saves its result and how long that took.

python -m tools.benchmark.first_result MODEL.onnx IMAGES.npy RESULT.npz
"""

import sys
import time

# Both stop at the result, and cover opening the device, reading the file and compiling.
CLOCKS = ("from `InferenceSession()`", "from `import gpurt`")


def main(model: str, images: str, destination: str) -> None:
    importing = time.perf_counter()
    import numpy as np

    from gpurt import InferenceSession

    feeds = {"images": np.load(images)}
    loading = time.perf_counter()
    (logits,) = InferenceSession(model).run(None, feeds)
    done = time.perf_counter()
    np.savez(destination, logits=logits, seconds=[done - loading, done - importing])


if __name__ == "__main__":
    main(*sys.argv[1:])
