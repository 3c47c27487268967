"""The public function that audits a dataset's ground truth."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from irisure.api.arguments import create_executor_config
from irisure.arguments import validate_arguments
from irisure.evaluation.audit import AuditedMask, MaskAuditor
from irisure.io.masks import MaskStyle
from irisure.models.bundle import BundleSource
from irisure.runs.encode_task import StrPath


@validate_arguments
def audit_masks(
    images: StrPath | Iterable[StrPath],
    masks: StrPath,
    *,
    jobs: int | None = 1,
    target: str = "all",
    values: Sequence[int | str] | int | str = (),
    suffix: str = "",
    labels: Sequence[str] = (),
    resize: bool = False,
    model: BundleSource = None,
) -> list[AuditedMask]:
    """Rank a dataset's ground-truth masks by the evidence that they are mislabeled.

    Parameters
    ----------
    images : path or iterable of paths
        Images, directories or file lists.
    masks : path
        A directory or an annotation file.
    jobs, target, model
        As for `segment_batch`.
    values, suffix, labels, resize
        As ``--mask-value``, ``--mask-suffix``, ``--mask-label`` and ``--resize-masks``.

    Returns
    -------
    list of AuditedMask
        Worst first, followed by the images that are unreadable or have no readable mask.

    Examples
    --------
    >>> [row.mask for row in irisure.audit_masks("images", "truth")[:20]]
    """
    auditor = MaskAuditor(Path(masks), MaskStyle.from_options(values, resize, labels), suffix, target, model)
    paths = [os.fspath(path) for path in ([images] if isinstance(images, str | os.PathLike) else images)]
    return auditor.rank_masks(auditor.match_masks(paths), create_executor_config(jobs))
