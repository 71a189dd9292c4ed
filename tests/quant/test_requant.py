import pickle

import numpy as np
import pytest

import gpurt
from gpurt import quant


@pytest.mark.parametrize(
    ("factor", "multiplier", "shift"),
    [
        (0.25, 2**30, -1),
        (0.3, 1288490189, -1),
        (0, 0, 0),
        (2.0**-32, 2**30, -31),
        (2.0**-33, 0, 0),
        (1 - 2.0**-33, 2**30, 1),
        (0.5 + 2.0**-32, 2**30 + 1, 0),
    ],
)
def test_a_factor_as_a_multiplier_and_a_shift(factor, multiplier, shift):
    requant = quant.Requant.from_scales(1.0, factor, 1.0)
    assert (requant.multiplier, requant.shift) == (multiplier, shift)


def test_scales_are_widened_before_they_are_multiplied():
    scales = np.float32([0.1, 0.7, 0.3])
    requant = quant.Requant.from_scales(scales[0], scales[1:2], scales[2])
    exact = float(scales[0]) * float(scales[1]) / float(scales[2])
    assert requant.multiplier.tolist() == [round(exact * 2**33)]


@pytest.mark.parametrize(
    ("rule", "want"), [("double32", [1, 2, 2, -1, -1, -2]), ("reduced64", [0, 1, 2, 0, -1, -1])]
)
def test_the_rules_differ_at_ties(device, rule, want):
    requant = quant.Requant.from_scales(1, 0.25, 1, rule=rule)
    x = gpurt.asarray([[1], [5], [6], [-2], [-5], [-6]], "int8")
    assert quant.fully_connected(x, [[1]], requant=requant).ravel().tolist() == want


def test_is_a_value_that_can_pick_a_capture(vulkan_device):
    requant = quant.Requant([2**30, 2**29], 1, -1, (-9, 9))
    assert pickle.loads(pickle.dumps(requant)) == requant == eval(repr(requant), vars(quant))
    weight = pickle.loads(pickle.dumps(quant.Int4(np.uint8([0x9F]), (2, 1))))
    layer = gpurt.compile(lambda x, requant: quant.fully_connected(x, weight, requant=requant))
    x = gpurt.asarray([[2]], "int8")
    assert layer(x, requant).tolist() == [[-3, -8]]
    assert layer(x, quant.Requant(2**30, 1)).tolist() == [[-2, -14]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: quant.Requant(-1, 0), "multiplier must be from 0 to 2147483647, but got -1"),
        (lambda: quant.Requant([1, 2**31], 0), "multiplier .* got 2147483648"),
        (lambda: quant.Requant(2**70, 0), "multiplier must be from 0"),
        (lambda: quant.Requant(0.5, 0), "multiplier must be an integer.*from_scales"),
        (lambda: quant.Requant([], 0), "multiplier must be an integer"),
        (lambda: quant.Requant(1, 31), "shift must be from -31 to 30, but got 31"),
        (lambda: quant.Requant(1, -32), "shift must be from -31 to 30, but got -32"),
        (lambda: quant.Requant(1, 15, rule="reduced64"), "shift must be from -31 to 14"),
        (lambda: quant.Requant([1, 2], [0, 0, 0]), "2 multipliers, but 3 shifts"),
        (lambda: quant.Requant(1, 0, 40000), "zero_point must be from"),
        (lambda: quant.Requant(1, 0, clamp=(5, 4)), "clamp must be"),
        (lambda: quant.Requant(1, 0, rule="single"), "rule must be one of"),
        (lambda: quant.Requant.from_scales(1, [1, np.nan], 1), "weight_scale must be finite"),
        (lambda: quant.Requant.from_scales(1, 1, 0), "output_scale must be finite and positive"),
        (lambda: quant.Requant.from_scales(1, 1, 1e-12), "shift must be from"),
        (lambda: quant.Int4(np.zeros(4, "uint8"), (3, 3)), r"\(3, 3\) packs into 5 .* length 4"),
        (lambda: quant.Requant.from_scales(1e300, 1e300, 1), r"below 2\*\*30, but is inf"),
        (lambda: quant.Requant.from_scales([1, 2], [1, 2, 3], 1), "input_scale must be one number"),
        (lambda: quant.Requant.from_scales(10**400, 1, 1), "input_scale must be one number"),
        (lambda: quant.Requant.from_scales(1, [[1, 2]], 1), "weight_scale must be a number, or"),
        (lambda: quant.Requant.from_scales(1, "2", 1), "weight_scale must be a number, or"),
        (lambda: quant.Requant.from_scales(1, 1, 1, rule="single"), "rule must be one of"),
        (lambda: quant.Int4([[1], [1, 2]], (2, 3)), "Int4: .*evenly nested"),
        (lambda: quant.Int4([256], (2,)), "Int4: .*256"),
        (lambda: quant.Int4([0.5], (2,)), "must be uint8, but is float64"),
        (lambda: quant.Int4([1], ()), "at least one axis"),
        (lambda: quant.Int4(np.zeros(5), (3, 3)), "must be uint8, but is float64"),
    ],
)
def test_errors(make, message):
    with pytest.raises(gpurt.Error, match=message):
        make()
