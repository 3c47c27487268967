"""The benchmarks run on a few rendered eyes, and their measures give known values."""

import runpy
import sys
from dataclasses import replace

import pytest
from corpus import read_split
from helpers import PROJECT_ROOT
from measures import compute_rates, grade_run

from irisure import Ellipse, ResultRecord
from irisure.verdict import Assessment, Verdict

# Unlike a benchmark's process, pytest's holds idle native threads when a command's workers fork.
pytestmark = pytest.mark.filterwarnings(r"ignore:.*use of fork\(\) may lead to deadlocks:DeprecationWarning")

ARGUMENTS_AND_EXPECTED_ROWS = [
    ("accuracy --limit 4 --parts overlap degraded", "| rendered_nir | all | 4 | 0.9"),
    ("accuracy --limit 4 --parts location accepted", "| rendered_pupils | blinks | pupil | 1 | 0 | 0 |"),
    ("recognition --limit 4", "| rendered_nir | learned | 0.00%"),
    ("checking --limit 4 --tools mahadeo", "| pupil a quarter too large | 4 | 100.0% |"),
    ("audit --limit 4 --inject", "| rendered_nir | 4 | 1 of 1 |"),
    ("diameter --limit 1", "| clean | all | 5 |"),
    ("framing --limit 1", "| mirrored | 1 | 100.0% | 100.0% |"),
    ("torsion --limit 1", "| rendered, gaze to 0° | 4 | 100.0% |"),
    ("phone --limit 1", "| 1/8 | 0."),
    ("video --targets pupil", "| 2 of 2 | 2 of 2 |"),
    ("light_reflex --limit 1 --edges sharp --targets pupil", "| sharp | pupil | 0.0"),
]


@pytest.fixture(scope="module")
def cache_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("benchmarks")


@pytest.mark.parametrize(("arguments", "expected_row"), ARGUMENTS_AND_EXPECTED_ROWS)
def test_benchmark_runs_on_rendered_eyes(arguments, expected_row, cache_directory, monkeypatch, capsys):
    name, *options = arguments.split()
    monkeypatch.setattr(sys, "argv", [name, *options, "--cache", str(cache_directory), "--jobs", "1"])
    runpy.run_path(str(PROJECT_ROOT / "benchmarks" / f"{name}.py"), run_name="__main__")
    assert expected_row in capsys.readouterr().out


def test_location_rates_count_borderline_and_missing_results(tmp_path):
    manifest = tmp_path / "manifest.csv"
    manifest.write_text(
        "image,truth_kind,pupil_x,pupil_y\n" + "".join(f"{name}.png,center,50,50\n" for name in "abcde")
    )
    entries = read_split(manifest, "train")
    accepted, rejected = Assessment(Verdict.ACCEPT), Assessment(Verdict.REJECT)
    results = [(51, accepted), (51, rejected), (54, accepted), (60, replace(rejected, p_pupil=0.9)), (None, rejected)]
    records = []
    for entry, (x, assessment) in zip(entries, results, strict=True):
        entry.image.touch()
        records.append(ResultRecord(name=str(entry.image), assessment=assessment, pupil=x and Ellipse(x, 50, 9, 9)))
    rates = compute_rates(grade_run(entries, records))
    names = ("correct", "yield", "failed", "silent_failures", "correct_rejected")
    assert [rates[name] for name in names] == [0.4, 0.2, 0.4, 0.2, 0.5]
