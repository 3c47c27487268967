"""The optics, the sensor and the image processing of a random camera."""

import cv2
import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray, ImageArray
from irisure.synthesis.degradations import to_uint8
from irisure.synthesis.textures import evaluate_gaussian, generate_fractal_noise, sample_log_uniform


def simulate_camera(
    image: FloatArray, blur: float, noise: float, rng: Generator, noise_rng: Generator, subject_level: float = 1
) -> ImageArray:
    """Capture a (channels, height, width) `image`. `rng` draws the camera, and `noise_rng` the noise of one frame.

    The exposure keeps the intensity `subject_level` below saturation.
    """
    _, height, width = image.shape
    if rng.random() < 0.35:  # vignetting, or the cone of a lamp
        x, y = (np.linspace(-1, 1, length, dtype=np.float32) + rng.normal(0, 0.3) for length in (width, height))
        falloff = rng.uniform(1.1, 2.5)
        image = image * (evaluate_gaussian(x, falloff) * evaluate_gaussian(y, falloff)[:, None])
    selector = rng.random()
    gain = rng.uniform(0.75, 1.15) if selector < 0.55 else rng.uniform(1.15, 1.55)
    gain = sample_log_uniform(rng, 0.25, 0.75) if selector > 0.83 else gain
    gamma, black_level = sample_log_uniform(rng, 0.75, 1.4), max(0, rng.uniform(-25, 25))
    gain = min(gain, (225 - black_level) / (190 * (subject_level / 190) ** gamma))
    sharpening = rng.uniform(0.5, 3) * (rng.random() < 0.3)
    sharpening_radius, grain = rng.uniform(0.6, 1.4), rng.uniform(0.2, 0.8)
    row_noise = rng.uniform(0.3, 1) * (rng.random() < 0.08)
    channels = []
    for channel in np.maximum(image, 1).astype(np.float32):
        channel = black_level + 190 * gain * (channel / 190) ** gamma
        if blur:
            channel = cv2.GaussianBlur(channel, (0, 0), blur)
        grains = cv2.GaussianBlur(noise_rng.standard_normal(channel.shape, dtype=np.float32), (3, 3), grain)
        grains += row_noise * noise_rng.standard_normal((height, 1), dtype=np.float32)
        channel += noise * grains * np.sqrt(0.3 + channel / 190)  # read noise and shot noise
        if sharpening:
            channel += sharpening * (channel - cv2.GaussianBlur(channel, (0, 0), sharpening_radius))
        channels.append(to_uint8(channel))
    captured = cv2.merge(channels)
    if rng.random() < 0.3:
        _, encoded = cv2.imencode(".jpg", captured, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 95))])
        captured = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))
    return captured


def apply_unfamiliar_processing(image: ImageArray, rng: Generator) -> ImageArray:
    """Process a grayscale image in a way that `simulate_camera` and the augmentations never do: a domain shift."""
    selector = rng.random()
    if selector < 0.25:  # local contrast enhancement
        return cv2.createCLAHE(rng.uniform(1, 4), (int(rng.integers(2, 8)),) * 2).apply(image)
    if selector < 0.45:  # denoising
        return cv2.medianBlur(image, 3 if min(image.shape) < 150 else 5)
    if selector < 0.55:  # interlacing
        interlaced = image.copy()
        interlaced[::2] = np.roll(image[::2], int(rng.integers(1, 3)), axis=1)
        return interlaced
    texture = generate_fractal_noise(rng, image.shape, rng.uniform(0.6, 1.1))
    return to_uint8(image * np.exp(rng.uniform(0.04, 0.22) * texture))
