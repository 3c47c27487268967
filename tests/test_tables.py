"""Missing values in tables, and identities that occur in several sets."""

import pytest
from helpers import read_csv

import irisure

HEADER = "probe,reference,distance,probe_identity,reference_identity,probe_frame"


def export_scores(run_cli, directory, lines):
    (directory / "scores.csv").write_text("\n".join([HEADER, *lines]))
    run_cli("export", "scores.csv", "--to", "bob", "-o", "bob.txt")
    return (directory / "bob.txt").read_text().splitlines()


@pytest.mark.parametrize("missing", ["NA", '"NA"', " NA", "<NA>", "#N/A", "NaN", "nan", "NULL", "None"])
def test_missing_value_is_no_identity_frame_or_distance(run_cli, tmp_path, missing):
    lines = ["a,b,0.1,Na,Na,{0}", "a,c,0.45,Na,Nan,{0}", "b,c,{0},Na,Nan,{0}", "d,e,0.46,{0},{0},{0}"]
    assert export_scores(run_cli, tmp_path, [line.format(missing) for line in lines]) == ["1 -0.10000", "-1 -0.45000"]


def test_float_identity_equals_integer_identity(run_cli, tmp_path):
    assert export_scores(run_cli, tmp_path, ["a,b,0.1,7.0,7,", "a,c,Inf,7.0,8,"]) == ["1 -0.10000"]


def test_directory_named_like_missing_value_stays_an_identity(run_cli, save_eye, tmp_path):
    for name in ("NA/1", "NA/2", "bo/1"):
        save_eye(f"eyes/{name}.png")
    run_cli("match", "eyes", "--identities", "folders", "--include-rejected", "-o", "scores.csv", "--jobs", 1)
    assert "| genuine pairs | 1 | 1 |" in run_cli("evaluate", "scores.csv").stdout


def test_geometry_table_from_r_is_read(run_cli, read_results, save_eye, small_eye, tmp_path):
    run_cli("segment", save_eye("a.png"), "-o", "own")
    columns = ",".join(f'"{part}_{key}"' for part in ("pupil", "iris") for key in ("x", "y", "a", "b", "angle"))
    (tmp_path / "shapes.csv").write_text(f'"","image","frame",{columns}\n"1","a.png",NA,{"NA," * 5}120,90,42,41,0\n')
    run_cli("check", "a.png", "--masks", "own", "--geometry", "shapes.csv", "-o", "run")
    assert read_results()[0]["iris_b"] == "41.000"


@pytest.fixture
def manifest(save_eye, tmp_path):
    save_eye("first/a.png"), save_eye("second/b.png")
    lines = ("image,subject,identity,set", "first/a.png,7,7L,first", "second/b.png,7,7L,second")
    (tmp_path / "manifest.csv").write_text("\n".join(lines))
    return "manifest.csv"


@pytest.mark.parametrize("inputs", [["manifest.csv"], ["first", "second"]])
@pytest.mark.parametrize(("scope", "expected"), [("global", ["7L", "7L"]), ("set", ["first/7L", "second/7L"])])
def test_identity_in_two_sets_needs_a_scope(run_cli, manifest, tmp_path, inputs, scope, expected):
    arguments = ("match", *inputs, "--identities", manifest, "-o", "scores.csv", "--jobs", 1)
    assert "--identity-scope global" in run_cli(*arguments, expected_status=2).stderr
    run_cli(*arguments, "--identity-scope", scope)
    (row,) = read_csv(tmp_path / "scores.csv")
    assert [row["probe_identity"], row["reference_identity"]] == expected


def test_separately_encoded_sets_need_a_scope(run_cli, manifest):
    for name in ("first", "second"):  # one set alone is unambiguous
        run_cli("encode", name, "--identities", manifest, "-o", f"{name}-templates", "--jobs", 1)
    arguments = ("match", "first-templates", "second-templates", "-o", "scores.csv")
    assert "identity '7L' occurs" in run_cli(*arguments, expected_status=2).stderr
    assert "--identities MANIFEST" in run_cli(*arguments, "--identity-scope", "global", expected_status=2).stderr
    run_cli(*arguments, "--identity-scope", "set")


def test_encode_all_takes_a_scope(manifest, tmp_path):
    path = tmp_path / manifest
    with pytest.raises(irisure.IrisureError, match="identity_scope="):
        irisure.encode_all(path, identities=path)
    gallery = irisure.encode_all(path, identities=path, identity_scope="global")
    assert [template.identity for template in gallery] == ["7L", "7L"]


def test_relabeled_scores_need_a_scope(run_cli, manifest, tmp_path):
    (tmp_path / "scores.csv").write_text("probe,reference,distance\nfirst/a.png,second/b.png,0.1\n")
    arguments = ("export", "scores.csv", "--to", "bob", "--identities", manifest, "-o", "bob.txt")
    assert "--identity-scope" in run_cli(*arguments, expected_status=2).stderr
    run_cli(*arguments, "--identity-scope", "global")
    assert (tmp_path / "bob.txt").read_text() == "1 -0.10000\n"
