"""Training manifests: parsing, validation and the held-out split."""

import pytest

from irisure import IrisureError
from irisure.datasets.manifest import read_manifest, select_held_out_subjects

MANIFEST = """\
set,split,image,subject,truth_kind,truth,iris_x,iris_y,iris_a,iris_b,iris_angle,blink
lab,train,a/1.png,ann,ring,a/1_truth.png,,,,,,0
lab,train,a/2.png,bo,ellipse,,10.5,20,8,6,0,0
lab,train,a/3.png,bo,,,,,,,,1
lab,test,a/4.png,cy,,,,,,,,0
things,train,cup.png,,,,,,,,,
"""
DIALECTS = {
    "semicolons and decimal commas": MANIFEST.replace(",", ";").replace("10.5", "10,5"),
    "tabs": MANIFEST.replace(",", "\t"),
    "spaces after commas": MANIFEST.replace(",", ", "),
    "Windows": "\ufeff" + MANIFEST.replace("\n", "\r\n").replace("/", "\\"),
    "a title and empty rows": "My eyes, 2027\n\n" + MANIFEST.replace("\n", "\n,,,\n"),
    "letter case": MANIFEST.replace("truth_kind", "Truth Kind").replace("image", "IMAGE").replace("train", "Train"),
    "TRUE for 1": MANIFEST.replace(",1\n", ",TRUE\n"),
}


@pytest.fixture
def parse_manifest(tmp_path):
    def parse_text(text):
        (tmp_path / "manifest.csv").write_bytes(text.encode())
        return read_manifest(tmp_path / "manifest.csv")

    return parse_text


def test_only_train_rows_are_read(parse_manifest, tmp_path):
    ring, ellipse, blink, cup = parse_manifest(MANIFEST)
    assert (ring.image, ring.truth) == (tmp_path / "a" / "1.png", tmp_path / "a" / "1_truth.png")
    assert (ellipse.iris.x, ellipse.iris.a, ellipse.iris.b) == (10.5, 8, 6)
    assert (blink.blink, blink.shows_eye, cup.shows_eye) == (True, True, False)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_csv_dialects_parse_identically(parse_manifest, dialect):
    assert parse_manifest(DIALECTS[dialect]) == parse_manifest(MANIFEST)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",ring,", ",rings,", "line 2: truth_kind is 'rings'"),
        (",ring,", ",,", "line 2: truth_kind is ''"),
        ("a/1_truth.png", "", "line 2: truth_kind is 'ring', but `truth` is empty"),
        ("10.5", "ten", "line 3: `iris_x` is 'ten'"),
        ("10.5", "10,5", "line 3: has 13 fields"),
        (",8,6,", ",8,0,", "line 3: the semi-axes"),
        (",1\n", ",maybe\n", "line 4: `blink` is 'maybe'"),
        ("10.5", "", "line 3: .* `iris_x` is empty"),
        (",10.5,20,", ",10.5,,", "line 3: `iris_y` is ''"),
        ("lab,test", "lab,trian", "line 5: split is 'trian'"),
        ("image", "picture", "column named `image`"),
    ],
)
def test_invalid_row_error_names_line_and_cause(parse_manifest, old, new, message):
    with pytest.raises(IrisureError, match=message):
        parse_manifest(MANIFEST.replace(old, new))


def test_held_out_split_selects_subjects_per_dataset(parse_manifest):
    entries = parse_manifest(
        "set,image,subject\n" + "".join(f"{'ab'[index % 2]},{index}.png,{index // 10}\n" for index in range(100))
    )
    held_out = select_held_out_subjects(entries, 0.2, seed=0)
    assert sorted(dataset for dataset, _ in held_out) == ["a", "a", "b", "b"]
    assert held_out != select_held_out_subjects(entries, 0.2, seed=1)
