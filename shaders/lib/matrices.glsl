// The cooperative matrices of a subgroup, of ELEMENT and of SUM, in the size that the host picks.
// The validation layers take these ids for positions in the list of constants, so they lie far past its end.
layout(constant_id = 200) const uint FRAGMENT_M = 16;
layout(constant_id = 201) const uint FRAGMENT_N = 16;
layout(constant_id = 202) const uint FRAGMENT_K = 16;

#ifndef ELEMENT
#define ELEMENT float16_t
#define SUM float
#endif
#define Left coopmat<ELEMENT, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define Right coopmat<ELEMENT, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define Sums coopmat<SUM, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>
