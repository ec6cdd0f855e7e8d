// Fills and copies of parts of buffers, in units of 1, 2, 4 and 8 bytes.

#define MOVES(bytes, type)                                                    \
    kernel void kfuse_fill_##bytes(global type *to, type value) {             \
        to[get_global_id(0)] = value;                                         \
    }                                                                         \
    kernel void kfuse_copy_##bytes(global type *to, global const type *from) { \
        to[get_global_id(0)] = from[get_global_id(0)];                        \
    }

MOVES(1, uchar)
MOVES(2, ushort)
MOVES(4, uint)
MOVES(8, ulong)
