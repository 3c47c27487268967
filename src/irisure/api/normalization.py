"""The public function for iris normalization."""

import cv2
import numpy as np
from numpy.typing import NDArray

from irisure.arguments import validate_arguments
from irisure.errors import ChoiceError, IrisureError
from irisure.geometry.pyramid import ImagePyramid
from irisure.io.images import MAX_SIDE_LENGTH, check_size
from irisure.pipeline.result import Result
from irisure.recognition import normalization


@validate_arguments
def normalize_iris(
    result: Result, size: tuple[int, int] = normalization.SIZE, *, color: bool = False
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Map the iris to polar coordinates with Daugman's rubber sheet model.

    Rows run from the pupil to the limbus. Columns start at +x and advance towards +y, which is clockwise on screen.

    Parameters
    ----------
    result : Result
        Of any verdict, with a pupil and a limbus.
    size : (width, height)
        The number of angles and of radial bands.
    color : bool
        Whether to return RGB instead of gray. A gray image gives three equal channels.

    Returns
    -------
    pixels : (height, width) or (height, width, 3) ndarray of uint8
    mask : (height, width) ndarray of bool
        True for usable iris texture, and False where it is occluded or outside the image.

    Raises
    ------
    IrisureError
        If `result` lacks a pupil or a limbus.

    Examples
    --------
    >>> pixels, mask = irisure.normalize_iris(irisure.segment(irisure.render_eye().image), size=(256, 32))
    >>> pixels.shape
    (32, 256)
    """
    if max(size) > MAX_SIDE_LENGTH:
        raise ChoiceError(f"size is {size!r}, but must be (width, height), integers from 1 to {MAX_SIDE_LENGTH:,}")
    width, height = map(int, size)
    check_size(height, width, "size")
    segmentation = result.segmentation
    if not (segmentation and segmentation.pupil):
        cause = f"has no pupil, so it cannot be normalized; its verdict is '{result.verdict}' ({result.reason})"
        raise IrisureError(f"{result.path or 'the result'}: {cause}")
    channels = cv2.split(result.image) if color else [result.decoded_image.gray]
    planes = [
        plane
        for channel in channels
        if (plane := normalization.normalize_iris(ImagePyramid(channel), segmentation, size=(width, height)))
    ]
    pixels = np.dstack([plane.pixels for plane in planes] * (3 // len(planes))) if color else planes[0].pixels
    return pixels, planes[0].usable
