#version 450
// One round of non-maximum suppression. A workgroup takes the next TILE of a row's candidates, which
// come best first, and appends to the row's winners those that no winner overlaps too much.
#include "lib/grid.glsl"
#include "lib/types.glsl"
#include "lib/math/quotient.glsl"

// Winners and candidates are numbers of boxes, or NONE.
layout(binding = 0) restrict buffer Winners { uint winners[]; };
layout(binding = 1) restrict buffer Counts { uint counts[]; };
layout(binding = 2) restrict readonly buffer Candidates { uint candidates[]; };
layout(binding = 3) restrict readonly buffer Boxes { vec4 boxes[]; };  // The low corner, and the high.

layout(push_constant) uniform Params {
    uint rows;
    uint classes;  // Rows that share an image's boxes.
    uint image_boxes;
    uint row_candidates;
    uint quota;
    uint first;
    float threshold;
} p;

const uint TILE = 128, NONE = ~0u;  // The host makes THREADS the same.
shared vec4 tile[TILE];
shared uint entrants[TILE];
shared uvec4 rivals[TILE];  // A bit for each box of the tile.

// Puts a box from each invocation in the tile. For NONE, it is one that overlaps nothing.
vec4 stage(uint row, uint number) {
    vec4 box = number == NONE ? vec4(0) : boxes[row / p.classes * p.image_boxes + number];
    barrier();
    tile[gl_LocalInvocationID.x] = box;
    barrier();
    return box;
}

// A bit for each of four boxes of the tile whose intersection over union with `box` is too large.
uint overlaps(vec4 box, uint first) {
    mat4 other = transpose(mat4(tile[first], tile[first + 1], tile[first + 2], tile[first + 3]));
    vec4 height = max(min(other[2], box[2]) - max(other[0], box[0]), 0);
    vec4 width = max(min(other[3], box[3]) - max(other[1], box[1]), 0);
    precise vec4 both = height * width;
    if (all(equal(both, vec4(0)))) return 0;
    precise vec4 areas = (box[2] - box[0]) * (box[3] - box[1]) + (other[2] - other[0]) * (other[3] - other[1]);
    precise vec4 either = areas - both;
    uvec4 bits = uvec4(gr_less(vec4(p.threshold), gr_rounded_div(both, either))) << uvec4(0, 1, 2, 3);
    return bits.x | bits.y | bits.z | bits.w;
}

void main() {
    uint row = gr_workgroup(), id = gl_LocalInvocationID.x;
    if (row >= p.rows) return;
    uint count = p.first == 0 ? 0 : counts[row], first = row * p.row_candidates + p.first;
    if (p.first > 0 && (count == p.quota || candidates[first] == NONE)) return;

    uint number = p.first + id < p.row_candidates ? candidates[first + id] : NONE, beaten = 0;
    vec4 box = stage(row, number);
    uvec4 near = uvec4(0);
    for (uint i = 0; i < id; i += 4) near[i / 32] |= overlaps(box, i) << i % 32;
    for (uint done = 0; done < count; done += TILE) {
        stage(row, done + id < count ? winners[row * p.quota + done + id] : NONE);
        for (uint i = 0; i < min(count - done, TILE) && beaten == 0; i += 4) beaten = overlaps(box, i);
    }
    entrants[id] = beaten == 0 ? number : NONE;
    rivals[id] = near;
    barrier();

    // Whether a box wins depends on which of the better ones did, so this part is serial.
    if (id != 0) return;
    uvec4 won = uvec4(0);
    for (uint i = 0; i < TILE && count < p.quota; i++) {
        if (entrants[i] == NONE || (rivals[i] & won) != uvec4(0)) continue;
        won[i / 32] |= 1u << i % 32;
        winners[row * p.quota + count++] = entrants[i];
    }
    counts[row] = count;
}
