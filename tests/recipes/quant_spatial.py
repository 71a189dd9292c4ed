"""Recipes for quantized depthwise convolution and the LSTM."""

from contextlib import nullcontext

from tests.quant.spatial import check_depthwise, check_lstm
from tests.support import lesser_device

LAYER = (3, 11, 9, 26), (1, 3, 3, 26), {"pads": ((1, 1), (1, 1))}


def lstm_cell(rng, results=None):
    with lesser_device(max_bindings=4) if results else nullcontext():
        check_lstm(rng, (3, 2, 5), 7, "int8")


RECIPES = {
    "quant/depthwise.comp": lambda rng: check_depthwise(rng, LAYER, "int8"),
    "quant/lstm_cell.comp": lstm_cell,
}
