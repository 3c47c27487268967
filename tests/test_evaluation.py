"""Mask metrics, recognition error rates, their plots, and the audit of ground truth."""

import numpy as np
import pytest
from helpers import read_csv, save_image
from hypothesis import given
from hypothesis import strategies as st

import irisure
from irisure import EyeScene, IrisureError, render_eye

DISTANCES = st.lists(st.integers(0, 20).map(lambda value: value / 20), min_size=1, max_size=12)


def create_square(shift=0):
    mask = np.zeros((100, 100), bool)
    mask[20:60, 20 + shift : 60 + shift] = True
    return mask


def test_mask_metrics_match_analytic_values():
    evaluation = irisure.evaluate_masks([create_square(10), None], np.array([create_square()] * 2))
    assert [evaluation.iou, evaluation.dice, evaluation.e1] == pytest.approx([0.3, 0.375, 0.12])
    assert [evaluation.e2, evaluation.boundary_distance] == pytest.approx([(1 / 4 + 1 / 21 + 1) / 4, 5])
    assert [row["missing"] for row in evaluation.to_dicts()] == [False, True]


def test_result_is_evaluated_with_its_verdict(small_eye):
    result = irisure.segment(small_eye.image)
    for kind in ("usable", "region"):
        mask, truth = getattr(result.segmentation, kind), getattr(small_eye, kind)
        evaluation = irisure.evaluate_masks([result], [truth], mask=kind)
        assert evaluation.iou == pytest.approx((mask & truth).sum() / (mask | truth).sum())
        assert evaluation.silent_failure_rate == 0


@pytest.mark.parametrize(
    ("predictions", "truths", "message"),
    [
        ([create_square()], [create_square()] * 2, "predictions has only 1"),
        (create_square(), create_square(), "single mask"),
        ([create_square()[1:]], [create_square()], r"predictions\[0\].*size"),
        ([], [], "empty"),
    ],
)
def test_unpaired_masks_are_refused(predictions, truths, message):
    with pytest.raises(IrisureError, match=message):
        irisure.evaluate_masks(predictions, truths)


def test_intervals_resample_subjects_and_differences_are_paired():
    shifts, truths = np.repeat([0, 4, 8, 12, 16], 8), [create_square()] * 40
    by_image = irisure.evaluate_masks(map(create_square, shifts), truths)
    by_subject = irisure.evaluate_masks(map(create_square, shifts), truths, subjects=shifts)
    assert np.ptp(by_subject.intervals["iou"]) > 2 * np.ptp(by_image.intervals["iou"])
    worse = irisure.evaluate_masks(map(create_square, shifts + 1), truths, subjects=shifts)
    value, low, high = irisure.compare_segmenters({"a": by_subject, "b": worse}).differences["b"]["iou"]
    assert worse.intervals["iou"][1] > by_subject.iou  # the unpaired intervals overlap
    assert low < value == pytest.approx(worse.iou - by_subject.iou)
    assert high < 0


def test_command_compares_mask_directories_and_counts_missing_masks(run_cli, tmp_path):
    for subject in "abc":
        save_image(tmp_path / "truth" / subject / "01_gt.png", create_square())
        save_image(tmp_path / "one" / subject / "01.png", create_square())
    for subject in "ab":
        save_image(tmp_path / "$two_$" / subject / "01_pred.png", create_square(10))
    report = run_cli("evaluate", "one", "$two_$", "--truth", "truth", "--identities", "folders", "--plot-format", "svg")
    assert "| $two_$ minus one | -0.6000 (" in report.stdout
    assert "resampling 3 subjects" in report.stdout
    rows = read_csv(tmp_path / "one-comparison" / "pictures.csv")
    assert [row["iou"] for row in rows] == ["1", "1", "1", "0.6", "0.6", "0"]
    assert {path.name for path in (tmp_path / "one-comparison").glob("iou.*")} == {"iou.png", "iou.svg"}


def test_comparison_counts_image_that_one_run_omits(save_eye, small_eye, tmp_path):
    results = [irisure.segment(save_eye(f"{name}.png")) for name in "ab"]
    for name in "ab":
        save_image(tmp_path / "truth" / f"{name}.png", small_eye.usable)
    evaluations = {str(count): irisure.evaluate_masks(results[:count], tmp_path / "truth") for count in (1, 2)}
    partial, complete = irisure.compare_segmenters(evaluations).evaluations.values()
    assert (partial.iou, partial.failure_rate) == (pytest.approx(complete.iou / 2), 0.5)


@given(DISTANCES, DISTANCES, st.integers(0, 2))
def test_curve_points_equal_counts_at_each_threshold(genuine, impostor, uncompared_count):
    genuine = genuine + [np.nan] * uncompared_count
    evaluation = irisure.evaluate_scores(genuine, impostor)
    assert evaluation.fmr == pytest.approx([np.mean(np.less_equal(impostor, value)) for value in evaluation.thresholds])
    assert evaluation.fnmr == pytest.approx([1 - np.mean(genuine <= value) for value in evaluation.thresholds])
    mirrored = irisure.evaluate_scores(np.negative(genuine), np.negative(impostor), similarity=True)
    np.testing.assert_array_equal([mirrored.fmr, -mirrored.thresholds], [evaluation.fmr, evaluation.thresholds])


def test_eer_and_d_prime_of_normal_scores():
    rng = np.random.default_rng(0)
    genuine, impostor = rng.normal(0.3, 0.05, 2000), rng.normal(0.4, 0.05, 3000)
    evaluation = irisure.evaluate_scores(genuine, impostor)
    assert evaluation.eer_interval[0] < 0.1587 < evaluation.eer_interval[1] < 0.18
    assert 1.8 < evaluation.d_prime_interval[0] < 2 < evaluation.d_prime_interval[1]
    assert evaluation.fnmr_at_fmr[0.01] == np.mean(genuine >= np.sort(impostor)[30])


def test_matrix_and_score_lists_give_same_intervals_by_subject():
    subjects = np.arange(24) // 3
    noise = np.random.default_rng(0).normal(0, 0.05, (24, 24))
    matrix = np.where(subjects[:, None] == subjects, 0.2 + 0.03 * subjects, 0.45) + noise + noise.T
    pairs = np.column_stack(np.triu_indices(24, 1))
    scores, pair_subjects = matrix[tuple(pairs.T)], subjects[pairs]
    mated = pair_subjects[:, 0] == pair_subjects[:, 1]
    from_matrix = irisure.evaluate_distances(matrix, subjects)
    from_lists = irisure.evaluate_scores(
        scores[mated], scores[~mated], genuine_subjects=pair_subjects[mated, 0], impostor_subjects=pair_subjects[~mated]
    )
    assert (from_matrix.genuine_count, from_matrix.impostor_count) == (24, 252)
    assert (from_matrix.eer, *from_matrix.eer_interval) == pytest.approx((from_lists.eer, *from_lists.eer_interval))
    two_sessions = irisure.evaluate_distances([[0.1, 0.4], [0.2, 0.3]], [1, 2], [1, 2])
    assert (two_sessions.genuine_count, two_sessions.rank_one) == (2, 0.5)


def test_det_draws_zero_rate_at_zero():
    (axes,) = irisure.plot_det({"_a": irisure.evaluate_scores([0.1, 0.2], [0.4, 0.5])}).axes
    assert [0, 0] in axes.lines[0].get_xydata().tolist()
    assert axes.get_ylim()[0] < 0 == axes.get_yticks()[0]
    assert axes.get_legend().get_texts()[0].get_text() == "_a (EER 0.00%)"


def test_command_plots_several_score_files_and_discard_curve(run_cli, tmp_path):
    header = "probe,reference,distance,probe_identity,reference_identity,probe_p_correct,reference_p_correct"
    genuine = [(0.45, 0.1), (0.2, 0.5), (0.42, 0.5), (0.1, 0.9)]  # distance, and the lower p_correct
    lines = [f"a{index},b{index},{value},{index},{index},1,{quality}" for index, (value, quality) in enumerate(genuine)]
    lines += [f"a{index},b{index + 1},0.4,{index},{index + 1},1,1" for index in range(3)]
    (tmp_path / "a.csv").write_text("\n".join([header, *lines]))
    (tmp_path / "b.csv").write_text("\n".join(line.rsplit(",", 2)[0] for line in [header, *lines[1:]]))
    report = run_cli("evaluate", "a.csv", "b.csv", "-o", "out").stdout
    assert "| genuine pairs | 4 | 4 | 3 | 3 |" in report
    assert {row["curve"] for row in read_csv(tmp_path / "out" / "det.csv")} == {"a.csv", "b.csv"}
    points = [(row["curve"], row["discarded"], row["fnmr"]) for row in read_csv(tmp_path / "out" / "edc.csv")]
    assert points == [("a.csv", "0", "0.5"), ("a.csv", "0.25", "0.333333"), ("a.csv", "0.75", "0")]
    assert (tmp_path / "out" / "det.pdf").read_bytes().startswith(b"%PDF")
    run_cli("evaluate", "b.csv", "-o", "out")
    assert not list((tmp_path / "out").glob("edc.*"))


def test_audit_ranks_mislabeled_masks_first(run_cli, tmp_path):
    eyes = [render_eye(EyeScene(identity=index, size=(240, 180), iris_radius=60)) for index in range(7)]
    masks = [eye.usable if index % 2 else eye.region for index, eye in enumerate(eyes)]  # both conventions are correct
    masks[2], masks[3] = np.roll(masks[2], 14, axis=1), np.zeros_like(masks[3])
    masks[4] = masks[4] & (np.arange(180) < eyes[4].iris.y + 30)[:, None]
    for index, eye in enumerate(eyes):
        save_image(tmp_path / "images" / f"{index}.png", eye.image)
    for index, mask in enumerate(masks[:6]):
        save_image(tmp_path / "truth" / f"{index}.png", mask)
    run_cli("audit", "images", "--masks", "truth", "-o", "audit", "--top", 3, "--jobs", 1, expected_status=1)
    rows = read_csv(tmp_path / "audit" / "audit.csv")
    assert {row["image"][-5] for row in rows[:3]} == set("234")
    assert float(rows[2]["score"]) > 0.5 > float(rows[3]["score"])
    assert rows[-1]["reason"] == "mask_missing"
    assert (tmp_path / "audit" / "worst.png").exists()
    scores = [row.score for row in irisure.audit_masks(tmp_path / "images", tmp_path / "truth")[:-1]]
    assert scores == pytest.approx([float(row["score"]) for row in rows[:-1]], rel=1e-4)
