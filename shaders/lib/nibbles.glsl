// Packed int4: two's complement, with the earlier of two values in a byte's low half.
#ifndef GR_NIBBLES
#define GR_NIBBLES

// Eight values, each extended to a byte.
uvec2 gr_nibbles_to_bytes(uint nibbles) {
    uvec2 v = uvec2(nibbles & 0xffffu, nibbles >> 16);
    v = (v | v << 8) & 0x00ff00ffu;
    v = (v | v << 4) & 0x0f0f0f0fu;
    return v | (v & 0x08080808u) * 30u;
}

#endif
