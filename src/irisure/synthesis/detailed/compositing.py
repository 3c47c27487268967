"""Composites the layers of a detailed eye."""

import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray, ImageArray, Mask
from irisure.geometry.ellipse import Ellipse
from irisure.synthesis.camera import simulate_camera
from irisure.synthesis.detailed.anatomy import DetailedGeometry, project_refracted_boundaries, sample_detailed_palette
from irisure.synthesis.detailed.eyeball import draw_specular_highlights, draw_surroundings, render_eyeball
from irisure.synthesis.detailed.face import add_face, draw_spectacles
from irisure.synthesis.detailed.hair import draw_lower_eyelashes, draw_stray_hair, draw_upper_eyelashes
from irisure.synthesis.detailed.skin import compute_contact_shading, render_bare_skin, render_eyelids
from irisure.synthesis.eye_geometry import EyeGeometry
from irisure.synthesis.palette import Palette
from irisure.synthesis.scene import EyeScene
from irisure.synthesis.textures import evaluate_gaussian, evaluate_step, mix, sample_log_uniform

_HIGHLIGHT_INTENSITY = 330


def render_detailed(
    scene: EyeScene, identity_rng: Generator, capture_rng: Generator
) -> tuple[ImageArray, EyeGeometry, Ellipse, Ellipse, Mask]:
    """Return the image, the eyelids, the pupil, the iris and the occlusion mask."""
    # A generator per layer, so that a change of gaze or openness leaves the other layers as they are.
    eyeball_rng, glint_rng, skin_rng, face_rng, eyelash_rng, occluder_rng, camera_rng = identity_rng.spawn(7)
    geometry = DetailedGeometry(scene, identity_rng)
    pupil, iris = project_refracted_boundaries(scene, geometry, identity_rng)
    palette, margin_width = sample_detailed_palette(scene, identity_rng), identity_rng.uniform(0.02, 0.26)

    shadow = scene.shadow * evaluate_gaussian(np.maximum(geometry.upper_distance, 0), eyeball_rng.uniform(0.1, 0.55))
    lower_shadow = 0.3 * eyeball_rng.random() ** 2 * evaluate_gaussian(geometry.lower_distance, 0.15)
    eyeball = render_eyeball(geometry, palette, pupil, iris, eyeball_rng) * (1 - shadow - lower_shadow * (1 - shadow))
    surroundings = draw_surroundings(scene, geometry, iris, eyeball_rng) * (1 - shadow)
    skin = render_eyelids(render_bare_skin(geometry, palette, skin_rng), geometry, palette, margin_width, skin_rng)
    skin, aperture = add_face(skin, geometry, palette, face_rng), geometry.compute_aperture_opacity()
    image = mix(skin, mix(eyeball, 240, surroundings), aperture) * compute_contact_shading(geometry, skin_rng)
    highlights = draw_specular_highlights(scene, geometry, pupil, iris, glint_rng, capture_rng) * aperture
    image = mix(image, _HIGHLIGHT_INTENSITY, highlights)
    occlusion = np.maximum(np.maximum(highlights, surroundings), 0.7 * shadow)

    if scene.lashes:
        eyelashes = draw_upper_eyelashes(scene, geometry, margin_width, eyelash_rng) * eyelash_rng.uniform(0.55, 1)
        lower_eyelashes = draw_lower_eyelashes(geometry, eyelash_rng) * eyelash_rng.uniform(0.2, 1)
        image = mix(image, palette.hair, np.maximum(eyelashes, lower_eyelashes))
        if eyelash_rng.random() < 0.6 * scene.lashes:  # a fold of skin hides the roots
            height = eyelash_rng.uniform(0, 0.25) + eyelash_rng.normal(0, 0.04) * geometry.u
            fold = evaluate_step(-geometry.upper_distance - np.maximum(height, 0.02), eyelash_rng.uniform(0.02, 0.1))
            fold *= evaluate_step(geometry.upper_distance + 1.2, 0.8) * geometry.compute_span(1.2)
            image = mix(image, render_bare_skin(geometry, palette, eyelash_rng), fold * (1 - aperture))
        occlusion = np.maximum(occlusion, eyelashes)
    image, occluders = _add_occluders(image, geometry, palette, occluder_rng)
    captured = _capture(image, scene, geometry, camera_rng, capture_rng, 1.05 * float(palette.iris.max()))
    return captured, geometry, pupil, iris, np.maximum(occlusion, occluders) > 0.35


def render_face_without_eyes(scene: EyeScene) -> ImageArray:
    """Render the skin, the eyebrows, the nose and the mouth of a scene, as a negative sample."""
    rng = np.random.default_rng([scene.identity, 0])
    geometry, palette = DetailedGeometry(scene, rng), sample_detailed_palette(scene, rng)
    image = add_face(render_bare_skin(geometry, palette, rng), geometry, palette, rng)
    return _capture(_add_occluders(image, geometry, palette, rng)[0], scene, geometry, rng, rng)


def _add_occluders(
    image: FloatArray, geometry: DetailedGeometry, palette: Palette, rng: Generator
) -> tuple[FloatArray, FloatArray]:
    opacity = np.zeros(geometry.shape, np.float32)
    if rng.random() < 0.12:
        frame, reflections = draw_spectacles(geometry, rng)
        frame_color = sample_log_uniform(rng, 8, 220) * np.exp(0.4 * geometry.sample_noise(rng, 1, 0.2))
        image, opacity = mix(mix(image, 255, reflections), frame_color, frame), np.maximum(frame, reflections)
    if rng.random() < 0.1:
        hair = draw_stray_hair(geometry, rng)
        image, opacity = mix(image, palette.hair, hair), np.maximum(opacity, hair)
    return image, opacity


def _capture(
    image: FloatArray,
    scene: EyeScene,
    geometry: DetailedGeometry,
    rng: Generator,
    capture_rng: Generator,
    iris_level: float = 1,
) -> ImageArray:
    size = max(geometry.shape) / geometry.radius
    illumination = np.exp(0.35 * rng.random() ** 2 * geometry.sample_noise(rng, size * rng.uniform(0.4, 1)))
    illumination /= float(illumination.mean())
    return simulate_camera(image * illumination, scene.blur, scene.noise, rng, capture_rng, iris_level)
