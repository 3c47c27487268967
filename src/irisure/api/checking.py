"""Assesses other tools' masks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from irisure.api.sources import read_single_image
from irisure.arguments import validate_arguments
from irisure.errors import IrisureError
from irisure.geometry.ellipse import Ellipse
from irisure.io.images import ImageSource
from irisure.io.masks import MaskStyle, read_mask
from irisure.models.bundle import BundleSource
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.pipeline.result import Result
from irisure.structures.external_mask import ExternalMask


@validate_arguments
def check(
    image: ImageSource,
    mask: ImageSource,
    *,
    pupil: Ellipse | None = None,
    iris: Ellipse | None = None,
    values: Sequence[int | str] | int | str = (),
    resize: bool = False,
    target: str = "all",
    assessor: str = "auto",
    model: BundleSource = None,
) -> Result:
    """Assess whether `mask` is a correct segmentation of the iris in `image`.

    Parameters
    ----------
    image : path, PIL image or ndarray
        As for `segment`.
    mask : path, PIL image or ndarray
        Binary, or a map of classes, of shape (height, width).
    pupil, iris : Ellipse, optional
        The tool's own ellipses, in pixels. By default they are fitted to `mask`.
    values : int, str or sequence of them, optional
        The values or colors of the iris in `mask`, where they are ambiguous.
    resize : bool
        Whether to resize a mask of another shape to the image's.
    target, assessor, model
        As for `segment`. With ``target="pupil"``, `mask` may also be a mask of the pupil.

    Returns
    -------
    Result
        For a ``reject``, `reason` names the most probable error.

    Examples
    --------
    >>> import irisure
    >>> eye = irisure.render_eye()
    >>> print(irisure.check(eye.image, eye.region).verdict, irisure.check(eye.image, eye.opening).verdict)
    accept reject
    """
    pipeline, source = IrisPipeline.load(model, assessor=assessor, target=target), read_single_image(image)
    external = ExternalMask(
        read_mask(mask, source.image.gray.shape, MaskStyle.from_options(values, resize)), pupil, iris
    )
    return source.annotate(replace(pipeline.select([source.image], [[external]])[0], source=None)).with_origin(
        pipeline.bundle
    )


@validate_arguments
def select(
    image: ImageSource,
    masks: Sequence[ImageSource],
    *,
    own: bool = False,
    values: Sequence[int | str] | int | str = (),
    resize: bool = False,
    target: str = "all",
    assessor: str = "auto",
    model: BundleSource = None,
) -> Result:
    """Select the best of several masks of one image.

    Parameters
    ----------
    masks : sequence of path, PIL image or ndarray
        One mask per tool.
    own : bool
        Whether irisure's own segmentation competes, with the index ``len(masks)``.
    image, values, resize, target, assessor, model
        As for `check`.

    Returns
    -------
    Result
        `source` is the index of the selected mask. The verdict is ``reject`` when all are incorrect.

    Examples
    --------
    >>> import irisure
    >>> eye = irisure.render_eye()
    >>> irisure.select(eye.image, [eye.opening, eye.region]).source
    1
    """
    if isinstance(masks, np.ndarray) and masks.ndim < 3:
        raise IrisureError("`masks` must be a list of masks; `check` takes a single one")
    pipeline, source = IrisPipeline.load(model, assessor=assessor, target=target), read_single_image(image)
    style = MaskStyle.from_options(values, resize)
    external = [ExternalMask(read_mask(mask, source.image.gray.shape, style)) for mask in masks]
    if not external and not own:
        raise IrisureError("`masks` is empty")
    return source.annotate(pipeline.select([source.image], [external], own)[0]).with_origin(pipeline.bundle)
