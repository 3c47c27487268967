"""The classical near-infrared segmenter: circles for the pupil and limbus, and an arc for each eyelid."""

from irisure.arrays import ImageArray
from irisure.geometry.pyramid import ImagePyramid
from irisure.segmentation.classical.postprocessing import complete_segmentation
from irisure.segmentation.mahadeo.limbus import find_limbus
from irisure.segmentation.mahadeo.pupil import find_pupil
from irisure.structures.segmentation import Segmentation


def segment_mahadeo(gray: ImageArray) -> Segmentation | None:
    """Segment the eye in a near-infrared image. Return None if there is no pupil candidate."""
    pyramid = ImagePyramid(gray)
    pupil = find_pupil(pyramid)
    return complete_segmentation(pyramid, pupil, find_limbus(pyramid, pupil)) if pupil else None
