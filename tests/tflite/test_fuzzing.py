"""Whatever is done to a model, loading and running it gives a result or one of gpurt's errors."""

from hypothesis import given
from hypothesis import strategies as st

from tests.onnx.mutations import damaged_bytes, load_and_run
from tests.support import seeded
from tests.tflite import oracle
from tests.tflite.mutations import damaged_graph, operators

MODELS = [oracle.build(op) for op in operators()]


def test_the_models_run_before_they_are_damaged(vulkan_device):
    assert [load_and_run(made, {}) for made in MODELS] == [None] * len(MODELS)


@seeded(200)
@given(st.randoms(use_true_random=True))
def test_damaged_bytes(vulkan_device, random):
    load_and_run(damaged_bytes(random.choice(MODELS), random.choice), {})


@seeded(150)
@given(st.randoms(use_true_random=True))
def test_damaged_graphs(vulkan_device, random):
    load_and_run(damaged_graph(random.choice), {})
