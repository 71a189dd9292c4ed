"""What lies between convolutions: padding, and the order of the channels in memory."""

from operator import add

from gpurt._core.spec import dense
from gpurt._graph.nodes import Node, Use
from gpurt._graph.patterns.dataflow import Dataflow
from gpurt._graph.patterns.layouts import lay_out
from gpurt._graph.patterns.strides import is_convolution, only_rearranges
from gpurt._ops.convolution.layer import output_of
from gpurt._ops.joining import CONCAT
from gpurt._ops.padding import PAD, Margin
from gpurt._ops.views import plain


def absorb_padding(flow: Dataflow, conv: Node) -> None:
    """Zeros around the pixels become the window's own padding."""
    x, *rest = conv.inputs
    pad, options = flow.maker(x), dict(conv.attributes)
    if not pad or pad.op is not PAD or dict(pad.attributes)["mode"] != "constant":
        return
    made, (source,), window = pad.outputs[0].spec, pad.inputs, options["window"]
    if x.spec.dtype != made.dtype or not x.spec.fills(made.nbytes) or options["algorithm"]:
        return
    # The convolution may see the padded axes in another order, and with more of size 1.
    axis_of = {key: axis for axis, key in enumerate(zip(made.shape, made.strides, strict=True))}
    keys = zip(x.spec.shape, x.spec.strides, strict=True)
    axes = [axis_of.get(key) if key[0] > 1 else None for key in keys]
    margins = dict(enumerate(dict(pad.attributes)["margins"]))
    seen = [Margin() if axis is None else margins.pop(axis) for axis in axes]
    if any(axis is None and size > 1 for axis, size in zip(axes, x.spec.shape, strict=True)):
        return
    if any(margin.has_width for margin in (*seen[:2], *margins.values())):
        return
    if any(m.has_width and (min(m.before, m.after) < 0 or any(m.constants)) for m in seen):
        return
    before, after, _ = zip(*seen[2:], strict=True)
    options["window"] = window._replace(
        before=tuple(map(add, window.before, before)), after=tuple(map(add, window.after, after))
    )
    shape = tuple(1 if axis is None else source.spec.shape[axis] for axis in axes)
    strides = tuple(0 if axis is None else source.spec.strides[axis] for axis in axes)
    unpadded = Use(source.value, source.spec._replace(shape=shape, strides=strides))
    flow.update(conv._replace(inputs=(unpadded, *rest), attributes=tuple(options.items())))


def copy_channels_last(flow: Dataflow, copy: Node) -> None:
    """A copy that convolutions read, as a shuffle of channels is, writes the order they want."""
    (out,) = copy.outputs
    if not only_rearranges(copy):
        return
    for reader in flow.readers(out) or ():
        x = reader.inputs[0]
        if is_convolution(reader) and x.value is out.value and x.spec.strides[1] != 1:
            images, _, *size = x.spec.shape
            channels, rest = divmod(out.spec.size * x.spec.shape[1], x.spec.size)
            whole = dense((images, channels, *size), out.spec.dtype)
            wanted = None if rest else output_of(whole, channels, tuple(size))
            if wanted and x.spec.dtype == out.spec.dtype:
                lay_out(flow, copy, whole, wanted)
            return


def join_in_order(flow: Dataflow, join: Node) -> None:
    """Once its parts have changed their order in memory, a join follows them."""
    made = join.outputs[0].spec
    wanted = CONCAT.infer(*(use.spec for use in join.inputs), **dict(join.attributes))
    if plain(wanted) != plain(made):
        lay_out(flow, join, made, wanted)
