"""Device memory while recording and while replaying. Recorded pointers need the same address."""

import ctypes
import mmap

ARENA, ARENA_BYTES = 0x2000_0000_0000, 8 << 20
MAP_FIXED_NOREPLACE = 0x100000


def map_arena():
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_size_t
    protection = mmap.PROT_READ | mmap.PROT_WRITE
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_FIXED_NOREPLACE
    address = libc.mmap(ctypes.c_size_t(ARENA), ARENA_BYTES, protection, flags, -1, ctypes.c_long())
    assert address == ARENA
    return (ctypes.c_char * ARENA_BYTES).from_address(ARENA)
