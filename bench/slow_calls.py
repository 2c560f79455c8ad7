"""The PyTorch calls behind the ops of random_slow.py."""

from collections.abc import Callable
from functools import cache, lru_cache, partial

import torch
import torch.nn.functional as F
from torch import Tensor

aten = torch.ops.aten
BAG_SIZE = 16


@lru_cache(1)
def draw_ids(kind: str, rows: int, count: int) -> Tensor:
    """Zipf's law gives the n-th commonest id a share of 1/n.
    Runs are clipped relative positions."""
    shares = torch.rand(count, device="cuda", generator=torch.Generator("cuda").manual_seed(0))
    if kind == "zipf":
        return (rows**shares).long() * 7919 % rows
    if kind == "runs":
        place = torch.arange(count, device="cuda")
        return (place // rows - place % rows + rows // 2).clamp(0, rows - 1)
    return (shares * rows * (kind == "uniform")).long().clamp(max=rows - 1)


@cache
def bag_starts(count: int) -> Tensor:
    return torch.arange(0, count, BAG_SIZE, device="cuda")


def across_rows(ids: Tensor, table: Tensor) -> Tensor:
    return ids[:, None].expand(-1, table.shape[1])


def depthwise(
    x: Tensor, weight: Tensor, y: Tensor, stride: list[int], padding: list[int], wanted: str = ""
) -> object:
    if not wanted:
        return F.conv2d(x, weight, None, stride, padding, 1, len(weight))
    mask = [wanted == "input", wanted == "weight", False]
    settings = stride, padding, [1, 1], False, [0, 0], len(weight)
    return aten.convolution_backward(y, x, weight, None, *settings, mask)


def accumulate(table: Tensor, indices: list[Tensor | None], terms: Tensor) -> object:
    """Autograd makes this call for the gradient of indexing."""
    return aten._index_put_impl_(table, indices, terms, True, True)


SLOW_FUNCTIONS: dict[str, Callable[..., object]] = {
    "softmax_across": partial(torch.softmax, dim=1),
    "log_softmax_across": partial(torch.log_softmax, dim=1),
    "softmax_across_backward": lambda dy, y: aten._softmax_backward_data(dy, y, 1, y.dtype),
    "log_softmax_across_backward": lambda dy, y: aten._log_softmax_backward_data(dy, y, 1, y.dtype),
    "index_select": lambda ids, table: table.index_select(0, ids),
    "index": lambda ids, table: table[ids],
    "gather_rows": lambda ids, table: table.gather(0, across_rows(ids, table)),
    "embedding": F.embedding,
    "embedding_bag": lambda ids, table: F.embedding_bag(ids, table, bag_starts(len(ids))),
    "index_add": lambda ids, table, terms: table.index_add_(0, ids, terms),
    "scatter_add_rows": lambda ids, table, x: table.scatter_add_(0, across_rows(ids, table), x),
    "gather_backward": lambda ids, table, terms: table.scatter_add_(-1, ids, terms),
    "index_backward": lambda ids, table, terms: accumulate(table, [ids], terms),
    "index_columns_backward": lambda ids, table, terms: accumulate(table, [None, ids], terms),
    "embedding_backward": lambda ids, table, terms: aten.embedding_dense_backward(
        terms, ids, len(table), -1, False
    ),
    "depthwise": depthwise,
    "depthwise_input": partial(depthwise, wanted="input"),
    "depthwise_weight": partial(depthwise, wanted="weight"),
}
