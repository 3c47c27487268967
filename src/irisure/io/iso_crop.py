"""Create the "cropped and masked" iris image of ISO/IEC 19794-6:2011."""

import cv2
import numpy as np

from irisure.arrays import ImageArray
from irisure.structures.segmentation import MASKED_EYELID_INTENSITY, MASKED_SCLERA_INTENSITY, Segmentation

_HALF_EXTENTS = (1.6, 1.2)  # half the crop's width and height, in iris radii


def crop_and_mask(gray: ImageArray, segmentation: Segmentation) -> ImageArray:
    """Crop around the iris, and fill the eyelids and the sclera with the standard's constant intensities."""
    iris = segmentation.limbus
    half_width, half_height = (min(round(extent * iris.a), max(gray.shape)) for extent in _HALF_EXTENTS)
    x, y = np.meshgrid(*(np.arange(-half, half + 1, dtype=np.float32) for half in (half_width, half_height)))
    x, y = x + round(iris.x), y + round(iris.y)
    crop = cv2.remap(gray, x, y, cv2.INTER_NEAREST)
    in_iris = iris.compute_normalized_radius(x, y) <= 1
    is_visible = cv2.remap(segmentation.labels, x, y, cv2.INTER_NEAREST) > 0
    # The eyelids are unknown outside the iris, so they are extrapolated from the limbus along the eye's horizontal.
    to_upright = np.exp(-1j * np.radians(segmentation.roll_degrees))
    upright = (x + 1j * y) * to_upright
    eyelid_y = []
    for eyelid, default_y in ((segmentation.upper_lid, -np.inf), (segmentation.lower_lid, np.inf)):
        is_eyelid = iris.compute_normalized_radius(*eyelid.T) < 0.95  # the other points lie on the limbus
        points = eyelid[is_eyelid] @ (1, 1j) * to_upright
        eyelid_y.append(np.interp(upright.real, points.real, points.imag) if len(points) > 1 else default_y)
    on_eyelid = (upright.imag < eyelid_y[0]) | (upright.imag > eyelid_y[1])
    fill = np.where(on_eyelid, MASKED_EYELID_INTENSITY, np.where(in_iris, crop, MASKED_SCLERA_INTENSITY))
    masked = np.where(is_visible, crop, fill.astype(np.uint8))
    return np.where(is_visible, crop, cv2.GaussianBlur(masked, (7, 7), 0))  # smooth transitions compress better
