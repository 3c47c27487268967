"""Formats the results of the Mahadeo study as Markdown."""

import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.assessment.paper_features import IMPORTANT_FEATURES
from irisure.evaluation.reporting import bootstrap_interval, format_markdown_table
from irisure.studies.mahadeo.classifiers import CLASSIFIERS
from irisure.studies.mahadeo.dataset import PAPER_CLASS_COUNTS, FeatureDataset
from irisure.studies.mahadeo.experiments import (
    BEST_MODEL,
    FEATURE_SETS,
    KALKA_MODEL,
    LASSO_FEATURE_SET,
    PAPER_ACCURACY,
    PAPER_MSE,
    SUBJECT_SPLIT,
    ZUO_MODEL,
    ExperimentResults,
)
from irisure.studies.mahadeo.findings import evaluate_findings
from irisure.studies.mahadeo.tuning import SAVED_FEATURE_SET

ACCURACY_PLOT_FILE, PCA_PLOT_FILE, MODEL_FILE = "accuracy.png", "pca.png", "mahadeo.npz"
_RECOMMENDED_CLASS_SIZE = 100


def format_report(
    results: ExperimentResults, full_dataset: FeatureDataset, tuned_hits: dict[str, Mask], tool_hits: dict[str, Mask]
) -> str:
    """`tuned_hits` marks the correctly classified samples of `full_dataset` by feature set, and `tool_hits` by tool."""
    sections = (
        '# After Mahadeo, Haffari and Papliński, "Predicting Segmentation Errors in an Iris Recognition System"',
        *_format_dataset_section(results),
        *_format_accuracy_section(results),
        *_format_lasso_section(results),
        "## The paper's findings",
        "Cross-validated by subject. A finding is inconclusive if the 95% confidence interval allows either outcome.",
        format_markdown_table(("finding", "outcome", "evidence"), evaluate_findings(results)),
        *_format_tuning_section(full_dataset, tuned_hits, tool_hits),
    )
    return "\n\n".join(sections) + "\n"


def _format_tuning_section(dataset: FeatureDataset, hits: dict[str, Mask], tool_hits: dict[str, Mask]) -> list[str]:
    is_real = ~dataset.is_injected
    subsets = {
        "real, `ring` ground truth": is_real & (dataset.truth_kinds == "ring"),
        "real, other ground truth": is_real & (dataset.truth_kinds != "ring"),
        "injected errors": ~is_real,
    }
    subsets = {name: rows for name, rows in subsets.items() if rows.any()}
    accuracy_rows = [
        (name, *(_format_accuracy(hits[name][rows], dataset.subjects[rows]) for rows in subsets.values()))
        for name in hits
    ]
    tool_rows = [
        (
            _escape_cell(tool),
            len(tool_hits[tool]),
            _format_accuracy(tool_hits[tool], dataset.subjects[dataset.tools == tool]),
        )
        for tool in tool_hits
    ]
    return [
        "## The tuned RBF SVM",
        f"Fitted to all {len(dataset.labels):,} correct or failed segmentations, including {(~is_real).sum():,} made "
        "by injecting errors into the ground truth. It is cross-validated by subject, and the Lasso, C and gamma see "
        "only each training fold.",
        format_markdown_table(("features", *subsets), accuracy_rows),
        "## The saved model",
        f"`{MODEL_FILE}` is the tuned RBF SVM on the features `{SAVED_FEATURE_SET}`. Cross-validated by subject:",
        _format_source_table(dataset, hits[SAVED_FEATURE_SET]),
        "With one tool left out of training, which still includes other tools' masks of the same images:",
        format_markdown_table(("tool left out", "segmentations", "accuracy"), tool_rows),
    ]


def _escape_cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def _format_accuracy(hits: Mask, subjects: FloatArray) -> str:
    low, high = bootstrap_interval(hits, subjects)
    return f"{hits.mean():.3f} ({low:.3f} to {high:.3f})"


def _format_source_table(dataset: FeatureDataset, hits: Mask) -> str:
    rows = []
    for dataset_name, tool in sorted(set(zip(dataset.dataset_names, dataset.tools, strict=True))):
        selected = (dataset.dataset_names == dataset_name) & (dataset.tools == tool)
        names = map(_escape_cell, (dataset_name, tool))
        labels = dataset.labels[selected]
        rows.append((*names, labels.sum(), (~labels).sum(), f"{hits[selected].mean():.3f}"))
    return format_markdown_table(("dataset", "tool", "correct", "failed", "accuracy"), rows)


def _format_dataset_section(results: ExperimentResults) -> list[str]:
    dataset = results.dataset
    correct_count, failed_count, subject_count = (
        dataset.labels.sum(),
        (~dataset.labels).sum(),
        len(set(dataset.subjects)),
    )
    text = (
        f"{correct_count:,} correct and {failed_count:,} failed segmentations of {subject_count:,} subjects, with "
        f"ground truth of kind {', '.join(f'`{kind}`' for kind in np.unique(dataset.truth_kinds))}. They are sampled "
        f"at random, up to the paper's {PAPER_CLASS_COUNTS[True]:,} and {PAPER_CLASS_COUNTS[False]:,}. Borderline ones "
        "are excluded. The accuracy is that of the RBF SVM on the important features, cross-validated by subject."
    )
    if min(correct_count, failed_count) < _RECOMMENDED_CLASS_SIZE or subject_count < 10:
        text += (
            f" **The sample is small.** Reliable estimates need {_RECOMMENDED_CLASS_SIZE} per class and 10 subjects."
        )
    return ["## Dataset", text, _format_source_table(dataset, results.hits[SUBJECT_SPLIT][BEST_MODEL])]


def _format_accuracy_section(results: ExperimentResults) -> list[str]:
    subjects, paper_majority = results.dataset.subjects, PAPER_CLASS_COUNTS[True] / sum(PAPER_CLASS_COUNTS.values())
    sections = [
        "## Table 2",
        "Cross-validated accuracy, with 95% confidence intervals from a bootstrap over subjects. The majority-class "
        f"baseline is {results.dataset.majority_accuracy:.3f} here, and {paper_majority:.3f} in the paper. "
        f"`Important` is the paper's feature list, and `{LASSO_FEATURE_SET}` is selected within each training fold.",
    ]
    for split, hits in results.hits.items():
        rows = [
            (name, *(_format_accuracy(hits[name, classifier], subjects) for classifier in CLASSIFIERS))
            for name in (*FEATURE_SETS, LASSO_FEATURE_SET)
        ]
        sections += [f"### {split}", format_markdown_table(("features", *CLASSIFIERS), rows)]
    published = [
        (name, *(f"{PAPER_ACCURACY[name, classifier]:.3f}" for classifier in CLASSIFIERS)) for name in FEATURE_SETS
    ]
    baselines = [
        (*key, *(_format_accuracy(hits[key], subjects) for hits in results.hits.values()))
        for key in (KALKA_MODEL, ZUO_MODEL)
    ]
    return [
        *sections,
        "### As published",
        format_markdown_table(("features", *CLASSIFIERS), published),
        f"![Accuracy of each classifier on each feature set]({ACCURACY_PLOT_FILE})",
        "### Baselines",
        "Both are reconstructed from the paper's summary of them.",
        format_markdown_table(("scores", "classifier", *results.hits), baselines),
    ]


def _format_lasso_section(results: ExperimentResults) -> list[str]:
    groups = {
        "both": [name for name in results.selected_features if name in IMPORTANT_FEATURES],
        "only this study": [name for name in results.selected_features if name not in IMPORTANT_FEATURES],
        "only the paper": [name for name in IMPORTANT_FEATURES if name not in results.selected_features],
    }
    selection_rows = [(group, len(names), ", ".join(names)) for group, names in groups.items()]
    mse_rows = [
        (name, f"{training:.4f}", f"{out_of_fold:.4f}", f"{PAPER_MSE[name]:.4f}" if name in PAPER_MSE else "")
        for name, (training, out_of_fold) in results.mse.items()
    ]
    return [
        "## Lasso",
        f"At the smallest penalty with at most {len(IMPORTANT_FEATURES)} features, by descending absolute weight.",
        format_markdown_table(("selected by", "count", "features"), selection_rows),
        "Mean squared error (MSE) of a least-squares fit to labels of 0 and 1:",
        format_markdown_table(("features", "training", "cross-validated by subject", "paper"), mse_rows),
        f"![The first two principal components of the important features]({PCA_PLOT_FILE})",
    ]
