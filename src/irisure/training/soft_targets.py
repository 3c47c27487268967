"""Converts the errors of the assessors' samples into training targets."""

from typing import NamedTuple

import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.evaluation.grading import ERROR_LIMITS, ErrorLimits
from irisure.training.assessor_samples import OWN, SampleTable
from irisure.training.examples import RENDERED
from irisure.training.sample_errors import ERROR_NAMES

_MIN_TOLERANCE_SAMPLES = 20
# Limits in pixels for labels of the pupil alone, whose position is about this uncertain: (pixels, fraction of radius).
_CENTER_LIMITS, _RADIUS_LIMITS = ((1.7, 0.2), (3.2, 0.38)), ((2.0, 0.2), (4.0, 0.35))
# An error of about one pixel all round is always tolerated. These are its values, times the iris radius in pixels.
_AREA_FLOOR, _FALSE_POSITIVE_FLOOR, _DISTANCE_FLOOR = 2.6, 1.7, 1.5


class SoftTargets(NamedTuple):
    """Per sample. A grade is 1 or 0 in a clear case, fractional in a borderline one, and NaN without a label."""

    correct: FloatArray
    pupil: FloatArray
    limbus: FloatArray
    eyelids: FloatArray
    iris: FloatArray
    iou: FloatArray
    diameter_error: FloatArray
    error_class: FloatArray  # index in `ERROR_CLASSES` of the largest error, or -1


class _Grader:
    def __init__(self, table: SampleTable) -> None:
        self.errors = dict(zip(ERROR_NAMES, table["errors"].T.astype(float), strict=True))
        self._datasets = table["dataset"]
        self._is_reference = (table["origin"] == OWN) & ~table["is_degraded"] & ~table["is_unseen_dataset"]

    def compute_tolerance(self, errors: FloatArray, limits: ErrorLimits) -> FloatArray:
        """Widen the limits of datasets with coarse labels, estimated from our own errors on their clean images."""
        tolerance = np.ones(len(errors))
        for dataset in set(self._datasets.tolist()) - {RENDERED}:
            in_dataset = self._datasets == dataset
            reference = errors[in_dataset & self._is_reference & np.isfinite(errors)]
            if len(reference) >= _MIN_TOLERANCE_SAMPLES:
                tolerance[in_dataset] = np.clip(1.4 * np.quantile(reference, 0.9) / limits.correct, 1, 2.5)
        return tolerance

    def grade(
        self, errors: FloatArray, name: str, floor: FloatArray, min_tolerance: FloatArray | float = 1
    ) -> FloatArray:
        limits = ERROR_LIMITS[name]
        tolerance = np.maximum(
            np.maximum(self.compute_tolerance(errors, limits), min_tolerance), floor / limits.correct
        )
        return _ramp(errors, limits.correct * tolerance, limits.failed * tolerance)


def _ramp(errors: FloatArray, correct: FloatArray, failed: FloatArray) -> FloatArray:
    return np.clip((failed - errors) / (failed - correct), 0, 1)


def _grade_pupil(grader: _Grader, is_pupil_only: Mask) -> FloatArray:
    errors = grader.errors
    radius = errors["pupil_radius"]
    floor = 1 - (radius / (radius + 1)) ** 2
    by_area = np.minimum(
        grader.grade(errors["pupil"], "pupil", floor), grader.grade(errors["amodal_pupil"], "amodal_pupil", floor)
    )
    center, size = (
        _ramp(errors[name], *(np.maximum(pixels, fraction * radius) for pixels, fraction in limits))
        for name, limits in (("pupil_center_pixels", _CENTER_LIMITS), ("pupil_radius_pixels", _RADIUS_LIMITS))
    )
    return np.where(is_pupil_only, np.minimum(center, size), by_area)


def compute_soft_targets(table: SampleTable) -> SoftTargets:
    grader, kinds = _Grader(table), table["truth_kind"]
    errors, is_precise = grader.errors, np.isin(kinds, ("ring", "usable", ""))
    pixel = 1 / errors["iris_radius"]
    # Model-labelled eyelids agree with our own on clean images, so their coarseness cannot be estimated.
    min_tolerance = np.where(np.isin(kinds, ("ellipse", "pupil")), 2, 1)

    def grade_area(false_positive: FloatArray, total: FloatArray) -> FloatArray:
        excess = grader.grade(false_positive, "false_positive", _FALSE_POSITIVE_FLOOR * pixel, min_tolerance)
        return np.minimum(excess, grader.grade(total, "region", _AREA_FLOOR * pixel, np.where(is_precise, 1, 1.6)))

    limbus_excess = errors["limbus_false_positive"]
    eyelid_excess = errors["upper_false_positive"] + errors["lower_false_positive"]
    limbus_area = limbus_excess + errors["limbus_false_negative"]
    eyelid_area = eyelid_excess + errors["upper_false_negative"] + errors["lower_false_negative"]
    iris_by_area = grade_area(limbus_excess + eyelid_excess, limbus_area + eyelid_area)
    # A local deviation does not count against a mask that is otherwise correct. Coarse labels cannot measure it.
    local = np.where(
        is_precise & (iris_by_area < 1), grader.grade(errors["limbus"], "limbus", _DISTANCE_FLOOR * pixel), 1
    )
    amodal = np.where(kinds == "classes", 1, grader.grade(errors["amodal_limbus"], "amodal_limbus", 2 * pixel))
    disc = np.where(is_precise, 1, grader.grade(errors["iris_disc"], "iris_disc", _AREA_FLOOR * pixel))
    limbus = np.min([grade_area(limbus_excess, limbus_area), local, amodal, disc], axis=0)
    eyelids, pupil = grade_area(eyelid_excess, eyelid_area), _grade_pupil(grader, kinds == "pupil")
    iris = np.min([limbus, eyelids, iris_by_area], axis=0)
    whole = np.where(is_precise, grade_area(errors["false_positive"], errors["region"]), 1)
    correct = np.fmin(np.minimum(iris, whole), np.where(np.isnan(iris), np.nan, pupil))

    class_areas = [
        0.4 * errors["pupil"] * (1.25 - pupil) / 1.25,
        limbus_area + 0.3 * errors["limbus"],
        *(
            errors[f"{eyelid}_false_positive"] + 0.6 * errors[f"{eyelid}_false_negative"]
            for eyelid in ("upper", "lower")
        ),
    ]
    error_class = np.where(np.isnan(iris), -1, np.nan_to_num(np.array(class_areas)).argmax(axis=0))
    grades = (np.where(table["is_open_eye"], grade, 0) for grade in (correct, pupil, limbus, eyelids, iris))
    iou = np.where(kinds == "pupil", np.nan, errors["iou"])
    return SoftTargets(*grades, iou, errors["diameter_pixels"], error_class)  # type: ignore[call-arg]
