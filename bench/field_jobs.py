"""Jobs as teams write them: default optimisers, clipping, changing shapes, small batches.

A step's shapes depend only on its number, so arms are compared over the same steps. Weights are
random and batches synthetic. Without a GPU the sizes are tiny.
"""

import random
from collections.abc import Callable
from typing import Any, TypeVar

import torch
import torch.distributed as dist
import torch.nn.functional as F
from jobs import Training
from torch import Tensor, nn

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
T = TypeVar("T")


def size(real: T, tiny: T) -> T:
    return real if GPU else tiny


def autocast() -> torch.autocast:
    return torch.autocast(DEVICE, torch.bfloat16, enabled=GPU)


def tokens(model: nn.Module, batch: int, length: int) -> Tensor:
    return torch.randint(1, model.config.vocab_size, (batch, length), device=DEVICE)


def decoder(
    family: Any,
    hidden: int,
    mlp: int,
    layers: int,
    heads: int,
    kv_heads: int,
    vocab: int,
    dtype: torch.dtype = torch.bfloat16,
    **extra: Any,
) -> nn.Module:
    from transformers import AutoModelForCausalLM

    config = family(
        hidden_size=size(hidden, 32),
        intermediate_size=size(mlp, 64),
        num_hidden_layers=size(layers, 1),
        num_attention_heads=size(heads, 2),
        num_key_value_heads=size(kv_heads, 1),
        vocab_size=size(vocab, 256),
        **extra,
    )
    with torch.device(DEVICE):
        return AutoModelForCausalLM.from_config(config, dtype=dtype).train()


def trainer(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    loss: Callable[[int], Tensor],
    clip: bool = True,
    accumulate: int = 1,
) -> Training:
    def step(i: int) -> Tensor:
        for part in range(accumulate):
            value = loss(i * accumulate + part)
            value.backward()
        if clip:
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return value.detach()

    return Training(model, step)


def one_rank() -> None:
    if not dist.is_initialized():
        dist.init_process_group(size("nccl", "gloo"), store=dist.HashStore(), rank=0, world_size=1)


def padded_batch(
    model: nn.Module, i: int, rows: int, shortest: int, longest: int
) -> dict[str, Tensor]:
    draw = random.Random(i)
    lengths = torch.tensor(
        [draw.randint(size(shortest, 4), size(longest, 16)) for _ in range(rows)], device=DEVICE
    )
    ids = tokens(model, rows, int(lengths.max()))
    mask = torch.arange(ids.shape[1], device=DEVICE) < lengths[:, None]
    return {"input_ids": ids, "attention_mask": mask.long(), "labels": ids.masked_fill(~mask, -100)}


def sft(shortest: int = 200, longest: int = 1280) -> Training:
    """A 1B Llama in pure bf16, with checkpointing, accumulation and a new length in every batch."""
    from transformers import LlamaConfig

    torch.backends.cuda.enable_cudnn_sdp(False)  # It would build a plan for every length.
    model = decoder(
        LlamaConfig, 2048, 8192, 16, 32, 8, 128256, tie_word_embeddings=True, use_cache=False
    )
    model.gradient_checkpointing_enable()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=GPU)
    return trainer(
        model,
        optimizer,
        lambda i: model(**padded_batch(model, i, 4, shortest, longest)).loss,
        accumulate=2,
    )


def sft_long() -> Training:
    """With longer sequences the GPU sets the pace even on a slow host. This is in neither suite."""
    return sft(300, 1920)


def fsdp() -> Training:
    """Four layers of an 8B Llama under FSDP2 with one rank."""
    from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
    from transformers import LlamaConfig

    one_rank()
    model = decoder(LlamaConfig, 4096, 14336, 4, 32, 8, 32000, torch.float32, use_cache=False)
    for module in (*model.model.layers, model):
        fully_shard(module, mp_policy=MixedPrecisionPolicy(torch.bfloat16, torch.float32))
    ids = tokens(model, 2, size(4096, 8))
    return trainer(
        model, torch.optim.AdamW(model.parameters(), 1e-5), lambda i: model(ids, labels=ids).loss
    )


def moe() -> Training:
    """Four layers of a mixture of 64 experts."""
    from transformers import Qwen3MoeConfig

    model = decoder(
        Qwen3MoeConfig,
        2048,
        6144,
        4,
        32,
        4,
        32000,
        head_dim=size(128, 16),
        num_experts=size(64, 4),
        num_experts_per_tok=size(8, 2),
        moe_intermediate_size=size(768, 16),
        use_cache=False,
        output_router_logits=True,
    )
    ids = tokens(model, 4, size(2048, 8))
    return trainer(
        model,
        torch.optim.AdamW(model.parameters(), 1e-5, fused=GPU),
        lambda i: model(ids, labels=ids).loss,
    )


def lora_small(layers: int = 24, vocabulary: int = 151936) -> Training:
    """LoRA on a 0.5B model, with a small batch. The GPU waits for the host."""
    from peft import LoraConfig, get_peft_model
    from transformers import Qwen2Config

    model = decoder(
        Qwen2Config, 896, 4864, layers, 14, 2, vocabulary, tie_word_embeddings=True, use_cache=False
    )
    with torch.device(DEVICE):
        model = get_peft_model(
            model, LoraConfig(r=16, target_modules="all-linear", lora_dropout=0.05)
        )
    ids = tokens(model, 2, size(512, 8))
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], 1e-4)
    return trainer(model, optimizer, autocast()(lambda i: model(ids, labels=ids).loss), clip=False)


def rollouts() -> Training:
    """Samples 16 tokens and takes a policy-gradient step. The GPU waits for the host."""
    from transformers import Qwen3Config

    torch.backends.cuda.enable_cudnn_sdp(False)
    model = decoder(
        Qwen3Config, 1024, 3072, 12, 16, 8, 151936, head_dim=size(128, 16), tie_word_embeddings=True
    )
    new = size(16, 2)

    def loss(i: int) -> Tensor:
        prompts = tokens(model, size(32, 2), size(128, 4))
        ids = model.eval().generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            max_new_tokens=new,
            do_sample=True,
            top_p=0.95,
            top_k=0,
            temperature=0.8,
            pad_token_id=0,
        )
        logits = model.train()(ids, use_cache=False, logits_to_keep=new + 1).logits[:, :-1]
        chosen = logits.float().log_softmax(-1).gather(-1, ids[:, -new:, None])
        return -(chosen.mean((1, 2)) * torch.rand(len(ids), device=DEVICE)).mean()

    return trainer(model, torch.optim.AdamW(model.parameters(), 1e-6), loss, clip=False)


def attention(qkv: Tensor, heads: int, **extra: bool) -> Tensor:
    q, k, v = qkv.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    return F.scaled_dot_product_attention(q, k, v, **extra).transpose(1, 2).flatten(2)


class GptBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.out(attention(self.qkv(x), 12, is_causal=True))
        return x + self.mlp(x)


def compiled_gpt() -> Training:
    """Blocks and head are under torch.compile, so there is little left to gain."""
    width, vocab, compile_ = size(768, 24), size(50304, 64), size(torch.compile, lambda f: f)
    with torch.device(DEVICE):
        embed, norm = nn.Embedding(vocab, width), nn.LayerNorm(width)
        body = nn.Sequential(embed, *(compile_(GptBlock(width)) for _ in range(size(12, 1))))
        ids = torch.randint(vocab, (size(16, 2), size(1024, 8)))
    nn.init.normal_(embed.weight, std=0.02)
    head = compile_(
        lambda h: F.cross_entropy(
            F.linear(norm(h), embed.weight).flatten(0, 1), ids.roll(1).flatten()
        )
    )
    model = nn.ModuleList([body, norm])
    return trainer(
        model,
        torch.optim.AdamW(model.parameters(), 1e-4, fused=GPU),
        autocast()(lambda i: head(body(ids))),
    )


class DitBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.ada, self.qkv, self.out = (
            nn.Linear(width, 6 * width),
            nn.Linear(width, 3 * width),
            nn.Linear(width, width),
        )
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU("tanh"), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        shift, scale, gate, mlp_shift, mlp_scale, mlp_gate = self.ada(F.silu(condition))[
            :, None
        ].chunk(6, -1)
        x = x + gate * self.out(
            attention(self.qkv(F.layer_norm(x, x.shape[-1:]) * (1 + scale) + shift), 16)
        )
        return x + mlp_gate * self.mlp(F.layer_norm(x, x.shape[-1:]) * (1 + mlp_scale) + mlp_shift)


def dit() -> Training:
    """DiT-L/2, with an average of the weights kept tensor by tensor."""
    width = size(1024, 32)
    with torch.device(DEVICE):
        first, last, blocks = (
            nn.Linear(16, width),
            nn.Linear(width, 16),
            [DitBlock(width) for _ in range(size(24, 1))],
        )
        x, condition = torch.randn(size(64, 2), size(256, 4), 16), torch.randn(size(64, 2), width)
    model = nn.ModuleList([first, last, *blocks])
    averages = [p.detach().clone() for p in model.parameters()]

    def loss(i: int) -> Tensor:
        h = first(x).float()
        for block in blocks:
            h = block(h, condition)
        return F.mse_loss(last(F.layer_norm(h, (width,))), x)

    train = trainer(
        model, torch.optim.AdamW(model.parameters(), 1e-4), autocast()(loss), clip=False
    )

    def step(i: int) -> Tensor:
        value = train.step(i)
        for average, p in zip(averages, model.parameters(), strict=True):
            average.mul_(0.9999).add_(p.data, alpha=1e-4)
        return value

    return Training(model, step)


class UnetBlock(nn.Module):
    def __init__(self, before: int, after: int, time: int, attends: bool) -> None:
        super().__init__()
        self.first = nn.Sequential(
            nn.GroupNorm(32, before), nn.SiLU(), nn.Conv2d(before, after, 3, padding=1)
        )
        self.second = nn.Sequential(
            nn.GroupNorm(32, after),
            nn.SiLU(),
            nn.Dropout(0.1),
            nn.Conv2d(after, after, 3, padding=1),
        )
        self.time = nn.Linear(time, after)
        self.skip = nn.Conv2d(before, after, 1) if before != after else nn.Identity()
        self.attend = attends and nn.ModuleList(
            [nn.GroupNorm(32, after), nn.Linear(after, 3 * after), nn.Linear(after, after)]
        )

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        x = self.skip(x) + self.second(self.first(x) + self.time(F.silu(time))[:, :, None, None])
        if self.attend:
            norm, qkv, out = self.attend
            x = x + out(attention(qkv(norm(x).flatten(2).mT), 8)).mT.reshape(x.shape)
        return x


def unet() -> Training:
    """A diffusion UNet in NCHW."""
    c = size(128, 32)
    with torch.device(DEVICE):

        def blocks(*pairs: tuple[int, int]) -> list[UnetBlock]:
            return [UnetBlock(a * c, b * c, 4 * c, b == 4) for a, b in pairs]

        down = blocks((1, 1), (1, 1), (1, 2), (2, 2), (2, 4), (4, 4))
        up = blocks((8, 4), (8, 4), (6, 2), (4, 2), (3, 1), (2, 1))
        first = nn.Conv2d(3, c, 3, padding=1)
        last = nn.Sequential(nn.GroupNorm(32, c), nn.SiLU(), nn.Conv2d(c, 3, 3, padding=1))
        x, time = (
            torch.randn(size(64, 1), 3, size(64, 8), size(64, 8)),
            torch.randn(size(64, 1), 4 * c),
        )
    model = nn.ModuleList([first, last, *down, *up])

    def loss(i: int) -> Tensor:
        noise, skips = torch.randn_like(x), []
        h = first(x + noise)
        for level, block in enumerate(down):
            skips.append(h := block(h, time))
            h = F.avg_pool2d(h, 2) if level in (1, 3) else h
        for level, block in enumerate(up):
            h = block(torch.cat([h, skips.pop()], 1), time)
            h = F.interpolate(h, scale_factor=2.0) if level in (1, 3) else h
        return F.mse_loss(last(h), noise)

    return trainer(model, torch.optim.AdamW(model.parameters(), 1e-4), autocast()(loss))


def cnn_ddp() -> Training:
    """ResNet-34 in NCHW and bf16, under DDP with one rank."""
    import torchvision

    one_rank()
    model = nn.parallel.DistributedDataParallel(torchvision.models.resnet34().to(DEVICE))
    x = torch.randn(size(256, 2), 3, size(224, 32), size(224, 32), device=DEVICE)
    y = torch.randint(1000, (len(x),), device=DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9, weight_decay=1e-4)
    return trainer(
        model,
        optimizer,
        autocast()(lambda i: F.cross_entropy(model(x), y, label_smoothing=0.1)),
        clip=False,
    )


def zipf(count: int, *shape: int) -> Tensor:
    """Ids below `count`, of which the k-th commonest is drawn in proportion to 1/k."""
    ranks = (count ** torch.rand(shape, device=DEVICE)).long() - 1
    return torch.randperm(count, device=DEVICE)[ranks.clamp(0, count - 1)]


class GraphLayer(nn.Module):
    """Graph attention, with the indexing that PyTorch Geometric uses."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.values, self.root = nn.Linear(width, width), nn.Linear(width, width)
        self.scores, self.heads = nn.Linear(width, 2 * heads), heads

    def forward(self, x: Tensor, source: Tensor, target: Tensor) -> Tensor:
        def total(terms: Tensor) -> Tensor:
            index = target[:, None].expand_as(terms)
            return terms.new_zeros(len(x), terms.shape[1]).scatter_add_(0, index, terms)

        sent, taken = self.scores(x).chunk(2, 1)
        weights = F.leaky_relu(sent[source] + taken[target], 0.2).exp()
        shares = weights / (total(weights).index_select(0, target) + 1e-16)
        values = self.values(x).index_select(0, source).unflatten(1, (self.heads, -1))
        return F.relu(total((values * shares[..., None]).flatten(1)) + self.root(x))


def graph() -> Training:
    """Classifies the nodes of a whole graph in f32. A few nodes have most of the links."""
    nodes, edges, width = size(200_000, 50), size(3_000_000, 200), size(128, 8)
    with torch.device(DEVICE):
        layers, head = [GraphLayer(width, 4) for _ in range(3)], nn.Linear(width, 40)
        x, y = torch.randn(nodes, width), torch.randint(40, (nodes,))
        source, target = zipf(nodes, edges), torch.randint(nodes, (edges,))
    model = nn.ModuleList([*layers, head])

    def loss(i: int) -> Tensor:
        h = x
        for layer in layers:
            h = F.layer_norm(layer(h, source, target), (width,))
        return F.cross_entropy(head(h), y)

    return trainer(model, torch.optim.Adam(model.parameters(), 1e-3), loss, clip=False)


def recommender() -> Training:
    """A click model like DLRM: a table for each feature, bags of past items, and dot products."""
    batch, width = size(65_536, 8), size(32, 4)
    counts = [size(count, 20) for count in (1_000_000, 200_000, 30_000, 2_000, 100) * 4]
    left, right = torch.tril_indices(len(counts) + 3, len(counts) + 3, -1, device=DEVICE)
    with torch.device(DEVICE):
        tables = [nn.Embedding(count, width) for count in counts]
        bags = [nn.EmbeddingBag(count, width) for count in counts[:2]]
        bottom = nn.Sequential(nn.Linear(13, 256), nn.ReLU(), nn.Linear(256, width))
        top = nn.Sequential(nn.Linear(len(left) + width, 512), nn.ReLU(), nn.Linear(512, 1))
        numbers, clicks = torch.randn(batch, 13), (torch.rand(batch, 1) < 0.2).float()
    ids = [zipf(count, batch) for count in counts]
    histories = [zipf(count, batch, 20) for count in counts[:2]]
    model = nn.ModuleList([*tables, *bags, bottom, top])

    def loss(i: int) -> Tensor:
        dense = bottom(numbers)
        rows = [table(of) for table, of in zip([*tables, *bags], [*ids, *histories], strict=True)]
        features = torch.stack([dense.float(), *rows], 1)
        pairs = torch.bmm(features, features.mT)[:, left, right]
        return F.binary_cross_entropy_with_logits(top(torch.cat([dense, pairs], 1)), clicks)

    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    return trainer(model, optimizer, autocast()(loss), clip=False)


def mobile_cnn() -> Training:
    """MobileNetV2 in NCHW and bf16."""
    import torchvision

    model = torchvision.models.mobilenet_v2().to(DEVICE)
    x = torch.randn(size(256, 2), 3, size(224, 32), size(224, 32), device=DEVICE)
    y = torch.randint(1000, (len(x),), device=DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9, weight_decay=4e-5)
    return trainer(model, optimizer, autocast()(lambda i: F.cross_entropy(model(x), y)), clip=False)
