"""Eyelid weights for the red channel, in which a dark iris has neither texture nor a visible pupil."""

from irisure.segmentation.classical.eyelids import EyelidWeights

# Fitted on labeled and rendered color eyes, to minimize the expected area error of the selected arc.
COLOR_EYELID_WEIGHTS: EyelidWeights = {
    "rising_edge": (13.6, 12.6),
    "falling_edge": (-9.8, -5.4),
    "rising_edge_below": (-1.5, 11.1),
    "rising_edge_above": (16.9, 15.9),
    "dark_ridge": (19.4, 23.0),
    "bright_ridge": (-18.4, 10.9),
    "reflection": (-3.4, -13.8),
    "iris_area": (1.6, 0.6),
    "bright_area": (-27.0, 2.2),
    "textured_area": (12.3, 5.6),
    "smooth_area": (-7.8, -4.3),
    "pupil_area": (9.3, 8.3),
    "height": (3.0, 0.6),
    "height_squared": (-0.9, 0.6),
    "tilt_squared": (7.9, 10.6),
    "curvature": (2.9, 4.9),
    "curvature_squared": (-0.6, 4.5),
}
