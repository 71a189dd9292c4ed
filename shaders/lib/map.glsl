// The `main` of an elementwise shader over `views.glsl`. The includer defines
//   Inputs load(first, whole)        four elements of each input; unless `whole`, the last repeats
//   values evaluate(first, inputs)
//   store(first, count, values)

layout(constant_id = 3) const uint QUADS_EACH = 1;

void main() {
    uint quad = gr_workgroup() * THREADS * QUADS_EACH + gl_LocalInvocationID.x;
    if (quad + (QUADS_EACH - 1) * THREADS < p.count / 4) {
        // All loads are issued before the first branch or store, to keep the memory system busy.
        Inputs inputs[QUADS_EACH];
        [[unroll]] for (uint i = 0; i < QUADS_EACH; i++) {
            inputs[i] = load(4 * (quad + i * THREADS), true);
        }
        [[unroll]] for (uint i = 0; i < QUADS_EACH; i++) {
            uint first = 4 * (quad + i * THREADS);
            store(first, 4, evaluate(first, inputs[i]));
        }
        return;
    }
    for (uint i = 0; i < QUADS_EACH && quad < gr_ceil_div(p.count, 4); i++, quad += THREADS) {
        uint first = 4 * quad;
        store(first, min(p.count - first, 4), evaluate(first, load(first, false)));
    }
}
