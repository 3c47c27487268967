"""Measures how filtering segmentations with each assessor affects recognition (Mahadeo et al., section 5.5)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.errors import IrisureError
from irisure.evaluation.rates import ERROR_NAMES, DetCurve, ScoredPairs
from irisure.evaluation.reporting import format_markdown_table
from irisure.evaluation.score_plots import draw_det_curve
from irisure.recognition.hamming import compute_hamming_distances
from irisure.studies.recognition.dataset import IRISURE_ASSESSOR, EncodedDataset, build_dataset
from irisure.studies.recognition.videos import compare_video_frames
from irisure.visualization.plots import COLORS, create_figure

type _PairSet = tuple[ScoredPairs, FloatArray]  # the pairs, and their (pairs, 2) row indices in the dataset

_DET_FILE, _REJECTION_FILE = "roc.png", "rejection.png"
_REJECTED_FRACTIONS = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)


def run_study(
    manifest: Path, output_directory: Path, runs: Sequence[Path], split: str = "test", clips: Path | None = None
) -> str:
    """Write the plots and return the Markdown report. `clips` is a directory with one video per eye."""
    dataset = build_dataset(manifest, runs, split)
    tools = dict.fromkeys(dataset.tools.tolist())
    pair_sets = {}
    for title, names in (("irisure", ["irisure"]), ("other segmenters", [tool for tool in tools if tool != "irisure"])):
        pairs, indices = _score_pairs(dataset, names)
        if pairs.has_both_classes:
            pair_sets[title] = pairs, indices
    if not pair_sets:
        raise IrisureError(f"{manifest}, split `{split}`: requires at least 2 identities, and 2 images of one of them")
    sections = [
        "# Recognition error by assessor",
        f"{len(dataset.tools):,} segmentations of the `{split}` split, by {', '.join(tools)}. Pairs are formed within "
        "one dataset and segmenter. A pair is correct if both of its segmentations are assessed as correct, and failed "
        "if either is assessed as failed. The papers' classifiers are cross-validated by subject. The 95% confidence "
        "intervals are from a bootstrap over subjects.",
        _compare_assessors(dataset, pair_sets, output_directory / _DET_FILE),
        f"![DET curves of the pairs assessed as correct and as failed]({_DET_FILE})",
        "## Error versus reject",
        "Segmentations are rejected in ascending order of `p_correct`.",
        _evaluate_rejection(dataset, pair_sets, output_directory / _REJECTION_FILE),
        f"![Error-versus-reject curves]({_REJECTION_FILE})",
    ]
    if clips:
        sections += ["## Video frames", compare_video_frames(clips)]
    return "\n\n".join(sections) + "\n"


def _score_pairs(dataset: EncodedDataset, tools: Sequence[str]) -> _PairSet:
    """Compare all pairs of segmentations that share a source dataset and one of `tools`."""
    index_blocks, distances = [np.zeros((0, 2), int)], [np.zeros(0)]
    for tool in tools:
        for dataset_name in np.unique(dataset.dataset_names):
            rows = np.flatnonzero((dataset.tools == tool) & (dataset.dataset_names == dataset_name))
            codes = dataset.codes[rows]
            distances += [
                compute_hamming_distances(code, codes[start:]).distance for start, code in enumerate(codes[:-1], 1)
            ]
            index_blocks.append(rows[np.column_stack(np.triu_indices(len(rows), 1))])
    indices = np.concatenate(index_blocks)
    identities, subjects = dataset.identities[indices], dataset.subjects[indices]
    return ScoredPairs(np.concatenate(distances), identities[:, 0] == identities[:, 1], subjects), indices


def _compare_assessors(dataset: EncodedDataset, pair_sets: dict[str, _PairSet], plot_path: Path) -> str:
    figure, rows = create_figure(10, 4 * len(pair_sets)), []
    grid = figure.subplots(len(pair_sets), 2, squeeze=False, sharex=True, sharey=True)
    for panels, (title, (pairs, indices)) in zip(grid, pair_sets.items(), strict=True):
        rows.append([title, "none", "all", pairs.genuine.sum(), *DetCurve(pairs).format_errors()[:3:2]])
        for (assessor, (correct, failed)), color in zip(dataset.assessments.items(), COLORS, strict=False):
            subsets: dict[str, Mask] = {"correct": correct[indices].min(axis=1), "failed": failed[indices].max(axis=1)}
            for axes, (subset_name, mask) in zip(panels, subsets.items(), strict=True):
                axes.set_title(f"{title}, assessed as {subset_name}")
                if (subset := pairs.select_rows(mask)).has_both_classes:
                    curve = DetCurve(subset)
                    linestyle = "-" if assessor == IRISURE_ASSESSOR else "--"
                    draw_det_curve(axes, curve, label=assessor, color=color, linestyle=linestyle)
                    rows.append([title, assessor, subset_name, subset.genuine.sum(), *curve.format_errors()[:3:2]])
        if panels[0].lines:
            panels[0].legend()
    figure.savefig(plot_path)
    return format_markdown_table(["segmenter", "assessor", "pairs", "genuine pairs", *ERROR_NAMES[:3:2]], rows)


def _evaluate_rejection(dataset: EncodedDataset, pair_sets: dict[str, _PairSet], plot_path: Path) -> str:
    figure, rows = create_figure(), []
    axes = figure.subplots()
    for (title, (pairs, indices)), color in zip(pair_sets.items(), COLORS, strict=False):
        samples = np.unique(indices)
        ranked, points = samples[np.argsort(dataset.p_correct[samples])], []
        for fraction in _REJECTED_FRACTIONS:
            is_rejected = np.isin(indices, ranked[: round(fraction * len(ranked))]).max(axis=1)
            if (subset := pairs.select_rows(~is_rejected)).has_both_classes:
                fnmr = DetCurve(subset).figures[2]
                points.append((fraction, fnmr))
                rows.append([title, f"{fraction:.0%}", f"{fnmr:.2%}"])
        axes.plot(*(100 * np.transpose(points)), "o-", color=color, label=title)
    axes.set(xlabel="segmentations rejected, %", ylabel=f"{ERROR_NAMES[2]}, %")
    axes.legend()
    figure.savefig(plot_path)
    return format_markdown_table(["segmenter", "rejected", ERROR_NAMES[2]], rows)
