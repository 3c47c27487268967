"""The detector, segmentation, pupil and occlusion networks.

Submodule names appear in the node names of exported models. `load_weights` and `export_quantized` depend on them.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from irisure.detection.detector import PUPIL_CHANNELS
from irisure.models.layout import PUPIL_SIZE
from irisure.segmentation.pupil_network import STATE_OUTPUTS
from irisure.structures.candidate import EyeState, MapChannel


def _build_conv_block(in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(in_channels, out_channels, kernel_size, stride, (kernel_size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


def _build_stem(out_channels: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(1, out_channels, 4, 2, 1), nn.ReLU(inplace=True))


def _build_down_block(in_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(
        _build_conv_block(in_channels, out_channels, stride=2), _build_conv_block(out_channels, out_channels)
    )


def _upsample(features: Tensor, mode: str = "nearest") -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode=mode)


class _UpBlock(nn.Module):
    def __init__(self, coarse_channels: int, fine_channels: int) -> None:
        super().__init__()
        self.narrow = _build_conv_block(coarse_channels, fine_channels, kernel_size=1)
        self.mix = _build_conv_block(fine_channels, fine_channels)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.mix(fine + _upsample(self.narrow(coarse)))


class DetectorNetwork(nn.Module):
    """Maps an image to a stride-8 grid of iris and pupil detections."""

    def __init__(self) -> None:
        super().__init__()
        self.to_eighth = nn.Sequential(_build_stem(16), _build_conv_block(16, 24, stride=2), _build_down_block(24, 40))
        self.to_sixteenth, self.to_thirty_second = _build_down_block(40, 56), _build_down_block(56, 80)
        self.up_sixteenth, self.up_eighth = _UpBlock(80, 56), _UpBlock(56, 40)
        self.head = nn.Conv2d(40, PUPIL_CHANNELS.stop, 1)

    def forward(self, patch: Tensor) -> Tensor:
        eighth = self.to_eighth(patch)
        sixteenth = self.to_sixteenth(eighth)
        sixteenth = self.up_sixteenth(self.to_thirty_second(sixteenth), sixteenth)
        return self.head(self.up_eighth(sixteenth, eighth))


class SegmentationNetwork(nn.Module):
    """Maps an iris crop to half-resolution `MapChannel` logits, `EyeState` logits, and its own log errors."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = _build_stem(16)
        self.down = nn.ModuleList(
            [_build_down_block(16, 32), _build_down_block(32, 48), _build_down_block(48, 64), _build_down_block(64, 96)]
        )
        self.up = nn.ModuleList([_UpBlock(96, 64), _UpBlock(64, 48), _UpBlock(48, 32)])
        self.coarse = nn.Conv2d(32, 8, 1)
        self.detail = nn.Conv2d(16, 8, 1)
        self.smooth_head = nn.Conv2d(32, len(MapChannel), 1)
        self.detail_head = nn.Conv2d(8, len(MapChannel), 1)
        self.sight = nn.Linear(96, len(EyeState))
        self.error_head = nn.Sequential(nn.Linear(96 + 32, 32), nn.ReLU(), nn.Linear(32, len(MapChannel)))

    def forward(self, patch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        skips = [self.stem(patch)]
        for block in self.down:
            skips.append(block(skips[-1]))
        features = skips.pop()
        pooled = features.mean((2, 3))
        for block in self.up:
            features = block(features, skips.pop())
        detail = torch.relu(_upsample(self.coarse(features)) + self.detail(skips.pop()))
        # The gain of 2 allows steep logits with small weights.
        smooth_logits = 2 * _upsample(self.smooth_head(features), "bilinear")
        log_errors = self.error_head(torch.cat([pooled, features.mean((2, 3))], 1))
        return smooth_logits + self.detail_head(detail), self.sight(pooled), log_errors


class PupilNetwork(nn.Module):
    """Maps a pupil crop to the values that `segmentation.pupil_network` decodes, and to aperture logits."""

    def __init__(self) -> None:
        super().__init__()
        self.to_quarter = nn.Sequential(_build_stem(16), _build_down_block(16, 32))
        self.to_eighth, self.to_sixteenth = _build_down_block(32, 48), _build_conv_block(48, 64, stride=2)
        side = math.ceil(PUPIL_SIZE / 16)
        self.dense = nn.Sequential(_build_conv_block(64 * side * side, 160, 1), _build_conv_block(160, 128, 1))
        self.head = nn.Conv2d(128, STATE_OUTPUTS.stop, 1)
        self.coarse_head, self.detail_head = nn.Conv2d(48, 1, 1), nn.Conv2d(32, 1, 1)

    def forward(self, patch: Tensor) -> tuple[Tensor, Tensor]:
        quarter = self.to_quarter(patch)
        eighth = self.to_eighth(quarter)
        features = self.dense(self.to_sixteenth(eighth).flatten(1)[:, :, None, None])
        aperture = _upsample(self.coarse_head(eighth), "bilinear") + self.detail_head(quarter)
        return self.head(features).flatten(1), aperture


class OcclusionNetwork(nn.Module):
    """Maps a tight iris crop to per-pixel occlusion logits."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = _build_stem(16)
        self.to_quarter = _build_conv_block(16, 16, stride=2)
        self.to_eighth, self.to_sixteenth = _build_conv_block(16, 24, stride=2), _build_down_block(24, 32)
        self.up_eighth, self.up_quarter = _UpBlock(32, 24), _UpBlock(24, 16)
        self.mix = _build_conv_block(16, 16, kernel_size=1)
        self.head = nn.ConvTranspose2d(16, 1, 2, 2)

    def forward(self, patch: Tensor) -> Tensor:
        half = self.stem(patch)
        quarter = self.to_quarter(half)
        eighth = self.to_eighth(quarter)
        quarter = self.up_quarter(self.up_eighth(self.to_sixteenth(eighth), eighth), quarter)
        return self.head(self.mix(half + _upsample(quarter)))
