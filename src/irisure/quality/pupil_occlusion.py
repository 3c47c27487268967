"""Two independent measures of how much of the pupil is in view."""

from dataclasses import replace

import numpy as np

from irisure.geometry.pupil_edge import measure_edge
from irisure.geometry.pyramid import ImagePyramid
from irisure.structures.segmentation import Label, Segmentation


def measure_pupil_occlusion(pyramid: ImagePyramid, segmentation: Segmentation) -> dict[str, float]:
    """Return `pupil_visible`, from the predicted eyelids, and `pupil_edge_contrast`, from the pixels alone.

    The image's border is not an occlusion, so a pupil whose center is outside the image has neither.
    """
    pupil, (height, width), (rows, columns) = segmentation.pupil, segmentation.shape, segmentation.box
    if not (pupil and 0 <= pupil.x < width and 0 <= pupil.y < height):
        return {}
    labels = segmentation.box_labels
    is_pupil = (
        labels[replace(pupil, x=pupil.x - columns.start, y=pupil.y - rows.start).mask(labels.shape)]
        == Label.PUPIL.value
    )
    return {
        "pupil_visible": np.count_nonzero(is_pupil) / max(len(is_pupil), 1),
        "pupil_edge_contrast": measure_edge(pyramid, pupil).contrast,
    }
