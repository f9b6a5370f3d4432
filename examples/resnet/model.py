"""ResNet-18, generic in its classes and in the size of its images.

B is the batch, C the channels, H and W the height and width, and K the number of classes.
Attributes are named as the published weights are.
"""

from typing import Generic, TypeVar
from typing import Literal as L

import typedtensor as tt
from typedtensor import Add, Div, Shape, Tensor, float32, nn
from typedtensor.nn import functional as F

B = TypeVar("B", bound=int)
C = TypeVar("C", bound=int)
H = TypeVar("H", bound=int)
W = TypeVar("W", bound=int)
K = TypeVar("K", bound=int)
Out = TypeVar("Out", bound=int)

Maps = Tensor[float32, Shape[B, C, H, W]]
Half = Div[Add[H, L[1]], L[2]]  # rounded up


@tt.checked
class Block(nn.Module, Generic[C]):
    """Two convolutions, added to their input."""

    def __init__(self, channels: C) -> None:
        self.conv1 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(channels)
        self.conv2 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(channels)

    def __call__(self, x: Maps[B, C, H, W]) -> Maps[B, C, H, W]:
        y = F.relu(self.bn1(self.conv1(x)))
        return F.relu(self.bn2(self.conv2(y)) + x)


@tt.checked
class HalvingBlock(nn.Module, Generic[C, Out]):
    """A block that halves the height and width, so that its input must be projected to match."""

    def __init__(self, channels: C, out: Out) -> None:
        self.conv1 = nn.Conv2d(channels, out, 3, stride=2, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(out)
        self.conv2 = nn.Conv2d(out, out, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(out)
        self.downsample = nn.Sequential(
            nn.Conv2d(channels, out, 1, stride=2, bias=False), nn.BatchNorm2d(out)
        )

    def __call__(self, x: Maps[B, C, H, W]) -> Maps[B, Out, Half[H], Half[W]]:
        y = F.relu(self.bn1(self.conv1(x)))
        return F.relu(self.bn2(self.conv2(y)) + self.downsample(x))


@tt.checked
class ResNet18(nn.Module, Generic[K]):
    def __init__(self, classes: K) -> None:
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1 = nn.Sequential(Block(64), Block(64))
        self.layer2 = nn.Sequential(HalvingBlock(64, 128), Block(128))
        self.layer3 = nn.Sequential(HalvingBlock(128, 256), Block(256))
        self.layer4 = nn.Sequential(HalvingBlock(256, 512), Block(512))
        self.fc = nn.Linear(512, classes)

    def __call__(self, images: Maps[B, L[3], H, W]) -> Tensor[float32, Shape[B, K]]:
        stem = self.maxpool(F.relu(self.bn1(self.conv1(images))))
        maps = self.layer4(self.layer3(self.layer2(self.layer1(stem))))
        return self.fc(maps.mean(axis=(2, 3)))


@tt.checked
def normalize(pixels: Tensor[tt.uint8, Shape[H, W, L[3]]]) -> Maps[L[1], L[3], H, W]:
    """An RGB image as a batch of one, scaled by ImageNet's statistics."""
    mean, deviation = tt.tensor([0.485, 0.456, 0.406]), tt.tensor([0.229, 0.224, 0.225])
    scaled = (pixels / 255 - mean) / deviation
    return scaled.permute(2, 0, 1).unsqueeze(0)
