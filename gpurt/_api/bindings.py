"""Checks a `Kernel`'s bindings, and what a call gives for them."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from gpurt._api.execute import Array, fills_storage, require_writable
from gpurt._api.image import Image
from gpurt._api.tensor import Tensor
from gpurt._api.uniforms import BLOCK_ALIGNMENT, place_of
from gpurt._compiler.shader import Binding, Shader
from gpurt._compiler.spirv import measured_bindings
from gpurt._core.errors import ArgumentError, ShapeError, UnsupportedError
from gpurt._core.spec import Spec, merge_axes, round_up
from gpurt._runtime.pool import whole_words
from gpurt._runtime.storage import Storage

# A block of mixed types, or of plain words, which is how portable shaders hold narrow types.
_ANY_DTYPE = (None, "uint32")
_FORMATS = {"float32": "rgba32f", "float16": "rgba16f", "int32": "rgba32i"}


def check_interface(shader: Shader) -> None:
    about = shader.reflection
    if not any(binding.kind == "storage_buffer" or binding.is_image for binding in about.bindings):
        raise ArgumentError(
            f"{shader.name}: declares no buffer or image, so it can have no result."
        )
    for binding in about.bindings:
        where = place_of(shader, binding)
        known = binding.kind in ("storage_buffer", "uniform_buffer", "sampler") or binding.is_image
        if not known or (binding.set, binding.count) != (0, 1):
            raise UnsupportedError(
                f"{where}: is a {binding.kind} (count {binding.count}) in set {binding.set}. A "
                "Kernel takes single buffers, uniform blocks, images and samplers, in set 0."
            )
        if binding.is_image and (
            binding.dimension != "2D"
            or binding.scalar not in _FORMATS
            or binding.format not in (None, *_FORMATS.values())
        ):
            raise UnsupportedError(
                f"{where}: is a {binding.dimension} image of {binding.format or binding.scalar}, "
                f"but a gpurt.Image is 2D, and one of {', '.join(_FORMATS.values())}."
            )
    if any(member.name == "grid" for member in about.push_constants):
        raise ArgumentError(f"{shader.name}: grid= is Kernel's own. Rename that push constant.")


def checked(shader: Shader, binding: Binding, x: object) -> Array:
    array = (_image if binding.is_image else _tensor)(shader, binding, x)
    if binding.writes:
        require_writable(f"{place_of(shader, binding)}, which is not declared readonly", array)
    return array


def _tensor(shader: Shader, binding: Binding, x: object) -> Tensor:
    where = place_of(shader, binding)
    if not isinstance(x, Tensor):
        way = "to_tensor" if isinstance(x, Image) else "asarray"
        raise ArgumentError(f"{where}: takes a tensor, but got a {type(x).__name__}. Use {way}.")
    held = "uint8" if x.dtype.kind == "b" else x.dtype.name
    if binding.scalar not in (*_ANY_DTYPE, held):
        raise ArgumentError(
            f"{where}: holds {binding.scalar}, but the tensor is {x.dtype}. Convert the tensor, or "
            "declare the buffer as uint words and unpack them."
        )
    if round_up(x.nbytes, 4) < binding.min_bytes:
        raise ShapeError(
            f"{where}: needs {binding.min_bytes} bytes, but shape {x.shape} has {x.nbytes}."
        )
    return x


def _image(shader: Shader, binding: Binding, x: object) -> Image:
    where = place_of(shader, binding)
    if not isinstance(x, Image):
        raise ArgumentError(
            f"{where}: takes an image, but got a {type(x).__name__}. Use gpurt.Image.from_tensor."
        )
    texels, lanes = _FORMATS[x.dtype.name], "float32" if x.dtype.kind == "f" else "int32"
    if binding.format not in (None, texels) or binding.scalar != lanes:
        raise ArgumentError(
            f"{where}: holds {binding.format or binding.scalar}, but the image is {x.dtype} "
            f"({texels}). Convert it with astype, or change the declaration."
        )
    if _interpolates(shader, binding):
        filterable = x.device.capabilities.filterable_dtypes
        if x.dtype.name not in filterable:
            raise UnsupportedError(
                f"{where}: its sampler is linear, but this device interpolates only "
                f"{' and '.join(filterable)}, not {x.dtype}. Convert the image, or use 'nearest'."
            )
    return x


def _interpolates(shader: Shader, image: Binding) -> bool:
    """A separate texture may meet any of the samplers that stand alone."""
    linear = {number for number, sampler in shader.samplers if sampler.filter == "linear"}
    if image.kind == "sampled_image":
        return any(b.kind == "sampler" and b.binding in linear for b in shader.reflection.bindings)
    return image.binding in linear


def check_together(shader: Shader, arrays: Sequence[Array]) -> None:
    pairs = zip(shader.reflection.operands, arrays, strict=True)
    bound = [(binding, x) for binding, x in pairs if isinstance(x, Tensor)]
    if any(isinstance(x, Image) and not x.size for x in arrays):
        raise UnsupportedError(f"{shader.name}: Vulkan cannot bind an empty image.")
    for binding, x in bound:
        if not x.size and binding.binding in measured_bindings(shader.spirv):
            raise UnsupportedError(
                f"{place_of(shader, binding)}: Vulkan cannot bind an empty tensor, so length() "
                "would not be 0. Pass the count as a push constant."
            )
    for (a, x), (b, y) in combinations([pair for pair in bound if pair[0].writes], 2):
        # Each would be copied back, and the one that the shader left alone would undo the other.
        if x._storage is y._storage and _order(x) != _order(y) and _overlap(x, y):
            raise ArgumentError(
                f"{shader.name}: bindings {a.binding} ({a.name}) and {b.binding} ({b.name}) may "
                "both be written, but their views overlap. Declare one readonly, or pass a copy."
            )


def _overlap(x: Tensor, y: Tensor) -> bool:
    memory = np.empty(x._storage.nbytes, np.uint8)  # Never touched.
    a, b = (
        np.ndarray(v.shape, v.dtype, memory, v._spec.offset * v.itemsize, v.strides) for v in (x, y)
    )
    return bool(x.size and y.size and np.shares_memory(a, b))


def _order(x: Tensor) -> Spec:
    """Equal for views of one storage that list the same elements in the same order."""
    return merge_axes([x._spec])[0]


def as_bound(bindings: Sequence[Binding], arrays: Sequence[Array]) -> list[Array]:
    """Copies views, which keeps the shader away from their neighbours, and inputs that it writes.

    Outputs that are equal views share one copy.
    """
    pairs = list(zip(bindings, arrays, strict=True))
    written = {x._storage for binding, x in pairs if binding.writes and _is_whole(x)}
    copies: dict[tuple[Storage, Spec, bool], Tensor] = {}

    def bound(binding: Binding, x: Array) -> Array:
        if _is_whole(x) and (binding.writes or x._storage not in written):
            return x
        if isinstance(x, Image):
            return x.copy()
        if (key := (x._storage, _order(x), binding.writes)) not in copies:
            copies[key] = x.copy()
        return copies[key].reshape(x.shape)

    return [bound(binding, x) for binding, x in pairs]


def _is_whole(x: Array) -> bool:
    return isinstance(x, Image) or (fills_storage(x) and x._spec.is_contiguous)


def bytes_to_bind(binding: Binding, x: Array) -> int:
    """An array of narrow elements must end with the tensor, or length() would count padding."""
    if binding.kind == "uniform_buffer":  # Its range is limited, and the shader reads no further.
        return min(whole_words(x.nbytes), round_up(binding.min_bytes, BLOCK_ALIGNMENT))
    return x.nbytes if x.size and binding.scalar not in _ANY_DTYPE else whole_words(x.nbytes)
