#version 450
// One Stockham pass of a forward Fourier transform along the middle axis of [outer, n, inner].
//
// A line has its `points` lying `groups` apart. A workgroup reads some lines into shared memory,
// transforms each in place in stages of small radices, and writes it out in natural order with its
// points `done` apart, `done` being the product of the earlier passes' lengths. A transform that
// fits has one pass. An inverse is the same with both ends conjugated.
#include "lib/grid.glsl"
#include "lib/buffers.glsl"
#include "lib/fourier.glsl"
{% set result = to[3:] %}

// How a point's two parts lie in memory. A REAL one has the first alone.
const uint PAIRED = 0, APART = 1, REAL = 2;
// What a buffer holds, if not simply the points: the first half of a real signal's spectrum, of
// which the rest is MIRRORED, or whose signal is FOLDED into half as many complex points.
const uint POINTS = 0, MIRRORED = 1, FOLDED = 2;

layout(constant_id = 2) const uint TILE = 2048;
layout(constant_id = 3) const uint X_PARTS = PAIRED;
layout(constant_id = 4) const uint Y_PARTS = PAIRED;
layout(constant_id = 5) const uint X_HOLDS = POINTS;
layout(constant_id = 6) const uint Y_HOLDS = POINTS;
layout(constant_id = 7) const bool FOLLOWS_A_PASS = false;
// Bluestein's factors multiply what is read, and their conjugates what is written.
layout(constant_id = 8) const bool X_FACTORS = false;
layout(constant_id = 9) const bool Y_FACTORS = false;

GR_OUTPUT(0, y, ${result})
GR_INPUT(1, x, ${precision})
{% set pair = {"FP32": "vec2", "FP16": "uint"} %}
layout(binding = 0) writeonly buffer YPairs { ${pair[result]} y_pairs[]; };
layout(binding = 1) restrict readonly buffer XPairs { ${pair[precision]} x_pairs[]; };
// Laid out by `_ops/fourier_scheme.py`.
layout(binding = 2) restrict readonly buffer Table { vec2 table[]; };
layout(binding = 2) restrict readonly buffer Places { uint places[]; };

layout(push_constant) uniform Params {
    ivec4 x_strides, y_strides;  // Outer, along the transform, inner, and between the parts.
    vec2 y_scale;
    float x_sign, unit;  // `unit` is `gr_root`'s.
    uint n, x_offset, x_count, y_count;  // Points past a count read as zero, or are dropped.
    uint lines, inner, points, groups, done;
    uint radices;                         // Four bits each, the first stage's lowest.
    uint line_bits;                       // A workgroup takes 2 ^ line_bits lines.
    uint x_by_lines, y_by_lines;          // Whether lines lie nearer together than points.
    uint twiddles, x_factors, y_factors;  // Rows of the table.
} p;

shared vec2 tile[TILE];

// Strides that are powers of two would meet in one bank, so those tiles are shuffled within 16s.
uint slot(uint at) {
    uint mask = p.points % 16 == 0 ? 15 : 0;
    return at ^ ((at >> 3 ^ at >> max(findMSB(p.points) - 3, 5)) & mask);
}

// The tile is in the order of x, so that reading needs no transposition.
uint point_shift() { return p.x_by_lines * p.line_bits; }
uint slot(uint line, uint point) {
    return slot((p.x_by_lines == 1 ? line : line * p.points) + (point << point_shift()));
}

{% for radix in radices if radix is odd %}
{% set half = range(1, radix // 2 + 1) %}
void gr_dft(inout vec2 v[${radix}]) {
{% for j in half %}
    vec2 sum${j} = v[${j}] + v[${radix - j}], turned${j} = gr_times_minus_i(v[${j}] - v[${radix - j}]);
{% endfor %}
{% for k in half %}
    // The compiler works out these sines and cosines, in double precision.
    vec2 even${k} = v[0]{% for j in half %} + cos(radians(360.0 * ${j * k} / ${radix})) * sum${j}{% endfor %};
    vec2 odd${k} = {% for j in half %} + sin(radians(360.0 * ${j * k} / ${radix})) * turned${j}{% endfor %};
    v[${k}] = even${k} + odd${k};
    v[${radix - k}] = even${k} - odd${k};
{% endfor %}
    v[0] += {% for j in half %} + sum${j}{% endfor %};
}
{% endfor %}

// Decimation in frequency: a butterfly writes the slots that it read, `span` points apart.
{% for radix in radices %}
void stage${radix}(uint span, uint twiddles) {
    uint step = span << point_shift(), count = p.points / ${radix} << p.line_bits;
    for (uint butterfly = gl_LocalInvocationID.x; butterfly < count; butterfly += THREADS) {
        uint within = butterfly % step, first = (butterfly - within) * ${radix} + within;
        uint row = twiddles + (within >> point_shift());
        vec2 v[${radix}];
        [[unroll]] for (uint i = 0; i < ${radix}; i++) v[i] = tile[slot(first + i * step)];
        gr_dft(v);
        if (span > 1) {
            [[unroll]] for (uint i = 1; i < ${radix}; i++) v[i] = gr_times(v[i], table[row + (i - 1) * span]);
        }
        [[unroll]] for (uint i = 0; i < ${radix}; i++) tile[slot(first + i * step)] = v[i];
    }
}
{% endfor %}

// Between a real signal's spectrum and that of the signal FOLDED, from points k and n / 2 - k.
vec2 untangle(vec2 a, vec2 opposite, uint k) {
    vec2 b = gr_conjugate(opposite);
    return a + b + gr_times(gr_times_minus_i(a - b), gr_root(k, p.n, p.unit));
}

// Which line an invocation reads or writes, and the first of its points. Neighbours take neighbours.
struct Share {
    uint line, point, outer, group, inner;
    bool exists;
};

Share share(uint by_lines) {
    uint id = gl_LocalInvocationID.x, team = THREADS >> p.line_bits;
    uint line = by_lines == 1 ? id & (1 << p.line_bits) - 1 : id / team;
    uint point = by_lines == 1 ? id >> p.line_bits : id % team;
    uint overall = (gr_workgroup() << p.line_bits) + line, at = min(overall, p.lines - 1);
    uint rest = at / p.inner;
    return Share(line, point, rest / p.groups, rest % p.groups, at % p.inner, overall < p.lines);
}

vec2 stored(Share s, uint k) {
    uint at = p.x_offset + s.outer * p.x_strides.x + s.inner * p.x_strides.z;
    at += min(k, p.x_count - 1) * p.x_strides.y;
    vec2 v = X_PARTS == PAIRED ? ${"unpackHalf2x16" if precision == "FP16"}(x_pairs[at / 2])
                               : x_gather(at + uvec4(0, X_PARTS == APART ? p.x_strides.w : 0, 0, 0)).xy;
    bool is_real = X_PARTS == REAL || X_HOLDS != POINTS && (k == 0 || 2 * k == p.n);
    return mix(vec2(0), v * vec2(1, p.x_sign), bvec2(k < p.x_count, k < p.x_count && !is_real));
}

vec2 load(Share s, uint point) {
    uint k = s.group + point * p.groups;
    bool mirrored = X_HOLDS == MIRRORED && k < p.n && 2 * k > p.n;
    vec2 v = stored(s, mirrored ? p.n - k : k);
    if (mirrored) v = gr_conjugate(v);
    if (X_HOLDS == FOLDED) v = untangle(v, stored(s, p.points - k), k);
    if (X_FACTORS) v = gr_times(v, table[p.x_factors + min(k, p.n - 1)]);
    if (FOLLOWS_A_PASS) v = gr_times(v, gr_root(s.group % p.done * point, p.done * p.points, p.unit));
    return v;
}

vec2 transformed(Share s, uint point) {
    return tile[slot(s.line, places[2 * (p.twiddles + p.points) + point])];
}

void store(Share s, uint point, uint k) {
    vec2 v = transformed(s, point == p.points ? 0 : point);
    if (Y_HOLDS == FOLDED) v = 0.5 * untangle(v, transformed(s, point == 0 ? 0 : p.points - point), k);
    if (Y_FACTORS) v = gr_times(v, gr_conjugate(table[p.y_factors + k]));
    v *= p.y_scale;
    uint at = s.outer * p.y_strides.x + k * p.y_strides.y + s.inner * p.y_strides.z;
    if (Y_PARTS == PAIRED) y_pairs[at / 2] = ${"gr_pack_halves" if result == "FP16"}(v);
    else y_scatter(at + uvec4(0, p.y_strides.w, 0, 0), Y_PARTS == REAL ? 1 : 2, v.xyxy);
}

void main() {
    uint team = THREADS >> p.line_bits;
    Share s = share(p.x_by_lines);
    for (uint point = s.point; point < p.points; point += 4 * team) {
        vec2 v[4];  // Four loads are issued together, to keep the memory system busy.
        [[unroll]] for (uint i = 0; i < 4; i++) v[i] = load(s, min(point + i * team, p.points - 1));
        [[unroll]] for (uint i = 0; i < 4; i++) {
            if (point + i * team < p.points) tile[slot(s.line, point + i * team)] = v[i];
        }
    }
    barrier();

    uint span = p.points;
    for (uint radices = p.radices; radices != 0; radices >>= 4) {
        uint twiddles = p.twiddles + p.points - span;
        switch (radices & 15) {
{% for radix in radices %}
            case ${radix}: span /= ${radix}; stage${radix}(span, twiddles); break;
{% endfor %}
        }
        barrier();
    }

    s = share(p.y_by_lines);
    uint k = s.group % p.done + (s.group / p.done * p.points + s.point) * p.done;
    uint end = s.exists ? p.points + uint(Y_HOLDS == FOLDED) : 0;
    for (uint point = s.point; point < end && k < p.y_count; point += team, k += team * p.done) {
        store(s, point, k);
    }
}
