"""Converts every kind of ground truth to one representation: two amodal ellipses and the eye aperture."""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from irisure.arrays import FloatArray, ImageArray, Mask
from irisure.datasets.manifest import ManifestEntry
from irisure.evaluation.ground_truth import read_ground_truth
from irisure.geometry.ellipse import Ellipse
from irisure.geometry.masks import fill_convex_hull
from irisure.geometry.pyramid import ImagePyramid
from irisure.io.images import decode_image, to_gray
from irisure.segmentation.mask_fitting import fit_disc, fit_segmentation
from irisure.structures.candidate import EyeState
from irisure.structures.segmentation import Label, Segmentation
from irisure.synthesis.mouse import render_mouse_eye
from irisure.synthesis.renderer import RenderedEye, render_eye
from irisure.synthesis.scene import EyeScene, generate_detailed_scene, generate_random_scene
from irisure.training.edge_snapping import snap_to_edge

RENDERED = "rendered"  # `Example.dataset` of synthetic eyes
RENDERED_SIZE = (288, 216)


@dataclass(frozen=True, eq=False)
class Example:
    """A training image and its labels. A label that is None is unknown."""

    pyramid: ImagePyramid
    dataset: str
    subject: str
    eye_state: EyeState = EyeState.OPEN_EYE
    truth_kind: str = ""  # what the dataset annotates; the other labels are fitted or pseudo-labels
    pupil: Ellipse | None = None
    iris: Ellipse | None = None
    aperture: ImagePyramid | None = None  # 255 between the eyelids
    aperture_is_complete: bool = False  # if False, `aperture` is valid only inside the iris ellipse
    upper_eyelid: FloatArray | None = None  # coefficients of the polynomial y(x), where the eyelid crosses the iris
    occlusion: ImagePyramid | None = None
    roll_degrees: float = 0.0

    def get_extent(self) -> Ellipse:
        """Return the iris, or a disc of a typical iris size where it is unknown."""
        height, width = self.pyramid.image.shape
        if self.pupil and not self.iris:
            return self.pupil.scale(2.8)
        return self.iris or Ellipse(width / 2, height / 2, height / 4, height / 4)

    def with_aperture(self, aperture: Mask, is_complete: bool) -> Example:
        eyelid = _fit_upper_eyelid(aperture, self.iris) if self.iris and not self.roll_degrees else None
        return replace(self, aperture=mask_to_pyramid(aperture), aperture_is_complete=is_complete, upper_eyelid=eyelid)


def _create_pyramid(pixels: ImageArray) -> ImagePyramid:
    return ImagePyramid(to_gray(pixels), partial(np.asarray, pixels))  # unlike a lambda, a partial can be pickled


def load_example(entry: ManifestEntry) -> Example:
    """Pupil-only labels give the position and the shape, and the image's edge gives the size."""
    example = _load_labels(entry)
    if entry.truth_kind == "pupil" and example.pupil and not entry.blink:
        return replace(example, pupil=snap_to_edge(example.pyramid, example.pupil))
    return example


def _load_labels(entry: ManifestEntry) -> Example:
    eye_state = EyeState.OPEN_EYE if entry.shows_eye else EyeState.NO_EYE
    if entry.blink:
        eye_state = EyeState.CLOSED_EYE
    example = Example(
        _create_pyramid(decode_image(entry.image).pixels), entry.dataset, entry.subject, eye_state, entry.truth_kind
    )
    if entry.blink or entry.truth is None:
        return replace(example, pupil=entry.pupil, iris=entry.iris)
    truth = read_ground_truth(entry, example.pyramid.image.shape)
    if truth.iris_mask is not None:
        return _label_from_iris_mask(example, truth.iris_mask)
    pupil, iris = (None if mask is None else fit_disc(mask) for mask in (truth.pupil, truth.iris_disc))
    example = replace(example, pupil=pupil, iris=iris)
    return example if truth.aperture is None else example.with_aperture(truth.aperture, is_complete=True)


def _label_from_iris_mask(example: Example, iris_mask: Mask) -> Example:
    segmentation = fit_segmentation(iris_mask)
    if segmentation is None:
        return example
    if example.truth_kind == "usable":
        visible_mask = iris_mask
        iris_mask = _fill_occlusions(iris_mask, segmentation)
        example = replace(example, occlusion=mask_to_pyramid(~visible_mask))
    dilated_pupil = cv2.dilate((segmentation.labels == Label.PUPIL).astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    visible = iris_mask | (dilated_pupil & fill_convex_hull(iris_mask))
    example = replace(example, pupil=segmentation.pupil, iris=segmentation.limbus)
    return example.with_aperture(_extrapolate_past_limbus(visible, segmentation.limbus), is_complete=False)


def _fill_occlusions(usable: Mask, segmentation: Segmentation) -> Mask:
    """Return the iris mask with the holes and notches of eyelashes and reflections filled."""
    pupil = segmentation.pupil.scale(1.05).mask(usable.shape) if segmentation.pupil else np.zeros_like(usable)
    return usable | (fill_convex_hull(segmentation.region) & segmentation.limbus.mask(usable.shape) & ~pupil)


def render_example(seed: int) -> Example:
    """Render, of every eight seeds, three plain human eyes, four detailed ones and that of a mouse."""
    if seed % 8 == 7:
        return render_mouse_example(seed)
    return render_scene(generate_random_scene(seed, RENDERED_SIZE) if seed % 2 else generate_detailed_scene(seed))


def render_mouse_example(seed: int) -> Example:
    return _create_rendered_example(render_mouse_eye(seed), EyeScene(seed=seed))


def render_scene(scene: EyeScene) -> Example:
    return _create_rendered_example(render_eye(scene), scene)


def _create_rendered_example(eye: RenderedEye, scene: EyeScene) -> Example:
    eye_state = EyeState.CLOSED_EYE if scene.openness < 0.2 else EyeState.OPEN_EYE
    return Example(
        _create_pyramid(eye.image), RENDERED, str(scene.seed), eye_state, "ring", eye.pupil, eye.iris,
        aperture=mask_to_pyramid(eye.opening), aperture_is_complete=True,
        occlusion=mask_to_pyramid(eye.cover), roll_degrees=scene.tilt,
    )  # fmt: skip


def select_real_examples(examples: list[Example]) -> list[Example]:
    """Return the examples that are not rendered eyes. In a training without real eyes, rendered ones stand in."""
    real = [example for example in examples if example.dataset != RENDERED]
    return real if any(example.eye_state != EyeState.NO_EYE for example in real) else examples


def mask_to_pyramid(mask: Mask) -> ImagePyramid:
    return ImagePyramid(mask.astype(np.uint8) * 255)


def _extrapolate_past_limbus(visible: Mask, iris: Ellipse) -> Mask:
    """Extend the mask radially from just inside the limbus, so that its only edges are the eyelids."""
    x, y = np.meshgrid(*(np.arange(length, dtype=np.float32) for length in visible.shape[::-1]))
    scale = np.minimum(1, (1 - 1.2 / iris.b) / (iris.compute_normalized_radius(x, y) + 1e-6))
    x, y = iris.x + (x - iris.x) * scale, iris.y + (y - iris.y) * scale
    return cv2.remap(visible.astype(np.uint8), x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE) > 0


def _fit_upper_eyelid(aperture: Mask, iris: Ellipse) -> FloatArray | None:
    """Fit a parabola to the top edge of the aperture. Return None if the edge is short or the fit implausible."""
    columns = np.flatnonzero(aperture.any(axis=0))
    top_rows = aperture[:, columns].argmax(axis=0)
    on_eyelid = (iris.compute_normalized_radius(columns, top_rows) < 0.95) & (top_rows > 1)
    if on_eyelid.sum() < iris.a:
        return None
    coefficients = np.polyfit(columns[on_eyelid], top_rows[on_eyelid] - 0.5, 2)
    return coefficients if -0.05 < coefficients[0] * iris.a < 0.4 else None
