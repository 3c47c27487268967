"""The training examples of the synthetic bundle, which are all rendered."""

from dataclasses import replace

import cv2
import numpy as np

from irisure.geometry.pyramid import ImagePyramid
from irisure.io.images import to_gray
from irisure.structures.candidate import EyeState
from irisure.synthesis.camera import apply_unfamiliar_processing
from irisure.synthesis.detailed.compositing import render_face_without_eyes
from irisure.synthesis.negatives import render_object_scene
from irisure.synthesis.scene import generate_detailed_scene, generate_random_scene
from irisure.training.augmentation import sample_channel
from irisure.training.examples import RENDERED_SIZE, Example, mask_to_pyramid, render_mouse_example, render_scene

RENDERED_NEGATIVES = "rendered negatives"
KINDS = {"detailed eyes": 0.7, "plain eyes": 0.03, "mice": 0.09, "objects": 0.15, "faces without eyes": 0.03}
_MAX_UPSAMPLED_SIDE = 520


def get_kind(seed: int) -> str:
    return str(np.random.default_rng([seed, 5]).choice(list(KINDS), p=list(KINDS.values())))


def render_synthetic_example(seed: int, scale: float = 1) -> Example:
    rng = np.random.default_rng([seed, 6])
    match get_kind(seed):
        case "detailed eyes":
            example = render_scene(generate_detailed_scene(seed, scale))
        case "plain eyes":
            example = render_scene(generate_random_scene(seed, RENDERED_SIZE))
        case "mice":
            example = render_mouse_example(seed)
        case "objects":  # with the ellipses of the most eye-like object, as if it were a false positive
            image, ring = render_object_scene(rng)
            example = Example(ImagePyramid(image), RENDERED_NEGATIVES, str(seed), EyeState.NO_EYE, iris=ring)
        case _:
            scene = replace(generate_detailed_scene(seed), size=(192, 192), centre=(130, 60), blur=0.6)
            image = to_gray(render_face_without_eyes(replace(scene, iris_radius=rng.uniform(4, 16))))
            example = Example(ImagePyramid(image), RENDERED_NEGATIVES, str(seed), EyeState.NO_EYE)
    return replace(example, pyramid=ImagePyramid(sample_channel(rng, example.pyramid).image))  # a quarter of the memory


def render_shifted_example(seed: int) -> Example:
    """Render an example for the assessors, often at a resolution or with a processing that the networks never saw."""
    rng = np.random.default_rng([seed, 7])
    example = render_synthetic_example(seed, 1.8 if rng.random() < 0.15 else 1)
    image = example.pyramid.image
    if rng.random() < 0.6:
        example = replace(example, pyramid=ImagePyramid(apply_unfamiliar_processing(image, rng)))
    return _upsample_example(example) if 2 * max(image.shape) <= _MAX_UPSAMPLED_SIDE and rng.random() < 0.3 else example


def _upsample_example(example: Example) -> Example:
    def upsample(pyramid: ImagePyramid) -> ImagePyramid:
        return ImagePyramid(cv2.resize(pyramid.image, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC))

    matrix = np.array([[2, 0, 0.5], [0, 2, 0.5]])
    return replace(
        example,
        pyramid=upsample(example.pyramid),
        pupil=example.pupil and example.pupil.transform(matrix),
        iris=example.iris and example.iris.transform(matrix),
        aperture=example.aperture and mask_to_pyramid(upsample(example.aperture).image > 127),
        occlusion=None,
    )
