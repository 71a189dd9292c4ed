import numpy as np
import pytest

import gpurt
from gpurt import Image, nn
from tests.support import FLOATS, normal


@pytest.mark.sampled(every=2)
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_mobile_network_converts_only_at_its_ends(device, dispatches, rng, dtype):
    shapes = (6, 3, 3, 3), (18, 6, 1, 1), (18, 1, 3, 3), (6, 18, 1, 1), (5, 6, 1, 1)
    weights = [gpurt.constant(rng.normal(size=shape) / 3, dtype) for shape in shapes]
    norms = [gpurt.constant(rng.uniform(0.5, 1, (4, shape[0])), dtype) for shape in shapes]

    def layer(at, x, **options):
        return nn.batch_norm(nn.conv2d(x, weights[at], **options), *norms[at])

    def network(x):
        x = nn.hardswish(layer(0, x, stride=2, padding=1))
        y = nn.relu6(layer(2, nn.relu6(layer(1, x)), padding=1, groups=18))
        y = x + layer(3, y * nn.hardsigmoid(nn.adaptive_avg_pool2d(y, 1)))
        return nn.log_softmax(layer(4, nn.dropout(nn.max_pool2d(y, 2), training=False)), 1)

    fast = gpurt.compile(lambda x: network(Image.from_tensor(x)).to_tensor())
    inputs = [gpurt.asarray(host) for host in normal(rng, (2, 2, 3, 9, 11), dtype)]
    results = [fast(x) for x in inputs]
    assert sum(dispatch.shader.name.startswith("image/convert") for dispatch in dispatches) == 2
    tolerance = 1e-4 if dtype == "float32" else 5e-2
    for x, got in zip(inputs, results, strict=True):
        for want in (network(x), network(Image.from_tensor(x))):
            np.testing.assert_allclose(got.numpy(), want.numpy(), tolerance, tolerance)
