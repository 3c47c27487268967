"""A segmentation that `segment` rejects is not accepted by `check` after an unedited export."""

import numpy as np
import pytest
from helpers import read_csv, save_image

import irisure
from irisure.synthesis.degradations import degrade_randomly

CANDIDATE_COUNT, IMAGE_COUNT = 60, 2
EXPORT_NAMES = {"coco": "a.json", "cvat": "a.xml", "label-studio": "a.json", "osiris": "masks", "usit": "masks"}


@pytest.fixture(scope="module")
def directory(tmp_path_factory, small_eye):
    """Holds, for two targets, the degraded images that `segment` rejects most narrowly."""
    directory, rng = tmp_path_factory.mktemp("rejected"), np.random.default_rng(0)
    images = [degrade_randomly(small_eye.image, small_eye.iris, 3, rng, 2) for _ in range(CANDIDATE_COUNT)]
    for target in ("all", "pupil"):
        results = (irisure.segment(image, target=target) for image in images)
        rejected = sorted((r for r in results if r.verdict == "reject"), key=lambda result: -result.p_correct)
        for index in range(IMAGE_COUNT):
            save_image(directory / target / f"{index}.png", rejected[index].image)
    return directory


def list_verdicts(run):
    return [row["verdict"] for row in read_csv(run / "results.csv")]


@pytest.mark.parametrize(
    ("target", "kind", "formats"),
    [
        ("all", "usable", list(EXPORT_NAMES)),
        ("all", "region", ["cvat"]),
        ("all", "labels", ["osiris"]),
        ("pupil", "usable", ["coco", "cvat", "label-studio"]),
    ],
)
def test_exports_stay_rejected(run_cli, directory, tmp_path, target, kind, formats):
    common = (directory / target, "--target", target, "--jobs", 1)
    run_cli("segment", *common, "-o", "run", "--mask", kind)
    sources = ["run"]
    for to in formats:
        sources.append(f"{to}-{EXPORT_NAMES[to]}")
        run_cli("export", "run", "--to", to, "--only", "reject", "-o", sources[-1])
    for index, source in enumerate(sources):
        run_cli("check", *common, "--masks", source, "-o", f"check{index}")
        assert list_verdicts(tmp_path / f"check{index}") == ["reject"] * IMAGE_COUNT, source


def test_second_eye_stays_rejected(directory, small_eye):
    verdicts = []
    for path in (directory / "all").iterdir():
        face = np.zeros((180, 640), np.uint8)
        face[:, :240], face[:, 400:] = small_eye.image, irisure.segment(path).image
        rejected = [result for result in irisure.segment_both(face) if result.verdict == "reject"]
        verdicts += [irisure.check(face, result.segmentation.mask).verdict for result in rejected]
    assert verdicts
    assert "accept" not in verdicts
