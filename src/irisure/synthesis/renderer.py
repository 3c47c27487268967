"""Renders a synthetic eye by compositing layers, and returns the ground truth of each layer."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from irisure.arguments import validate_arguments
from irisure.arrays import FloatArray, ImageArray, Mask
from irisure.geometry.ellipse import Ellipse
from irisure.synthesis.detailed.compositing import render_detailed
from irisure.synthesis.eye_geometry import EyeGeometry, project_boundaries
from irisure.synthesis.occluders import (
    draw_glints,
    draw_hanging_eyelashes,
    draw_strands,
    draw_window,
    generate_eyelashes,
)
from irisure.synthesis.palette import Palette, sample_palette
from irisure.synthesis.scene import EyeScene
from irisure.synthesis.textures import (
    evaluate_gaussian,
    generate_iris_pattern,
    generate_smooth_noise,
    mix,
    sample_iris_pattern,
)


@dataclass(frozen=True, eq=False)
class RenderedEye:
    """A synthetic eye image with its exact ground truth, as returned by `render_eye`.

    Attributes
    ----------
    image : ndarray of uint8
        Shape (height, width) for near-infrared, (height, width, 3) RGB for visible light.
    pupil, iris : Ellipse
        The complete boundaries in pixels, including their occluded parts.
    upper_lid, lower_lid : ndarray of float, shape (48, 2)
        Eyelid margins as (x, y) points in pixels, from one eye corner to the other.
    opening : ndarray of bool, shape (height, width)
        The eye aperture: pixels between the eyelids.
    cover : ndarray of bool, shape (height, width)
        Occlusion by eyelashes, specular reflections and strong shadow.

    Examples
    --------
    >>> from irisure import render_eye
    >>> eye = render_eye()
    >>> bool(eye.usable.sum() < eye.region.sum())
    True
    """

    image: ImageArray
    pupil: Ellipse
    iris: Ellipse
    upper_lid: FloatArray
    lower_lid: FloatArray
    opening: Mask
    cover: Mask

    @property
    def region(self) -> Mask:
        """Boolean (height, width) mask of the iris between the eyelids, without the pupil."""
        shape = self.opening.shape
        return self.opening & self.iris.mask(shape) & ~self.pupil.mask(shape)

    @property
    def usable(self) -> Mask:
        """Boolean (height, width) mask of `region` without the occlusions in `cover`."""
        return self.region & ~self.cover


@validate_arguments
def render_eye(scene: EyeScene | None = None) -> RenderedEye:
    """Render a synthetic eye with exact ground truth.

    Parameters
    ----------
    scene : EyeScene, optional
        Defaults to ``EyeScene()``, a frontal near-infrared eye of 640 × 480 pixels.

    Returns
    -------
    RenderedEye
        The image, its boundaries and its masks. Equal scenes give identical pixels.

    Examples
    --------
    >>> from irisure import EyeScene, render_eye
    >>> eye = render_eye(EyeScene(iris_radius=80, dilation=0.5))
    >>> eye.image.shape, round(eye.pupil.a)
    ((480, 640), 40)
    """
    scene = scene or EyeScene()
    identity_rng, capture_rng = np.random.default_rng([scene.identity, 0]), np.random.default_rng([scene.seed, 1])
    render = render_detailed if scene.detailed else _render_plain
    image, geometry, pupil, iris, occlusion = render(scene, identity_rng, capture_rng)
    return RenderedEye(image, pupil, iris, *geometry.compute_eyelid_margins(), geometry.eyelid_distance > 0, occlusion)


def _render_plain(
    scene: EyeScene, identity_rng: Generator, capture_rng: Generator
) -> tuple[ImageArray, EyeGeometry, Ellipse, Ellipse, Mask]:
    geometry = EyeGeometry(scene, identity_rng)
    pupil, iris = project_boundaries(scene, geometry, identity_rng)
    pattern = generate_iris_pattern(identity_rng)
    palette = sample_palette(scene, np.random.default_rng([scene.identity, 2]))
    image = _render_eyeball(geometry, palette, pupil, iris, pattern, identity_rng)

    upper_distance, lower_distance = geometry.upper_distance, geometry.lower_distance
    shadow = scene.shadow * np.exp(-((np.maximum(upper_distance, 0) / capture_rng.uniform(0.15, 0.4)) ** 2))
    image *= (1 - shadow)[..., None]
    reflections = draw_glints(capture_rng, geometry.shape, iris.x, iris.y, geometry.radius, scene.glints)
    image = _composite(image, np.array([280], np.float32), reflections)
    if scene.glints and scene.light == "colour" and capture_rng.random() < 0.5:
        window = draw_window(capture_rng, geometry.shape, iris.x, iris.y, geometry.radius)
        image = _composite(image, np.array([215, 228, 245], np.float32), window * capture_rng.uniform(0.35, 0.9))
        reflections = np.maximum(reflections, window)
    skin = _render_skin(geometry, palette, upper_distance, lower_distance, identity_rng)
    image = _composite(skin, image, geometry.compute_aperture_opacity())

    eyelashes = _draw_eyelashes(scene, geometry, geometry.compute_eyelid_margins()[0], capture_rng)
    captured = _simulate_camera(_composite(image, palette.hair, eyelashes * 0.92), scene, capture_rng)
    occlusion = (eyelashes > 0.35) | (reflections > 0.35) | (shadow > 0.5)
    return captured, geometry, pupil, iris, occlusion


def _composite(background: FloatArray, foreground: FloatArray, opacity: FloatArray) -> FloatArray:
    return mix(background, foreground, opacity[..., None])


def _render_eyeball(
    geometry: EyeGeometry, palette: Palette, pupil: Ellipse, iris: Ellipse, pattern: FloatArray, rng: Generator
) -> FloatArray:
    shading = 1 - rng.uniform(0.1, 0.45) * np.minimum((geometry.u / geometry.half_width) ** 2, 1)
    sclera = (shading + 0.02 * generate_smooth_noise(rng, geometry.shape, (20, 24)))[..., None] * palette.sclera
    # Signed distances in pixels, positive on the iris.
    pupil_distance = (pupil.compute_normalized_radius(geometry.x, geometry.y) - 1) * pupil.a
    limbus_distance = (1 - iris.compute_normalized_radius(geometry.x, geometry.y)) * iris.a
    texture = sample_iris_pattern(pattern, pupil_distance, limbus_distance, geometry.compute_angles(pupil))
    limbus_width = max(1.0, iris.a * rng.uniform(0.03, 0.12))
    image = _composite(sclera, texture[..., None] * palette.iris, np.clip(limbus_distance / limbus_width + 0.5, 0, 1))
    return _composite(image, palette.pupil, np.clip(0.5 - pupil_distance, 0, 1))


def _render_skin(
    geometry: EyeGeometry, palette: Palette, upper_distance: FloatArray, lower_distance: FloatArray, rng: Generator
) -> FloatArray:
    eye_span = np.clip((geometry.half_width * 1.08 - np.abs(geometry.u)) * 3, 0, 1)  # 1 between the eye corners
    crease_distance = geometry.v - geometry.evaluate_eyelid(geometry.u * 0.85, -rng.uniform(1.25, 1.7))
    crease = evaluate_gaussian(crease_distance, 0.05) + 0.5 * evaluate_gaussian(crease_distance, 0.3)
    shading = 1 + 0.06 * generate_smooth_noise(rng, geometry.shape, (4, 5))
    shading += 0.015 * generate_smooth_noise(rng, geometry.shape, (60, 50))
    shading -= eye_span * rng.uniform(0, 0.3) * crease
    shading -= eye_span * rng.uniform(0, 0.14) * evaluate_gaussian(lower_distance + rng.uniform(0.5, 0.9), 0.16)
    lower_margin = eye_span * evaluate_gaussian(lower_distance + 0.05, 0.08)
    skin = _composite(shading[..., None] * palette.skin, palette.eyelid_margin, lower_margin)
    eyelash_line = rng.uniform(0.3, 0.9) * evaluate_gaussian(upper_distance + 0.07, rng.uniform(0.05, 0.14))
    eyebrow = evaluate_gaussian(geometry.v + rng.uniform(2.6, 3.4) - 0.06 * geometry.u**2, 0.4)
    eyebrow *= np.clip(0.6 + 0.25 * generate_smooth_noise(rng, geometry.shape, (40, 110)), 0, 1)
    return _composite(skin, palette.hair, np.maximum(eye_span * eyelash_line, eyebrow))


def _draw_eyelashes(scene: EyeScene, geometry: EyeGeometry, upper_eyelid: FloatArray, rng: Generator) -> FloatArray:
    if not scene.lashes:
        return np.zeros(geometry.shape, np.float32)
    shape, radius = geometry.shape, geometry.radius
    upper_u, lower_u = (rng.uniform(-0.9, 0.9, count) * geometry.half_width for count in (70, 30))
    divergence = 0.9 / geometry.half_width  # radians per iris radius along the eyelid
    roots = geometry.compute_eyelid_points(upper_u, geometry.upper_apex, -0.05)
    upper_strands = generate_eyelashes(rng, roots, geometry.roll - np.pi / 2 + divergence * upper_u, 0.5 * radius)
    roots = geometry.compute_eyelid_points(lower_u, geometry.lower_apex, 0.13)
    lower_strands = generate_eyelashes(rng, roots, geometry.roll + np.pi / 2 - divergence * lower_u, 0.33 * radius)
    opacity = 0.7 * draw_strands(shape, lower_strands, 0.014 * radius)
    if scene.lashes < 0.6 and scene.openness > 0.3:
        opacity = np.maximum(opacity, draw_strands(shape, upper_strands, 0.022 * radius))
    return np.maximum(opacity, draw_hanging_eyelashes(rng, shape, upper_eyelid[3:-3], radius, scene.lashes))


def _simulate_camera(image: FloatArray, scene: EyeScene, rng: Generator) -> ImageArray:
    """Apply optical blur, sensor noise and 8-bit quantization."""
    image = image.astype(np.float32).squeeze()
    if scene.blur:
        image = cv2.GaussianBlur(image, (0, 0), scene.blur)
    image += scene.noise * rng.standard_normal(image.shape, dtype=np.float32)
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)
