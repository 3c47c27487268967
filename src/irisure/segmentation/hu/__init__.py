"""The color iris segmenter of Hu, Sirlantzis and Howells: three limbus models, and SVMs that select one."""

from dataclasses import dataclass

import cv2
import numpy as np

from irisure.arrays import FloatArray, ImageArray
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.pyramid import ImagePyramid
from irisure.segmentation.classical.postprocessing import complete_segmentation
from irisure.segmentation.hu.coarse import compute_coarse_map, normalize_contrast
from irisure.segmentation.hu.eyelids import COLOR_EYELID_WEIGHTS
from irisure.segmentation.hu.limbus import LIMBUS_MODELS, fit_limbus, fit_limbus_models
from irisure.segmentation.hu.pupil import find_pupil
from irisure.segmentation.hu.search import find_circles
from irisure.segmentation.hu.selection import Selector, load_selector
from irisure.segmentation.hu.superpixels import compute_superpixels
from irisure.structures.segmentation import Segmentation

_MAX_COARSE_MAP_SIZE = 128
_MAX_CANDIDATES = 16


@dataclass(frozen=True, eq=False)
class IrisLocalization:
    """The coarse iris map and the candidate limbus circles of one image. Its methods run the remaining stages."""

    red_channel: ImagePyramid
    intensity: FloatArray  # the downsampled red channel, from 0 to 1
    superpixels: ImageArray
    coarse_map: FloatArray
    candidates: list[Ellipse]

    def fit_models(self, selector: Selector) -> list[Ellipse]:
        """Return one limbus for each of `LIMBUS_MODELS`, fitted to the candidate that `selector` scores highest."""
        return fit_limbus_models(self.red_channel, selector.select_candidate(self.red_channel, self.candidates))

    def build_segmentation(self, limbus: Ellipse) -> Segmentation:
        return complete_segmentation(
            self.red_channel, find_pupil(self.red_channel, limbus), limbus, COLOR_EYELID_WEIGHTS
        )


def extract_red_channel(image: ImageArray) -> ImagePyramid:
    return ImagePyramid(image if image.ndim == 2 else np.ascontiguousarray(image[..., 0]))


def localize_iris(image: ImageArray, enhance_contrast: bool = True) -> IrisLocalization:
    red_channel = extract_red_channel(image)
    scale = min(_MAX_COARSE_MAP_SIZE / max(red_channel.image.shape), 1)
    size = [max(1, round(side * scale)) for side in red_channel.image.shape[::-1]]
    intensity = cv2.resize(red_channel.get_level(1 / scale)[0], size, interpolation=cv2.INTER_AREA) / 255
    if enhance_contrast:
        intensity = normalize_contrast(intensity)
    superpixels = compute_superpixels(intensity)
    coarse_map = compute_coarse_map(intensity, superpixels)
    circles = find_circles(red_channel, coarse_map, _MAX_CANDIDATES)
    candidates = [fit_limbus(red_channel, circle, LIMBUS_MODELS["circle"]) for circle in circles]
    return IrisLocalization(red_channel, intensity, superpixels, coarse_map, candidates)


def segment_hu(image: ImageArray) -> Segmentation | None:
    """Segment the eye in a grayscale or RGB image. Return None if there is no candidate circle."""
    localization, selector = localize_iris(image), load_selector()
    if not localization.candidates:
        return None
    limbi = localization.fit_models(selector)
    return localization.build_segmentation(limbi[selector.select_model(localization.red_channel, limbi)])
