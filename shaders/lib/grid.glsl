// A one-dimensional grid of THREADS-wide workgroups.
#ifndef GR_GRID
#define GR_GRID
#extension GL_EXT_control_flow_attributes : require

layout(constant_id = 0) const uint THREADS = 64;
layout(local_size_x_id = 0, local_size_x = 64) in;

// A long dispatch runs in pieces, each a workgroup wider than the last, which is how it knows its
// place: many kernels have no push constant to spare, and vkCmdDispatchBase is not to be relied on.
layout(constant_id = 24) const bool IN_PIECES = false;
layout(constant_id = 25) const uint PIECE_SHIFT = 0;

// Only 65,535 workgroups per axis are guaranteed, so the host folds long grids into y.
uint gr_workgroup() {
    uint width = gl_NumWorkGroups.x;
    uint first = IN_PIECES ? width * (width - 1) / 2 + PIECE_SHIFT : gl_WorkGroupID.y * width;
    return first + gl_WorkGroupID.x;
}
uint gr_invocation() { return gr_workgroup() * THREADS + gl_LocalInvocationID.x; }

uint gr_ceil_div(uint a, uint b) { return (a + b - 1) / b; }

#endif
