"""The tensors' bytes in the recordings of chains. An event names them by their place in a list."""

import json
import lzma
import zlib
from pathlib import Path

FOLDER = Path(__file__).resolve().parent / "chains"
PATH = FOLDER / "data.xz"
# Long data is compressed on its own, so that reading the file stays quick. Shorter data is left to
# the file's compression, which also finds what the tensors have in common.
LONG_BYTES = 64 << 10


class Data:
    def __init__(self):
        self.packed = json.loads(lzma.decompress(PATH.read_bytes())) if PATH.exists() else []

    def __getitem__(self, place):
        return zlib.decompress(bytes.fromhex(self.packed[place]))


def save_data(data):
    packed = [zlib.compress(item, 9 if len(item) > LONG_BYTES else 0).hex() for item in data]
    PATH.write_bytes(lzma.compress(json.dumps(packed).encode()))
