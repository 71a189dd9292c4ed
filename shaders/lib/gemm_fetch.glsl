// Fetches a TILE_K-deep step of both operands into registers, spread over the workgroup, while the
// step before it is multiplied. Each is a grid of lines of vectors; an invocation takes the
// same place in every few lines. The host picks tiles whose vectors divide evenly among THREADS.

const uint A_ACROSS = TILE_K / WIDTH, A_LINES = TILE_M;
#ifdef B_ALONG_K
const uint B_ACROSS = TILE_K / WIDTH, B_LINES = TILE_N;
#else
const uint B_ACROSS = TILE_N / WIDTH, B_LINES = TILE_K;
#endif
const uint A_EACH = A_LINES * A_ACROSS / THREADS;
#ifdef FRAGMENTS  // The kernel fetches `b` itself.
const uint B_EACH = 0;
#else
const uint B_EACH = B_LINES * B_ACROSS / THREADS;
#endif

uint gr_a_line(uint i) { return gl_LocalInvocationID.x / A_ACROSS + i * (THREADS / A_ACROSS); }
uint gr_b_line(uint i) { return gl_LocalInvocationID.x / B_ACROSS + i * (THREADS / B_ACROSS); }
uint gr_a_place() { return gl_LocalInvocationID.x % A_ACROSS; }
uint gr_b_place() { return gl_LocalInvocationID.x % B_ACROSS; }

Place a_rows[A_EACH];
uvec2 b_columns[B_EACH + 1];  // No array may be empty.
VECTOR a_fetched[A_EACH];
B_VECTOR b_fetched[B_EACH + 1];

void gr_begin_fetching(Tile tile) {
    [[unroll]] for (uint i = 0; i < A_EACH; i++) a_rows[i] = gr_a_row(tile, gr_a_line(i));
    [[unroll]] for (uint i = 0; i < B_EACH; i++) {
#ifdef B_ALONG_K
        b_columns[i] = gr_b_column(tile, gr_b_line(i));
#else
        b_columns[i] = gr_b_column(tile, gr_b_place() * WIDTH);
#endif
    }
}

// Past the last step this gives zeros, which costs less than keeping the old values in a branch.
void gr_fetch(Tile tile, uint first_k) {
    uint k = first_k + gr_a_place() * WIDTH;
    Place step = gr_a_step(k);
    [[unroll]] for (uint i = 0; i < A_EACH; i++) {
        a_fetched[i] = gr_a_load(a_rows[i], step, k < tile.end_k);
    }
    [[unroll]] for (uint i = 0; i < B_EACH; i++) {
#ifndef B_ALONG_K
        k = first_k + gr_b_line(i);
#endif
        b_fetched[i] = gr_b_load(b_columns[i], k, k < tile.end_k);
    }
}
