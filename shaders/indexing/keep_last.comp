#version 450
// Copies offsets, with SKIP in place of each one that occurs again later. A hash table holds, for
// each distinct offset, its latest position so far, plus 1. Where an offset settles in the table
// depends on timing, but which positions lose does not.
#include "lib/grid.glsl"
#include "lib/types.glsl"

// The first of the two passes, which copies and clears.
layout(constant_id = 2) const bool PREPARES = false;
layout(binding = 0) writeonly buffer Kept { uint kept[]; };
layout(binding = 1) readonly buffer Offsets { uint offsets[]; };
layout(binding = 2) buffer Table { uint table[]; };  // Two slots for each offset.
layout(push_constant) uniform Params { uint count; } p;

const uint SKIP = ~0u, VACANT = 0;

// Offsets are often multiples of a stride, which one multiplication would leave in clusters.
uint first_slot(uint offset) {
    const uint GOLDEN = 0x9e3779b1u;
    uint mixed = offset * GOLDEN, slot, fraction;
    umulExtended((mixed ^ mixed >> 15) * GOLDEN, 2 * p.count, slot, fraction);
    return slot;
}

void main() {
    uint position = gr_invocation();
    if (position >= p.count) return;
    uint offset = offsets[position], claim = position + 1;
    if (PREPARES) {
        kept[position] = offset;
        table[position] = table[p.count + position] = VACANT;
        return;
    }
    for (uint slot = first_slot(offset);; slot = (slot + 1) % (2 * p.count)) {
        uint holder = atomicCompSwap(table[slot], VACANT, claim);
        if (holder == VACANT) return;
        if (offsets[holder - 1] == offset) {
            kept[min(atomicMax(table[slot], claim), claim) - 1] = SKIP;
            return;
        }
    }
}
