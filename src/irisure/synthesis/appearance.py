"""Changes how a labeled eye looks, towards cameras and subjects that the training data lacks. Labels stay valid.

`aperture` is the opacity of the eye between the eyelids, from 0 to 1.
"""

import math

import cv2
import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray, ImageArray, sigmoid
from irisure.geometry.ellipse import Ellipse
from irisure.structures.segmentation import MASKED_EYELID_INTENSITY, MASKED_SCLERA_INTENSITY
from irisure.synthesis.degradations import blend, to_uint8
from irisure.synthesis.occluders import draw_glints, draw_window
from irisure.synthesis.textures import generate_smooth_noise


def rasterize_disc(ellipse: Ellipse, shape: tuple[int, ...], edge_width: float = 1.0) -> FloatArray:
    """Return the opacity of `ellipse`, with a linear edge of `edge_width` pixels."""
    rows, columns = (np.arange(length, dtype=np.float32) for length in shape)
    depth = (1 - ellipse.compute_normalized_radius(columns[None], rows[:, None])) * (ellipse.radius / edge_width)
    return np.clip(depth + 0.5, 0, 1)


def compute_half_plane(
    rng: Generator, shape: tuple[int, ...], center: Ellipse, angle: float | None = None
) -> FloatArray:
    """Return each pixel's signed distance from `center` in its radii, along `angle` or a random direction."""
    angle = rng.uniform(0, 2 * math.pi) if angle is None else angle
    rows, columns = (np.arange(length, dtype=np.float32) for length in shape)
    return ((columns[None] - center.x) * math.cos(angle) + (rows[:, None] - center.y) * math.sin(angle)) / center.a


def vary_appearance(
    rng: Generator, image: ImageArray, pupil: Ellipse, iris: Ellipse, aperture: FloatArray
) -> ImageArray:
    """Apply none, one or several of the changes."""
    selector = rng.random()
    if selector < 0.09:
        image = recolor_pupil(rng, image, pupil, aperture)
    elif selector < 0.15:
        image = darken_iris(rng, image, iris, aperture)
    elif selector < 0.25:
        image = reduce_iris_contrast(rng, image, pupil, iris, aperture)
    elif selector < 0.29:
        image = _stain_cornea(rng, image, pupil, iris, aperture)
    selector = rng.random()
    if selector < 0.07:
        image = _add_eyeliner(rng, image, iris, aperture)
    elif selector < 0.11:
        image = _add_spectacles(rng, image, iris)
    elif selector < 0.2:
        image = add_shadow(rng, image, iris)
    selector = rng.random()
    if selector < 0.12:
        image = blend(image, 255, draw_glints(rng, image.shape, iris.x, iris.y, iris.a, int(rng.integers(1, 6))))
    elif selector < 0.18:
        image = blend(image, 240, draw_window(rng, image.shape, iris.x, iris.y, iris.a) * rng.uniform(0.2, 0.9))
    return image


def darken_iris(rng: Generator, image: ImageArray, iris: Ellipse, aperture: FloatArray) -> ImageArray:
    """Darken the iris, as far as to hide the pupil, so that the limbus may be taken for the pupil's edge."""
    opacity = min(rng.uniform(0.2, 1.25), 1)
    return blend(image, rng.uniform(5, 40), rasterize_disc(iris, image.shape, 2) * aperture * opacity)


def add_shadow(rng: Generator, image: ImageArray, iris: Ellipse) -> ImageArray:
    """Darken one side, mostly the top, as far as to black."""
    distance = compute_half_plane(rng, image.shape, iris, rng.normal(-math.pi / 2, 0.9)) - rng.uniform(-0.5, 0.9)
    return blend(image, 0, min(rng.uniform(0.4, 1.2), 0.98) * sigmoid(distance / rng.uniform(0.02, 0.3)))


def recolor_pupil(rng: Generator, image: ImageArray, pupil: Ellipse, aperture: FloatArray | float) -> ImageArray:
    """Darken the pupil, or brighten it as coaxial light does."""
    intensity = rng.uniform(0, 50) if rng.random() < 0.3 else rng.uniform(110, 255)
    shading = 1 + rng.uniform(0, 0.08) * generate_smooth_noise(rng, image.shape, (6, 6))
    return blend(image, intensity * shading, rasterize_disc(pupil, image.shape, rng.uniform(1, 3)) * aperture)


def reduce_iris_contrast(
    rng: Generator, image: ImageArray, pupil: Ellipse, iris: Ellipse, aperture: FloatArray
) -> ImageArray:
    """Brighten the iris towards the sclera's intensity, as in eye trackers with long-wavelength illumination."""
    rows, columns = (np.arange(length, dtype=np.float32) for length in image.shape)
    radius = iris.compute_normalized_radius(columns[None], rows[:, None])
    iris_pixels, sclera_pixels = (image[(np.abs(radius - ring) < 0.1) & (aperture > 0.5)] for ring in (0.8, 1.2))
    if min(len(iris_pixels), len(sclera_pixels)) < 10:
        return image
    outside_pupil = np.clip(pupil.compute_signed_distance(columns + 1j * rows[:, None]) / 2 + 0.5, 0, 1)
    weight = sigmoid((1 - radius) / rng.uniform(0.02, 0.05)) * outside_pupil * aperture
    iris_intensity = float(np.median(iris_pixels))
    offset = rng.uniform(0.5, 0.95) * max(float(np.median(sclera_pixels)) - iris_intensity, 0)
    flattening = rng.uniform(0, 0.6) * np.minimum(iris_intensity - image.astype(np.float32), 20)
    return to_uint8(image + weight * (offset + flattening))


def apply_iso_masking(rng: Generator, image: ImageArray, iris: Ellipse, aperture: FloatArray) -> ImageArray:
    """Fill the eyelids and the sclera with constant intensities, as in ISO/IEC 19794-6 cropped and masked images."""
    sigma = rng.uniform(0.3, 2)
    image = blend(image, MASKED_SCLERA_INTENSITY, 1 - rasterize_disc(iris, image.shape, 2.5 * sigma))
    return blend(image, MASKED_EYELID_INTENSITY, 1 - cv2.GaussianBlur(aperture.astype(np.float32), (0, 0), sigma))


def add_padding(rng: Generator, image: ImageArray, iris: Ellipse) -> tuple[ImageArray, FloatArray]:
    """Cover one side with a constant, as letterboxing does. Return the image and the padding's opacity."""
    angle = int(rng.integers(4)) * math.pi / 2 + rng.normal(0, 0.1) * (rng.random() < 0.6)
    opacity = np.clip((compute_half_plane(rng, image.shape, iris, angle) - rng.uniform(0.2, 1.2)) * iris.a + 0.5, 0, 1)
    return blend(image, rng.choice((0, 255, rng.uniform(40, 200), rng.uniform(90, 140))), opacity), opacity


def _stain_cornea(rng: Generator, image: ImageArray, pupil: Ellipse, iris: Ellipse, aperture: FloatArray) -> ImageArray:
    """Hide the pupil behind a cloudy or stained cornea, which may be brighter than the sclera."""
    cornea = rasterize_disc(iris, image.shape, iris.a * rng.uniform(0.04, 0.2))
    level = float((image * cornea).sum() / (cornea.sum() + 1))
    cloud = level * rng.uniform(0.7, 1.5) * (1 + rng.uniform(0, 0.2) * generate_smooth_noise(rng, image.shape, (7, 7)))
    hidden = np.maximum(cornea * rng.uniform(0.3, 0.95), rasterize_disc(pupil.scale(1.3), image.shape, 0.5 * pupil.a))
    image = blend(image, cloud, hidden * aperture * rng.uniform(0.85, 1))
    image = blend(image, level * rng.uniform(0.3, 1.5), (1 - cornea) * rng.uniform(0, 0.8))
    patches = generate_smooth_noise(rng, image.shape, (int(rng.integers(4, 20)),) * 2) - rng.uniform(0.3, 2)
    image = blend(image, rng.uniform(120, 255), np.clip(patches * rng.uniform(1, 5), 0, 1) * cornea * aperture)
    tear_line = 4 * (blurred := cv2.GaussianBlur(aperture.astype(np.float32), (0, 0), 0.04 * iris.a)) * (1 - blurred)
    return blend(image, 230, np.clip(tear_line, 0, 1) * rng.uniform(0, 0.8))


def _add_eyeliner(rng: Generator, image: ImageArray, iris: Ellipse, aperture: FloatArray) -> ImageArray:
    distance = cv2.distanceTransform((aperture < 0.5).view(np.uint8), cv2.DIST_L2, 3).clip(max=1e4) / iris.a
    opacity = np.clip((rng.uniform(0.08, 0.4) - distance) / rng.uniform(0.02, 0.15), 0, 1) * (1 - aperture)
    return blend(image, rng.uniform(0, 40), opacity * rng.uniform(0.6, 1))


def _add_spectacles(rng: Generator, image: ImageArray, iris: Ellipse) -> ImageArray:
    """A rim that passes beside the iris, and a haze on the lens."""
    radius, clearance, angle = (
        (rng.uniform(2.5, 4) * iris.a),
        rng.uniform(1.1, 1.8) * iris.a,
        rng.uniform(0, 2 * math.pi),
    )
    x, y = iris.x + (radius - clearance) * math.cos(angle), iris.y + (radius - clearance) * math.sin(angle)
    lens = Ellipse(x, y, radius, radius)
    inside = rasterize_disc(lens, image.shape, 2)
    haze = np.clip(generate_smooth_noise(rng, image.shape, (4, 4)) * rng.uniform(0.1, 0.3), 0, 0.6)
    rim = rasterize_disc(lens.scale(rng.uniform(1.03, 1.15)), image.shape, 2) - inside
    return blend(blend(image, 240, haze * inside), rng.uniform(0, 220) * rng.random(), rim)
