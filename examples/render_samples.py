"""Renders the inputs of the manual's examples, so that they can be repeated without real eyes.

python examples/render_samples.py DIRECTORY
"""

import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from irisure import EyeScene, render_eye

SCENE = EyeScene(size=(320, 240), iris_radius=70)
FRAME_RATE = 30


def save_image(path: Path, pixels: NDArray[np.uint8] | NDArray[np.bool_]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def render_dataset(directory: Path) -> None:
    """Two images of four subjects, their ground truth, and the masks of a tool that fails on subject 4."""
    for subject, capture in product(range(1, 5), range(1, 3)):
        eye = render_eye(replace(SCENE, identity=subject, seed=capture, tilt=3 * capture))
        pupil = eye.pupil.scale(1.6 if subject == 4 else 1).mask(eye.usable.shape)
        for name, pixels in (("images", eye.image), ("truth", eye.usable), ("theirs", eye.region & ~pupil)):
            save_image(directory / name / f"s{subject}" / f"{capture}.png", pixels)


def render_video(path: Path) -> None:
    """Two seconds of a constricting pupil, with one blink."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FRAME_RATE, {"crf": "15"})
        stream.codec_context.width, stream.codec_context.height = 240, 180
        for index in range(2 * FRAME_RATE):
            openness = float(np.interp(index, [28, 31, 33, 37], [0.85, 0, 0, 0.85]))
            scene = EyeScene(size=(240, 180), iris_radius=52, dilation=0.5 - index / 500, openness=openness)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(render_eye(scene).image, "gray")))
        container.mux(stream.encode())


directory = Path(sys.argv[1])
render_dataset(directory)
render_video(directory / "eye.mp4")
face_half = render_eye(EyeScene(identity=4, light="colour", size=(320, 240), iris_radius=30)).image
save_image(directory / "face.jpg", np.hstack([face_half, face_half[:, ::-1]]))
