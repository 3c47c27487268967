"""Another tool's result for one image."""

from typing import NamedTuple

from irisure.arrays import Mask
from irisure.geometry.ellipse import Ellipse


class ExternalMask(NamedTuple):
    """An iris mask, or for `Target.PUPIL` also a pupil mask, with the tool's own ellipses where it gives them."""

    mask: Mask
    pupil: Ellipse | None = None
    iris: Ellipse | None = None
