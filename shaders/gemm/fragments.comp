#version 450
// Rewrites a product's right operand as [batch, columns, k] of fragments, each a vector for every
// invocation of a subgroup. A GEMM then loads it straight into registers. Which elements an
// invocation holds is unspecified, so the device itself deals them out. Past the edges lie zeros.
#pragma use_vulkan_memory_model
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/matrices.glsl"

layout(binding = 0) restrict writeonly buffer Y { uvec4 y[]; };
layout(binding = 1) restrict readonly buffer B { uvec4 b[]; };

// `b` is [batch, line, vector]. Its lines are columns with TRANSPOSE, and otherwise steps along k.
layout(push_constant) uniform Params {
    ivec3 b_view;
    uint batches, lines, vectors;
} p;

#ifdef TRANSPOSE
const uint LINES = FRAGMENT_N, VECTORS = FRAGMENT_K / 8;
const int LAYOUT = gl_CooperativeMatrixLayoutColumnMajor;
#else
const uint LINES = FRAGMENT_K, VECTORS = FRAGMENT_N / 8;
const int LAYOUT = gl_CooperativeMatrixLayoutRowMajor;
#endif
const uint LANES = LINES * VECTORS;
shared uvec4 staged[THREADS];

void main() {
    uint number = gr_workgroup() * (THREADS / LANES) + gl_SubgroupID, lane = gl_SubgroupInvocationID;
    uint across = gr_ceil_div(p.vectors, VECTORS), down = gr_ceil_div(p.lines, LINES);
    uvec3 at = uvec3(number / across / down, number / across % down, number % across);
    uint line = at.y * LINES + lane / VECTORS, vector = at.z * VECTORS + lane % VECTORS;
    uint first = gr_view_index(p.b_view, uvec3(at.x, line, 0)) / 8;
    bool inside = at.x < p.batches && line < p.lines && vector < p.vectors;
    staged[gl_SubgroupID * LANES + lane] = inside ? b[first + vector] : uvec4(0);
    barrier();

    Right fragment;
    coopMatLoad(fragment, staged, gl_SubgroupID * LANES, VECTORS, LAYOUT);
    uvec4 held;
    [[unroll]] for (int i = 0; i < 4; i++) held[i] = packFloat2x16(f16vec2(fragment[2 * i], fragment[2 * i + 1]));
#ifndef TRANSPOSE
    number = (at.x * across + at.z) * down + at.y;
#endif
    if (at.x < p.batches) y[number * LANES + lane] = held;
}
