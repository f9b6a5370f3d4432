"""The function forms of the layers, and the losses, with PyTorch's names and arguments."""

from typedtensor._ops.activations import sigmoid
from typedtensor._ops.indexing import one_hot
from typedtensor._ops.softmax import log_softmax, softmax
from typedtensor._ops.transcendental import tanh
from typedtensor.nn._functional.activations import (
    dropout,
    elu,
    gelu,
    leaky_relu,
    logsigmoid,
    relu,
    relu6,
    silu,
    softplus,
)
from typedtensor.nn._functional.attention import scaled_dot_product_attention
from typedtensor.nn._functional.convolution import conv1d, conv2d
from typedtensor.nn._functional.directions import cosine_similarity, normalize
from typedtensor.nn._functional.interpolation import interpolate
from typedtensor.nn._functional.linear import embedding, linear
from typedtensor.nn._functional.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    huber_loss,
    kl_div,
    l1_loss,
    mse_loss,
    nll_loss,
    smooth_l1_loss,
)
from typedtensor.nn._functional.norms import batch_norm, group_norm, layer_norm, rms_norm
from typedtensor.nn._functional.pooling import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    avg_pool1d,
    avg_pool2d,
    max_pool1d,
    max_pool2d,
)
from typedtensor.nn._functional.transposed_convolution import conv_transpose1d, conv_transpose2d

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "avg_pool1d",
    "avg_pool2d",
    "batch_norm",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "conv1d",
    "conv2d",
    "conv_transpose1d",
    "conv_transpose2d",
    "cosine_similarity",
    "cross_entropy",
    "dropout",
    "elu",
    "embedding",
    "gelu",
    "group_norm",
    "huber_loss",
    "interpolate",
    "kl_div",
    "l1_loss",
    "layer_norm",
    "leaky_relu",
    "linear",
    "log_softmax",
    "logsigmoid",
    "max_pool1d",
    "max_pool2d",
    "mse_loss",
    "nll_loss",
    "normalize",
    "one_hot",
    "relu",
    "relu6",
    "rms_norm",
    "scaled_dot_product_attention",
    "sigmoid",
    "silu",
    "smooth_l1_loss",
    "softmax",
    "softplus",
    "tanh",
]
