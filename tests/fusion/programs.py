"""Seeded random programs of elementwise ops, for a machine that is PyTorch or its stand-in.

A program never reads memory that it has not written, and no op of it races with itself. So every
run of a seed must give the same bits, however its launches are fused.
"""

import itertools
import math
import random


class Program:
    def __init__(self, machine, seed):
        self.machine, self.random = machine, random.Random(seed)
        self.roots = itertools.count()
        self.live = []  # Each entry is a tensor, and a number that its aliases share.
        shape = self.random.choice(machine.shapes)
        for _ in range(self.random.randint(2, 4)):
            self.keep(machine.noise(shape, self.any_type(), self.random.randrange(1000)))

    def any_type(self):
        return self.random.choice(self.machine.types)

    def keep(self, tensor, root=None):
        self.live.append((tensor, next(self.roots) if root is None else root))

    def pick(self):
        """Prefers the latest tensor, and often lets go of it, so that it is freed after the op."""
        index = -1 if self.random.random() < 0.7 else self.random.randrange(len(self.live))
        lets_go = len(self.live) > 1 and self.random.random() < 0.6
        return self.live.pop(index) if lets_go else self.live[index]

    def as_shape(self, tensor, shape):
        if math.prod(tensor.shape) != math.prod(shape):
            return None
        if len(tensor.shape) == len(shape):
            orders = list(itertools.permutations(range(len(shape))))
            fits = [o for o in orders if tuple(tensor.shape[i] for i in o) == tuple(shape)]
            if fits:
                order = fits[0] if self.random.random() < 0.8 else self.random.choice(fits)
                return self.machine.permute(tensor, order)
        return tensor.reshape(shape) if self.machine.is_contiguous(tensor) else None

    def partner(self, tensor, other_than=None):
        """Finds an operand that fits the tensor, which may be a broadcast, or the tensor itself."""
        for index in self.random.sample(range(len(self.live)), len(self.live)):
            other, root = self.live[index]
            other = self.as_shape(other, tensor.shape) if root != other_than else None
            if other is None:
                continue
            if len(self.live) > 2 and self.random.random() < 0.3:
                del self.live[index]
            return self.narrow(other, length=1) if self.random.random() < 0.2 else other
        return tensor

    def narrow(self, tensor, length=None):
        axis = self.random.randrange(len(tensor.shape))
        length = length or self.random.randint(1, tensor.shape[axis])
        start = self.random.randint(0, tensor.shape[axis] - length)
        return tensor[(slice(None),) * axis + (slice(start, start + length),)]

    def unary(self):
        self.keep(self.random.choice(self.machine.unary)(self.pick()[0]))

    def binary(self):
        tensor, _ = self.pick()
        self.keep(self.random.choice(self.machine.binary)(tensor, self.partner(tensor)))

    def cast(self):
        self.keep(self.machine.copy_of(self.pick()[0], self.any_type()))

    def update(self):
        tensor, root = self.pick()
        self.random.choice(self.machine.updates)(tensor, self.partner(tensor, other_than=root))
        self.keep(tensor, root)

    def update_a_part(self):
        tensor, root = self.live[-1]
        half = tensor.shape[-1] // 2
        if half and self.random.random() < 0.5:
            parts = [tensor[..., :half], tensor[..., half : 2 * half]]
            self.random.shuffle(parts)
        else:
            part = self.narrow(tensor)
            parts = [part, self.partner(part, other_than=root)]
        self.random.choice(self.machine.updates)(*parts)

    def view(self):
        tensor, root = self.pick()
        rank, choice = len(tensor.shape), self.random.random()
        if choice < 0.5:
            tensor = self.machine.permute(tensor, self.random.sample(range(rank), rank))
        elif choice < 0.65:
            tensor = self.narrow(tensor)
        elif self.machine.is_contiguous(tensor):
            tensor = tensor.reshape(self.random.choice([(-1,), (tensor.shape[-1], -1)]))
        self.keep(tensor, root)

    def extension(self):
        """Passes the address of a temporary that is already freed, as public extensions do."""
        tensor = self.machine.unary[0](self.pick()[0])
        self.keep(tensor)
        result = self.machine.empty(tensor.shape, self.machine.types[0])
        address = self.machine.address(self.machine.copy_of(tensor, self.machine.types[0]))
        self.machine.read_address(address, result)
        self.keep(result)

    def library(self):
        self.keep(self.random.choice(self.machine.libraries)(self.pick()[0]))

    def elsewhere(self):
        place = self.random.choice([self.machine.on_other_thread, self.machine.on_other_stream])
        place(lambda: self.run_ops(self.random.randint(1, 4), self.WEIGHTS[:-1]))

    OPS = (unary, binary, cast, update, update_a_part, view, extension, library, elsewhere)
    WEIGHTS = (10, 14, 7, 6, 2, 7, 1, 1, 1)

    def run_ops(self, count, weights):
        for op in self.random.choices(self.OPS[: len(weights)], weights, k=count):
            op(self)

    def run(self):
        """Returns a digest of all that is left. A few programs outgrow a chain and a window."""
        is_long = self.random.random() < 0.03
        if is_long:
            self.run_ops(100, self.WEIGHTS[:4])
        self.run_ops(self.random.randint(4, 16), self.WEIGHTS)
        return self.machine.digest([tensor for tensor, _ in self.live])
