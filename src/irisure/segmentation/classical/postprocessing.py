"""Builds a full segmentation from the pupil and limbus boundaries, by adding eyelids and occlusions."""

import numpy as np

from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.segmentation.classical.eyelids import NIR_EYELID_WEIGHTS, EyelidWeights, fit_eyelids
from irisure.segmentation.classical.occlusion import detect_occlusion
from irisure.structures.segmentation import Segmentation, compute_bounding_box, compute_labels


def complete_segmentation(
    pyramid: ImagePyramid, pupil: Ellipse, iris: Ellipse, eyelid_weights: EyelidWeights = NIR_EYELID_WEIGHTS
) -> Segmentation:
    upper, lower = fit_eyelids(pyramid, pupil, iris, eyelid_weights)
    box = compute_bounding_box(iris, pyramid.image.shape)
    rows, columns = np.ogrid[box]
    aperture = (rows >= np.interp(columns, *upper.T)) & (rows <= np.interp(columns, *lower.T))
    labels = compute_labels(pupil, iris, box, aperture, detect_occlusion(pyramid, pupil, iris, (upper, lower), box))
    return Segmentation(pupil, iris, (upper, lower), pyramid.image.shape, box, labels)
