"""A compiled shader and the interface that it declares."""

from dataclasses import dataclass
from typing import Literal, get_args

from gpurt._core.choices import require_choice

BindingKind = Literal[
    "storage_buffer",
    "uniform_buffer",
    "storage_image",
    "sampled_image",
    "combined_image_sampler",
    "sampler",
    "storage_texel_buffer",
    "uniform_texel_buffer",
    "other",
]
Filter = Literal["nearest", "linear"]
AddressMode = Literal["clamp_to_border", "clamp_to_edge", "repeat", "mirrored_repeat"]


@dataclass(frozen=True)
class Member:
    """Of the push constants, or of a uniform block. A struct's members are named `outer.inner`."""

    name: str
    # NumPy's name of the scalar type. A GLSL bool is stored, and so reported, as uint32.
    scalar: str
    # The byte offset of each scalar in it: one for a float, three for a vec3, and so on.
    offsets: tuple[int, ...]


@dataclass(frozen=True)
class Binding:
    """One descriptor. Blocks that alias a binding are merged into one of these."""

    set: int
    binding: int
    name: str
    kind: BindingKind
    # Descriptors in the binding: 1 unless it is an array of them, 0 if that array is unsized.
    count: int
    reads: bool
    writes: bool
    # NumPy's name of the one scalar type in the block or image; None if it mixes several.
    scalar: str | None
    # Bytes that the block needs, not counting a trailing unsized array.
    min_bytes: int
    members: tuple[Member, ...] = ()  # Of a uniform block.
    # Of an image, as GLSL spells them: "2D" or "2DArray", and "rgba16f", or None if left open.
    dimension: str | None = None
    format: str | None = None

    @property
    def is_image(self) -> bool:
        return self.kind in ("storage_image", "sampled_image", "combined_image_sampler")

    @property
    def samples(self) -> bool:
        return self.kind in ("combined_image_sampler", "sampler")


@dataclass(frozen=True)
class Sampler:
    """How `texture()` reads an image, in Vulkan's terms. The border is zero."""

    filter: Filter = "nearest"
    address_mode: AddressMode = "clamp_to_border"

    def __post_init__(self) -> None:
        require_choice("Sampler", "filter", self.filter, get_args(Filter))
        require_choice("Sampler", "address_mode", self.address_mode, get_args(AddressMode))


@dataclass(frozen=True)
class SpecConstant:
    id: int
    # Empty where the source gives none, as for `local_size_x_id`.
    name: str
    scalar: str
    default: bool | int | float


@dataclass(frozen=True)
class Reflection:
    bindings: tuple[Binding, ...]  # Sorted by set, then binding.
    push_constants: tuple[Member, ...]
    push_bytes: int
    spec_constants: tuple[SpecConstant, ...]  # Sorted by id.
    workgroup_size: tuple[int, int, int]
    # The specialization constant, if any, that overrides each axis of the workgroup size.
    workgroup_ids: tuple[int | None, int | None, int | None]
    # Shared memory, without padding, with specialization constants at their defaults.
    shared_bytes: int

    @property
    def operands(self) -> tuple[Binding, ...]:
        """The bindings that a dispatch fills. A sampler that stands alone is its pipeline's."""
        return tuple(binding for binding in self.bindings if binding.kind != "sampler")


@dataclass(frozen=True)
class Shader:
    name: str
    spirv: bytes
    reflection: Reflection
    # The SPIR-V capabilities, by name, that a device needs to run it.
    requires: frozenset[str]
    vulkan_version: tuple[int, int]
    samplers: tuple[tuple[int, Sampler], ...] = ()  # By binding, where they are not the default.
