"""The metrics of one segmenter over a dataset, and the paired comparison of several."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from irisure.arguments import validate_arguments
from irisure.arrays import FloatArray
from irisure.errors import ChoiceError
from irisure.evaluation.mask_metrics import MaskMetrics
from irisure.evaluation.reporting import Estimate, Report, estimate_mean, format_markdown_table, require_evaluations

_METRIC_TITLES = {
    "iou": "IoU",
    "dice": "Dice",
    "e1": "E1",
    "e2": "E2",
    "boundary_distance": "boundary distance, pixels",
    "failed": "failure rate",
}
_MAX_PRINTED_ERRORS = 5


class RiskCoverage(NamedTuple):
    """The failure rate among the results with at least `p_correct`, which are the fraction `coverage` of all."""

    coverage: FloatArray
    p_correct: FloatArray
    failure_rate: FloatArray


@dataclass(frozen=True, repr=False)
class MaskEvaluation(Report):
    """The result of `evaluate_masks`. Printing it gives the report in Markdown.

    Attributes
    ----------
    iou, dice, e1, e2, boundary_distance, failure_rate : float
        Means over `images`.
    silent_failure_rate : float
        The fraction that failed and was accepted; NaN for plain masks.
    intervals : dict of str to (low, high)
        The 95% interval of "iou", "dice", "e1", "e2", "boundary_distance" and "failed", by resampling subjects.
    images : sequence of MaskMetrics
    risk_coverage : (coverage, p_correct, failure_rate) of ndarray
    errors : sequence of (image, message)
        For each unreadable image or mask.
    unmatched_truths : sequence of str
        The ground-truth masks of images that a run does not contain.
    """

    images: Sequence[MaskMetrics]
    input_count: int
    errors: Sequence[tuple[str, str]] = ()
    unmatched_truths: Sequence[str] = ()

    @property
    def iou(self) -> float:
        return self.estimates["iou"].value

    @property
    def dice(self) -> float:
        return self.estimates["dice"].value

    @property
    def e1(self) -> float:
        return self.estimates["e1"].value

    @property
    def e2(self) -> float:
        return self.estimates["e2"].value

    @property
    def boundary_distance(self) -> float:
        return self.estimates["boundary_distance"].value

    @property
    def failure_rate(self) -> float:
        return self.estimates["failed"].value

    @property
    def silent_failure_rate(self) -> float:
        return float(np.mean(self.get_column("failed") * self.get_column("accepted")))

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        return {name: (low, high) for name, (_, low, high) in self.estimates.items()}

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return {name: estimate_mean(self.get_column(name), self.list_subjects()) for name in _METRIC_TITLES}

    @property
    def has_verdicts(self) -> bool:
        return all(row.accepted is not None for row in self.images)

    @property
    def risk_coverage(self) -> RiskCoverage:
        p_correct = self.get_column("p_correct")
        order = np.argsort(-p_correct, kind="stable")
        counts = np.arange(1, len(order) + 1)
        return RiskCoverage(counts / len(order), p_correct[order], np.cumsum(self.get_column("failed")[order]) / counts)

    def get_column(self, name: str) -> FloatArray:
        """Return one field of `images` as floats, with NaN for None."""
        return np.array([getattr(row, name) for row in self.images], float)

    def list_subjects(self) -> list[str]:
        """An image without a subject is one of its own, and so is a video."""
        return [row.subject or row.image for row in self.images]

    def to_dicts(self) -> list[dict[str, Any]]:
        """Return one dict per image, for a data frame."""
        return [dict(vars(row)) for row in self.images]

    def describe_counts(self) -> str:
        text = f"{len(self.images):,} of {self.input_count:,} results have a readable ground-truth mask."
        if missing_count := sum(row.missing for row in self.images):
            text += f" Results without a mask of their own count as failed: {missing_count:,}."
        if names := self.unmatched_truths:
            text += f" Ground-truth masks without a result: {len(names):,}, such as {names[0]}."
        return "\n\n".join([text, *(message for _, message in self.errors[:_MAX_PRINTED_ERRORS])])

    def __str__(self) -> str:
        accepted = self.get_column("accepted") == 1
        subsets = {"all": np.ones_like(accepted)} | ({"accepted": accepted} if self.has_verdicts else {})
        rows = [
            [
                title,
                *(_format_mean(self.get_column(name)[subset]) for subset in subsets.values()),
                self.estimates[name].format_interval(".4f"),
            ]
            for name, title in _METRIC_TITLES.items()
        ]
        means = format_markdown_table(["mean", *subsets, "interval of all"], rows)
        verdicts = self._format_verdicts() if self.has_verdicts else []
        return "\n\n".join([self.describe_counts(), means, *verdicts, _describe_resampling(self)])

    def _format_verdicts(self) -> list[str]:
        correct, failed, accepted = (self.get_column(name) == 1 for name in ("correct", "failed", "accepted"))
        verdict_rows = [
            ["accepted", _format_mean(accepted, ".2%")],
            ["failed", _format_mean(failed, ".2%")],
            ["silent failures", _format_mean(failed & accepted, ".2%")],
            ["correct rejected", _format_mean(~accepted[correct], ".2%")],
            ["verdict accuracy", _format_mean((accepted == correct)[correct | failed], ".2%")],
            ["error of expected_iou", _format_mean(np.abs(self.get_column("expected_iou") - self.get_column("iou")))],
        ]
        coverage, thresholds, risks = self.risk_coverage
        indices = sorted({max(round(fraction * len(coverage)), 1) - 1 for fraction in (0.5, 0.8, 0.9, 0.95, 1)})
        rows = [[f"{coverage[index]:.0%}", f"{thresholds[index]:.4f}", f"{risks[index]:.2%}"] for index in indices]
        return [
            format_markdown_table(["verdicts", ""], verdict_rows),
            format_markdown_table(["coverage", "p_correct threshold", "failure rate"], rows),
        ]


@dataclass(frozen=True, repr=False)
class SegmenterComparison(Report):
    """The result of `compare_segmenters`. Printing it gives one table in Markdown.

    Attributes
    ----------
    evaluations : dict of str to MaskEvaluation
        By segmenter, all over the same images in the same order.
    differences : dict of str to dict of str to (value, low, high)
        By segmenter and by the keys of `MaskEvaluation.intervals`: the mean difference from the first segmenter, with
        its paired 95% interval.
    """

    evaluations: dict[str, MaskEvaluation]

    @cached_property
    def differences(self) -> dict[str, dict[str, Estimate]]:
        (_, baseline), *others = self.evaluations.items()
        return {
            segmenter: {
                name: estimate_mean(evaluation.get_column(name) - baseline.get_column(name), baseline.list_subjects())
                for name in _METRIC_TITLES
            }
            for segmenter, evaluation in others
        }

    def list_rows(self) -> list[tuple[str, dict[str, Estimate]]]:
        """Return the title and the estimates of each row of the table."""
        rows = [(name, evaluation.estimates) for name, evaluation in self.evaluations.items()]
        return rows + [(f"{name} minus {rows[0][0]}", estimates) for name, estimates in self.differences.items()]

    def __str__(self) -> str:
        rows = [
            [title, *(value.format(".4f") for value in estimates.values())] for title, estimates in self.list_rows()
        ]
        return "\n\n".join(
            [
                format_markdown_table(["segmenter", *_METRIC_TITLES.values()], rows),
                f"{_describe_resampling(next(iter(self.evaluations.values())))} Those of differences are paired.",
                *(f"{name}: {evaluation.describe_counts()}" for name, evaluation in self.evaluations.items()),
            ]
        )


@validate_arguments
def compare_segmenters(evaluations: Mapping[str, MaskEvaluation]) -> SegmenterComparison:
    """Compare several segmenters on the same ground truth, with paired intervals.

    An image that only some of them were evaluated on counts as a missing mask for the others.

    Parameters
    ----------
    evaluations : mapping of str to MaskEvaluation
        By segmenter. The first is the baseline of the differences.

    Examples
    --------
    >>> tools = {"irisure": "run", "theirs": "their-masks"}
    >>> print(irisure.compare_segmenters({name: irisure.evaluate_masks(path, "truth") for name, path in tools.items()}))
    """
    require_evaluations(evaluations, MaskEvaluation)
    indices = {name: {_get_key(row): row for row in evaluation.images} for name, evaluation in evaluations.items()}
    shared = {key: row for index in reversed(indices.values()) for key, row in index.items()}
    if not set(shared).intersection(*indices.values()):
        raise ChoiceError("evaluations have no ground-truth mask in common; evaluate each against the same truths")
    aligned = {}
    for name, evaluation in evaluations.items():
        if len(indices[name]) < len(evaluation.images):
            raise ChoiceError(f"evaluations[{name!r}] uses a ground-truth mask twice, so its rows cannot be paired")
        rows = [
            replace(indices[name].get(key) or _create_missing_row(row, evaluation), subject=row.subject)
            for key, row in shared.items()
        ]
        input_count = evaluation.input_count + len(rows) - len(evaluation.images)
        unmatched = [truth for truth in evaluation.unmatched_truths if os.path.abspath(truth) not in shared]
        aligned[name] = replace(evaluation, images=rows, input_count=input_count, unmatched_truths=unmatched)
    return SegmenterComparison(aligned)


def _get_key(row: MaskMetrics) -> str:
    return os.path.abspath(row.truth)


def _create_missing_row(other: MaskMetrics, evaluation: MaskEvaluation) -> MaskMetrics:
    row = MaskMetrics(
        image=other.image,
        frame=other.frame,
        truth=other.truth,
        e1=other.truth_fraction,
        truth_fraction=other.truth_fraction,
    )
    return replace(row, accepted=False, p_correct=0) if evaluation.has_verdicts else row


def _describe_resampling(evaluation: MaskEvaluation) -> str:
    unit = "subjects" if any(row.subject for row in evaluation.images) else "images, since no subjects were given"
    return f"Intervals are 95%, by resampling {len(set(evaluation.list_subjects())):,} {unit}."


def _format_mean(values: FloatArray, format_spec: str = ".4f") -> str:
    return format(np.nanmean(values), format_spec) if np.isfinite(values).any() else ""
