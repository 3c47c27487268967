"""A rendered light reflex from 7 to 3 mm, with noise, flicker, blinks, saccades to 30° and moving glints."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import irisure
from irisure.synthesis.renderer import RenderedEye
from irisure.visualization.overlay_video import write_overlay_video

RATE, DURATION, ONSET, IRIS_MM = 60, 4.0, 0.8, 11.7  # Hz, seconds, seconds
SCENE = irisure.EyeScene(size=(320, 240), iris_radius=64, openness=1.0, lashes=0.3, noise=0)
GAZE_BY_START_TIME = {0: (0, 0), 0.4: (12, -5), 1.3: (30, 0), 2.0: (-20, 8), 2.6: (-30, 0), 3.2: (0, 0)}
SACCADE_SECONDS, BLINK_SECONDS, BLINK_TIMES = 0.06, 0.22, (1.7, 3.5)
FLICKER, NOISE = 0.2, 4  # relative amplitude; gray levels
TIMES = np.arange(0, DURATION, 1 / RATE)


def compute_diameter_mm(times: np.ndarray) -> np.ndarray:
    """Constant, then a critically damped constriction of at most 6 mm/s to 3 mm, then a slow redilation."""
    phase = np.maximum(times - ONSET, 0) / 0.25
    redilation = 1.5 * (1 - np.exp(-((np.maximum(times - 2.6, 0) / 1.5) ** 2)))
    return 3 + 4 * (1 + phase) * np.exp(-phase) + redilation


def render_reflex(scene: irisure.EyeScene) -> Iterator[RenderedEye]:
    rng = np.random.default_rng(scene.identity)
    knots = [time + offset for time in GAZE_BY_START_TIME for offset in (0, SACCADE_SECONDS)]
    gazes = np.repeat(list(GAZE_BY_START_TIME.values()), 2, axis=0)
    for index, time in enumerate(TIMES):
        closure = max(0, 1 - min(abs(time - center) for center in BLINK_TIMES) / (BLINK_SECONDS / 2))
        frame_scene = replace(
            scene,
            seed=index,  # moves the glints and the eyelashes
            dilation=compute_diameter_mm(time) / IRIS_MM,
            gaze=tuple(np.interp(time, knots[1:], angles[:-1]) for angles in gazes.T),
            openness=scene.openness * max(0, 1 - 1.3 * closure),
        )
        eye = irisure.render_eye(frame_scene)
        image = eye.image * (1 + FLICKER * np.sin(2 * np.pi * 17 * time)) + rng.normal(0, NOISE, eye.image.shape)
        yield replace(eye, image=np.clip(image, 0, 255).astype(np.uint8))


def write_reflex_video(directory: Path) -> Path:
    """Write the video unless it exists, and beside it `blink_labels.csv` with its exact labels."""
    video, labels = directory / "rendered_reflex.mp4", directory / "blink_labels.csv"
    if not labels.exists():
        eyes = list(render_reflex(replace(SCENE, identity=10)))
        write_overlay_video(video, zip(TIMES, (Image.fromarray(eye.image) for eye in eyes), strict=True))
        visible_fractions = np.array([eye.opening[eye.pupil.mask(eye.opening.shape)].mean() for eye in eyes])
        lines = ["video,first,last,label"]
        for label, flags in (("blink", visible_fractions < 0.95), ("hidden", visible_fractions == 0)):
            edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
            lines += (f"{video.name},{first},{end - 1},{label}" for first, end in edges)
        labels.write_text("\n".join(lines), encoding="utf-8")
    return video
