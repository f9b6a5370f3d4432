from typing import Any, Final, assert_type
from typing import Literal as L

import einops
from common import F64, B, D, F, H, Ints, K, Mask, N, R, T, Ts
from einops import array_api, einsum, pack, parse_shape, rearrange, reduce, repeat, unpack

import typedtensor as tt
from typedtensor import Add, Div, MaskedTensor, Mul, Shape, Sub, Tensor, float32, nn

TO_TOKENS: Final = "b d h w -> b (h w) d"


def regrouping(x: F[B, T, D], image: F[B, L[3], L[32], L[32]], heads: H) -> None:
    assert_type(rearrange(x, "b t d -> d (b t)"), F[D, Mul[B, T]])
    assert_type(einops.rearrange(tensor=x, pattern="b t d -> b 1 t () d"), F[B, L[1], T, L[1], D])
    assert_type(array_api.rearrange(x, "b t d -> t b d"), F[T, B, D])
    assert_type(rearrange(image, TO_TOKENS), F[B, L[1024], L[3]])
    patches = rearrange(image, "b c (h p) (w q) -> b (h w) (p q c)", p=8, q=8)
    assert_type(patches, F[B, L[16], L[192]])
    split = rearrange(x, "b t (h e) -> b h t e", h=heads)
    assert_type(split, F[B, H, T, Div[D, H]])
    assert_type(rearrange(split, "b h t e -> b t (h e)"), F[B, T, D])
    assert_type(rearrange(x, "b t (h e) -> b t (e h)", h=4), F[B, T, D])
    assert_type(rearrange(x[:, :1], "b 1 d -> b d"), F[B, D])


def the_expected_type_is_no_evidence(x: F[N, D]) -> F[N, D]:
    nn.Linear(32, 2)(rearrange(tt.ones((3, 4, 8)), "b h w -> b (h w)"))
    swapped: F[D, N] = rearrange(x, "n d -> d n")
    pooled: F[N] = array_api.reduce(swapped, "d n -> n", "mean")
    print(pooled)
    return rearrange(x, "n d -> d n")  # error: return-value


def rebound(x: F[B, T, D]) -> F[B, T]:
    x = rearrange(x, "b t d -> b d t")
    x = reduce(x, "b d t -> b t", "max")
    return x.exp()


def ellipses(x: Tensor[R, Shape[*Ts, N, D]], y: F[B, T, D]) -> None:
    assert_type(rearrange(x, "... n d -> ... d n"), Tensor[R, Shape[*Ts, D, N]])
    assert_type(reduce(x, "... n d -> ... d", "mean"), Tensor[R, Shape[*Ts, D]])
    assert_type(reduce(x, "... d -> d", "sum"), Tensor[R, Shape[D]])
    assert_type(rearrange(y, "b ... -> b (...)"), F[B, Mul[D, T]])
    assert_type(rearrange(y, "b t ... d -> ... d t b"), F[D, T, B])
    rearrange(y, "a b c d ... -> ... a b c d")  # error: tensor-shape


def reducing(x: F[B, L[8], D], counts: Tensor[tt.int8, Shape[N, D]]) -> None:
    assert_type(reduce(x, "b (t 2) d -> b t ()", "max"), F[B, L[4], L[1]])
    assert_type(reduce(x, "b t d ->", "sum"), F[()])
    assert_type(reduce(counts, "n d -> n", "sum"), Ints[N])
    assert_type(reduce(counts, "n d -> d n", "sum"), Tensor[tt.int8, Shape[D, N]])
    assert_type(reduce(counts, "n d -> n", "any"), Mask[N])
    assert_type(array_api.reduce(counts, "n d -> n", "mean"), F[N])
    assert_type(reduce(x, "b t d -> b", tt.logsumexp).shape, tuple[B])
    reduce(counts, "n d -> n", "mean")  # error: tensor-dtype
    reduce(x, "b t d -> b", "median")  # error: tensor-shape
    reduce(x, "b t d -> b e", "sum", e=2)  # error: tensor-shape


def repeating(x: F[D], batch: F[B, T]) -> None:
    b, t = batch.shape
    assert_type(repeat(x, "d -> b t d", b=b, t=2 * t), F[B, Mul[L[2], T], D])
    assert_type(repeat(x, "d -> 3 (d 2)"), F[L[3], Mul[L[2], D]])
    assert_type(repeat(x, "d -> b d", **parse_shape(batch, "b _")), F[B, D])
    assert_type(repeat(x, "d -> b d", **{"b": len(batch)}), F[B, D])  # noqa: PIE804
    repeat(x, "d -> b d")  # error: tensor-shape
    repeat(batch, "b t -> b 2")  # error: tensor-shape
    parse_shape(batch, "b t d")  # error: tensor-shape


def lists(x: F[B, D], y: F64[B, D], other: F[N, D], many: list[F[B, D]]) -> None:
    assert_type(rearrange([x, y], "k b d -> b (k d)"), F64[B, Mul[L[2], D]])
    assert_type(array_api.rearrange([x, x, x], "k b d -> b k d"), F[B, L[3], D])
    assert_type(reduce(many, "k b d -> d b", "mean"), F[D, B])
    rearrange([x, other], "k b d -> b k d")  # error: tensor-shape
    rearrange([x, x], "b d -> d b")  # error: tensor-shape


def refused(x: F[B, L[10], D], heads: H) -> None:
    rearrange(x, "b (h w) d -> b h w d", h=4)  # error: tensor-shape
    rearrange(x, "b (h w) d -> b h w d", h=2, w=4)  # error: tensor-shape
    rearrange(x, "b (h w) d -> b h w d")  # error: tensor-shape
    rearrange(x, "b t d -> d t b", d=heads)  # error: tensor-shape
    rearrange(x, "b t d -> d t b", e=2)  # error: tensor-shape
    rearrange(x, "b t -> t b")  # error: tensor-shape
    rearrange(x, "b t t -> b t")  # error: tensor-shape
    rearrange(x, "b t d -> b d")  # error: tensor-shape
    rearrange(x, "b t d -> b (t d")  # error: tensor-shape
    rearrange(x, "b 1 d -> b d")  # error: tensor-shape


def contracting(q: F[B, H, T, D], k: F[B, H, N, D], w: F64[D, K]) -> None:
    assert_type(einsum(q, k, "b h i dim, b h j dim -> b h i j"), F[B, H, T, N])
    assert_type(einsum(q, w, "... width, width out -> ... out"), F64[B, H, T, K])
    einsum(q, k, "b h i dim, b h i dim -> b h i")  # error: tensor-shape
    einsum(q, w, "b t d, d k -> b t k")  # error: tensor-shape
    einsum(q, "b h t d -> b e")  # error: tensor-shape


def packing(token: F[B, D], image: F[B, H, K, D], text: F[B, T, D]) -> None:
    packed, shapes = pack([token, image], "b * d")
    assert_type(packed, F[B, Add[Mul[H, K], L[1]], D])
    first, second = unpack(packed, shapes, "b * d")
    assert_type(first, F[B, D])
    assert_type(second, F[B, H, K, D])
    assert_type(unpack(packed.sum(-1), shapes, "b *")[1], F[B, H, K])
    assert_type(array_api.unpack(text, [(), (-1,)], "b * d")[1], F[B, Sub[T, L[1]], D])
    assert_type(unpack(tt.ones((4, 6)), [[3], [3]], "b *"), list[F[L[4], L[3]]])
    unpack(text, shapes, "b * d")  # error: tensor-shape
    pack([token, text], "b t *")  # error: tensor-shape


def changed_shapes(token: F[B, D], text: F[B, T, D]) -> F[B, T, D]:
    packed, shapes = pack([token, text], "b * d")
    shapes.reverse()
    return unpack(packed, shapes, "b * d")[0]


def vague(x: F[B, T, D], loose: Any, pattern: str, sizes: dict[str, int], n: int) -> F[N, K]:
    assert_type(rearrange(x, "b t (h e) -> (h e) t b", **sizes), F[D, T, B])
    assert_type(rearrange(x, "b t (h e) -> b (e h) t", h=n), F[B, D, T])
    rearrange(loose, "b t -> t b").anything()
    return rearrange(x, pattern)


def gaps(x: MaskedTensor[float32, Shape[N, D]]) -> None:
    assert_type(reduce(x, "n d -> d", "mean"), MaskedTensor[float32, Shape[D]])
    assert_type(reduce(x, "n d -> d", "any"), Mask[D])


def plain_sizes(x: F[B, T, D], heads: int, width: int) -> F[B, T, D]:
    q = rearrange(x, "b t (h e) -> b h t e", h=heads)
    scores = einsum(q, q, "b h i e, b h j e -> b h i j")
    rearrange(tt.ones((2 * width,)), "(k w) -> k w", k=3, w=width)  # error: tensor-shape
    return rearrange(scores @ q, "b h t e -> b t (h e)")


def branches(x: F[B, T, D], pools: bool) -> None:
    y = x.mean(1) if pools else x
    rearrange(y, "b t d -> t b d")  # error: tensor-shape
    assert_type(reduce(y, "b ... d -> d b", "sum"), F[D, B])
