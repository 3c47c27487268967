"""Animates a labeled image or a rendered eye into a video with exact ground truth for each frame."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import StrEnum
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray, ImageArray
from irisure.geometry.crop import AffineCrop
from irisure.geometry.pyramid import ImagePyramid
from irisure.structures.candidate import EyeState
from irisure.synthesis.degradations import DEGRADATIONS, add_noise, apply_blur, blend
from irisure.synthesis.scene import EyeScene, generate_random_scene
from irisure.training.examples import RENDERED_SIZE, Example, mask_to_pyramid, render_example, render_scene

_FRAME_SIZE = 288
_MIN_OPEN_FRACTION = 0.2  # visible fraction of the iris up to which the eye counts as closed
_SACCADE_PROBABILITY, _CORRUPT_FRAME_PROBABILITY = 0.05, 0.03  # per frame


class VideoKind(StrEnum):
    """How the degradations of a video depend on time."""

    PERSISTENT = "persistent"  # a defocused and a degraded interval, and isolated corrupt frames
    INDEPENDENT = "independent"  # each frame has its own


def shift_upper_eyelid(
    example: Example, crop: AffineCrop, patch: ImageArray, closure: float
) -> tuple[ImageArray, FloatArray, float]:
    """Move the upper eyelid down by the fraction `closure` of its distance from the bottom of the iris.

    Returns the new patch, the eyelid's opacity in the patch, and its displacement in image pixels.
    """
    iris, eyelid = example.iris, example.upper_eyelid
    assert iris and eyelid is not None
    displacement = float(closure * (iris.y + iris.a - np.polyval(eyelid, iris.x)))
    shifted = example.pyramid.sample(replace(crop, matrix=crop.matrix - np.array([[0, 0, 0], [0, 0, displacement]])))
    grid = np.arange(crop.size, dtype=np.float32)
    x, y = (a * grid[None] + b * grid[:, None] + c for a, b, c in crop.matrix.tolist())
    opacity = np.clip((np.polyval(eyelid, x) + displacement - y) / crop.pixel_size + 0.5, 0, 1).astype(np.float32)
    return blend(patch, shifted, opacity), opacity, displacement


def _sample_pulse(rng: Generator, frame_count: int, min_half_width: float, max_half_width: float) -> FloatArray:
    """Return a trapezoidal pulse of height 1, centered on a random frame."""
    distance = np.abs(np.arange(frame_count) - rng.uniform(0, frame_count))
    return np.clip(1.5 - 1.5 * distance / rng.uniform(min_half_width, max_half_width), 0, 1)


def _sample_closures(rng: Generator, frame_count: int) -> FloatArray:
    """Return the eyelid's closure in each frame of a video with one blink."""
    return _sample_pulse(rng, frame_count, 3, 12) * rng.uniform(0.6, 1)


def _sample_steps(rng: Generator, frame_count: int, drift: float, saccade: float) -> FloatArray:
    """Return the (frames, 2) path of a random walk. `drift` and `saccade` are the standard deviations of its steps."""
    steps = rng.normal(0, drift, (frame_count, 2))
    steps += rng.normal(0, saccade, (frame_count, 2)) * (rng.random((frame_count, 1)) < _SACCADE_PROBABILITY)
    return steps.cumsum(axis=0)


def animate_example(example: Example, frame_count: int, kind: VideoKind, rng: Generator) -> Iterator[Example]:
    """Yield degraded frames of one image, with drift, saccades and a blink."""
    assert example.iris
    radius, path = example.iris.a, _sample_steps(rng, frame_count, 0.01, 0.2)
    centers = np.clip(path, -0.5, 0.5) * radius + (example.iris.x, example.iris.y)
    crops = (AffineCrop.from_center(x, y, 1.7 * radius, _FRAME_SIZE) for x, y in centers)
    frames = map(_crop_frame, [example] * frame_count, crops, _sample_closures(rng, frame_count), strict=True)
    return _degrade_frames(frames, frame_count, kind, rng)


def render_video(seed: int, frame_count: int, kind: VideoKind, is_mouse: bool = False) -> Iterator[Example]:
    """Yield degraded frames of a rendered eye. A human eye also rotates, blinks and constricts its pupil."""
    rng = np.random.default_rng([seed, 4])
    if is_mouse:
        examples: Iterable[Example] = [render_example(8 * seed + 7)] * frame_count
    else:
        examples = map(lru_cache(maxsize=1)(render_scene), _animate_scene(seed, frame_count, rng))
    width, height = RENDERED_SIZE
    centers = np.clip(_sample_steps(rng, frame_count, 0.4, 4), -20, 20) + np.array([width, height]) / 2
    size = round(height * rng.uniform(0.5, 1.2))
    crops = (AffineCrop.from_center(x, y, 0.55 * height, size) for x, y in centers)
    return _degrade_frames(map(_crop_frame, examples, crops, strict=True), frame_count, kind, rng)


def _animate_scene(seed: int, frame_count: int, rng: Generator) -> Iterator[EyeScene]:
    """The scenes have no noise, which would be the same in every frame."""
    scene = generate_random_scene(seed, RENDERED_SIZE)
    gazes = np.clip(0.6 * np.array(scene.gaze) + _sample_steps(rng, frame_count, 0, 8), -35, 35)
    constrictions = np.clip((np.arange(frame_count) - rng.uniform(0, frame_count)) / rng.uniform(1, 12), 0, 1)
    dilations = rng.uniform(0.25, 0.7) * (1 - rng.uniform(0, 0.45) * constrictions[:: rng.choice([1, 1, -1])])
    opennesses = rng.uniform(0.55, 1.2) * (1 - _sample_closures(rng, frame_count))
    for (yaw, pitch), dilation, openness in zip(gazes.tolist(), dilations.tolist(), opennesses.tolist(), strict=True):
        yield replace(scene, gaze=(yaw, pitch), dilation=dilation, openness=openness, noise=0)


def _crop_frame(example: Example, crop: AffineCrop, closure: float = 0) -> Example:
    assert example.iris and example.pupil and example.aperture
    image = example.pyramid.sample(crop)
    aperture = (example.aperture.sample(crop) > 127) & crop.compute_valid_mask(example.pyramid.image.shape)
    if closure and example.upper_eyelid is not None:
        image, eyelid_opacity, _ = shift_upper_eyelid(example, crop, image, closure)
        aperture &= eyelid_opacity < 0.5
    pupil, iris = example.pupil.transform(crop.inverse), example.iris.transform(crop.inverse)
    is_open = aperture[iris.mask(aperture.shape)].mean() > _MIN_OPEN_FRACTION
    return replace(
        example,
        pyramid=ImagePyramid(image),
        eye_state=EyeState.OPEN_EYE if is_open else EyeState.CLOSED_EYE,
        pupil=pupil,
        iris=iris,
        aperture=mask_to_pyramid(aperture),
        upper_eyelid=None,
        occlusion=None,
    )


def _degrade_frames(frames: Iterable[Example], frame_count: int, kind: VideoKind, rng: Generator) -> Iterator[Example]:
    is_persistent = kind == VideoKind.PERSISTENT
    blur_strengths = _sample_pulse(rng, frame_count, 4, 12) * is_persistent
    strengths = _sample_pulse(rng, frame_count, 10, 28) * rng.uniform(0.8, 2.4) * is_persistent
    degradations, seed = list(DEGRADATIONS.values()), int(rng.integers(2**32))
    for frame, blur_strength, strength in zip(frames, blur_strengths, strengths, strict=True):
        image, iris = frame.pyramid.image, frame.get_extent()
        if blur_strength:
            image = apply_blur(image, iris, blur_strength, rng)
        if strength:  # a fixed seed keeps the degradation stationary across frames
            image = degradations[seed % len(degradations)](image, iris, strength, np.random.default_rng(seed))
        is_corrupt = rng.random() < _CORRUPT_FRAME_PROBABILITY
        if is_corrupt or not is_persistent:
            image = degradations[rng.integers(len(degradations))](image, iris, 2 if is_corrupt else rng.random(), rng)
        yield replace(frame, pyramid=ImagePyramid(add_noise(image, iris, 0.05, rng)))
