"""Iris codes, matching, template storage and error rates."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import read_csv
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import irisure
from irisure import EyeScene, render_eye


def render_image(identity, seed=0, **changes):
    return render_eye(EyeScene(identity, seed, size=(320, 240), iris_radius=80, lashes=0.2, **changes)).image


@pytest.fixture(scope="module")
def gallery():
    return [irisure.encode(render_image(index), identity=str(index)) for index in range(4)]


@pytest.mark.parametrize("encoder", ["learned", "log-gabor"])
def test_rotated_and_dilated_eye_matches_only_its_identity(encoder):
    images = (render_image(1), render_image(1, 1, tilt=14, dilation=0.46), render_image(2, 1))
    reference, same_eye, other_eye = (irisure.encode(image, encoder=encoder) for image in images)
    genuine, impostor = irisure.compare(same_eye, reference), irisure.compare(other_eye, reference)
    assert (genuine.match, impostor.match) == (True, False)
    assert genuine.rotation == pytest.approx(14, abs=0.7)
    assert genuine.bits > 1000
    assert impostor.distance > 0.38


@given(st.integers(0, 2**32), st.integers(-12, 12))
def test_distance_is_masked_fractional_hamming_distance(gallery, seed, steps):
    rng = np.random.default_rng(seed)
    bits, flips, first_mask, second_mask = (rng.random((128, 32)) < probability for probability in (0.5, 0.1, 0.8, 0.8))

    def create_template(*planes):
        return replace(gallery[0], code=np.packbits(planes, axis=-1).view("<u4")[..., 0])

    rotated = create_template(*(np.roll(plane, steps, axis=0) for plane in (bits ^ flips, second_mask)))
    comparison, common = irisure.compare(rotated, create_template(bits, first_mask)), first_mask & second_mask
    assert comparison.distance == pytest.approx(flips[common].mean(), abs=1e-5)
    assert (comparison.bits, comparison.rotation) == (common.sum(), pytest.approx(steps * 360 / 128, abs=0.15))


@pytest.mark.parametrize("degrees", [-1, 1, 3.9])
def test_rotation_is_resolved_between_shifts(gallery, degrees):
    assert irisure.compare(render_image(1, 1, tilt=degrees), gallery[1]).rotation == pytest.approx(degrees, abs=0.4)


def test_rejected_occluded_or_missing_eye_never_matches(gallery):
    reference, rejected = gallery[0], replace(gallery[0], verdict=irisure.Verdict.REJECT)
    occluded = replace(reference, code=reference.code * (np.arange(128) < 5).astype(np.uint32))
    noise = irisure.encode(np.random.default_rng(0).integers(256, size=(200, 200), dtype=np.uint8))
    comparisons = [irisure.compare(probe, reference) for probe in (rejected, occluded, noise)]
    assert [comparison.reason for comparison in comparisons] == ["probe_rejected", "too_few_bits", "probe_no_eye"]
    assert {(comparison.distance, comparison.match) for comparison in comparisons} == {(None, False)}
    included = irisure.compare(rejected, reference, include_rejected=True)
    assert (included.distance, included.match) == (0, False)
    assert irisure.search(reference, []) == []


def test_search_finds_identity_with_stricter_threshold(gallery):
    first, second = irisure.search(render_image(2, 5), gallery, top=2)
    assert (first.reference.identity, first.match, second.match) == ("2", True, False)
    assert first.threshold < irisure.compare(*gallery[:2]).threshold


def test_templates_of_different_encoders_cannot_be_compared(gallery):
    with pytest.raises(irisure.IrisureError, match="cannot be compared"):
        irisure.compare(gallery[0], irisure.encode(render_image(0), encoder="log-gabor"))


def test_templates_round_trip_and_corruption_is_reported(gallery, tmp_path):
    irisure.save_templates(gallery, tmp_path / "templates")
    loaded = irisure.load_templates(tmp_path / "templates")
    assert [(template.identity, template.code.tolist()) for template in loaded] == [
        (template.identity, template.code.tolist()) for template in gallery
    ]
    with pytest.raises(irisure.IrisureError, match="holds other templates"):
        irisure.save_templates(gallery[:1], tmp_path / "templates")
    del loaded
    (tmp_path / "templates" / "entries.jsonl").write_text("{}\n")
    with pytest.raises(irisure.IrisureError, match="damaged"):
        irisure.load_templates(tmp_path / "templates")
    metadata_path = tmp_path / "templates" / "templates.json"
    metadata_path.write_text(json.dumps(json.loads(metadata_path.read_text()) | {"format_version": 2}))
    with pytest.raises(irisure.IrisureError, match="format 2"):
        irisure.load_templates(tmp_path / "templates")


@pytest.fixture
def subject_directories(tmp_path):
    for identity, name in enumerate(("ann", "=bo", "cy")):
        (tmp_path / "eyes" / name).mkdir(parents=True)
        for seed in range(2):
            Image.fromarray(render_image(identity, seed)).save(tmp_path / "eyes" / name / f"{seed}.png")


def test_encode_match_and_evaluate_give_error_rates(run_cli, subject_directories, tmp_path):
    (tmp_path / "eyes" / "cy" / "empty.png").touch()
    run_cli("encode", "eyes", "-o", "templates", "--identities", "folders", "--sheets", "sheets", expected_status=1)
    assert Image.open(tmp_path / "sheets" / "ann" / "0.png").size == (512, 64)
    run_cli("match", "templates", "-o", "scores.csv")
    rows = read_csv(tmp_path / "scores.csv")
    assert len(rows) == 7 * 6 // 2
    assert [row["probe_identity"] for row in rows if row["match"] == "1"] == ["./=bo", "ann", "cy"]
    assert {row["distance"] for row in rows if row["reason"]} == {""}
    report = run_cli("evaluate", "scores.csv").stdout
    assert "| genuine pairs | 5 | 3 |" in report
    assert "Rank-1: 85.71% of 7" in report
    assert (tmp_path / "scores-evaluation" / "roc.png").exists()


def test_run_and_its_images_give_same_distances(run_cli, subject_directories, tmp_path):
    run_cli("segment", "eyes", "-o", "run")
    run_cli("match", "run", "-o", "of-run.csv")
    run_cli("match", "eyes", "-o", "direct.csv")
    from_run, from_images = (
        [float(row["distance"]) for row in read_csv(tmp_path / name)] for name in ("of-run.csv", "direct.csv")
    )
    assert len(from_run) == 6 * 5 // 2
    assert from_run == pytest.approx(from_images, abs=0.005)
    run_cli("match", "eyes/ann/0.png", "run", "--top", 2, "-o", "top.csv")
    assert [row["reference"][-9:] for row in read_csv(tmp_path / "top.csv")] == ["ann/0.png", "ann/1.png"]


def test_error_rates_match_analytic_values(run_cli, tmp_path):
    genuine, impostor = (0.1, 0.2, 0.3, 0.45), (0.4, 0.46, 0.47, 0.48)
    lines = [f"{index}/a.png,{index}/b.png,{value}" for index, value in enumerate(genuine)]
    lines += [f"{index}/a.png,{(index + 1) % 4}/b.png,{value}" for index, value in enumerate(impostor)]
    (tmp_path / "scores.csv").write_text("\n".join(["probe,reference,distance", *lines]))
    assert "--identities" in run_cli("evaluate", "scores.csv", expected_status=2).stderr
    report = run_cli("evaluate", "scores.csv", "--identities", "folders").stdout
    assert "| EER | 25.00% " in report
    assert "| FNMR at FMR 0.01 | 25.00% " in report
    assert "Rank-1: 100.00% of 4" in report


def test_score_export_derives_same_identities_as_match(run_cli, tmp_path):
    def export_scores(*lines, options=("--identities", "folders"), expected_status=0):
        (tmp_path / "s.csv").write_text("\n".join(["probe,reference,distance,reference_identity", *lines]))
        return run_cli("export", "s.csv", "--to", "bob", "-o", "bob", *options, expected_status=expected_status)

    lines = ("p/017/left/a.png,g/018/left/b.png,0.4,bo", "p/017/left/a.png,g/017/left/b.png,0.1,ann")
    assert "pass --identities" in export_scores(*lines, options=(), expected_status=2).stderr
    assert "are subjects or contain subjects" in export_scores(lines[0], expected_status=2).stderr
    ambiguous_lines = [f"d/017/{side}/a.png,d/018/{side}/b.png,0.4," for side in ("left", "right")]
    assert "are subjects or contain subjects" in export_scores(*ambiguous_lines, expected_status=2).stderr
    export_scores(*lines)
    assert (tmp_path / "bob").read_text() == "-1 -0.40000\n1 -0.10000\n"


@pytest.mark.parametrize("text", ["my notes", "probe,depth\n1,20\n", "On the probe,reference,distance table"])
def test_match_never_overwrites_non_score_file(run_cli, subject_directories, tmp_path, text):
    (tmp_path / "notes.csv").write_text(text)
    run_cli("match", "eyes", "-o", "notes.csv", expected_status=2)
    assert (tmp_path / "notes.csv").read_text() == text


def test_unwritable_output_is_reported_before_matching(run_cli, save_eye):
    output = run_cli("match", save_eye("a.png"), "-o", "a.png/scores.csv", expected_status=2)
    assert output.stdout == ""
    assert "scores.csv: cannot be written" in output.stderr


def test_match_overwrites_previous_score_file(run_cli, subject_directories, tmp_path):
    for arguments, row_count in ((("eyes/ann", "eyes/cy", "--top", 1), 2), (("eyes/ann",), 1)):
        run_cli("match", *arguments, "-o", "scores.csv")
        assert len(read_csv(tmp_path / "scores.csv")) == row_count


def test_unlisted_image_gets_no_identity(run_cli, subject_directories, tmp_path):
    (tmp_path / "people.csv").write_text("image,identity\neyes/ann/0.png,ann\ncy/1.png,cy\n")
    templates = irisure.encode_all(tmp_path / "eyes", identities=tmp_path / "people.csv")
    assert [template.identity for template in templates] == ["", "", "ann", "", "", "cy"]
    # A table row's exact match may be among the references and not the probes.
    run_cli("match", "eyes/cy", "eyes/ann", "--identities", "people.csv", "-o", "scores.csv")
    assert [row["probe_identity"] for row in read_csv(tmp_path / "scores.csv")] == ["", "", "cy", "cy"]
    (tmp_path / "people.csv").write_text("image,identity\neyes/ann/0.png,ann\neyes/cy/1.png,cy\n")
    templates = irisure.encode_all(tmp_path / "eyes" / "cy", identities=tmp_path / "people.csv")
    assert [template.identity for template in templates] == ["", "cy"]


@pytest.mark.parametrize("probes", ["probes", "probes/017/left/a.png", "gallery/017"])
def test_directory_identities_agree_for_probes_and_gallery(run_cli, save_eye, tmp_path, probes):
    for name in ("probes/017/left/a", "gallery/017/left/b", "gallery/018/left/b"):
        save_eye(f"{name}.png")
    run_cli("match", probes, "gallery", "--identities", "folders", "-o", "scores.csv")
    identities = [
        (row["probe_identity"], row["probe_person"], row["reference_identity"])
        for row in read_csv(tmp_path / "scores.csv")
    ]
    assert identities == [("017/left", "017", "017/left"), ("017/left", "017", "018/left")]


def test_identities_are_relative_to_input_directories(save_eye, tmp_path):
    for name in ("one/017/left", "two/017/left", "two/018/left"):
        save_eye(f"{name}/a.png")
    for inputs, expected in ((["one"], ["017/left"]), (["two/017", "two/018"], ["017/left", "018/left"])):
        templates = irisure.encode_all([tmp_path / name for name in inputs], identities="folders")
        assert [template.identity for template in templates] == expected
