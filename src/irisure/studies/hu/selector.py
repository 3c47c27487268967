"""Fits the two SVMs of Hu et al. on real, foreshortened and rendered eyes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray
from irisure.datasets.manifest import ManifestEntry
from irisure.geometry.crop import AffineCrop
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.limbus_ring import RING_FEATURE_COUNT
from irisure.geometry.masks import compute_iou
from irisure.geometry.polar import compute_shape_matrix
from irisure.geometry.pyramid import ImagePyramid
from irisure.io.images import read_image
from irisure.segmentation.hu import extract_red_channel, localize_iris
from irisure.segmentation.hu.limbus import LIMBUS_MODELS, fit_limbus, fit_limbus_models
from irisure.segmentation.hu.selection import (
    SHAPE_FEATURE_COUNT,
    Selector,
    extract_candidate_features,
    extract_model_features,
)
from irisure.studies.svm_fitting import fit_svr
from irisure.synthesis.renderer import RenderedEye, render_eye
from irisure.synthesis.scene import generate_random_scene
from irisure.training.examples import load_example

type LabeledEye = tuple[ImagePyramid, Ellipse]  # the red channel and the ground-truth limbus
type Samples = list[tuple[FloatArray, float]]  # features and regression target

_MIN_SUBJECTS = 10
_RENDERED_FRACTION = 0.3  # rendered eyes per real image
_FORESHORTENED_FRACTION = 0.5  # foreshortened copies per eye
_EASY_NEGATIVE_IOU, _EASY_NEGATIVE_FRACTION = 0.3, 0.3  # easy negatives are plentiful, so they are subsampled
_MAX_IOU_GAIN = 0.12  # clips the targets of diverged fits
_CONTEXT_FEATURE_SCALE, _SHAPE_FEATURE_SCALE = 1.5, 5  # otherwise these few features have no effect next to the HOG


def compute_ellipse_iou(predicted: Ellipse, expected: Ellipse) -> float:
    crop = AffineCrop.from_center(expected.x, expected.y, 3 * expected.a, 192)
    if not (mask := predicted.transform(crop.inverse).mask((crop.size, crop.size))).any():
        return 0.0
    return compute_iou(mask, expected.transform(crop.inverse).mask(mask.shape))


def render_color_eye(seed: int, gaze_range: tuple[float, float]) -> RenderedEye:
    """Render an open eye with a random gaze direction, and a gaze angle within `gaze_range` degrees."""
    rng = np.random.default_rng([seed, 1])
    angle, direction = rng.uniform(*gaze_range), rng.uniform(0, 2 * np.pi)
    gaze = (angle * np.cos(direction), angle * np.sin(direction))
    openness, dilation = rng.uniform((0.55, 0.2), (1.2, 0.6))
    scene = generate_random_scene(seed, (200, 150))
    return render_eye(replace(scene, light="colour", gaze=gaze, openness=openness, dilation=dilation))


def fit_near_ground_truth(red_channel: ImagePyramid, expected: Ellipse, rng: Generator) -> list[Ellipse]:
    """Fit `LIMBUS_MODELS` from a randomly perturbed circle around `expected`, which replaces the search."""
    dx, dy, radius = rng.normal((0, 0, 1), 0.05) * expected.radius
    initial = Ellipse(expected.x + dx, expected.y + dy, radius, radius)
    return fit_limbus_models(red_channel, fit_limbus(red_channel, initial, LIMBUS_MODELS["circle"]))


def fit_selector(entries: Sequence[ManifestEntry]) -> Selector | None:
    """Return None if `entries` have fewer than `_MIN_SUBJECTS` subjects."""
    if len({(entry.dataset, entry.subject) for entry in entries}) < _MIN_SUBJECTS:
        return None
    rng = np.random.default_rng(0)
    candidate_samples: Samples = []
    model_samples: Samples = []
    for eye in _generate_eyes(entries):
        candidate_samples += _generate_candidate_samples(*eye, rng)
        model_samples += _generate_model_samples(*eye, rng)
        if rng.random() < _FORESHORTENED_FRACTION:
            model_samples += _generate_model_samples(*_foreshorten_eye(*eye, rng), rng)
    features, targets = map(np.array, zip(*candidate_samples, strict=True))
    scales = np.where(np.arange(features.shape[1]) < RING_FEATURE_COUNT, 1, _CONTEXT_FEATURE_SCALE)
    gamma = 0.7 / (scales**2).sum()
    candidate_svm = fit_svr(features, targets, cost=0.5, gamma=gamma, epsilon=0.11, feature_scales=scales)
    features, targets = map(np.array, zip(*model_samples, strict=True))
    scales = np.ones(features.shape[1])
    scales[-SHAPE_FEATURE_COUNT:] = _SHAPE_FEATURE_SCALE
    model_svm = fit_svr(features, targets, cost=0.12, gamma=0.3 / len(scales), epsilon=0.025, feature_scales=scales)
    return Selector(candidate_svm, model_svm)


def _generate_eyes(entries: Sequence[ManifestEntry]) -> Iterator[LabeledEye]:
    for entry in entries:
        if expected := load_example(entry).iris:
            yield extract_red_channel(read_image(entry.image)), expected
    for seed in range(round(_RENDERED_FRACTION * len(entries))):
        eye = render_color_eye(seed, (0, 50))
        yield extract_red_channel(eye.image), eye.iris


def _foreshorten_eye(red_channel: ImagePyramid, expected: Ellipse, rng: Generator) -> LabeledEye:
    """Compress the image along a random direction, as an off-axis camera would."""
    linear = compute_shape_matrix(Ellipse(0, 0, 1, 1 - 0.4 * rng.random() ** 1.5, rng.uniform(0, 180)))
    matrix = np.column_stack([linear, (np.eye(2) - linear) @ (expected.x, expected.y)])
    image = cv2.warpAffine(red_channel.image, matrix, red_channel.image.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    return ImagePyramid(image), expected.transform(matrix)


def _generate_candidate_samples(red_channel: ImagePyramid, expected: Ellipse, rng: Generator) -> Samples:
    ious = {circle: compute_ellipse_iou(circle, expected) for circle in localize_iris(red_channel.image).candidates}
    circles = [
        circle for circle, iou in ious.items() if iou > _EASY_NEGATIVE_IOU or rng.random() < _EASY_NEGATIVE_FRACTION
    ]
    return list(
        zip(extract_candidate_features(red_channel, circles), [ious[circle] ** 2 for circle in circles], strict=True)
    )


def _generate_model_samples(red_channel: ImagePyramid, expected: Ellipse, rng: Generator) -> Samples:
    limbi = fit_near_ground_truth(red_channel, expected, rng)
    ious = np.array([compute_ellipse_iou(limbus, expected) for limbus in limbi])
    gains = np.clip(ious[1:] - ious[0], -_MAX_IOU_GAIN, _MAX_IOU_GAIN)
    return list(zip(extract_model_features(red_channel, limbi), gains, strict=True))
