// What the statements of `_ops/formula.py` call, to give the bits of ops that are dispatched singly.
#ifndef GR_FORMULA
#define GR_FORMULA
#include "math/all.glsl"

// Grids are one workgroup deep, so both are zero. No compiler knows that, or that they are equal.
#define GR_HIDDEN_ZERO (0u - gl_WorkGroupID.z)
#define GR_OTHER_HIDDEN_ZERO (1u - gl_NumWorkGroups.z)

// What a store and a load would make of a result. A compiler can neither contract nor regroup across
// these, nor drop a rounding to float16 that is undone at once.
vec4 FP32_as_stored(vec4 v) { return uintBitsToFloat(floatBitsToUint(v) | GR_HIDDEN_ZERO); }
vec4 FP16_as_stored(vec4 v) {
    return PACKS_HALF_TO_NEAREST ? FP16_decode(FP16_encode(v) | GR_HIDDEN_ZERO) : gr_nearest_half(v);
}

// For a second operand, lest a compiler see x - x and make it 0 where x is not finite.
vec4 FP32_as_unrelated(vec4 v) { return uintBitsToFloat(floatBitsToUint(v) | GR_OTHER_HIDDEN_ZERO); }

#endif
