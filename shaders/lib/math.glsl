// Arithmetic on floats that follows NumPy where GLSL leaves the result undefined or loose.
// The other files of `math/` have the rest: trigonometry, activations, remainders and so on.
//
// Their error bounds, which the manual lists, rest only on what Vulkan guarantees: sums and
// products are rounded correctly, a quotient is within 2.5 ULP and `inversesqrt` within 2, `fma` may
// round once or twice, and denormals may count as zero. Rare arguments take a slow branch, and a
// lane's result never depends on its neighbours.
#include "math/floats.glsl"
#include "math/exponential.glsl"
#include "math/power.glsl"
