"""Devices that are not here. Lowering needs only their capabilities."""

from gpurt._ops.plan import Operand, Plan
from tests.runtime.support import capabilities

ROOMY = {
    "vulkan_version": (1, 3),
    "features": frozenset(
        {
            "CooperativeMatrixKHR",
            "Float16",
            "GroupNonUniform",
            "VulkanMemoryModel",
            "VulkanMemoryModelDeviceScope",
        }
    ),
    "max_invocations": 1024,
    "max_workgroup_size": (1024, 1024, 64),
    "max_shared_bytes": 48 << 10,
}
DEVICES = {
    "the guaranteed minimum": capabilities(kind="integrated"),
    "large": capabilities(**ROOMY, compute_units=132, matrix_shapes=((16, 16, 16), (16, 8, 8))),
    "wide subgroups": capabilities(**ROOMY, subgroup_size=64, matrix_shapes=((16, 16, 16),)),
    "flat fragments": capabilities(**ROOMY, subgroup_size=16, matrix_shapes=((8, 16, 16),)),
}


def lowered(caps, op, *inputs, **attributes):
    specs = (op.infer(*inputs, **attributes), *inputs)
    plan = Plan(op.name, caps, len(specs))
    op.lower(plan, *map(Operand, range(len(specs)), specs), **attributes)
    return plan.dispatches
