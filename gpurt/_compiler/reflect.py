"""Works out a shader's interface from its SPIR-V."""

from collections.abc import Mapping
from dataclasses import replace

from gpurt._compiler.constants import Constants
from gpurt._compiler.fields import Field, Types, span
from gpurt._compiler.shader import Binding, BindingKind, Reflection, SpecConstant
from gpurt._compiler.spirv import Decoration, Module, Op, Storage, Variable, parsed
from gpurt._core.errors import CompileError

# Devices offer 128 to 4,096 bytes.
MAX_PUSH_BYTES = 65_536

_LOCAL_SIZE = 17
_LOCAL_SIZE_ID = 38
_WORKGROUP_SIZE_BUILT_IN = 25
_BUFFER_DIMENSION = 5
_READ_WRITE_IMAGE = 2
_DIMENSIONS = ("1D", "2D", "3D", "Cube", "2DRect", "Buffer")
_FORMATS = """
    rgba32f rgba16f r32f rgba8 rgba8_snorm rg32f rg16f r11f_g11f_b10f r16f rgba16 rgb10_a2 rg16 rg8
    r16 r8 rgba16_snorm rg16_snorm rg8_snorm r16_snorm r8_snorm rgba32i rgba16i rgba8i r32i rg32i
    rg16i rg8i r16i r8i rgba32ui rgba16ui rgba8ui r32ui rgb10_a2ui rg32ui rg16ui rg8ui r16ui r8ui
    r64ui r64i
"""  # In SPIR-V's order, from 1.
_LARGEST_LISTED_BLOCK = 65_536  # Few devices bind more, and each scalar of a member is listed.


def reflect(spirv: bytes, specialized: Mapping[int, int] | None = None) -> Reflection:
    """`specialized` holds the bits of specialization constants by id. They may size arrays."""
    try:
        return _Reflector(parsed(spirv), specialized or {}).reflection()
    except (ArithmeticError, LookupError, ValueError, TypeError, RecursionError) as error:
        if isinstance(error, CompileError):
            raise
        raise CompileError(f"the SPIR-V module is damaged ({error!r}).") from None


class _Reflector:
    def __init__(self, module: Module, specialized: Mapping[int, int]) -> None:
        self._module = module
        self._constants = Constants(module, specialized)
        self._types = Types(module, self._constants)

    def reflection(self) -> Reflection:
        push = [
            f for v in self._variables(Storage.PUSH_CONSTANT) for f in self._types.fields(v.type)
        ]
        push_bytes = span(push)
        if push_bytes > MAX_PUSH_BYTES:
            raise CompileError(
                f"the push constants take {push_bytes:,} bytes, but the limit is "
                f"{MAX_PUSH_BYTES:,} and many devices offer 128. Pass the data in a buffer."
            )
        (x, x_id), (y, y_id), (z, z_id) = self._workgroup()
        return Reflection(
            bindings=self._bindings(),
            push_constants=tuple(field.as_member() for field in push),
            push_bytes=push_bytes,
            spec_constants=self._spec_constants(),
            workgroup_size=(x, y, z),
            workgroup_ids=(x_id, y_id, z_id),
            shared_bytes=self._shared_bytes(),
        )

    def _variables(self, storage: Storage) -> list[Variable]:
        return [variable for variable in self._module.variables if variable.storage == storage]

    def _bindings(self) -> tuple[Binding, ...]:
        slots: dict[tuple[int, int], Binding] = {}
        for variable in self._module.variables:
            if Decoration.BINDING in self._module.decorations[variable.id]:
                new = self._binding(variable)
                old = slots.get((new.set, new.binding), new)
                slots[new.set, new.binding] = replace(
                    old,
                    reads=old.reads or new.reads,
                    writes=old.writes or new.writes,
                    scalar=old.scalar if old.scalar == new.scalar else None,
                    min_bytes=max(old.min_bytes, new.min_bytes),
                )
        return tuple(slots[slot] for slot in sorted(slots))

    def _binding(self, variable: Variable) -> Binding:
        module, type_id, count = self._module, variable.type, 1
        while module.type(type_id).op in (Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY):
            count *= self._types.length(type_id)
            type_id = module.type(type_id).operands[0]
        kind = self._kind(type_id, variable.storage)
        own = module.decorations[variable.id]
        members = self._types.members(type_id)
        # A qualifier may sit on the variable or on each member.
        accesses = [own | layout for _, _, layout in members] or [own]
        writable = kind in ("storage_buffer", "storage_image", "storage_texel_buffer")
        fields = list(self._types.fields(type_id))
        scalars = {field.scalar for field in fields}
        binding = Binding(
            set=own.get(Decoration.DESCRIPTOR_SET, 0),
            binding=own[Decoration.BINDING],
            name=module.names.get(variable.id) or module.names.get(type_id, ""),
            kind=kind,
            count=count,
            reads=any(Decoration.NON_READABLE not in access for access in accesses),
            writes=writable and any(Decoration.NON_WRITABLE not in access for access in accesses),
            scalar=scalars.pop() if len(scalars) == 1 else None,
            min_bytes=self._sized_bytes(type_id, fields),
        )
        if binding.is_image:
            return self._with_image_type(binding, type_id)
        if kind == "uniform_buffer" and span(fields) <= _LARGEST_LISTED_BLOCK:
            return replace(binding, members=tuple(field.as_member() for field in fields))
        return binding

    def _with_image_type(self, binding: Binding, type_id: int) -> Binding:
        op, operands = self._module.type(type_id)
        if op == Op.TYPE_SAMPLED_IMAGE:
            return self._with_image_type(binding, operands[0])
        lane, dimension, depth, layered, multisampled, _, texel_format, *_ = operands
        suffixes = (("MS", multisampled), ("Array", layered), ("Shadow", depth == 1))
        return replace(
            binding,
            scalar=self._module.scalar(lane),
            dimension=_DIMENSIONS[dimension] + "".join(name for name, has in suffixes if has),
            format=_FORMATS.split()[texel_format - 1] if texel_format else None,
        )

    def _sized_bytes(self, block: int, fields: list[Field]) -> int:
        for _, member, layout in self._types.members(block):
            if self._module.type(member).op == Op.TYPE_RUNTIME_ARRAY:
                return layout.get(Decoration.OFFSET, 0)
        return max((field.end for field in fields), default=0)

    def _kind(self, type_id: int, storage: int) -> BindingKind:
        match self._module.type(type_id):
            case Op.TYPE_STRUCT, _:
                # Before SPIR-V 1.3, storage buffers were uniforms with this decoration.
                legacy = Decoration.BUFFER_BLOCK in self._module.decorations[type_id]
                is_storage = legacy or storage == Storage.STORAGE_BUFFER
                return "storage_buffer" if is_storage else "uniform_buffer"
            case Op.TYPE_IMAGE, (_, dimension, _, _, _, usage, *_):
                is_storage = usage == _READ_WRITE_IMAGE
                if dimension == _BUFFER_DIMENSION:
                    return "storage_texel_buffer" if is_storage else "uniform_texel_buffer"
                return "storage_image" if is_storage else "sampled_image"
            case Op.TYPE_SAMPLED_IMAGE, (image,):
                kind = self._kind(image, storage)
                return kind if kind == "uniform_texel_buffer" else "combined_image_sampler"
            case Op.TYPE_SAMPLER, _:
                return "sampler"
        return "other"

    def _spec_constants(self) -> tuple[SpecConstant, ...]:
        module = self._module
        found: dict[int, SpecConstant] = {}
        for result, constant in module.constants.items():
            spec_id = module.decorations[result].get(Decoration.SPEC_ID)
            # `local_size_x_id` may share its id with a constant that has a name.
            if spec_id is not None and not (spec_id in found and found[spec_id].name):
                name, scalar = module.names.get(result, ""), module.scalar(constant.type) or ""
                found[spec_id] = SpecConstant(spec_id, name, scalar, self._constants.value(result))
        return tuple(found[spec_id] for spec_id in sorted(found))

    def _workgroup(self) -> list[tuple[int, int | None]]:
        """Each axis's size and specialization constant. The built-in overrides both modes."""
        module = self._module
        axes = module.execution_modes.get(_LOCAL_SIZE_ID)
        for result, constant in module.constants.items():
            if module.decorations[result].get(Decoration.BUILT_IN) == _WORKGROUP_SIZE_BUILT_IN:
                axes = constant.operands
        if axes is None:
            return [(size, None) for size in module.execution_modes[_LOCAL_SIZE]]
        return [
            (self._constants.size(axis), module.decorations[axis].get(Decoration.SPEC_ID))
            for axis in axes
        ]

    def _shared_bytes(self) -> int:
        separate, overlaid = 0, 0
        for variable in self._variables(Storage.WORKGROUP):
            size = sum(field.packed_bytes for field in self._types.fields(variable.type))
            if Decoration.BLOCK in self._module.decorations[variable.type]:
                overlaid = max(overlaid, size)  # Shared blocks alias each other.
            else:
                separate += size
        return separate + overlaid
