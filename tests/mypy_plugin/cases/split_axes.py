from typing import Literal as L
from typing import TypeVar

from common import B, D, F, H, K, N, T, Ts

import typedtensor as tt
from typedtensor import Mul, nn

C = TypeVar("C", bound=int)
W = TypeVar("W", bound=int)
P = TypeVar("P", bound=int)


def patches(x: F[B, C, H, W], p: P) -> None:
    b, c, h, w = x.shape
    grid = x.reshape(b, c, h // p, p, w // p, p)
    grid.permute(0, 2, 4, 3, 5, 1).reshape(b, (h // p) * (w // p), p * p * c)
    grid.permute(0, 2, 4, 1, 3, 5).reshape(b, -1, c * p * p)
    tt.einsum("nchpwq->nhwpqc", grid).reshape(b, -1, p * p * c)
    grid.permute(0, 2, 4, 1, 3, 5).flatten(1, 2).flatten(2)
    grid.reshape(b, -1, c * p * p)  # error: tensor-reshape
    grid.permute(0, 2, 3, 4, 5, 1).reshape(b, -1, p * p * c)  # error: tensor-reshape
    tt.einsum("nchpwq->nhpwqc", grid).reshape(b, -1, p * p * c)  # error: tensor-reshape
    x.reshape(b, (h // p) * (w // p), c * p * p)  # error: tensor-reshape
    x.reshape(b, c, p, h // p, p, w // p)
    x.reshape(b * c * (h // p), p, w // p, p)


def fixed_patches(x: F[B, L[3], L[224], L[224]], loose: F[int, L[3], L[32], L[32]]) -> None:
    b = len(x)
    grid = x.reshape(b, 3, 14, 16, 14, 16)
    tokens = grid.permute(0, 2, 4, 3, 5, 1).reshape(b, 196, 768)
    tokens.reshape(b, 196, 3, 256)
    tokens.reshape(b, 14, 14, 16, 16, 3).permute(0, 5, 1, 3, 2, 4).reshape(x.shape)
    tokens.reshape(b, 14, 14, 16, 16, 3).reshape(x.shape)  # error: tensor-reshape
    grid.permute(0, 1, 2, 4, 3, 5).reshape(b, 196, 768)  # error: tensor-reshape
    loose.reshape(-1, 3, 4, 8, 4, 8).permute(0, 2, 4, 1, 3, 5).reshape(-1, 16, 192)
    loose.reshape(-1, 3, 4, 8, 4, 8).swapaxes(3, 4).reshape(-1, 16, 192)  # error: tensor-reshape


def as_many_patches_as_pixels(x: F[B, L[16], L[16], C]) -> None:
    b, _, _, c = x.shape
    x.reshape(b, 4, 4, 4, 4, c).swapaxes(2, 3).reshape(b, 16, 16 * c)
    x.reshape(b, 4, 4, 4, 4, c).reshape(b, 16, 16 * c)  # error: tensor-reshape
    x.reshape(b, 4, 4, 4, 4, c).reshape(x.shape)
    blocks = x.reshape(b, 4, 4, 4, 4, c)
    blocks[:, 0, :, 0] = 0
    blocks.reshape(b, -1)


def pixel_shuffle(x: F[B, Mul[L[4], C], H, W], c: C, small: F[B, L[12], L[8], L[8]]) -> None:
    b, _, h, w = x.shape
    y = x.reshape(b, c, 2, 2, h, w)
    y.permute(0, 1, 4, 2, 5, 3).reshape(b, c, h * 2, w * 2)
    y.permute(0, 1, 2, 4, 3, 5).reshape(b, c, 2 * h, 2 * w)
    y.reshape(b, c, h * 2, w * 2)  # error: tensor-reshape
    y.permute(0, 1, 5, 2, 4, 3).reshape(b, c, h * 2, w * 2)  # error: tensor-reshape
    z = small.reshape(b, 3, 2, 2, 8, 8)
    z.permute(0, 1, 4, 2, 5, 3).reshape(b, 3, 16, 16)
    z.permute(0, 1, 4, 5, 2, 3).reshape(b, 3, 16, 16)  # error: tensor-reshape


def pixel_unshuffle(x: F[*Ts, L[3], L[16], L[16]]) -> None:
    y = x.unflatten(-1, (8, 2)).unflatten(-3, (8, 2))
    y.moveaxis(-3, -4).moveaxis(-1, -3).reshape(*x.shape[:-3], 12, 8, 8)
    y.reshape(*x.shape[:-3], 12, 8, 8)  # error: tensor-reshape


def windows(x: F[B, H, W, C], m: P, forgets: bool) -> None:
    b, h, w, c = x.shape
    x = x.reshape(b, h // m, m, w // m, m, c)
    if forgets:
        x.reshape(-1, m, m, c)  # error: tensor-reshape
    x = x.permute(0, 1, 3, 2, 4, 5)
    tiles = x.reshape(-1, m * m, c)
    back = tiles.reshape(b, h // m, w // m, m, m, c)
    back.permute(0, 1, 3, 2, 4, 5).reshape(b, h, w, c)
    back.reshape(b, h, w, c)  # error: tensor-reshape
    tiles.reshape(b, h, w, c)  # error: tensor-reshape


def fixed_windows(tiles: F[int, L[7], L[7], L[96]], x: F[L[2], L[32], L[32], L[8]]) -> None:
    grid = tiles.reshape(-1, 8, 8, 7, 7, 96)
    grid.swapaxes(2, 3).reshape(-1, 56, 56, 96)
    grid.reshape(-1, 56, 56, 96)  # error: tensor-reshape
    blocks = x.reshape(2, 8, 4, 8, 4, 8)
    blocks.swapaxes(2, 3).reshape(-1, 4, 4, 8)
    (2 * blocks).reshape(-1, 4, 4, 8)  # error: tensor-reshape


def branches(x: F[B, L[8], L[8]], flag: bool) -> None:
    b = len(x)
    y = x.reshape(b, 2, 4, 2, 4)
    if flag:
        y = x.reshape(b, 2, 2, 4, 4).swapaxes(2, 3)
    else:
        y.reshape(b, 8, 8)


def shuffles(x: F[B, C, H, W], g: K, small: F[B, L[24], N], rho: F[L[6], L[6]]) -> None:
    b, c, h, w = x.shape
    once = x.reshape(b, g, c // g, h, w).swapaxes(1, 2).reshape(b, c, h, w)
    once.reshape(b, g, c // g, h, w).swapaxes(1, 2).reshape(b, -1, h, w)
    small.reshape(b, 2, 12, -1).swapaxes(1, 2).reshape(b, 2, 12, -1)
    rho.reshape(2, 3, 2, 3).permute(0, 3, 2, 1).reshape(6, 6)
    tt.arange(24).reshape(2, 3, 4).reshape(3, 8)


def heads(x: F[B, L[16], L[256]], y: F[B, T, D], n: H) -> None:
    b, t, d = y.shape
    q = x.reshape(b, 16, 8, 32).swapaxes(1, 2)
    mixed = (q @ q.mT).softmax(-1) @ q
    mixed.swapaxes(1, 2).reshape(b, 16, 256)
    mixed.reshape(b, 16, 256)  # error: tensor-reshape
    q.reshape(b, 2, 4 * 16, 32)
    q.reshape(-1, 8, 32)
    mixed.swapaxes(1, 2).reshape(b, 4, 4, 8, 32).reshape(4 * b, 4, 256)
    folded = y.reshape(b, t, n, d // n).swapaxes(1, 2).reshape(b * n, t, d // n)
    folded.reshape(b, n, t, d // n).swapaxes(1, 2).reshape(b, t, d)
    folded.reshape(n, b, t, d // n)  # error: tensor-reshape


def groups(tokens: F[B, L[64], L[32]]) -> None:
    tokens.reshape(-1, 8, 8, 32).permute(0, 3, 1, 2).reshape(len(tokens), 8, -1)


def merged_and_split_again(x: F[B, T, D], layer: nn.Linear[D, K], w: F[D, K]) -> None:
    b, t, d = x.shape
    rows = x.reshape(b * t, d)
    layer(rows).reshape(b, t, -1)
    (rows @ w).exp().reshape(t, b, -1)  # error: tensor-reshape
    layer(rows).reshape(t, b, -1)  # error: tensor-reshape
    x.swapaxes(0, 1).flatten(0, 1).reshape(t, b, d)


class Windows:
    def __init__(self, size: int) -> None:
        self.size = size

    def partition(self, x: F[int, int, int, int]) -> None:
        b, h, w, c = x.shape
        x = x.reshape(b, h // self.size, self.size, w // self.size, self.size, c)
        x.swapaxes(2, 3).reshape(-1, self.size, self.size, c)
        x.reshape(-1, self.size, self.size, c)  # error: tensor-reshape

    def reverse(self, tiles: F[int, int, int, int], h: int, w: int) -> None:
        m, c = self.size, tiles.shape[-1]
        x = tiles.reshape(-1, h // m, w // m, m, m, c)
        x.swapaxes(2, 3).reshape(-1, h, w, c)
        x.reshape(-1, h, w, c)  # error: tensor-reshape


def plain_shuffle(x: F[B, C, H, W], r: int) -> None:
    b, c, h, w = x.shape
    y = x.reshape(b, c // (r * r), r, r, h, w)
    y.permute(0, 1, 4, 2, 5, 3).reshape(b, -1, h * r, w * r)
    y.reshape(b, -1, h * r, w * r)  # error: tensor-reshape


def reverse_with_open_ends(tiles: F[N, P, P, C], m: P, h: H, w: W) -> None:
    b = int(len(tiles) / (h * w / m / m))
    x = tiles.reshape(b, h // m, w // m, m, m, -1)
    x.permute(0, 1, 3, 2, 4, 5).reshape(b, h, w, -1)
    x.reshape(b, h, w, -1)  # error: tensor-reshape


def image_of_plain_patches(patches: F[B, int, int], side: int, p: int) -> None:
    b = len(patches)
    grid = patches.reshape(b, side, side, p, p, 3)
    grid.permute(0, 5, 1, 3, 2, 4).reshape(b, 3, side * p, side * p)
    grid.permute(0, 5, 1, 2, 3, 4).reshape(b, 3, side * p, side * p)  # error: tensor-reshape
