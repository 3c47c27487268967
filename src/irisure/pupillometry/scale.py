"""Converts pixels to millimeters with one scale per track."""

import math
from dataclasses import dataclass

import numpy as np

from irisure.arrays import FloatArray
from irisure.errors import ChoiceError
from irisure.pupillometry.series import EyeSeries, find_intervals

_RADIUS_SECONDS = 0.25
# At a fixed distance the limbus's size varies too, and more so when the gaze moves the pupil. These are the relative
# changes that count as a change of distance, by the pupil's displacement from its median position in iris radii.
_DISPLACEMENTS, _MIN_SIZE_CHANGES = (0.05, 0.3), (0.025, 0.06)
_MIN_CHANGE_SECONDS = 0.5
# Off-axis gaze and occlusion bias the limbus. These limits are relative to the track's best views.
_MIN_AXIS_RATIO, _MIN_VISIBLE_FRACTION = 0.93, 0.9
_BEST_VIEW_PERCENTILE = 80


@dataclass(frozen=True)
class Scale:
    """The source of the millimeter scale: the iris's diameter, a calibration, or neither."""

    iris_mm: float | None = None
    mm_per_pixel: float | None = None

    def __post_init__(self) -> None:
        if self.iris_mm is not None and self.mm_per_pixel is not None:
            raise ChoiceError("the iris diameter and the millimeters per pixel both set the scale; give only one")
        for name, value in (("iris diameter", self.iris_mm), ("millimeters per pixel", self.mm_per_pixel)):
            if value is not None and not 0 < value < math.inf:
                raise ChoiceError(f"the {name} must be a finite number above 0, got {value}")

    def __bool__(self) -> bool:
        return bool(self.iris_mm or self.mm_per_pixel)

    def compute_mm_per_pixel(self, series: EyeSeries) -> FloatArray:
        """Return each frame's scale, or NaN. Without a source, it is the one that `series` already has."""
        if self.mm_per_pixel:
            return np.full(len(series.frame), self.mm_per_pixel)
        return self.iris_mm / _estimate_iris_diameter(series) if self.iris_mm else series.mm_per_pixel


NO_SCALE = Scale()


def _estimate_iris_diameter(series: EyeSeries) -> FloatArray:
    """Return the track's median limbus diameter, or its running median where the distance to the camera differs."""
    is_selected = (series.is_accepted > 0) & (series.iris_a > 0)
    for values, limit in ((series.pupil_b / series.pupil_a, _MIN_AXIS_RATIO), (series.visible, _MIN_VISIBLE_FRACTION)):
        if (is_measured := is_selected & np.isfinite(values)).any():
            is_selected &= values >= limit * np.percentile(values[is_measured], _BEST_VIEW_PERCENTILE)
    if not is_selected.any():
        return np.full(len(is_selected), np.nan)
    radii = np.full(len(is_selected), np.median(series.iris_a[is_selected]))
    running_radii = series.compute_running_median(series.iris_a, is_selected, _RADIUS_SECONDS)
    deviations = running_radii / radii - 1
    centers = series.pupil_x + 1j * series.pupil_y
    displacements = abs(centers - complex(np.median(centers[is_selected].real), np.median(centers[is_selected].imag)))
    is_changed = is_selected & (abs(deviations) > np.interp(displacements / radii, _DISPLACEMENTS, _MIN_SIZE_CHANGES))
    # An excursion is followed from the median and back to it, so the scale has no steps.
    for interval in (*find_intervals(deviations > 0), *find_intervals(deviations < 0)):
        if np.count_nonzero(is_changed[interval]) * series.frame_period >= _MIN_CHANGE_SECONDS:
            radii[interval] = running_radii[interval]
    return 2 * radii
