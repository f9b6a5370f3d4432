"""The example models in eager PyTorch, with the same state-dict keys, as peers for them."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Cache = list[Tensor]  # empty, or one layer's keys and values


class GPT2Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = nn.ModuleDict(
            {"c_attn": nn.Linear(width, 3 * width), "c_proj": nn.Linear(width, width)}
        )
        self.mlp = nn.ModuleDict(
            {"c_fc": nn.Linear(width, 4 * width), "c_proj": nn.Linear(4 * width, width)}
        )

    def forward(self, x: Tensor, cache: Cache) -> Tensor:
        """Once `cache` is filled, `x` must be a single position."""
        packed = self.attn["c_attn"](self.ln_1(x)).unflatten(2, (3, self.heads, -1))
        queries, keys, values = packed.permute(2, 0, 3, 1, 4)
        if cache:
            keys, values = torch.cat([cache[0], keys], 2), torch.cat([cache[1], values], 2)
        mixed = F.scaled_dot_product_attention(queries, keys, values, is_causal=not cache)
        cache[:] = keys, values
        x = x + self.attn["c_proj"](mixed.transpose(1, 2).flatten(2))
        hidden = F.gelu(self.mlp["c_fc"](self.ln_2(x)), approximate="tanh")
        return x.add(self.mlp["c_proj"](hidden))


class GPT2(nn.Module):
    def __init__(self, vocabulary: int, context: int, width: int, heads: int, layers: int) -> None:
        super().__init__()
        self.wte, self.wpe = nn.Embedding(vocabulary, width), nn.Embedding(context, width)
        self.h = nn.ModuleList(GPT2Block(width, heads) for _ in range(layers))
        self.ln_f = nn.LayerNorm(width)
        self.lm_head = nn.Linear(width, vocabulary, bias=False)
        self.lm_head.weight = self.wte.weight

    def features(self, tokens: Tensor, caches: list[Cache]) -> Tensor:
        start = caches[0][0].shape[2] if caches[0] else 0
        x = self.wte(tokens) + self.wpe(torch.arange(start, start + tokens.shape[1]))
        for block, cache in zip(self.h, caches, strict=True):
            x = block(x, cache)
        features: Tensor = self.ln_f(x)
        return features

    def forward(self, tokens: Tensor) -> Tensor:
        return F.linear(self.features(tokens, [[] for _ in self.h]), self.lm_head.weight)


@torch.no_grad()
def generate(model: GPT2, tokens: Tensor, count: int) -> Iterator[Tensor]:
    caches: list[Cache] = [[] for _ in model.h]
    for _ in range(count):
        tokens = model.lm_head(model.features(tokens, caches)[:, -1]).argmax(1, keepdim=True)
        yield tokens


class ResNetBlock(nn.Module):
    def __init__(self, channels: int, out: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, out, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(out, out, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(out), nn.BatchNorm2d(out)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(channels, out, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(out))

    def forward(self, x: Tensor) -> Tensor:
        y = F.relu(self.bn1(self.conv1(x)), inplace=True)
        return F.relu(self.bn2(self.conv2(y)) + self.downsample(x), inplace=True)


class ResNet18(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(ResNetBlock(channels, out, out // channels), ResNetBlock(out, out, 1))
            for channels, out in [(64, 64), (64, 128), (128, 256), (256, 512)]
        )
        self.fc = nn.Linear(512, classes)

    def forward(self, images: Tensor) -> Tensor:
        stem = F.max_pool2d(F.relu(self.bn1(self.conv1(images)), inplace=True), 3, 2, 1)
        maps = self.layer4(self.layer3(self.layer2(self.layer1(stem))))
        logits: Tensor = self.fc(maps.mean((2, 3)))
        return logits
