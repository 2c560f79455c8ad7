"""PyTorch's launches for a sum over the first axis and for a roll, over numpy matrices."""

import struct

import numpy as np
from fake_torch import dividers

SUM_KERNELS = {
    "float32": "fNS0_14func_wrapper_tIfZNS0_11sum_functorIfffE",
    "float16": "N3c104HalfENS0_14func_wrapper_tIS4_ZNS0_11sum_functorIS4_fS4_E",
}
ROLL_KERNEL = "_ZN2at6native16roll_cuda_kernelIfEEvPKT_PS2_llllll"


def calculator(size, *strides):
    return dividers([size]) + struct.pack(f"{len(strides)}I", *strides).ljust(
        100 * len(strides), b"\xa5"
    )


def sum_launch(out, x, carry=0, accumulates=False, final=True, workspace=(0, 0)):
    """Returns the kernel's name, its parameter and its grid. With a workspace it has two blocks."""
    rows, columns = x.shape
    blocks = 2 if workspace[0] else 1
    numbers = 4, rows, columns, blocks, 32, blocks, 0, 0, blocks - 1, 1, 0, 32, 1, 32, 0, 1
    pointers = x.ctypes.data, out.ctypes.data, 0, carry, *workspace
    reduction = bytearray(b"\xa5" * 4 + bytes(4) + struct.pack("16i", *numbers))
    reduction += calculator(rows, x.strides[0]) + calculator(columns, *out.strides, x.strides[1])
    reduction += struct.pack("<4x6Qq??2xi", *pointers, 0, accumulates, final, 1)
    name = "_ZN2at6native13reduce_kernelILi512ELi1ENS0_8ReduceOpI" + SUM_KERNELS[x.dtype.name]
    return name, reduction, (-(-columns // 32), blocks, 1)


def sum_rows(torch, out, x, carry=None, accumulates=False, final=True, damage=None, **how):
    """True if Shunt ran it. `damage` is the offset of a byte of the parameters to change."""
    carried_at = 0 if carry is None else carry.ctypes.data
    name, reduction, grid = sum_launch(out, x, carried_at, accumulates, final)
    if damage is not None:
        reduction[damage] ^= 2

    def vendor(_):
        carried = out if carry is None else carry
        sums = x.sum(0, dtype=np.float64) + (carried if accumulates else 0)
        (out if final else carried)[:] = sums

    how = {"vendor": vendor} | how
    return torch.launch(name, [bytes(reduction)], grid, (32, 1, 1), **how).startswith("shunt_")


def roll_columns(torch, out, x, shift, **how):
    """True if Shunt ran it."""
    columns = x.shape[1]
    numbers = x.ctypes.data, out.ctypes.data, x.size, 1, -shift % columns, columns, 1, 2
    parameters = [struct.pack("q", number) for number in numbers]
    grid = (-(-x.size // 512), 1, 1)

    def vendor(_):
        out[:] = np.roll(x, shift, 1)

    reached = torch.launch(ROLL_KERNEL, parameters, grid, (512, 1, 1), vendor=vendor, **how)
    return reached.startswith("shunt_")
