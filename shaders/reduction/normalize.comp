#version 450
// Centres each line, totals a term of it, and scales it by that total, all in float32:
//                 centre    term    result
//   SOFTMAX       maximum   exp     term / total
//   LOG_SOFTMAX   maximum   exp     centred - log(total)
//   LAYER_NORM    mean      square  centred / sqrt(total / size + epsilon) * scale + shift
//   RMS_NORM      zero      square  the same
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
GR_OUTPUT(0, y, ${precision})
GR_INPUT(1, x, ${precision})
#if defined(SCALE) || defined(SCALE_SHIFT)
GR_INPUT(2, scale, ${precision})
#endif
#ifdef SCALE_SHIFT
GR_INPUT(3, shift, ${precision})
#endif
#define VALUES vec4
#include "lib/axis.glsl"
GR_TEAM_REDUCTION(team_max, max)  // It may drop a NaN, which then reaches the total.
GR_TEAM_REDUCTION(team_sum, gr_add)

// The steps that an invocation keeps in registers. With 0, each pass reads the line again.
layout(constant_id = 5) const uint KEPT = 0;
vec4 kept[KEPT + 1];
Walk walk;

#define EACH_STEP(i) [[unroll]] for (uint i = 0; i < (KEPT > 0 ? KEPT : gr_step_count(walk)); i++)

vec4 element(uint i) { return KEPT > 0 ? kept[i] : gr_load(gr_step(walk, i)); }

vec4 find_centre() {
#if defined(SOFTMAX) || defined(LOG_SOFTMAX)
    vec4 peak = FP32_LOWEST;
    EACH_STEP(i) peak = max(peak, gr_filled(gr_step(walk, i), element(i), FP32_LOWEST));
    return team_max(peak);
#elif defined(LAYER_NORM)
    vec4 sum = vec4(0);
    EACH_STEP(i) sum += gr_filled(gr_step(walk, i), element(i), vec4(0));
    return gr_div(team_sum(sum), vec4(p.divisor));
#else
    return vec4(0);
#endif
}

vec4 term(vec4 centred) {
#if defined(SOFTMAX) || defined(LOG_SOFTMAX)
    return gr_exp(centred);
#else
    return centred * centred;
#endif
}

// What a line's elements need of its total.
vec4 summary(vec4 total) {
#if defined(SOFTMAX)
    return gr_div(vec4(1), total);
#elif defined(LOG_SOFTMAX)
    return gr_log(total);
#else
    return gr_div(vec4(1), gr_sqrt(total / p.divisor + p.epsilon));
#endif
}

vec4 finish(Step step, vec4 centred, vec4 summary) {
#if defined(SOFTMAX)
    vec4 y = term(centred) * summary;
#elif defined(LOG_SOFTMAX)
    precise vec4 y = centred - summary;
#else
    vec4 y = centred * summary;
#endif
#if defined(SCALE) || defined(SCALE_SHIFT)
    y *= scale_run(step.position, 1, max(step.count, 1), ALIGNED);
#endif
#ifdef SCALE_SHIFT
    y += shift_run(step.position, 1, max(step.count, 1), ALIGNED);
#endif
    return y;
}

vec4 centred(uint i, vec4 centre) {
    precise vec4 difference = element(i) - centre;  // Not to be spread over later products.
    return difference;
}

void main() {
    walk = gr_begin_walk();
    [[unroll]] for (uint i = 0; i < KEPT; i++) kept[i] = gr_load(gr_step(walk, i));
    vec4 centre = find_centre(), total = vec4(0);
    EACH_STEP(i) total += gr_filled(gr_step(walk, i), term(centred(i, centre)), vec4(0));
    vec4 of_line = summary(team_sum(total));
    EACH_STEP(i) {
        Step step = gr_step(walk, i);
        vec4 y = finish(step, centred(i, centre), of_line);
        if (step.count > 0) y_run(step.index, step.count, ALIGNED || (SKEWED && step.count == 4), y);
    }
}
