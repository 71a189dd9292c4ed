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

// Whether one burst is the whole line, which then stays in registers from pass to pass.
layout(constant_id = 6) const bool RESIDENT = false;
// For group norm: the lines take turns among GROUPS, and each is CHANNELS runs with a scale each.
layout(constant_id = 7) const uint GROUPS = 1;
layout(constant_id = 8) const uint CHANNELS = 0;
layout(constant_id = 9) const bool RUNS_ARE_QUADS = false;
Walk walk;
vec4 burst[BURST];

void load_burst(uint first) {
    [[unroll]] for (uint i = 0; i < BURST; i++) burst[i] = gr_load(gr_step(walk, first, i));
}

bool reach_burst(uint first) {
    if (RESIDENT) return first == 0;
    if (!gr_has_step(walk, first)) return false;
    load_burst(first);
    return true;
}

// A pass over the line. Its statement sees STEP, whose elements are burst[i].
#define EACH_STEP                                              \
    for (uint first = 0; reach_burst(first); first += BURST)   \
        [[unroll]] for (uint i = 0; i < BURST; i++)
#define STEP gr_step(walk, RESIDENT ? 0 : first, i)

vec4 find_centre() {
#if defined(SOFTMAX) || defined(LOG_SOFTMAX)
    vec4 peak = FP32_LOWEST;
    EACH_STEP peak = max(peak, gr_filled(STEP, burst[i], FP32_LOWEST));
    return team_max(peak);
#elif defined(LAYER_NORM)
    vec4 sum = vec4(0);
    EACH_STEP sum += gr_filled(STEP, burst[i], vec4(0));
    return gr_div(team_sum(sum), vec4(p.divisor));
#elif defined(RMS_NORM)
    return vec4(0);
#endif
}

vec4 term(vec4 centred) {
#if defined(SOFTMAX) || defined(LOG_SOFTMAX)
    return gr_rough_exp(centred);
#else
    return centred * centred;
#endif
}

// What a line's elements need of its total.
vec4 summary(vec4 total) {
#if defined(SOFTMAX)
    return gr_div(vec4(1), total);
#elif defined(LOG_SOFTMAX)
    return gr_log1p(total);  // It comes less 1.
#else
    return gr_div(vec4(1), gr_sqrt(total / p.divisor + p.epsilon));
#endif
}

uvec4 channels(Step step) {
    uvec4 lanes = ALIGNED && RUNS_ARE_QUADS ? uvec4(0) : min(GR_LANES, max(step.count, 1) - 1);
    return walk.line % GROUPS * CHANNELS + (step.position + lanes) / (p.size / max(CHANNELS, 1));
}

#define AFFINE(name)                                                           \
    (CHANNELS == 0 ? name##_run(step.position, 1, max(step.count, 1), ALIGNED) \
                   : name##_gather(channels(step)))

// A short burst is bound by latency, so its scales and shifts are loaded with it.
const bool EARLY_AFFINE = RESIDENT && BURST <= 4;
vec4 scales[BURST], shifts[BURST];

void load_affine(Step step, uint i) {
#if defined(SCALE) || defined(SCALE_SHIFT)
    scales[i] = AFFINE(scale);
#endif
#ifdef SCALE_SHIFT
    shifts[i] = AFFINE(shift);
#endif
}

vec4 finish(uint i, vec4 centred, vec4 summary) {
#if defined(SOFTMAX)
    vec4 y = term(centred) * summary;
#elif defined(LOG_SOFTMAX)
    precise vec4 y = centred - summary;
#else
    vec4 y = centred * summary;
#endif
#if defined(SCALE) || defined(SCALE_SHIFT)
    y *= scales[i];
#endif
#ifdef SCALE_SHIFT
    y += shifts[i];
#endif
    return y;
}

vec4 centred(vec4 x, vec4 centre) {
    precise vec4 difference = x - centre;  // Not to be spread over later products.
    return difference;
}

void main() {
    walk = gr_begin_walk();
    if (RESIDENT) load_burst(0);
    if (EARLY_AFFINE) EACH_STEP load_affine(STEP, i);
    vec4 centre = find_centre(), total = vec4(0);
#ifdef LOG_SOFTMAX
    // One maximum's term is left out: beside its 1, small terms would be rounded away.
    vec4 maxima = vec4(0);
    EACH_STEP {
        vec4 x = gr_filled(STEP, centred(burst[i], centre), FP32_LOWEST);
        maxima += vec4(gr_is_zero(x));
        total += mix(term(x), vec4(0), gr_is_zero(x));
    }
    precise vec4 ties = team_sum(maxima) - 1;
    precise vec4 others = team_sum(total) + ties;
    vec4 of_line = summary(others);
#else
    EACH_STEP total += gr_filled(STEP, term(centred(burst[i], centre)), vec4(0));
    vec4 of_line = summary(team_sum(total));
#endif
    EACH_STEP {
        Step step = STEP;
        if (!EARLY_AFFINE) load_affine(step, i);
        vec4 y = finish(i, centred(burst[i], centre), of_line);
        if (step.count > 0) y_run(step.index, step.count, step.aligned || (SKEWED && step.count == 4), y);
    }
}
