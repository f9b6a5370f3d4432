from typing import Literal as L
from typing import assert_type

from common import F64, B, D, F, Ints, K, N, T

import typedtensor as tt
from typedtensor import Mul, Tensor, float64, nn


def dense(x: F[B, T, L[8]], ids: Ints[B, T], d: D) -> None:
    layer = nn.Linear(8, 2 * d)
    assert_type(layer, nn.Linear[L[8], Mul[L[2], D]])
    assert_type(layer(x), F[B, T, Mul[L[2], D]])
    assert_type(layer.weight.T, F[L[8], Mul[L[2], D]])
    assert_type(nn.Linear(8, 1, dtype=float64)(x.astype(float64)), F64[B, T, L[1]])
    assert_type(nn.Embedding(100, d)(ids), F[B, T, D])
    assert_type(nn.Dropout()(nn.GELU()(nn.LayerNorm(8)(x))), F[B, T, L[8]])
    assert_type(nn.Flatten()(x), F[B, Mul[L[8], T]])
    layer(x.mT)  # error: tensor-shape
    layer(x.astype(float64))  # error: tensor-dtype
    nn.RMSNorm(d)(x)  # error: tensor-shape
    nn.Embedding(100, d)(x)  # error: tensor-dtype arg-type


def windows(x: F[B, L[3], L[32], L[32]], pool: nn.MaxPool2d[L[2], L[2], L[0]]) -> None:
    assert_type(nn.Conv2d(3, 8, 3)(x), F[B, L[8], L[30], L[30]])
    assert_type(nn.Conv2d(3, 8, (3, 5), stride=2, padding=1)(x), F[B, L[8], L[16], L[15]])
    assert_type(nn.Conv2d(3, 8, 5, padding="same")(x), F[B, L[8], L[32], L[32]])
    assert_type(nn.MaxPool2d(3, ceil_mode=True)(x), F[B, L[3], L[11], L[11]])
    assert_type(nn.AdaptiveAvgPool2d((None, 1))(x), F[B, L[3], L[32], L[1]])
    assert_type(pool(x), F[B, L[3], L[16], L[16]])
    pool = nn.MaxPool2d(2)
    nn.BatchNorm2d(8)(x)  # error: tensor-shape


def decoder(z: F[B, L[8]], x: F[B, L[4], T, D]) -> None:
    images = nn.Sequential(
        nn.Linear(8, 4 * 7 * 7),
        nn.Unflatten(1, (4, 7, 7)),
        nn.ConvTranspose2d(4, 6, 4, stride=2, padding=1),
        nn.GroupNorm(2, 6),
        nn.Upsample(scale_factor=2.0, mode="bilinear"),
    )(z)
    assert_type(images, F[B, L[6], L[28], L[28]])
    doubled = nn.ConvTranspose2d(4, 1, 3, 2, 1, output_padding=1)(x)
    assert_type(doubled, F[B, L[1], Mul[L[2], T], Mul[L[2], D]])
    assert_type(nn.functional.interpolate(doubled, scale_factor=0.5), F[B, L[1], T, D])
    assert_type(nn.functional.interpolate(images, x.shape[2:]), F[B, L[6], T, D])
    assert_type(x.flatten(2).unflatten(2, x.shape[2:]), F[B, L[4], T, D])
    nn.ConvTranspose2d(6, 4, 2)(x)  # error: tensor-shape
    nn.GroupNorm(2, 6)(x)  # error: tensor-shape
    nn.Unflatten(1, (3, 3))(z)  # error: tensor-shape


def cells(x: F[B, L[8]], hidden: F[B, D], d: D) -> None:
    assert_type(nn.GRUCell(8, d)(x, hidden), F[B, D])
    assert_type(nn.LSTMCell(8, d)(x), tuple[F[B, D], F[B, D]])
    nn.LSTMCell(8, d)(x, (hidden, x))  # error: tensor-shape


def sequences(x: F[B, T, L[8]], labels: Ints[B]) -> None:
    output, (hidden, _) = nn.LSTM(8, 4, batch_first=True, bidirectional=True)(x)
    assert_type(output, F[B, T, L[8]])
    assert_type(hidden, F[L[2], B, L[4]])
    assert_type(nn.GRU(8, 4)(x)[1], F[L[1], T, L[4]])
    mixed, weights = nn.MultiheadAttention(8, 2, batch_first=True)(x, x, x)
    assert_type(mixed, F[B, T, L[8]])
    assert_type(weights, F[B, T, T])
    assert_type(nn.CrossEntropyLoss()(x[:, 0], labels), F[()])
    assert_type(nn.MSELoss(reduction="none")(x, x), F[B, T, L[8]])
    nn.CrossEntropyLoss()(x[0], labels)  # error: tensor-shape


def containers(x: F[B, L[8]], loose: Tensor, depth: int) -> None:
    net = nn.Sequential(nn.Linear(8, 4), nn.ReLU(), nn.Sequential(tt.tanh, nn.Linear(4, 2)))
    assert_type(net(x), F[B, L[2]])
    assert_type(net[0], nn.Linear[L[8], L[4]])
    assert_type(net[:2](x), F[B, L[4]])
    assert_type(nn.Sequential(*[nn.Linear(8, 8) for _ in range(depth)])(x), F[B, L[8]])
    for layer in nn.ModuleList([nn.Linear(8, 8) for _ in range(depth)]):
        x = layer(x)
    assert_type(x, F[B, L[8]])
    net(x.T)  # error: tensor-shape
    nn.Sequential(nn.Linear(8, 4), nn.Linear(5, 2))(loose)  # error: tensor-shape


def unlike_layers(x: F[B, L[8]], widths: list[int]) -> F[B, L[2]]:
    for layer in nn.ModuleList([nn.Linear(8, 4), nn.Linear(4, 2)]):
        x = layer(x)
    return tt.expect_shape(x, (len(x), 2))


def predict(model: nn.Layer[F[N, D], F[N, K]], x: F[N, D]) -> F[N, K]:
    return model(x)


def protocol(x: F[B, L[8]]) -> None:
    assert_type(predict(nn.Linear(8, 3), x), F[B, L[3]])
    assert_type(predict(nn.Sequential(nn.Linear(8, 3), nn.ReLU()), x), F[B, L[3]])
    predict(nn.Linear(7, 3), x)  # error: tensor-shape


class Named(nn.Linear[N, K]):
    pass


def subclass(x: F[B, L[8]]) -> F[B, L[3]]:
    return Named(8, 3)(x)


def padded(rows: list[F[int, L[8]]], x: F[T, B, L[8]], lengths: Ints[B]) -> None:
    assert_type(nn.GRU(8, 4)(x, lengths=lengths)[0], F[T, B, L[4]])
    assert_type(nn.utils.rnn.pad_sequence([x[:2, 0], x[:3, 0]], True), F[L[2], L[3], L[8]])
    nn.GRU(8, 4)(nn.utils.rnn.pad_sequence(rows))
    nn.GRU(7, 4)(nn.utils.rnn.pad_sequence(rows))  # error: tensor-shape
    nn.GRU(8, 4, batch_first=True)(x, lengths=lengths)  # error: tensor-shape


def minibatches(x: F[N, D], y: F[N], labels: Ints[N], other: F[K]) -> None:
    for *_, last in tt.data.batches(x, y, y, y, y, labels, batch_size=4, shuffle=True):
        assert_type(last, Ints[tt.data.Batch])
    tt.data.batches(x, y, y, other, batch_size=4)  # error: arg-type
