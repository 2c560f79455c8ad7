"""A kernel's parameter sizes, read from the device code as the driver would read them."""

import ctypes
import functools
import io
import struct

import lz4.block
import zstandard
from elftools.elf.elffile import ELFFile

CUBIN, LZ4, ZSTD = 2, 0x2000, 0x8000
# A kernel with over 4 KB of parameters has the second kind of attribute.
SIZED_ATTRIBUTE, PARAMETER_INFO, LARGE_PARAMETER_INFO = 4, 0x17, 0x45


@functools.cache
def sm90_cubin(address):
    header_bytes, total_bytes = struct.unpack("<6xHQ", ctypes.string_at(address, 16))
    entries = ctypes.string_at(address + header_bytes, total_bytes)
    while entries:
        fields = struct.unpack_from("<H2xIQI8xI8xQ8xQ", entries)
        kind, start, padded_bytes, packed_bytes, architecture, flags, plain_bytes = fields
        if kind == CUBIN and architecture == 90:
            image = entries[start : start + (packed_bytes or padded_bytes)]
            if flags & LZ4:
                image = lz4.block.decompress(image, plain_bytes)
            elif flags & ZSTD:
                image = zstandard.decompress(image, plain_bytes)
            return ELFFile(io.BytesIO(image))
        entries = entries[start + padded_bytes :]
    raise LookupError("this PyTorch has no code for sm_90")


@functools.cache
def parameter_sizes(address, name):
    attributes = sm90_cubin(address).get_section_by_name(f".nv.info.{name}").data()
    sizes = {}
    while attributes:
        form, attribute, length = struct.unpack_from("<BBH", attributes)
        if attribute == PARAMETER_INFO:
            ordinal, bits = struct.unpack_from("<8xH2xI", attributes)
            sizes[ordinal] = bits >> 18
        elif attribute == LARGE_PARAMETER_INFO:
            ordinal, size = struct.unpack_from("<8xH2xH", attributes)
            sizes[ordinal] = size
        attributes = attributes[4 + (length if form == SIZED_ATTRIBUTE else 0) :]
    assert sizes, name
    return [sizes[ordinal] for ordinal in sorted(sizes)]
