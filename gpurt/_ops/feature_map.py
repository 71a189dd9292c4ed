"""The host's side of `lib/feature_map.glsl`: kernels that take tensors and images alike."""

from typing import Any, NamedTuple

from gpurt._core.capabilities import Capabilities
from gpurt._core.spec import Shape, Spec, ceil_div, dense, image_spec
from gpurt._ops.plan import Operand, Plan, type_macro

CHANNELS_LAST = (0, 2, 3, 1)


class MapArguments(NamedTuple):
    constants: dict[str, Any]
    push: dict[str, Any]


def is_texture(caps: Capabilities, spec: Spec) -> bool:
    """Whether shaders see it as a storage image, and not as a buffer."""
    return spec.is_image and caps.binds_images


def storage_macro(caps: Capabilities, spec: Spec) -> str | None:
    return "IMAGE" if is_texture(caps, spec) else None


def map_arguments(caps: Capabilities, **maps: Spec) -> MapArguments:
    """For feature maps by their names in a shader, which their push constants share.

    Each is an image, a tensor (N, C, H, W), or aligned quads of channels: [N, C/4, H, W, 4].
    """
    arguments = MapArguments({}, {})
    for name, spec in maps.items():
        arguments.constants[f"{name}_BLOCKED"], view = _view(caps, spec)
        fields = ("channels", "offset", "image", "channel", "row", "column")
        arguments.push.update(zip((f"{name}.{field}" for field in fields), view, strict=True))
    return arguments


def _view(caps: Capabilities, spec: Spec) -> tuple[bool, Shape]:
    _, channels, height, width = spec.shape[:4]
    if is_texture(caps, spec):
        return True, (channels, 0, height, width, 1, 1)
    if spec.is_image:
        image, row, block, column, _ = spec.texels().strides
        return True, (channels, 0, image, block // 4, row, column)
    if spec.ndim == 5:
        image, block, row, column, _ = spec.strides
        return True, (4 * channels, spec.offset, image, block // 4, row, column)
    blocked = spec.permute(CHANNELS_LAST).has_vectors(4)
    return blocked, (channels, spec.offset, *spec.strides)


def convert_into(plan: Plan, out: Operand, x: Operand) -> None:
    """Copies a feature map from a buffer to an image, or from an image to a buffer."""
    image = out.spec if out.spec.is_image else x.spec
    direction = "TO_IMAGE" if out.spec.is_image else "FROM_IMAGE"
    constants, push = map_arguments(plan.caps, y=out.spec, x=x.spec)
    count = image.extent.width * image.extent.height
    plan.dispatch(
        "image/convert.comp",
        (direction if plan.caps.binds_images else None, type_macro(image.dtype)),
        (out, x),
        workgroups=ceil_div(count, plan.threads),
        constants=constants,
        push=push | {"count": count, "height": image.shape[2], "width": image.shape[3]},
    )


def as_image(plan: Plan, x: Operand) -> Operand:
    """`x`, or a temporary image of a tensor of up to four axes, with ones before its shape."""
    if x.spec.is_image:
        return x
    shape = (1,) * (4 - x.spec.ndim) + x.spec.shape
    out = plan.temporary(image_spec(shape, x.spec.dtype))
    if out.spec.size:
        convert_into(plan, out, x.broadcast(shape))
    return out


def as_tensor(plan: Plan, x: Operand) -> Operand:
    """`x`, or a temporary channels-last tensor of an image."""
    if not x.spec.is_image:
        return x
    out = plan.temporary(dense(x.spec.shape, x.spec.dtype, CHANNELS_LAST))
    if out.spec.size:
        convert_into(plan, out, x)
    return out
