"""activation(conv2d(x, weight) + addends), as an implicit GEMM or, if depthwise, directly."""

from collections.abc import Sequence

from gpurt._core.dtypes import require_float
from gpurt._core.errors import ShapeError
from gpurt._core.spec import Spec, ceil_div
from gpurt._ops.copying import packed, reshaped
from gpurt._ops.epilogue import Epilogue, with_adjacent_columns
from gpurt._ops.gemm import dispatch_gemm, in_vectors, reciprocals
from gpurt._ops.plan import Op, Operand, Plan, type_macro
from gpurt._ops.tile_choice import choose_tiling
from gpurt._ops.tiling import Algorithm, Problem, Tiling
from gpurt._ops.window import CHANNELS_LAST, MOST_TAPS, Window, channels_last, image_push


def _infer(
    x: Spec, weight: Spec, *_addends: Spec, window: Window, groups: int, **_options: object
) -> Spec:
    require_float("conv2d", x.dtype)
    channels, (filters, each) = x.shape[1], weight.shape[:2]
    if channels != each * groups:
        ways = [f"groups={channels // each}"] if each and channels % each == 0 < channels else []
        if channels % groups == 0:
            ways.append(f"a weight of shape {(filters, channels // groups, *window.size)}")
        raise ShapeError(
            f"conv2d: the input has {channels} channels (shape {x.shape}), but weight "
            f"{weight.shape} with groups={groups} expects {each * groups}. Pass "
            f"{', or '.join(ways) or 'groups that divide the channels'}."
        )
    if filters % groups:
        raise ShapeError(
            f"conv2d: groups={groups} must divide the {filters} filters of weight {weight.shape}."
        )
    return channels_last(x.shape[0], filters, window.output_size("conv2d", x), x.dtype)


def _lower(
    plan: Plan,
    out: Operand,
    x: Operand,
    weight: Operand,
    *addends: Operand,
    window: Window,
    groups: int,
    algorithm: Algorithm | Tiling | None,
    activation: str | None = None,
) -> None:
    depthwise = groups > 1 and weight.spec.shape[1] == 1
    if depthwise and algorithm is None and window.taps <= MOST_TAPS:
        _lower_depthwise(plan, out, x, weight, window, _epilogue(plan, out, addends, activation, 1))
    else:
        epilogue = _epilogue(plan, out, addends, activation, groups)
        _lower_as_gemm(plan, out, x, weight, window, epilogue, algorithm)


CONV2D = Op("conv2d", _infer, _lower)


def _epilogue(
    plan: Plan, out: Operand, addends: Sequence[Operand], activation: str | None, groups: int
) -> Epilogue:
    """Views the output and the addends as [group, pixel, filter]."""
    filters = out.spec.shape[1]
    shape = out.spec.size // filters, groups, filters // groups
    pixels = (x.broadcast(out.spec.shape).permute(CHANNELS_LAST) for x in (out, *addends))
    y, *rest = (with_adjacent_columns(plan, x, shape).permute((1, 0, 2)) for x in pixels)
    return Epilogue(y, rest, activation)


def _lower_as_gemm(
    plan: Plan,
    out: Operand,
    x: Operand,
    weight: Operand,
    window: Window,
    epilogue: Epilogue,
    algorithm: Algorithm | Tiling | None,
) -> None:
    groups, pixels, filters = epilogue.y.spec.shape
    (images, _, height, width), channels = x.spec.shape, weight.spec.shape[1]
    problem = Problem(groups, pixels, filters, channels, window.taps)
    tiling = choose_tiling(plan.op, plan.caps, problem, x.spec.dtype, algorithm)

    x = reshaped(plan, x.permute(CHANNELS_LAST), (images, height, width, groups, channels))
    x = in_vectors(plan, x, tiling.width)
    weight = in_vectors(plan, weight.permute(CHANNELS_LAST), tiling.width)
    weight = reshaped(plan, weight, (groups, filters, tiling.depth(problem)))

    rows = x.spec.reshape((images * height * width, groups, x.spec.shape[-1]))
    if window == Window((1, 1)) and rows:
        a = x.view(rows).permute((1, 0, 2))
        dispatch_gemm(plan, tiling, problem, "TRANSPOSE", a, weight, epilogue)
        return
    geometry = {
        "input_size": (width, height),
        "output_size": out.spec.shape[:1:-1],
        "pixel_strides": (x.spec.strides[2], x.spec.strides[1]),
        "channels": x.spec.shape[-1],
        "image_reciprocals": reciprocals(*out.spec.shape[:1:-1], x.spec.shape[-1]),
    }
    a = x.permute((3, 0))
    dispatch_gemm(
        plan,
        tiling,
        problem,
        "CONV",
        a,
        weight,
        epilogue,
        constants=window.constants,
        push=geometry,
    )


def _lower_depthwise(
    plan: Plan, out: Operand, x: Operand, weight: Operand, window: Window, epilogue: Epilogue
) -> None:
    _, pixels, filters = epilogue.y.spec.shape
    multiplier = filters // x.spec.shape[1]
    aligned = multiplier == 1 and x.spec.permute(CHANNELS_LAST).has_vectors(4)
    plan.dispatch(
        "window/depthwise.comp",
        (*epilogue.macros, type_macro(x.spec.dtype)),
        (out, x, packed(plan, weight.permute((2, 3, 0)), 4), *epilogue.addends),
        workgroups=ceil_div(pixels * ceil_div(filters, 4), plan.threads),
        constants={**window.constants, **epilogue.constants, "X_ALIGNED": aligned},
        push={**image_push(out, x), **epilogue.push, "multiplier": multiplier},
    )
