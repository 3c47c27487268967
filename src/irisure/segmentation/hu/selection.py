"""The two SVMs that select a candidate circle and a limbus model, from the HOG of the ring around each."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from irisure.arrays import FloatArray
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.limbus_ring import extract_ring_features
from irisure.geometry.polar import compute_shape_matrix
from irisure.geometry.pyramid import ImagePyramid
from irisure.models.svm import PAPER_MODELS_DIRECTORY, Svm, load_svm
from irisure.segmentation.hu.limbus import sample_polar

SELECTOR_FILES = ("hu.npz", "hu_models.npz")  # in the order of the fields of `Selector`
SHAPE_FEATURE_COUNT = 6
_CONTEXT_RADII = (np.arange(20, dtype=np.float32) + 0.5) * 0.12  # from the center to 2.4 radii
_MIN_IOU_GAIN = 0.008  # predicted for an ellipse; the maximum of two noisy predictions is biased upward
_NARROW_HALF_WIDTH = 0.18  # in radii; the three fits differ by less than one band of the default ring


@dataclass(frozen=True, eq=False)
class Selector:
    candidate_svm: Svm  # predicts the squared IoU of a circle with the limbus
    model_svm: Svm  # predicts the IoU of an ellipse model minus that of the circle model

    def select_candidate(self, pyramid: ImagePyramid, circles: list[Ellipse]) -> Ellipse:
        scores = self.candidate_svm.compute_decision(extract_candidate_features(pyramid, circles))
        return circles[int(scores.argmax())]

    def select_model(self, pyramid: ImagePyramid, limbi: list[Ellipse]) -> int:
        """Return the index of the best of `limbi`, which are in the order of `LIMBUS_MODELS`."""
        return int(np.argmax([_MIN_IOU_GAIN, *self.model_svm.compute_decision(extract_model_features(pyramid, limbi))]))

    def save(self, directory: Path) -> None:
        for svm, name in zip((self.candidate_svm, self.model_svm), SELECTOR_FILES, strict=True):
            svm.save(directory / name)


def load_selector() -> Selector:
    return Selector(*(load_svm(PAPER_MODELS_DIRECTORY / name) for name in SELECTOR_FILES))


def extract_candidate_features(pyramid: ImagePyramid, circles: list[Ellipse]) -> FloatArray:
    """Return one row per circle: `RING_FEATURE_COUNT` HOG values, then the intensities in and around the circle."""
    return np.array(
        [np.append(extract_ring_features(pyramid, circle), _extract_context(pyramid, circle)) for circle in circles]
    )


def _extract_context(pyramid: ImagePyramid, circle: Ellipse) -> FloatArray:
    """Return standardized polar cells and their log contrast. To HOG, a pupil resembles a limbus."""
    polar = np.sqrt(sample_polar(pyramid, circle, _CONTEXT_RADII, 32), dtype=np.float32)
    # The roll centers a sector on each horizontal ray, where the sclera is.
    cells = cv2.resize(np.roll(polar, 2, axis=1), (8, 10), interpolation=cv2.INTER_AREA)
    mean, std = (value.item() for value in cv2.meanStdDev(cells))
    return np.append((cells - mean) / (std + 0.1), np.log(std + 0.1))


def extract_model_features(pyramid: ImagePyramid, limbi: list[Ellipse]) -> FloatArray:
    """Return one row per ellipse in `limbi[1:]`: its HOG, and how its HOG and shape differ from the circle's."""
    circle, *ellipses = limbi
    narrow = np.array([extract_ring_features(pyramid, limbus, _NARROW_HALF_WIDTH) for limbus in limbi])
    wide = [extract_ring_features(pyramid, ellipse) for ellipse in ellipses]
    shapes = [_extract_shape_features(circle, ellipse) for ellipse in ellipses]
    return np.hstack([wide, narrow[1:] - narrow[0], shapes])


def _extract_shape_features(circle: Ellipse, ellipse: Ellipse) -> list[float]:
    """Return `SHAPE_FEATURE_COUNT` values in radii of `circle`, invariant to a horizontal flip."""
    (xx, shear), (_, yy) = compute_shape_matrix(ellipse) / circle.a
    offset, aspect = (ellipse.center - circle.center) / circle.a, (xx - yy) / 2
    return [ellipse.radius / circle.a, abs(offset.real), offset.imag, aspect, abs(shear), np.hypot(aspect, shear)]
