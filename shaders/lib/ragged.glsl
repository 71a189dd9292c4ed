// GR_RAGGED_INPUT(binding, x) gives x_ragged(first, count): a VECTOR of WIDTH floats from any element
// on. It reads no word past the first `count` of them, or past the first, and fills up with zeros.

#ifdef FP32
#define GR_RAGGED_INPUT(slot, name)                                                             \
    GR_WORD_INPUT(slot, name)                                                                   \
    VECTOR name##_ragged(uint first, uint count) {                                              \
        uvec4 bits = name##_bits(first + min(GR_LANES, max(count, 1) - 1), 32);                 \
        return mix(vec4(0), uintBitsToFloat(bits), lessThan(GR_LANES, uvec4(count)));           \
    }
#else
#define GR_RAGGED_INPUT(slot, name)                                                             \
    GR_WORD_INPUT(slot, name)                                                                   \
    VECTOR name##_ragged(uint first, uint count) {                                              \
        uint last = (first + clamp(count, 1, WIDTH) - 1) / 2, next = name##_words[first / 2];   \
        VECTOR pairs;                                                                           \
        [[unroll]] for (uint i = 0; i < WIDTH / 2; i++) {                                       \
            uint word = next;                                                                   \
            next = name##_words[min(first / 2 + i + 1, last)];                                  \
            word = first % 2 == 0 ? word : word >> 16 | next << 16;                             \
            pairs[i] = word & (count > 2 * i + 1 ? ~0u : count > 2 * i ? 0xffffu : 0u);         \
        }                                                                                       \
        return pairs;                                                                           \
    }
#endif
