"""The LSTM. Every sample of every run starts from the state of a new interpreter."""

from gpurt import quant
from gpurt._api.manipulation import swapaxes
from gpurt._api.tensor import Tensor
from gpurt._core.errors import ModelError
from gpurt._core.model_limits import STEPS
from gpurt._tflite.definition import Call, operator, require_rank, unmerged
from gpurt._tflite.graph import LSTM, LSTM_STATE, Node, Value

_INPUT_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES = slice(1, 5), slice(5, 9), slice(12, 16)
_EXTRAS = {"peepholes": slice(9, 12), "a projection": slice(16, 18), "layer norm": slice(20, None)}
_LARGEST_CELL = 32767


def _obstacle(node: Node) -> str:
    found = [name for name, inputs in _EXTRAS.items() if any(node.inputs[inputs])]
    if None in node.inputs[_INPUT_WEIGHTS]:
        found.append("no input gate")
    if node.options.diagonal_recurrent_tensors:
        found.append("diagonal recurrent weights")
    if (activation := node.options.fused_activation_function) != "TANH":
        found.append(f"the activation {activation}")
    if not all(x and x.is_variable for x in node.inputs[LSTM_STATE]):
        found.append("a state that is not variable")
    return " and ".join(found)


@operator(
    LSTM,
    types="|".join(
        f"{data}( int8){{8}} - - -( {bias}){{4}} - - {data} int16 -> {data}"
        for data, bias in (("int8", "int32"), ("int16", "int64"))
    ),
    constants=range(1, _BIASES.stop),
    obstacle=_obstacle,
)
def _lstm(call: Call, *inputs: Value) -> Tensor:
    x, (hidden, cell), options = inputs[0], inputs[LSTM_STATE], call.options
    require_rank(x, 3)
    if not options.cell_clip >= 0:
        raise ModelError(f"The cell clip must be at least 0, but is {options.cell_clip}.")
    stack = swapaxes(call[x], 1, 2) if options.time_major else call[x]
    STEPS.require(stack.shape[2])
    y = quant.lstm(
        stack.reshape(-1, *stack.shape[2:]),
        [call.constants.weights(w) for w in inputs[_INPUT_WEIGHTS]],
        [call.constants.weights(w) for w in inputs[_RECURRENT_WEIGHTS]],
        [call.constants.tensor(bias) for bias in inputs[_BIASES]],
        input_scale=x.scale,
        input_weight_scales=[w.scale for w in inputs[_INPUT_WEIGHTS]],
        recurrent_weight_scales=[w.scale for w in inputs[_RECURRENT_WEIGHTS]],
        output_scale=hidden.scale,
        cell_scale=cell.scale,
        input_zero_point=x.zero_point,
        output_zero_point=hidden.zero_point,
        cell_clip=int(min(options.cell_clip / cell.scale, _LARGEST_CELL))
        if options.cell_clip
        else None,
    )
    y = unmerged(y, stack.shape[1])
    return swapaxes(y, 1, 2) if options.time_major else y
