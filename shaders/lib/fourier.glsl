// Complex numbers as vec2, roots of unity, and the forward transforms of 2, 4 and 8 points.
#ifndef GR_FOURIER
#define GR_FOURIER

vec2 gr_times(vec2 a, vec2 b) { return a.x * b + a.y * vec2(-b.y, b.x); }
vec2 gr_conjugate(vec2 a) { return vec2(a.x, -a.y); }
vec2 gr_times_minus_i(vec2 a) { return vec2(a.y, -a.x); }

// exp(-2 pi i k / n) for k <= n, within 1e-7, given `unit` = pi / 2n. Whole quarter turns are taken
// off in integers, which is exact. The built-in sin and cos may be wrong by 5e-4.
vec2 gr_root(uint k, uint n, float unit) {
    uint quarters = uint(float(k) * unit * (4 / radians(90.0)) + 0.5);
    float a = float(int(4 * k - quarters * n)) * unit, s = a * a;
    float sine = a + a * s * (-1.0 / 6 + s * (1.0 / 120 + s * (-1.0 / 5040 + s * (1.0 / 362880))));
    float tail = 1.0 / 24 + s * (-1.0 / 720 + s * (1.0 / 40320 - s * (1.0 / 3628800)));
    vec2 root = vec2(1 + s * (-0.5 + s * tail), -sine);
    root = (quarters & 1) == 0 ? root : gr_times_minus_i(root);
    return (quarters & 2) == 0 ? root : -root;
}

void gr_dft(inout vec2 v[2]) { v = vec2[](v[0] + v[1], v[0] - v[1]); }

void gr_dft(inout vec2 v[4]) {
    vec2 a = v[0] + v[2], b = v[0] - v[2], c = v[1] + v[3], d = gr_times_minus_i(v[1] - v[3]);
    v = vec2[](a + c, b + d, a - c, b - d);
}

void gr_dft(inout vec2 v[8]) {
    vec2 even[] = {v[0], v[2], v[4], v[6]}, odd[] = {v[1], v[3], v[5], v[7]};
    gr_dft(even);
    gr_dft(odd);
    odd[1] = (gr_times_minus_i(odd[1]) + odd[1]) * sqrt(0.5);
    odd[2] = gr_times_minus_i(odd[2]);
    odd[3] = (gr_times_minus_i(odd[3]) - odd[3]) * sqrt(0.5);
    v = vec2[](even[0] + odd[0], even[1] + odd[1], even[2] + odd[2], even[3] + odd[3],
               even[0] - odd[0], even[1] - odd[1], even[2] - odd[2], even[3] - odd[3]);
}

#endif
