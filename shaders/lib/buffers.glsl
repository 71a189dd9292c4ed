// Declares a tensor's buffer, with functions that move four elements at a time. Indices count
// elements. T is a type from types.glsl, written out: token pasting does not expand a macro.
//
// GR_INPUT(binding, x, T) gives          GR_OUTPUT(binding, y, T) gives
//   x_quad(first)                          y_quad(first, values)
//   x_gather(indices)                      y_scatter(indices, count, values)
//   x_run(first, step, count, aligned)     y_run(first, count, aligned, values)
//
// A quad is four adjacent elements from a multiple of four. A run is up to four elements; if it is
// `aligned` it is a whole quad, and otherwise a load repeats its last element to fill the rest.
//
// The width and sign of an INT or INT64 buffer are the specialization constants 32 + 2 * binding and
// the next, which the host sets from the dtype. Loads extend and stores truncate, so either type
// reads and writes every integer dtype.
#ifndef GR_BUFFERS
#define GR_BUFFERS
#extension GL_EXT_control_flow_attributes : require
#include "types.glsl"

// A shader that may work in place defines this as nothing.
#ifndef GR_RESTRICT
#define GR_RESTRICT restrict
#endif

// The type travels on as a prefix, since a variant defines its bare name as 1.
#define GR_INPUT(slot, name, T) T##_INPUT(slot, name, T##_) GR_RUN_INPUT(name, T##_VALUES)
#define GR_OUTPUT(slot, name, T) T##_OUTPUT(slot, name, T##_) GR_RUN_OUTPUT(name, T##_VALUES)

#define FP32_INPUT GR_FLOAT_INPUT
#define FP16_INPUT GR_FLOAT_INPUT
#define INT_INPUT GR_INTEGER_INPUT
#define INT64_INPUT GR_INTEGER_INPUT
#define FP32_OUTPUT GR_FLOAT_OUTPUT
#define FP16_OUTPUT GR_FLOAT_OUTPUT
#define INT_OUTPUT GR_INTEGER_OUTPUT
#define INT64_OUTPUT GR_INTEGER_OUTPUT

// Where elements of up to 32 bits lie.
uvec4 gr_word(uvec4 indices, uint bits) { return indices / (32u / bits); }
uvec4 gr_shift(uvec4 indices, uint bits) { return indices % (32u / bits) * bits; }
uint gr_mask(uint bits) { return 0xffffffffu >> (32u - bits); }

// An element of [batch, row, column]. The view is an offset, a batch stride and a row stride.
uint gr_view_index(ivec3 view, uvec3 at) { return uint(view.x + view.y * int(at.x) + view.z * int(at.y)) + at.z; }

#define GR_AT_EACH(array, at) uvec4(array[at.x], array[at.y], array[at.z], array[at.w])

#define GR_RUN_INPUT(name, VALUES)                                                                \
    VALUES name##_run(uint first, uint step, uint count, bool aligned) {                          \
        if (aligned) return name##_quad(first);                                                   \
        return name##_gather(first + step * min(GR_LANES, count - 1));                            \
    }

#define GR_RUN_OUTPUT(name, VALUES)                                                               \
    void name##_run(uint first, uint count, bool aligned, VALUES values) {                        \
        if (aligned) name##_quad(first, values);                                                  \
        else name##_scatter(first + GR_LANES, count, values);                                     \
    }

#define GR_WORD_INPUT(slot, name)                                                                 \
    layout(binding = slot) GR_RESTRICT readonly buffer name##_Words { uint name##_words[]; };     \
    uvec4 name##_bits(uvec4 indices, uint bits) {                                                 \
        uvec4 at = gr_word(indices, bits);                                                        \
        return GR_AT_EACH(name##_words, at) >> gr_shift(indices, bits) & gr_mask(bits);           \
    }

// Another invocation may own the rest of a word, so a lone narrow element is stored atomically.
// Only bits that end as 0 are cleared, so the two steps commute, and neither can pass a load of the
// old element. Clearing the whole element gave zeros on NVIDIA's driver.
#define GR_WORD_OUTPUT(slot, name)                                                                \
    layout(binding = slot) buffer name##_Words { uint name##_words[]; };                          \
    void name##_bits(uvec4 indices, uint count, uint bits, uvec4 values) {                        \
        uvec4 at = gr_word(indices, bits), shift = gr_shift(indices, bits);                       \
        [[unroll]] for (uint lane = 0; lane < 4; lane++) {                                        \
            if (lane < count && bits == 32u) {                                                    \
                name##_words[at[lane]] = values[lane];                                            \
            } else if (lane < count) {                                                            \
                atomicAnd(name##_words[at[lane]], ~((gr_mask(bits) ^ values[lane]) << shift[lane])); \
                atomicOr(name##_words[at[lane]], values[lane] << shift[lane]);                    \
            }                                                                                     \
        }                                                                                         \
    }

#define GR_FLOAT_INPUT(slot, name, T_)                                                            \
    GR_WORD_INPUT(slot, name)                                                                     \
    layout(binding = slot) GR_RESTRICT readonly buffer name##_Quads { T_##QUAD name##_quads[]; }; \
    vec4 name##_quad(uint first) { return T_##decode(name##_quads[first / 4]); }                  \
    vec4 name##_gather(uvec4 indices) { return T_##from_bits(name##_bits(indices, T_##BITS)); }

#define GR_FLOAT_OUTPUT(slot, name, T_)                                                           \
    GR_WORD_OUTPUT(slot, name)                                                                    \
    layout(binding = slot) writeonly buffer name##_Quads { T_##QUAD name##_quads[]; };            \
    void name##_quad(uint first, vec4 values) { name##_quads[first / 4] = T_##encode(values); }   \
    void name##_scatter(uvec4 indices, uint count, vec4 values) {                                 \
        name##_bits(indices, count, T_##BITS, T_##to_bits(values));                               \
    }

#define GR_INTEGER_BUFFER(slot, name, ACCESS)                                                     \
    layout(constant_id = 32 + 2 * (slot)) const uint name##_BITS = 32;                            \
    layout(constant_id = 33 + 2 * (slot)) const bool name##_SIGNED = false;                       \
    layout(binding = slot) ACCESS buffer name##_Pairs { uvec2 name##_pairs[]; };                  \
    layout(binding = slot) ACCESS buffer name##_Quads { uvec4 name##_quads[]; };

#define GR_INTEGER_INPUT(slot, name, T_)                                                              \
    GR_WORD_INPUT(slot, name)                                                                         \
    GR_INTEGER_BUFFER(slot, name, GR_RESTRICT readonly)                                               \
    T_##VALUES name##_extended(uvec4 v) {                                                             \
        return T_##from_longs(gr_widen(gr_extend(v, name##_BITS, name##_SIGNED), name##_SIGNED));     \
    }                                                                                                 \
    T_##VALUES name##_from_pairs(uvec4 a, uvec4 b) {                                                  \
        return T_##from_longs(Longs(uvec4(a.xz, b.xz), uvec4(a.yw, b.yw)));                           \
    }                                                                                                 \
    T_##VALUES name##_quad(uint first) {                                                              \
        if (name##_BITS == 8) return name##_extended(uvec4(name##_words[first / 4]) >> 8 * GR_LANES); \
        if (name##_BITS == 16) return name##_extended(gr_split_words(name##_pairs[first / 4]));       \
        if (name##_BITS == 32) return name##_extended(name##_quads[first / 4]);                       \
        return name##_from_pairs(name##_quads[first / 2], name##_quads[first / 2 + 1]);               \
    }                                                                                                 \
    T_##VALUES name##_gather(uvec4 at) {                                                              \
        if (name##_BITS < 64) return name##_extended(name##_bits(at, name##_BITS));                   \
        return name##_from_pairs(uvec4(name##_pairs[at.x], name##_pairs[at.y]),                       \
                                 uvec4(name##_pairs[at.z], name##_pairs[at.w]));                      \
    }

#define GR_INTEGER_OUTPUT(slot, name, T_)                                                         \
    GR_WORD_OUTPUT(slot, name)                                                                    \
    GR_INTEGER_BUFFER(slot, name, writeonly)                                                      \
    void name##_quad(uint first, T_##VALUES values) {                                             \
        Longs v = T_##to_longs(values, name##_SIGNED);                                            \
        if (name##_BITS == 8) {                                                                   \
            uvec4 bytes = (v.low & 0xffu) << 8 * GR_LANES;                                        \
            name##_words[first / 4] = bytes.x | bytes.y | bytes.z | bytes.w;                      \
        } else if (name##_BITS == 16) {                                                           \
            name##_pairs[first / 4] = gr_join_words(v.low & 0xffffu);                             \
        } else if (name##_BITS == 32) {                                                           \
            name##_quads[first / 4] = v.low;                                                      \
        } else {                                                                                  \
            name##_quads[first / 2] = uvec4(v.low.xy, v.high.xy).xzyw;                            \
            name##_quads[first / 2 + 1] = uvec4(v.low.zw, v.high.zw).xzyw;                        \
        }                                                                                         \
    }                                                                                             \
    void name##_scatter(uvec4 at, uint count, T_##VALUES values) {                                \
        Longs v = T_##to_longs(values, name##_SIGNED);                                            \
        if (name##_BITS < 64) {                                                                   \
            name##_bits(at, count, name##_BITS, v.low & gr_mask(name##_BITS));                    \
            return;                                                                               \
        }                                                                                         \
        [[unroll]] for (uint lane = 0; lane < 4; lane++) {                                        \
            if (lane < count) name##_pairs[at[lane]] = uvec2(v.low[lane], v.high[lane]);          \
        }                                                                                         \
    }

#endif
