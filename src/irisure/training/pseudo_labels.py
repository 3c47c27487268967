"""Completes partial ground truth with pseudo-labels from the networks trained so far.

If missing labels were masked out instead, the network would learn to identify the dataset and to predict only the
parts that it annotates. Existing annotations are never changed.
"""

import cmath
import math
from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from irisure.detection.detector import detect_irises, get_image_crop
from irisure.geometry.ellipse import Ellipse
from irisure.pipeline.pupil_cascade import PupilSearch
from irisure.pipeline.search import CandidateSearch
from irisure.segmentation.refinement import refine_pupil
from irisure.structures.candidate import Detection, EyeCandidate, EyeState, MapChannel
from irisure.training.examples import Example
from irisure.training.parallel import map_parallel

# Hausdorff distances, in radii of the ellipse.
_MAX_ANNOTATION_DISTANCE = 0.3  # between the prediction and the annotation
_MAX_AUGMENTATION_DISTANCE = 0.12  # between the prediction and each test-time augmentation


def add_pseudo_labels(examples: list[Example], search: CandidateSearch, has_pupil_stage: bool = True) -> list[Example]:
    """Return the examples in the same order. Those with a low-confidence prediction get no pseudo-labels."""
    examples = _estimate_dataset_rolls(examples, search)
    incomplete = [example for example in examples if _needs_pseudo_labels(example)]
    completed = map_parallel(lambda example: _label_open_eye(example, search), incomplete)
    replacements = dict(zip(incomplete, completed, strict=True))
    examples = [replacements.get(example, example) for example in examples]
    radii_by_subject = defaultdict(list)
    for example in examples:
        if example.iris:
            radii_by_subject[example.dataset, example.subject].append(example.iris.a)
    negatives = [example for example in examples if example.eye_state != EyeState.OPEN_EYE]
    labeled = map_parallel(
        lambda e: _label_hard_negative(e, search, radii_by_subject[e.dataset, e.subject], has_pupil_stage), negatives
    )
    replacements = dict(zip(negatives, labeled, strict=True))
    return [replacements.get(example, example) for example in examples]


def _detect_iris(example: Example, search: CandidateSearch) -> Detection:
    return detect_irises(search.detector, [example.pyramid], [get_image_crop(search.detector, example.pyramid)])[0][0]


def _estimate_dataset_rolls(examples: list[Example], search: CandidateSearch) -> list[Example]:
    """Set the roll of each dataset whose detections are consistently rotated, as from a camera mounted upside down."""
    directions_by_dataset = defaultdict(list)
    unlabeled = [example for example in examples if example.eye_state == EyeState.OPEN_EYE and not example.iris]
    for example, detection in zip(
        unlabeled, map_parallel(partial(_detect_iris, search=search), unlabeled), strict=True
    ):
        directions_by_dataset[example.dataset].append(cmath.rect(1, math.radians(detection.roll_degrees)))
    rolls = {}
    for dataset, directions in directions_by_dataset.items():
        mean = sum(directions) / len(directions)
        if len(directions) >= 5 and abs(mean) > 0.5 and mean.real < 0.5:
            rolls[dataset] = math.degrees(cmath.phase(mean))
    return [replace(example, roll_degrees=rolls.get(example.dataset, example.roll_degrees)) for example in examples]


def _label_hard_negative(
    example: Example, search: CandidateSearch, subject_radii: list[float], has_pupil_stage: bool
) -> Example:
    """Store the top detections of an image without an open eye as its labels, so that the networks train on them."""
    detection = _detect_iris(example, search)
    radius = float(np.median(subject_radii)) if subject_radii else detection.radius
    pupil = example.pupil
    if not pupil and has_pupil_stage:
        (spot,) = PupilSearch(search).detect([example.pyramid])
        pupil = Ellipse(spot.x, spot.y, spot.radius, spot.radius)
    return replace(example, pupil=pupil, iris=Ellipse(detection.x, detection.y, radius, radius))


def _needs_pseudo_labels(example: Example) -> bool:
    has_empty_label = example.truth_kind == "pupil" and not example.pupil
    return example.eye_state == EyeState.OPEN_EYE and not example.aperture and not has_empty_label


def _label_open_eye(example: Example, search: CandidateSearch) -> Example:
    candidate = _predict_candidate(example, search)
    prediction = candidate.prediction
    annotated, predicted = (example.iris, prediction.iris) if example.iris else (example.pupil, prediction.pupil)
    if annotated and annotated.distance_to(predicted) > _MAX_ANNOTATION_DISTANCE * annotated.a:
        return example
    max_distance = _MAX_AUGMENTATION_DISTANCE * prediction.iris.a
    if any(augmented.iris.distance_to(prediction.iris) > max_distance for augmented in candidate.augmented_predictions):
        return example
    logits = prediction.logits[MapChannel.APERTURE]
    pupil = example.pupil or refine_pupil(example.pyramid, prediction.pupil, prediction.crop, logits)[0]
    aperture = prediction.crop.project(logits, 0, 0, example.pyramid.image.shape) > 0
    return replace(example, pupil=pupil, iris=example.iris or prediction.iris).with_aperture(
        aperture, is_complete=False
    )


def _predict_candidate(example: Example, search: CandidateSearch) -> EyeCandidate:
    """Predict with test-time augmentation, at the annotated position if there is one."""
    pyramids = [example.pyramid]
    if iris := example.iris:
        detection = Detection(iris.x, iris.y, iris.a, 0, 0)
    elif pupil := example.pupil:
        detection = _detect_iris(example, search)
        radius = min(max(detection.radius, 1.4 * pupil.a), 5 * pupil.a)
        detection = Detection(pupil.x, pupil.y, radius, example.roll_degrees, detection.score)
    else:
        return search.search_multiscale(pyramids, search.search_single_pass(pyramids))[0]
    return search.augment(pyramids, search.predict(pyramids, [detection]))[0]
