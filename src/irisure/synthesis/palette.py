"""The colors of a rendered eye. Each has one channel in near-infrared light and three in visible light."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray
from irisure.synthesis.scene import EyeScene

_IRIS_COLORS = ((52, 34, 26), (88, 54, 32), (120, 92, 50), (98, 112, 84), (96, 124, 150), (122, 132, 138))
_LIGHT_SKIN_COLOR, _DARK_SKIN_COLOR = np.array([232, 190, 168]), np.array([104, 68, 50])


@dataclass(frozen=True, eq=False)
class Palette:
    skin: FloatArray
    sclera: FloatArray
    iris: FloatArray
    pupil: FloatArray
    hair: FloatArray
    eyelid_margin: FloatArray


def sample_palette(scene: EyeScene, rng: Generator) -> Palette:
    if scene.light == "nir":
        skin = rng.uniform(140, 215)
        iris = skin * rng.uniform(0.42, 0.75)
        sclera = max(iris * 1.2, skin * rng.uniform(0.75, 1.05))
        pupil, hair, margin = iris * rng.uniform(0.08, 0.35), rng.uniform(15, 55), skin * rng.uniform(0.8, 1.1)
        return Palette(*np.array([skin, sclera, iris, pupil, hair, margin], np.float32)[:, None])
    skin_color = _LIGHT_SKIN_COLOR + (_DARK_SKIN_COLOR - _LIGHT_SKIN_COLOR) * rng.random() ** 1.5
    colors = (
        skin_color,
        np.array([226, 219, 212]) * rng.uniform(0.75, 1.03),
        np.array(_IRIS_COLORS[rng.integers(len(_IRIS_COLORS))]) * rng.uniform(0.85, 1.2),
        np.full(3, rng.uniform(6, 18)),
        np.array([34, 26, 22]) * rng.uniform(0.5, 1.6),
        skin_color * np.array([0.98, 0.78, 0.8]),
    )
    return Palette(*np.array(colors, np.float32))
