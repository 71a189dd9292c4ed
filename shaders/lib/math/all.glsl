// Every function of floats.
#include "activations.glsl"
#include "generic.glsl"
#include "hyperbolic.glsl"
#include "remainder.glsl"
#include "spacing.glsl"
#include "trigonometric.glsl"
