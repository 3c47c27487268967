"""Input images of `irisure demo`: five valid eyes and three images that must not be accepted."""

from collections.abc import Iterator

import numpy as np

from irisure.arrays import ImageArray
from irisure.synthesis.degradations import add_glare, apply_blur
from irisure.synthesis.renderer import render_eye
from irisure.synthesis.scene import EyeScene

_VALID_SCENES = {
    "near_infrared": EyeScene(),
    "colour": EyeScene(identity=4, seed=3, light="colour", lashes=0.3),
    "off_axis": EyeScene(identity=2, seed=2, gaze=(30, -6), tilt=14, dilation=0.55),
    "half_shut": EyeScene(identity=3, seed=5, openness=0.62, lashes=0.8),
    "small_and_sideways": EyeScene(identity=7, light="colour", iris_radius=45, tilt=80, centre=(430, 230)),
}
DEMO_NAMES = (*_VALID_SCENES, "ruined", "closed", "noise")


def render_demo_images() -> Iterator[ImageArray]:
    """Yield one image per entry of `DEMO_NAMES`, in that order."""
    for scene in _VALID_SCENES.values():
        yield render_eye(scene).image
    rng = np.random.default_rng(1)
    eye = render_eye(EyeScene(identity=5, openness=0.6))
    yield apply_blur(add_glare(eye.image, eye.iris, 1.2, rng), eye.iris, 1.2, rng)
    yield render_eye(EyeScene(identity=6, light="colour", openness=0)).image
    yield rng.integers(0, 256, eye.image.shape, dtype=np.uint8)
