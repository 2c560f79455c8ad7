"""PyTorch's foreach ops on float32, over the tensors and the allocator of fake_tensors.py."""

import ctypes

import numpy as np
from fake_tensors import Tensors, address_of

CHUNK, GARBAGE = 65536, 0xA5
NAME = (
    "_ZN2at6native57_GLOBAL__N__e658eeb9_24_ForeachBinaryOpScalar_cu_86b9896c"
    "25multi_tensor_apply_kernelINS1_{}Li{}EEENS1_{}{}IfLi{}ELi{}ELi{}EEEJ{}EEEvT_T0_DpT1_"
)


def fma(a, b, c):
    return (np.float64(a) * b + c).astype(np.float32)


# An op has a functor, an operator with the types of its numbers, and what it computes.
OPS = {
    "sqrt": ("UnaryOp", "NS0_4SqrtIfEE", lambda s, a: np.sqrt(a)),
    "add": ("BinaryOpScalar", "St4plusIfEf", lambda s, a: a + s),
    "mul": ("BinaryOpScalar", "St10multipliesIfEf", lambda s, a: a * s),
    "div": ("BinaryOpScalarList", "St7dividesIfE", lambda s, a: a / s),
    "lerp": ("TernaryOpScalar", "NS0_11LerpFunctorIfEEf", lambda s, a, b: fma(s, b - a, a)),
    "addcmul": ("PointwiseOpScalar", "St10multipliesIfEf", lambda s, a, b, c: fma(s, b * c, a)),
    "addcdiv": ("PointwiseOpScalarList", "St7dividesIfE", lambda s, a, b, c: fma(s, b / c, a)),
}


def metadata_type(lists, has_scalars, scale):
    tensors = scale * (96 if has_scalars and lists == 1 else [110, 64, 48, 36][lists - 1])
    fields = [("address", "u8", (lists, tensors)), ("elements", "i8", tensors)]
    fields += [("scalar", "f4", tensors)] * has_scalars
    fields += [("tensor", "u1" if scale == 1 else "u2", 320 * scale), ("chunk", "i4", 320 * scale)]
    return np.dtype(fields + [("start", "i4")] * (not has_scalars), align=True)


def floats_at(address, count):
    return np.ctypeslib.as_array((ctypes.c_float * count).from_address(int(address)))


class Foreach(Tensors):
    """A launch ends after `blocks` blocks, so that short lists are cut as long ones really are.
    `scale` is 7 for the larger parameters of newer releases."""

    def __init__(self, blocks=3, scale=1):
        super().__init__()
        self.blocks, self.room_scale, self.kernels = blocks, scale, {}
        prototype = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.POINTER(ctypes.c_void_p))
        self.callback = prototype(self.play)
        self.torch.library.standin_set_vendor_kernels(self.callback)

    def play(self, name, arguments):
        op, layout, result = self.kernels[name.decode()]
        _, operator, compute = OPS[op]
        (lists,) = np.frombuffer(ctypes.string_at(arguments[0], layout.itemsize), layout)
        for tensor, chunk in zip(lists["tensor"], lists["chunk"].tolist(), strict=True):
            if chunk < 0:
                return
            count = min(lists["elements"][tensor] - chunk * CHUNK, CHUNK)
            views = [floats_at(a + 4 * CHUNK * chunk, count) for a in lists["address"][:, tensor]]
            scalar = floats_at(arguments[3], 1)[0] if operator.endswith("f") else 0
            scalar = lists["scalar"][tensor] if "scalar" in layout.names else scalar
            views[result][:] = compute(scalar, *views[: result or None])

    def apply(self, op, scalar, *lists, in_place=True):
        """`scalar` is a list if the op takes one. Returns the results."""
        functor, operator, _ = OPS[op]
        functor, inputs, has_scalars = functor + "Functor", len(lists), functor.endswith("List")
        lists += () if in_place else ([self.empty(tensor.shape) for tensor in lists[0]],)
        depth, result = len(lists), 0 if in_place else inputs
        kind = "28TensorListScalarListMetadataIf" if has_scalars else "18TensorListMetadataI"
        name = NAME.format(kind, depth, len(functor), functor, depth, inputs, result, operator)
        layout = metadata_type(depth, has_scalars, self.room_scale)
        self.kernels[name] = op, layout, result
        numbers = [np.float32(scalar).tobytes()] if operator.endswith("f") else []
        chunks = [(i, c) for i, t in enumerate(lists[0]) for c in range(-(-t.size // CHUNK))]
        for start in range(0, len(chunks), self.blocks):
            blocks = chunks[start : start + self.blocks]
            raw = bytearray([GARBAGE] * layout.itemsize)
            (metadata,) = np.frombuffer(raw, layout)
            for block, (index, chunk) in enumerate(blocks):
                slot = index - blocks[0][0]
                metadata["tensor"][block], metadata["chunk"][block] = slot, chunk
                metadata["address"][:, slot] = [address_of(tensors[index]) for tensors in lists]
                metadata["elements"][slot] = lists[0][index].size
                if has_scalars:
                    metadata["scalar"][slot] = scalar[index]
            parameters = [bytes(raw), b"\0", b"\0", *numbers]
            self.torch.launch(name, parameters, (len(blocks), 1, 1), (512, 1, 1))
        return lists[result]


class Direct:
    """Applies the same ops at once, to plain arrays."""

    def apply(self, op, scalar, *lists, in_place=True):
        results = lists[0] if in_place else [np.empty_like(tensor) for tensor in lists[0]]
        scalars = np.broadcast_to(np.float32(scalar), len(results))
        for result, *arguments in zip(results, scalars, *lists, strict=True):
            result[:] = OPS[op][2](*arguments)
        return results


def adamw(ops, p, g, m, v):
    ops.apply("mul", 0.99, p)
    ops.apply("lerp", 0.1, m, g)
    ops.apply("mul", 0.999, v)
    ops.apply("addcmul", 0.001, v, g, g)
    root = ops.apply("sqrt", 0, v, in_place=False)
    ops.apply("div", [0.3 + i / 64 for i in range(len(p))], root)
    ops.apply("add", 1e-3, root)
    ops.apply("addcdiv", [-0.01] * len(p), p, m, root)
