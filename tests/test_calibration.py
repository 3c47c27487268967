"""`calibrate` with the assessor's embedding, and what a calibration may change."""

import numpy as np
import pytest
from helpers import read_csv
from hypothesis import given
from hypothesis import strategies as st

import irisure
from irisure import IrisureError
from irisure.arrays import sigmoid
from irisure.assessment.assessor import apply_calibrations
from irisure.assessment.smoothing import smooth_assessments
from irisure.evaluation.calibration import calibrate
from irisure.io.run_metadata import write_run_metadata
from irisure.models.bundle import copy_networks, load_bundle, write_index
from irisure.models.calibration import Calibration
from irisure.pipeline.columns import BASE_COLUMNS
from irisure.runs.checkpoints import Checkpoint, open_checkpoint_store
from irisure.runs.result_record import ResultRecord
from irisure.runs.run_directory import write_records
from irisure.structures.options import Target
from irisure.verdict import PARTS_BY_TARGET, Assessment, Reason, Verdict

LABEL_COUNT = 100


def create_assessment(p_correct, target="all", likely_error=Reason.PUPIL_BOUNDARY, **fields):
    verdict, reason = (Verdict.ACCEPT, None) if p_correct >= 0.85 else (Verdict.REJECT, likely_error)
    parts = dict.fromkeys(PARTS_BY_TARGET[target], p_correct)
    return Assessment(verdict, p_correct, reason=reason, likely_error=likely_error, target=target, **parts, **fields)


def simulate_camera(count, seed):
    """Return assessments and labels for a camera on which one hidden feature predicts what `p_correct` misses."""
    rng = np.random.default_rng(seed)
    logits, embeddings = rng.normal(1, 1.5, count), rng.normal(size=(count, 6))
    labels = rng.random(count) < sigmoid(1.5 * logits + 4 * embeddings[:, 2] + 4)
    pairs = zip(sigmoid(logits).tolist(), embeddings.tolist(), strict=True)
    return [create_assessment(p_correct, "pupil", embedding=tuple(embedding)) for p_correct, embedding in pairs], labels


def write_run(directory, records):
    write_run_metadata(directory, {"assessor": "auto", "bundle": load_bundle().fingerprint, "target": "pupil"}, "")
    with open_checkpoint_store(directory) as store:
        store.put(b"key", Checkpoint("", records, []))
    list(write_records(directory, records, BASE_COLUMNS))


@pytest.fixture
def run_paths(tmp_path):
    """The run, labels and output paths for `calibrate`."""
    assessments, labels = simulate_camera(500, seed=0)
    write_run(tmp_path, [ResultRecord(name=f"{index}.png", assessment=item) for index, item in enumerate(assessments)])
    rows = (f"{index}.png,{int(labels[index])}\n" for index in range(LABEL_COUNT))
    (tmp_path / "labels.csv").write_text("image,correct\n" + "".join(rows))
    return tmp_path, tmp_path / "labels.csv", tmp_path / "bundle"


@pytest.fixture
def video_run(tmp_path):
    """The paths for `calibrate`, and the assessments and labels of a video in which every frame is labeled."""
    assessments, labels = simulate_camera(600, seed=2)
    assessments[10] = Assessment(Verdict.NO_EYE, reason=Reason.EYE_CLOSED, target="pupil")
    write_run(tmp_path, [ResultRecord(name="a.mp4", assessment=a, frame=index) for index, a in enumerate(assessments)])
    rows = (f"a.mp4,{index},{int(label)}\n" for index, label in enumerate(labels))
    (tmp_path / "labels.csv").write_text("image,frame,correct\n" + "".join(rows))
    return (tmp_path, tmp_path / "labels.csv", tmp_path / "bundle"), assessments, labels


@pytest.mark.parametrize("rate", [0.001, 0.01, 0.02])
def test_calibrated_video_meets_silent_failure_rate_after_smoothing(video_run, rate):
    paths, assessments, labels = video_run
    report = calibrate(*paths, rate)
    calibrations = load_bundle(paths[2]).get_calibrations(Target.PUPIL)
    frames = ([apply_calibrations(assessment, calibrations)] for assessment in assessments)
    smoothed = smooth_assessments(frames, lambda assessment: assessment, calibrations[-1].accept)
    is_accepted = np.array([assessment.verdict == Verdict.ACCEPT for _, assessment in smoothed])
    assert (is_accepted & ~labels).mean() <= rate
    assert f"{is_accepted.sum() / (len(labels) - 1):.1%} of them are accepted" in report


def test_embedding_halves_brier_score_and_keeps_most_correct_results(run_paths):
    calibrate(*run_paths, 0.005)
    calibrations = load_bundle(run_paths[2]).get_calibrations(Target.PUPIL)
    before, labels = simulate_camera(2000, seed=1)
    after = [apply_calibrations(assessment, calibrations) for assessment in before]
    brier_before, brier_after = (np.mean(([a.p_correct for a in group] - labels * 1) ** 2) for group in (before, after))
    assert brier_after < brier_before / 2
    is_accepted = np.array([assessment.verdict == Verdict.ACCEPT for assessment in after])
    assert is_accepted[labels].mean() > 0.7
    assert (is_accepted & ~labels).mean() < 0.01


def test_calibrate_refuses_another_target_than_the_runs(run_paths):
    with pytest.raises(IrisureError, match="has target 'pupil'"):
        calibrate(*run_paths, 0.005, target=Target.IRIS)


def test_calibration_applies_only_to_its_target(run_cli, save_eye, tmp_path):
    bundle, path = load_bundle(), save_eye("a.png")
    copy_networks(bundle, tmp_path / "bundle")
    write_index(tmp_path / "bundle", bundle.specs, bundle.thresholds, {}, [Calibration((0, 0, 1), 0.9, Target.PUPIL)])
    assert irisure.segment(path, model=tmp_path / "bundle").p_correct == irisure.segment(path).p_correct
    run_cli("segment", path, "-o", "run", "--model", "bundle", "--target", "pupil")
    [row] = read_csv(tmp_path / "run" / "results.csv")
    assert (row["verdict"], row["p_correct"], row["p_pupil"]) == ("reject", "0.7311", "0.7311")


@given(st.sampled_from(list(Target)), st.floats(0, 1), st.floats(-8, 8))
def test_calibration_keeps_p_correct_below_covered_parts(target, p_correct, shift):
    calibrated = apply_calibrations(create_assessment(p_correct, target), [Calibration((1, 0, shift), 0.8, target)])
    assert all(calibrated.p_correct <= getattr(calibrated, name) for name in PARTS_BY_TARGET[target])
    assert (calibrated.verdict == Verdict.ACCEPT) == (calibrated.p_correct >= 0.8)


@pytest.mark.parametrize(
    ("target", "fields", "expected"),
    [
        ("all", {"is_pupil_invisible": True}, Verdict.REJECT),
        ("pupil", {"is_pupil_invisible": True}, Verdict.REJECT),
        ("iris", {"is_pupil_invisible": True}, Verdict.ACCEPT),
        ("iris", {"likely_error": Reason.IRIS_TOO_SMALL}, Verdict.REJECT),
        ("all", {"likely_error": Reason.EYE_CLOSED}, Verdict.REJECT),
    ],
)
def test_calibration_does_not_override_probability_caps(target, fields, expected):
    calibrated = apply_calibrations(create_assessment(0.49, target, **fields), [Calibration((1, 0, 9), 0.5)])
    assert calibrated.verdict == expected
    assert expected == Verdict.ACCEPT or calibrated.p_correct == 0.49
