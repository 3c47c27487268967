"""Tests each finding of the paper against the experiment results."""

from collections.abc import Iterable

from irisure.assessment.paper_features import IMPORTANT_FEATURES
from irisure.evaluation.reporting import bootstrap_interval
from irisure.studies.mahadeo.classifiers import CLASSIFIERS
from irisure.studies.mahadeo.experiments import (
    BEST_MODEL,
    FEATURE_SETS,
    KALKA_MODEL,
    PAPER_ACCURACY,
    SUBJECT_SPLIT,
    ZUO_MODEL,
    ExperimentResults,
    ModelKey,
)

_REPRODUCED, _NOT_REPRODUCED, _INCONCLUSIVE = "reproduced", "not reproduced", "inconclusive"
_MAX_MSE_INCREASE = 0.1  # the paper describes an increase of 4% as close


def evaluate_findings(results: ExperimentResults) -> list[tuple[str, str, str]]:
    """Return each finding, its outcome and the evidence."""
    hits, subjects = results.hits[SUBJECT_SPLIT], results.dataset.subjects

    def compare_models(better: Iterable[ModelKey], worse: Iterable[ModelKey]) -> tuple[str, str]:
        """Compare the least accurate model of `better` with the most accurate of `worse`."""
        first, second = min(better, key=lambda key: hits[key].sum()), max(worse, key=lambda key: hits[key].sum())
        differences = hits[first].astype(float) - hits[second]
        low, high = bootstrap_interval(differences, subjects)
        margin = f"{100 * differences.mean():+.1f} points ({100 * low:+.1f} to {100 * high:+.1f})"
        return _classify_interval(low, high), f"{' + '.join(first)} against {' + '.join(second)}: {margin}"

    low, high = bootstrap_interval(hits[BEST_MODEL], subjects)
    published, linear_model = PAPER_ACCURACY[BEST_MODEL], ("Important", "SVM-Linear")
    on_important = [("Important", classifier) for classifier in CLASSIFIERS]
    mse_increase = results.mse["Important"][0] / max(results.mse["All"][0], 1e-12) - 1
    common_count = len(set(results.selected_features) & set(IMPORTANT_FEATURES))
    return [
        (
            f"The RBF SVM on the important features reaches {published:.1%}",
            _classify_interval(low - published, high - published),
            f"{hits[BEST_MODEL].mean():.1%} ({low:.1%} to {high:.1%})",
        ),
        (
            "On those features, the RBF SVM is the best classifier",
            *compare_models([BEST_MODEL], [key for key in on_important if key != BEST_MODEL]),
        ),
        (
            "On those features, the linear SVM is the worst classifier",
            *compare_models([key for key in on_important if key != linear_model], [linear_model]),
        ),
        (
            "They are the best feature set for the RBF SVM",
            *compare_models([BEST_MODEL], [(name, "SVM-RBF") for name in FEATURE_SETS if name != "Important"]),
        ),
        (
            "The RBF SVM is less accurate on all features than on the basic ones",
            *compare_models([("Basic", "SVM-RBF")], [("All", "SVM-RBF")]),
        ),
        ("The method outperforms both baselines", *compare_models([BEST_MODEL], [KALKA_MODEL, ZUO_MODEL])),
        (
            f"The MSE of a linear fit on the important features is at most {_MAX_MSE_INCREASE:.0%} above that on all",
            _REPRODUCED if mse_increase <= _MAX_MSE_INCREASE else _NOT_REPRODUCED,
            f"{mse_increase:+.0%} in MSE",
        ),
        (
            "The Lasso selects most of the important features",
            _REPRODUCED if common_count > len(IMPORTANT_FEATURES) / 2 else _NOT_REPRODUCED,
            f"{common_count} of {len(IMPORTANT_FEATURES)}",
        ),
    ]


def _classify_interval(low: float, high: float) -> str:
    """Return the outcome for the confidence interval of a difference that the paper reports as positive."""
    return _REPRODUCED if low > 0 else _NOT_REPRODUCED if high < 0 else _INCONCLUSIVE
