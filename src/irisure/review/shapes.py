"""The editable geometry of one eye, and its JSON form."""

from dataclasses import asdict
from typing import Any, NamedTuple, Self

import numpy as np

from irisure.errors import IrisureError
from irisure.geometry.ellipse import Ellipse, validate_ellipse
from irisure.review.eyelids import EYELID_POINT_COUNT, estimate_eyelids
from irisure.structures.segmentation import Eyelids, Segmentation

_EYELID_KEYS = ("upper_lid", "lower_lid")
_MAX_COORDINATE = 1e6  # pixels


class Shapes(NamedTuple):
    pupil: Ellipse | None
    iris: Ellipse | None = None
    eyelids: Eyelids | None = None

    @classmethod
    def from_segmentation(cls, segmentation: Segmentation) -> Self:
        return cls(segmentation.pupil, segmentation.iris, estimate_eyelids(segmentation) if segmentation.iris else None)

    @classmethod
    def from_dict(cls, values: dict[str, Any], has_iris: bool) -> Self:
        """Parse a complete set of shapes from the front end."""
        pupil = validate_ellipse(Ellipse(**values["pupil_boundary"]), "pupil")
        if not has_iris:
            return cls(pupil)
        upper, lower = eyelids = np.array([values[key] for key in _EYELID_KEYS], float)
        if eyelids.shape != (2, EYELID_POINT_COUNT, 2) or not (abs(eyelids) < _MAX_COORDINATE).all():
            raise IrisureError(f"each eyelid must be {EYELID_POINT_COUNT} points with finite coordinates")
        return cls(pupil, validate_ellipse(Ellipse(**values["iris_boundary"]), "iris"), (upper, lower))

    def to_dict(self) -> dict[str, Any]:
        """The keys equal `Reason` values, so that the page can highlight the most probable error."""
        curves = dict(zip(_EYELID_KEYS, np.round(self.eyelids, 2).tolist(), strict=True)) if self.eyelids else {}
        ellipses = {"iris_boundary": self.iris, "pupil_boundary": self.pupil}
        return curves | {key: asdict(ellipse) for key, ellipse in ellipses.items() if ellipse}
