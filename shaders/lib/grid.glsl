// A one-dimensional grid of THREADS-wide workgroups.
#ifndef GR_GRID
#define GR_GRID
#extension GL_EXT_control_flow_attributes : require

layout(constant_id = 0) const uint THREADS = 64;
layout(local_size_x_id = 0, local_size_x = 64) in;

// Only 65,535 workgroups per axis are guaranteed, so the host folds long grids into y.
uint gr_workgroup() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }
uint gr_invocation() { return gr_workgroup() * THREADS + gl_LocalInvocationID.x; }

uint gr_ceil_div(uint a, uint b) { return (a + b - 1) / b; }

#endif
