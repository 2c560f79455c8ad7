"""Runs so many random programs on the stand-ins, and prints each one's digest."""

import ctypes
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

from fake_reductions import roll_columns, sum_launch
from fake_tensors import BF16, F32, Tensors, address_of, np
from programs import Program

BLOCKING_STREAM = 0x100


class Machine(Tensors):
    shapes = ((4, 4, 8), (8, 8, 8), (3, 5, 7), (2, 16, 16), (16, 16), (6, 4), (130,))
    types = (F32, F32, BF16)
    address, permute = staticmethod(address_of), staticmethod(np.transpose)

    def __init__(self):
        super().__init__()
        self.thread = ThreadPoolExecutor(1)
        self.values = np.random.default_rng(0).uniform(-1.25, 1.25, 2000)
        self.unary = [lambda x: self.scale(x, 0.7), lambda x: self.scale(x, -1.3), self.duplicate]
        self.unary += [self.roll, self.plus_column_sums]
        self.binary = [self.add, self.multiply, lambda x, y: self.add(x, y, alpha=-0.3)]
        self.updates = [
            lambda x, y: self.add(x, y, out=x),
            lambda x, y: self.multiply(x, y, out=x),
            lambda x, y: self.scale(x, 0.9, out=x),
            lambda x, y: self.fill(x, 0.625),
            self.copy,
        ]
        self.libraries = [self.unknown_kernel, self.memset]

    def noise(self, shape, dtype, start):
        return self.of(self.values[start : start + np.prod(shape)].reshape(shape), dtype)

    def is_contiguous(self, tensor):
        return tensor.flags.c_contiguous

    def duplicate(self, tensor):
        return self.clone(tensor) if self.is_contiguous(tensor) else self.copy_of(tensor)

    def as_matrix(self, tensor):
        is_ready = tensor.dtype == F32 and self.is_contiguous(tensor)
        return (tensor if is_ready else self.copy_of(tensor)).reshape(-1, tensor.shape[-1])

    def roll(self, tensor):
        matrix = self.as_matrix(tensor)
        out = self.empty(matrix.shape)
        roll_columns(self.torch, out, matrix, 3, stream=self.stream)
        return out.reshape(tensor.shape)

    def plus_column_sums(self, tensor):
        """The sum's workspace is freed at once, so other tensors lie on it before and after."""
        matrix = self.scale(self.as_matrix(tensor), 0.25)
        sums, word = self.empty(matrix.shape[1:]), ctypes.c_size_t
        workspace = [self.empty([-(-len(sums) // 32) * floats]) for floats in (64, 1)]
        counters = word(address_of(workspace[1])), 0, word(workspace[1].nbytes), word(self.stream)
        assert self.driver.cuMemsetD8Async(*counters) == 0
        name, parameter, grid = sum_launch(sums, matrix, workspace=[*map(address_of, workspace)])
        self.torch.launch(name, [bytes(parameter)], grid, (32, 1, 1), stream=self.stream)
        del matrix, workspace
        return self.add(tensor, sums.reshape((1,) * (tensor.ndim - 1) + sums.shape))

    def unknown_kernel(self, tensor):
        dense = self.copy_of(tensor)
        return self.read_address(address_of(dense), self.empty(tensor.shape))

    def memset(self, tensor):
        dense, word = self.copy_of(tensor), ctypes.c_size_t
        status = self.driver.cuMemsetD32Async(
            word(address_of(dense)), 0x3F400000, word(dense.size // 2 + 1), word(self.stream)
        )
        assert status == 0
        return dense

    def on_other_thread(self, work):
        self.thread.submit(work).result()

    def on_other_stream(self, work):
        """A blocking stream and the default stream wait for each other, with no event."""
        self.stream = BLOCKING_STREAM
        work()
        self.stream = 0

    def digest(self, tensors):
        """A NaN's bits on the CPU depend on the order of operands, which a compiler may swap."""
        self.synchronize()
        wide = [t if t.dtype == F32 else (t.astype(np.uint32) << 16).view(F32) for t in tensors]
        return zlib.crc32(b"".join(np.where(t == t, t, 7).tobytes() for t in wide))


if __name__ == "__main__":
    machine = Machine()
    print(*(Program(machine, seed).run() for seed in range(int(sys.argv[1]))))
