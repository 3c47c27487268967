"""`evaluate` counts every pair and every image."""

import pytest
from helpers import read_csv, save_image


def evaluate_distances(run_cli, directory, genuine, impostor):
    lines = [f"a{index},b{index},{value},{index},{index}" for index, value in enumerate(genuine)]
    lines += [f"a{index},c{index},{value},{index},{index + 1}" for index, value in enumerate(impostor)]
    header = "probe,reference,distance,probe_identity,reference_identity"
    (directory / "scores.csv").write_text("\n".join([header, *lines]))
    report = run_cli("evaluate", "scores.csv").stdout
    return next(line for line in report.splitlines() if line.startswith("| EER")).split(" | ")[1:]


def test_eer_is_undefined_if_curves_do_not_cross(run_cli, tmp_path):
    all_pairs, compared = evaluate_distances(run_cli, tmp_path, [0.1, 0.2, "", "", ""], [0.45, "", "", "", ""])
    assert all_pairs == "undefined (the curves do not cross: the FNMR is at least 60.00%)"
    assert compared.startswith("0.00%")


def test_eer_exists_if_curves_meet_at_last_threshold(run_cli, tmp_path):
    all_pairs, _ = evaluate_distances(run_cli, tmp_path, [0.1, 0.2, ""], [0.45, "", ""])
    assert all_pairs.startswith("33.33%")


@pytest.mark.parametrize("content", [None, b"", b"not an image"])
def test_missing_or_unreadable_mask_counts_as_failed(run_cli, save_eye, small_eye, tmp_path, content):
    for name in "ab":
        save_eye(f"images/{name}.png")
    for name in ("masks/a", "truth/a", "truth/b", "truth/c"):
        save_image(tmp_path / f"{name}.png", small_eye.usable)
    if content is not None:
        (tmp_path / "masks" / "b.png").write_bytes(content)
    run_cli("check", "images", "--masks", "masks", "-o", "run", expected_status=1)
    report = run_cli("evaluate", "run", "--truth", "truth").stdout
    assert report.startswith("2 of 2 results")
    assert "| failed | 50.00% |" in report
    assert "Ground-truth masks without a result: 1, such as truth/c.png" in report
    assert [row["iou"] for row in read_csv(tmp_path / "run-evaluation" / "pictures.csv")] == ["1", "0"]
