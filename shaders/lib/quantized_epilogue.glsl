// The end of a quantized product, where y is [batch, row, column] and a column is a channel. The
// includer declares the push constants `p.columns`, `p.y_view`, `p.batch_quads` and `p.limits`.
#include "buffers.glsl"
#include "channels.glsl"

layout(constant_id = 10) const bool Y_ALIGNED = false;
GR_OUTPUT(0, y, INT64)

// Stores four columns from `at`, which must be inside y.
void gr_finish(uvec3 at, Longs sums) {
    Longs stored = gr_requantize(sums, at.x * p.batch_quads + at.z / 4, p.limits);
    y_run(gr_view_index(p.y_view, at), p.columns - at.z, Y_ALIGNED, stored);
}
