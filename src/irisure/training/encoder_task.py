"""Network, training pairs and loss of the learned iris encoder."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from irisure.arrays import FloatArray
from irisure.recognition.codes import ANGLE_COUNT, BITS_PER_ANGLE, NOMINAL_BIT_COUNT
from irisure.recognition.encoders import FRAGILE_BIT_THRESHOLD
from irisure.recognition.normalization import COLUMNS, ROWS, compute_texture
from irisure.training.fitting import Sample

_CHANNEL_COUNT, _RING_COUNT = 24, 8
_CIRCULAR_PADDING = 10  # columns on each side that the receptive field needs
_MAX_SHIFT = 6  # rotation search range, in code columns
_BIT_SHARPNESS, _LOGIT_SCALE = 6.0, 25.0
_ROW_GRID, _COLUMN_GRID = np.mgrid[:ROWS, :COLUMNS].astype(np.float32)
_RADII = (_ROW_GRID + 0.5) / ROWS  # 0 at the pupil, 1 at the limbus
_ANGLES = _COLUMN_GRID[0] * (2 * np.pi / COLUMNS)
_HARMONICS = [function(n * _ANGLES) * (1.3 - 0.3 * n) for n in (1, 2, 3) for function in (np.cos, np.sin)]
_FOURIER_BASIS = np.array([np.ones_like(_ANGLES), *_HARMONICS])

# One (3, ROWS, COLUMNS) array per image of an eye: intensity, `usable` mask fraction and `region` mask fraction.
type EyeImages = Sequence[FloatArray]


def _build_conv_block(
    in_channels: int, out_channels: int, kernel_size: tuple[int, int], stride: tuple[int, int]
) -> nn.Sequential:
    convolution = nn.Conv2d(in_channels, out_channels, kernel_size, stride, (1, 0), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


class EncoderNetwork(nn.Module):
    """Maps the output of `compute_texture` to (BITS_PER_ANGLE, ANGLE_COUNT) responses; their signs are the code."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _build_conv_block(2, 16, (4, 6), (2, 2)),
            _build_conv_block(16, _CHANNEL_COUNT, (4, 3), (2, 1)),
            _build_conv_block(_CHANNEL_COUNT, _CHANNEL_COUNT, (3, 3), (1, 1)),
            _build_conv_block(_CHANNEL_COUNT, _CHANNEL_COUNT, (3, 3), (1, 1)),
            nn.Conv2d(_CHANNEL_COUNT, BITS_PER_ANGLE // _RING_COUNT, 3, padding=(1, 0)),
        )

    def forward(self, textures: Tensor) -> Tensor:
        textures = textures.reshape(-1, 2, ROWS, COLUMNS)
        mask = (functional.avg_pool2d(textures[:, 1:], (ROWS // _RING_COUNT, COLUMNS // ANGLE_COUNT)) > 0.5).float()
        padded = torch.cat([textures[..., -_CIRCULAR_PADDING:], textures, textures[..., :_CIRCULAR_PADDING]], 3)
        responses = self.layers(padded) * mask
        # Subtracting each ring's mean removes structure common to all irises, which would raise impostor scores.
        responses = (responses - responses.sum(3, keepdim=True) / (mask.sum(3, keepdim=True) + 1)) * mask
        energy = responses.square().mean(1, keepdim=True).sum((2, 3), keepdim=True)
        return (responses / (energy / (mask.sum((2, 3), keepdim=True) + 1) + 1e-6).sqrt()).flatten(1, 2)


def sample_genuine_pair(datasets: Sequence[Sequence[EyeImages]], rng: Generator) -> Sample:
    """Return two stacked textures of one eye and its class label. A mirrored eye is a separate class."""
    dataset_index, is_mirrored = int(rng.integers(len(datasets))), int(rng.integers(2))
    eye_index = int(rng.integers(len(datasets[dataset_index])))
    images, max_sigma = datasets[dataset_index][eye_index], rng.uniform(0.3, 2.0) * (rng.random() < 0.6)
    textures = []
    for image_index in rng.choice(len(images), 2, replace=False):
        intensity, usable, region = images[image_index][..., :: -1 if is_mirrored else 1].astype(np.float32)
        mask = usable if rng.random() < 0.7 else region  # a `region` mask includes the eyelashes
        intensity, mask = _apply_misalignment(intensity, mask, rng)
        if rng.random() < 0.5:  # add the occlusions of a random eye
            other_eyes = datasets[int(rng.integers(len(datasets)))]
            mask *= other_eyes[int(rng.integers(len(other_eyes)))][0][1]
        if max_sigma:
            intensity = _apply_noise_and_blur(intensity, max_sigma, rng)
        textures.append(compute_texture(np.maximum(intensity, 0), mask))
    label = (eye_index * len(datasets) + dataset_index) * 2 + is_mirrored
    return np.reshape(textures, (-1, COLUMNS)), np.array(label)


def _apply_misalignment(intensity: FloatArray, mask: FloatArray, rng: Generator) -> tuple[FloatArray, FloatArray]:
    """Simulate errors of both boundaries and nonlinear deformation of the iris."""
    strength = rng.random()

    def sample_displacement(pupil_scale: float, limbus_scale: float) -> FloatArray:
        inner, outer = rng.normal(0, strength, (2, len(_FOURIER_BASIS))).astype(np.float32) @ _FOURIER_BASIS
        return pupil_scale * inner * (1 - _RADII) + limbus_scale * outer * _RADII

    rows = _ROW_GRID + sample_displacement(0.6, 0.8) + rng.normal(0, 6 * strength) * _RADII * (1 - _RADII)
    rows = np.clip(rows, 0, ROWS - 1)
    columns = (_COLUMN_GRID + sample_displacement(0.5, 0.3) + rng.uniform(-1, 1)) % COLUMNS
    return (
        cv2.remap(intensity, columns, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE),
        cv2.remap(mask, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE),
    )


def _apply_noise_and_blur(intensity: FloatArray, max_sigma: float, rng: Generator) -> FloatArray:
    """Simulate a camera with lower resolution or defocus."""
    coarse_noise = rng.uniform(0, 5) * rng.standard_normal(intensity.shape, np.float32)
    fine_noise = rng.uniform(0, 3) * rng.standard_normal(intensity.shape, np.float32)
    sigma = max_sigma * rng.uniform(0.2, 1)
    blurred = cv2.GaussianBlur(intensity + coarse_noise, (0, 0), sigma, sigmaY=1.2 * sigma)
    return blurred + cv2.GaussianBlur(fine_noise, (0, 0), 0.6)


def compute_encoder_loss(responses: Tensor, labels: Tensor) -> Tensor:
    """Rank each genuine pair above the hardest impostor pairs of the batch, as a global threshold requires."""
    ones, zeros = (
        torch.sigmoid(_BIT_SHARPNESS * (sign * responses - FRAGILE_BIT_THRESHOLD)) * (responses != 0)
        for sign in (1, -1)
    )
    bit_counts = _correlate_codes(ones + zeros).clamp(min=0) + 20
    similarity = (
        _correlate_codes(ones - zeros) / bit_counts * (bit_counts / NOMINAL_BIT_COUNT).clamp(max=1).sqrt()
    ).amax(-1)
    labels = labels.repeat_interleave(2)
    genuine, impostor = similarity.diagonal(1)[::2], similarity[(labels[:, None] != labels).triu()]
    hardest_impostor = torch.logsumexp(_LOGIT_SCALE * torch.cat([impostor, impostor.new_zeros(1)]), 0)
    return functional.softplus(hardest_impostor - _LOGIT_SCALE * genuine).mean()


def _correlate_codes(codes: Tensor) -> Tensor:
    """Return the circular cross-correlation of all pairs of codes, of shape (n_codes, n_codes, n_shifts)."""
    spectra = torch.fft.rfft(codes).permute(2, 0, 1).contiguous()
    correlations = torch.fft.irfft((spectra @ spectra.mH).permute(1, 2, 0), ANGLE_COUNT)
    return torch.cat([correlations[..., -_MAX_SHIFT:], correlations[..., : _MAX_SHIFT + 1]], -1)
