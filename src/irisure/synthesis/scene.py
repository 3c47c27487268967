"""Parameters of a rendered eye."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from irisure.arguments import validate_fields
from irisure.errors import IrisureError
from irisure.synthesis.textures import sample_log_uniform

# (probability, probability of near-infrared, range of the iris radius in pixels, range of the width in iris radii)
_FRAMINGS = (
    (0.3, 0.9, (46, 64), (2.7, 3.8)),  # iris camera
    (0.25, 0.55, (34, 54), (3.8, 6.5)),  # the whole eye
    (0.15, 0.9, (16, 44), (3.5, 7)),  # eye tracker
    (0.22, 0.15, (15, 32), (6, 11)),  # with the eyebrow and the nose
    (0.08, 0.1, (4.5, 13), (16, 34)),  # face
)
_EYE_TRACKER_FRAMING = 2


@dataclass(frozen=True)
class EyeScene:
    """Parameters of a synthetic eye for `render_eye`.

    Parameters
    ----------
    identity : int
        Seed of the iris pattern, the face shape and the colors. Equal values render the same eye.
    seed : int
        Seed of what varies between captures: eyelashes, glints and noise.
    light : {"nir", "colour"}
        Near-infrared (grayscale output) or visible light (RGB output).
    size : (int, int)
        Image width and height in pixels, at least 8.
    centre : (float, float), optional
        Eye center (x, y) in pixels. Defaults to the image center.
    iris_radius : float
        Iris radius in pixels, at least 1.
    dilation : float
        Ratio of pupil radius to iris radius, in (0, 1).
    gaze : (float, float)
        Yaw (positive to the right) and pitch (positive downwards) in degrees.
    tilt : float
        Roll in degrees, from +x towards +y.
    openness : float
        Eyelid aperture. 0 is closed; from about 1.1 the upper eyelid does not overlap the iris.
    lashes : float
        Density of the eyelashes over the iris, in [0, 1].
    shadow : float
        Fraction of the light that is lost directly below the upper eyelid, in [0, 1].
    glints : int
        Number of corneal reflections.
    blur : float
        Standard deviation of the Gaussian blur in pixels.
    noise : float
        Standard deviation of the sensor noise in gray levels.
    detailed : bool
        Add corneal refraction, a soft limbus, skin folds, a face, reflections of the surroundings, and the exposure
        and sharpening of a camera. `identity` seeds all of them, including the camera.

    Raises
    ------
    IrisureError
        If a parameter is out of range.

    Examples
    --------
    >>> from irisure import EyeScene, render_eye
    >>> render_eye(EyeScene(identity=7, light="colour", size=(320, 240), iris_radius=50)).image.shape
    (240, 320, 3)
    """

    identity: int = 0
    seed: int = 0
    light: Literal["nir", "colour"] = "nir"
    size: tuple[int, int] = (640, 480)
    centre: tuple[float, float] | None = None
    iris_radius: float = 100.0
    dilation: float = 0.4
    gaze: tuple[float, float] = (0.0, 0.0)
    tilt: float = 0.0
    openness: float = 0.85
    lashes: float = 0.5
    shadow: float = 0.25
    glints: int = 2
    blur: float = 0.8
    noise: float = 2.0
    detailed: bool = False

    def __post_init__(self) -> None:
        validate_fields(self)
        constraints = [
            ("size", "at least 8 pixels per side", min(self.size) >= 8),
            ("iris_radius", "at least 1", self.iris_radius >= 1),
            ("dilation", "in (0, 1)", 0 < self.dilation < 1),
            ("lashes", "in [0, 1]", 0 <= self.lashes <= 1),
            ("shadow", "in [0, 1]", 0 <= self.shadow <= 1),
        ]
        for name in ("identity", "seed", "openness", "glints", "blur", "noise"):
            constraints.append((name, "non-negative", getattr(self, name) >= 0))
        for name in ("centre", "iris_radius", "gaze", "tilt", "openness", "blur", "noise"):
            value = getattr(self, name)
            constraints.append((name, "finite", value is None or bool(np.isfinite(value).all())))
        for name, requirement, is_satisfied in constraints:
            if not is_satisfied:
                raise IrisureError(f"EyeScene: {name} must be {requirement}, got {getattr(self, name)!r}")


def generate_random_scene(seed: int, size: tuple[int, int] = (320, 240)) -> EyeScene:
    """Sample a scene from the full parameter range of the renderer, including closed eyes."""
    rng = np.random.default_rng(seed)
    radius = size[0] * rng.uniform(0.11, 0.24)
    yaw, pitch = rng.uniform(-1, 1, 2) * ((50, 48) if rng.random() < 0.5 else (12, 8))
    return EyeScene(
        identity=int(rng.integers(2**31)),
        seed=seed,
        light="nir" if rng.random() < 0.55 else "colour",
        size=size,
        centre=(size[0] * rng.uniform(0.42, 0.58), size[1] * rng.uniform(0.45, 0.6)),
        iris_radius=radius,
        dilation=rng.uniform(0.18, 0.7) if rng.random() < 0.6 else rng.uniform(0.05, 0.9),
        gaze=(yaw, pitch),
        tilt=rng.normal(0, 5),
        openness=rng.uniform(0.26, 1.25) if rng.random() < 0.9 else max(0, rng.uniform(-0.2, 0.15)),
        lashes=rng.uniform(0, 1),
        shadow=rng.uniform(0, 0.75),
        glints=int(rng.integers(0, 5)),
        blur=radius * rng.uniform(0.005, 0.018),
        noise=rng.uniform(0.5, 4),
    )


def generate_detailed_scene(seed: int, scale: float = 1) -> EyeScene:
    """Sample a `detailed` scene from any kind of camera. `scale` multiplies its resolution."""
    rng = np.random.default_rng([seed, 4])
    framing = int(rng.choice(len(_FRAMINGS), p=[framing[0] for framing in _FRAMINGS]))
    _, nir_probability, radii, widths = _FRAMINGS[framing]
    radius = scale * sample_log_uniform(rng, *radii)
    width = radius * sample_log_uniform(rng, *widths)
    height = width * rng.uniform(0.72, 0.92)
    is_off_axis = rng.random() < (0.75 if framing == _EYE_TRACKER_FRAMING else 0.2)
    yaw, pitch = (rng.uniform(-1, 1, 2) * ((50, 45) if is_off_axis else (13, 7))).tolist()
    x, y = (rng.normal(0.5, 0.07, 2) * (width, height) - 0.012 * radius * np.array((yaw, pitch))).tolist()
    selector = rng.random()
    openness = rng.normal(0.9, 0.13) if selector < 0.74 else rng.uniform(0.3, 1.3)
    return EyeScene(
        identity=int(rng.integers(2**31)),
        seed=seed,
        light="nir" if rng.random() < nir_probability else "colour",
        size=(round(width), round(height)),
        centre=(x, y),
        iris_radius=radius,
        dilation=rng.uniform(0.22, 0.58) if rng.random() < 0.8 else rng.uniform(0.1, 0.82),
        gaze=(yaw, pitch),
        tilt=rng.normal(0, 14 if framing == _EYE_TRACKER_FRAMING else 5),
        openness=openness if selector < 0.95 else max(0, rng.uniform(-0.2, 0.15)),
        lashes=rng.uniform(0, 1),
        shadow=0.7 * rng.random() ** 1.5,
        glints=int(rng.choice(7, p=(0.1, 0.32, 0.28, 0.1, 0.08, 0.05, 0.07))),
        blur=max(rng.uniform(0.3, 0.8), radius * (0.006 + 0.035 * rng.random() ** 4)),
        noise=sample_log_uniform(rng, 0.4, 5),
        detailed=True,
    )
