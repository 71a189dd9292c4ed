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
#ifndef GR_BUFFERS
#define GR_BUFFERS
#extension GL_EXT_control_flow_attributes : require
#include "types.glsl"

// A shader that may work in place defines this as nothing.
#ifndef GR_RESTRICT
#define GR_RESTRICT restrict
#endif

#define GR_WORD(index, BITS) ((index) / (32u / BITS))
#define GR_SHIFT(index, BITS) ((index) % (32u / BITS) * BITS)
#define GR_MASK(BITS) (0xffffffffu >> (32u - BITS))

const uvec4 GR_LANES = uvec4(0, 1, 2, 3);

#define GR_INPUT(slot, name, T)                                                                   \
    layout(binding = slot) GR_RESTRICT readonly buffer name##_Words { uint name##_words[]; };     \
    layout(binding = slot) GR_RESTRICT readonly buffer name##_Quads { T##_QUAD name##_quads[]; }; \
    T##_VALUES name##_quad(uint first) { return T##_decode(name##_quads[first / 4]); }            \
    T##_VALUES name##_gather(uvec4 indices) {                                                     \
        uvec4 at = GR_WORD(indices, T##_BITS);                                                    \
        uvec4 words = uvec4(name##_words[at.x], name##_words[at.y],                               \
                            name##_words[at.z], name##_words[at.w]);                              \
        return T##_from_bits(words >> GR_SHIFT(indices, T##_BITS) & GR_MASK(T##_BITS));           \
    }                                                                                             \
    T##_VALUES name##_run(uint first, uint step, uint count, bool aligned) {                      \
        if (aligned) return name##_quad(first);                                                   \
        return name##_gather(first + step * min(GR_LANES, count - 1));                            \
    }

// Another invocation may own the rest of a word, so a lone narrow element is stored atomically.
#define GR_OUTPUT(slot, name, T)                                                                  \
    layout(binding = slot) buffer name##_Words { uint name##_words[]; };                          \
    layout(binding = slot) writeonly buffer name##_Quads { T##_QUAD name##_quads[]; };            \
    void name##_quad(uint first, T##_VALUES values) {                                             \
        name##_quads[first / 4] = T##_encode(values);                                             \
    }                                                                                             \
    void name##_scatter(uvec4 indices, uint count, T##_VALUES values) {                           \
        uvec4 at = GR_WORD(indices, T##_BITS), shift = GR_SHIFT(indices, T##_BITS);               \
        uvec4 bits = T##_to_bits(values);                                                         \
        [[unroll]] for (uint lane = 0; lane < 4; lane++) {                                        \
            if (lane < count && T##_BITS == 32u) {                                                \
                name##_words[at[lane]] = bits[lane];                                              \
            } else if (lane < count) {                                                            \
                atomicAnd(name##_words[at[lane]], ~(GR_MASK(T##_BITS) << shift[lane]));           \
                atomicOr(name##_words[at[lane]], bits[lane] << shift[lane]);                      \
            }                                                                                     \
        }                                                                                         \
    }                                                                                             \
    void name##_run(uint first, uint count, bool aligned, T##_VALUES values) {                    \
        if (aligned) name##_quad(first, values);                                                  \
        else name##_scatter(first + GR_LANES, count, values);                                     \
    }

#endif
