"""Runs one node, for tests that have their own reference."""

import gpurt
from tests.onnx.support import one_node


def outputs_of(op_type, inputs, **options):
    made, feeds = one_node(op_type, inputs, **options)
    return gpurt.InferenceSession(made).run(None, feeds)
