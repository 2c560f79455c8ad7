"""Device memory while recording and while replaying. Recorded pointers need the same address."""

import ctypes
import mmap

ARENA = 0x2000_0000_0000
# These are the sizes of the caching allocator's segments for small and for large blocks.
SEGMENT_BYTES = 2 << 20, 20 << 20
MAP_FIXED_NOREPLACE = 0x100000


def map_arena(size=SEGMENT_BYTES[0]):
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_size_t
    protection = mmap.PROT_READ | mmap.PROT_WRITE
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_FIXED_NOREPLACE
    address = libc.mmap(ctypes.c_size_t(ARENA), size, protection, flags, -1, ctypes.c_long())
    assert address == ARENA
    return memoryview((ctypes.c_char * size).from_address(ARENA)).cast("B")
