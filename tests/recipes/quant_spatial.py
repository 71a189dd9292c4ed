"""Recipes for quantized depthwise convolution and the LSTM."""

from tests.quant.spatial import check_depthwise, check_lstm

LAYER = (3, 11, 9, 26), (1, 3, 3, 26), {"pads": ((1, 1), (1, 1))}

RECIPES = {
    "quant/depthwise.comp": lambda rng: check_depthwise(rng, LAYER, "int8"),
    "quant/lstm_cell.comp": lambda rng: check_lstm(rng, (3, 2, 5), 7, "int8"),
}
