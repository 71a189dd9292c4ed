// Takes a subgroup's cooperative `sums` through the epilogue to y. Which invocation holds which sum is
// unspecified, so they leave through `memory`, in strips of one row of fragments. The invocations of
// an owner's slices then take up to TURNS octets, of eight columns, of each strip.

const uint STRIP_OCTETS = EACH_N / 8, TAKERS = SLICES * LANES;
const uint TURNS = (FRAGMENT_M * STRIP_OCTETS + TAKERS - 1) / TAKERS;

uvec2 place_in_strip(uint turn) {
    uint taker = slice * LANES + gl_SubgroupInvocationID;
    return uvec2(turn * (TAKERS / STRIP_OCTETS) + taker / STRIP_OCTETS, taker % STRIP_OCTETS * 8);
}

uvec3 place_in_y(uvec3 corner, uint strip, uint turn) {
    return corner + uvec3(0, place_in_strip(turn) + uvec2(strip * FRAGMENT_M, 0));
}

#ifdef QUANTIZED
void fetch_addends(uvec3 corner) {}
void drop_addends() {}

void emit(uvec3 at, bool inside, uint from, uint turn) {
    if (inside) gr_finish(at, gr_widen(memory[from], true));
    if (inside && at.z + 4 < p.columns) gr_finish(at + uvec3(0, 0, 4), gr_widen(memory[from + 1], true));
}
#else
// Whether y and the addends come in whole, aligned octets; and whether all rows have the same bias.
layout(constant_id = 22) const bool Y_IN_OCTETS = false;
layout(constant_id = 23) const bool BIAS_PER_COLUMN = false;
const uint OCTETS = DOWN * TURNS, BIASES = BIAS_PER_COLUMN ? 1 : OCTETS;

#define GR_OCTET_INPUT(slot, name)                                                                    \
    layout(binding = slot) restrict readonly buffer name##_Octets { uvec4 name##_octets[]; };         \
    uvec4 name##_octet(uvec3 at) {                                                                    \
        uint first = gr_view_index(p.name##_view, at), count = p.columns - at.z, second = count > 4 ? 4 : 0; \
        if (Y_IN_OCTETS) return name##_octets[first / 8];                                             \
        return uvec4(FP16_encode(name##_run(first, 1, count, Y_ALIGNED)),                             \
                     FP16_encode(name##_run(first + second, 1, count - second, Y_ALIGNED)));          \
    }

#if defined(BIAS) || defined(BIAS_RESIDUAL)
#define HAS_BIAS
GR_OCTET_INPUT(ADDEND_SLOT, bias)
uvec4 biases[BIASES];
#endif
#ifdef BIAS_RESIDUAL
GR_OCTET_INPUT(ADDEND_SLOT + 1, residual)
uvec4 residuals[OCTETS];
#endif
layout(binding = 0) writeonly buffer Y_Octets { uvec4 y_octets[]; };

// The whole share's are under way at once. Fetched strip by strip, each would be waited for.
void fetch_addends(uvec3 corner) {
    uvec3 last = uvec3(corner.x, p.rows - 1, (p.columns - 1) & ~7u);
#ifdef HAS_BIAS
    [[unroll]] for (uint i = 0; i < BIASES; i++) {
        biases[i] = bias_octet(min(place_in_y(corner, i / TURNS, i % TURNS), last));
    }
#endif
#ifdef BIAS_RESIDUAL
    [[unroll]] for (uint i = 0; i < OCTETS; i++) {
        residuals[i] = residual_octet(min(place_in_y(corner, i / TURNS, i % TURNS), last));
    }
#endif
}

void drop_addends() {
#ifdef HAS_BIAS
    GR_DROP_FIRST(biases, BIASES, TURNS)
#endif
#ifdef BIAS_RESIDUAL
    GR_DROP_FIRST(residuals, OCTETS, TURNS)
#endif
}

mat2x4 decoded(uvec4 octet) { return mat2x4(FP16_decode(octet.xy), FP16_decode(octet.zw)); }

// Only the store depends on `inside`, so that the turns overlap.
void emit(uvec3 at, bool inside, uint from, uint turn) {
    mat2x4 total = mat2x4(uintBitsToFloat(memory[from]), uintBitsToFloat(memory[from + 1]));
    [[unroll]] for (uint part = 1; part < SLICES; part++) {
        from += OWNERS * STRIP_SIZE;
        total += mat2x4(uintBitsToFloat(memory[from]), uintBitsToFloat(memory[from + 1]));
    }
#ifdef HAS_BIAS
    total += decoded(biases[turn % BIASES]);
#endif
#ifdef BIAS_RESIDUAL
    total += decoded(residuals[turn]);
#endif
    total = mat2x4(gr_activate(total[0]), gr_activate(total[1]));
    uint first = gr_view_index(p.y_view, at), count = p.columns - at.z;
#ifndef PARTIAL
    if (Y_IN_OCTETS) {
        uvec4 octet = uvec4(FP16_encode(total[0]), FP16_encode(total[1]));
        if (inside) y_octets[first / 8] = octet;
        return;
    }
#endif
    if (inside) y_run(first, count, Y_ALIGNED, total[0]);
    if (inside && count > 4) y_run(first + 4, count - 4, Y_ALIGNED, total[1]);
}
#endif

void wait_for_slices() {
    if (SLICES > 1) barrier();
    else subgroupBarrier();
}

// A driver may decline to unroll the outer loop, so that must not index the sums.
void emit_sums(uvec3 corner) {
    [[unroll]] for (uint strip = 0; strip < DOWN; strip++) {
        if (strip > 0) wait_for_slices();
        [[unroll]] for (uint i = 0; i < DOWN; i++) {
            [[unroll]] for (uint j = 0; j < ACROSS; j++) {
                if (i != strip) continue;
                coopMatStore(sums[i * ACROSS + j], memory, gl_SubgroupID * STRIP_SIZE + j * (FRAGMENT_N / 4),
                             STRIP_PITCH, gl_CooperativeMatrixLayoutRowMajor);
            }
        }
        wait_for_slices();
        [[unroll]] for (uint turn = 0; turn < TURNS; turn++) {
            uvec2 place = place_in_strip(turn);
            uvec3 at = place_in_y(corner, strip, turn);
            bool has_turn = FRAGMENT_M * STRIP_OCTETS % TAKERS == 0 || place.x < FRAGMENT_M;
            uint from = owner * STRIP_SIZE + (has_turn ? place.x : 0) * STRIP_PITCH + place.y / 4;
            emit(at, has_turn && at.y < p.rows && at.z < p.columns, from, turn);
        }
        drop_addends();
    }
}
