"""The paper's bar chart and PCA plot (its Figures 6 and 7)."""

from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from irisure.evaluation.reporting import bootstrap_interval
from irisure.studies.mahadeo.classifiers import CLASSIFIERS
from irisure.studies.mahadeo.dataset import FeatureDataset
from irisure.studies.mahadeo.experiments import FEATURE_SETS, PAPER_ACCURACY, ExperimentResults
from irisure.visualization.plots import COLORS, create_figure

_MAX_POINTS = 478  # as in the paper's plot
_BAR_WIDTH = 0.2


def plot_accuracy(results: ExperimentResults, path: Path) -> None:
    figure, majority_accuracy = create_figure(10), results.dataset.majority_accuracy
    panels = figure.subplots(1, len(results.hits), sharey=True)
    min_accuracy = min(majority_accuracy, *PAPER_ACCURACY.values())
    for axes, (split, hits) in zip(panels, results.hits.items(), strict=True):
        for index, (classifier, color) in enumerate(zip(CLASSIFIERS, COLORS, strict=False)):
            keys = [(name, classifier) for name in FEATURE_SETS]
            x = np.arange(len(keys)) + (index - (len(CLASSIFIERS) - 1) / 2) * _BAR_WIDTH
            lows, highs = np.transpose([bootstrap_interval(hits[key], results.dataset.subjects) for key in keys])
            axes.bar(x, [hits[key].mean() for key in keys], _BAR_WIDTH, color=color, label=classifier)
            axes.vlines(x, lows, highs, color="black", linewidth=1)
            published = [PAPER_ACCURACY[key] for key in keys]
            axes.scatter(x, published, 18, "white", edgecolors="black", zorder=3, label="" if index else "paper")
            min_accuracy = min(min_accuracy, lows.min())
        axes.axhline(majority_accuracy, color="black", linestyle="--", linewidth=1, label="majority class")
        axes.set(title=split, xticks=range(len(FEATURE_SETS)), xticklabels=list(FEATURE_SETS), xlabel="features")
    panels[0].set(ylabel="accuracy, with 95% confidence interval", ylim=(max(min_accuracy - 0.03, 0), 1.005))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(path)


def plot_principal_components(dataset: FeatureDataset, path: Path) -> None:
    pca = PCA(2)
    points = pca.fit_transform(StandardScaler().fit_transform(dataset.features[:, FEATURE_SETS["Important"]]))
    is_plotted = np.random.default_rng(0).permutation(len(points)) < _MAX_POINTS
    figure = create_figure()
    axes = figure.subplots()
    for name, label, color, marker in (("correct", True, COLORS[0], "o"), ("failed", False, COLORS[3], "x")):
        x, y = points[is_plotted & (dataset.labels == label)].T
        axes.scatter(x, y, 16, color, marker=marker, alpha=0.7, label=f"{name} ({len(x)})")
    first, second = pca.explained_variance_ratio_
    axes.set(title="The important features", xlabel=f"PC1 ({first:.0%} of variance)", ylabel=f"PC2 ({second:.0%})")
    axes.legend()
    figure.savefig(path)
