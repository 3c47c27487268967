"""Suggests another `--target` where many results are rejected for one part alone."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from irisure.structures.options import Target
from irisure.verdict import ERROR_CLASSES, PARTS_BY_TARGET, Assessment

_MIN_FRACTION = 0.1  # of the results with an open eye
_FAILED_PARTS = {Target.PUPIL: "the limbus or the eyelids", Target.IRIS: "the pupil"}


@dataclass
class TargetHint:
    """Counts the rejected results that a narrower target would accept, judging by the probabilities of their parts."""

    accept_threshold: float
    _assessed_count: int = 0
    _counts: Counter[Target] = field(default_factory=Counter)

    def add_result(self, assessment: Assessment) -> None:
        self._assessed_count += assessment.p_correct is not None
        if assessment.reason in ERROR_CLASSES:
            passed = [target for target in _FAILED_PARTS if self._has_correct_parts(assessment, target)]
            if len(passed) == 1 and passed != [assessment.target]:
                self._counts.update(passed)

    def format_lines(self) -> Iterator[str]:
        for target, count in self._counts.most_common():
            if count >= _MIN_FRACTION * self._assessed_count:
                yield (
                    f"{count:,} of {self._assessed_count:,} results fail only on {_FAILED_PARTS[target]}. "
                    f"If you need only the {target}, use --target {target}."
                )

    def _has_correct_parts(self, assessment: Assessment, target: Target) -> bool:
        return all((getattr(assessment, name) or 0) >= self.accept_threshold for name in PARTS_BY_TARGET[target])
