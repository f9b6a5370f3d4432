"""Tensors cross to PyTorch through DLPack."""

import torch

import typedtensor as tt


def test_memory_is_shared():
    x = tt.zeros(3)
    torch.from_dlpack(x)[0] = 5
    assert x.tolist() == [5, 0, 0]


def test_a_reversed_view_arrives_as_a_copy():
    assert torch.from_dlpack(tt.arange(3)[::-1]).tolist() == [2, 1, 0]
