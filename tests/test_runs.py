"""The column schema, checkpoints, the sample reader and the worker's batches."""

import json
import pickle
import sqlite3
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from helpers import save_image
from hypothesis import given
from hypothesis import strategies as st

from irisure import Ellipse, Reason, Verdict
from irisure.datasets import samples
from irisure.datasets.samples import FrameRange, SampleReader
from irisure.io.masks import MaskStyle
from irisure.pipeline.columns import list_columns
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.runs.result_record import ResultRecord
from irisure.runs.result_writer import RunSettings
from irisure.runs.run_directory import read_records, write_records
from irisure.runs.segment_task import SegmentTask
from irisure.runs.select_mask_task import create_select_mask_tasks
from irisure.runs.task_runner import TaskRunner
from irisure.runs.tasks import NamedTask
from irisure.verdict import Assessment

PROBABILITIES = st.none() | st.integers(0, 10_000).map(lambda value: value / 10_000)
RECORDS = st.builds(
    ResultRecord,
    name=st.from_regex(r'[a-z][a-z ,;"é]*\.png', fullmatch=True),
    assessment=st.builds(
        Assessment, st.sampled_from(Verdict), PROBABILITIES, PROBABILITIES, st.none() | st.sampled_from(Reason)
    ),
    frame=st.none() | st.integers(0, 10**6),
    time=PROBABILITIES,
    eye=st.sampled_from(["", "1", "2"]),
    pupil=st.sampled_from([None, Ellipse(0, 20.5, 8.25, 7, 10)]),
    measurements=st.fixed_dictionaries({}, optional={"pupil_estimated": st.integers(0, 1), "merit": st.just(0.125)}),
)


@given(RECORDS)
def test_record_survives_csv_and_checkpoint_round_trips(record):
    with TemporaryDirectory() as directory:
        list(write_records(Path(directory), [record], list_columns(True, True, True)))
        [from_csv] = read_records(Path(directory))
    from_json = ResultRecord.from_values(json.loads(json.dumps(record.to_values())))
    for restored in (from_csv, from_json):
        assert restored.to_values() == record.to_values()
        assert (restored.frame, restored.pupil, restored.reason) == (record.frame, record.pupil, record.reason)


def test_external_table_may_hold_text_in_optional_columns(tmp_path):
    (tmp_path / "results.csv").write_text("image,verdict,eye,reason,pupil_mm\na.png,Accept,left,blurry,NA\n")
    [record] = read_records(tmp_path)
    assert (record.verdict, record.eye, record.reason, record.measurements) == ("accept", "left", None, {})


def test_rerun_replaces_format_1_checkpoints(run_cli, read_results, save_eye, tmp_path):
    save_eye("eyes/a.png")
    run_cli("segment", "eyes", "-o", "run")
    expected = read_results()
    with closing(sqlite3.connect(tmp_path / "run" / ".journal.sqlite")) as connection, connection:
        entry = [str(tmp_path / "eyes" / "a.png"), expected, ["masks/a.png"]]
        connection.execute("UPDATE work SET entry = ?", (json.dumps(entry),))
    run_cli("segment", "eyes", "-o", "run")
    assert read_results() == expected
    assert (tmp_path / "run" / "masks" / "a.png").exists()


def test_worker_opens_video_once_for_consecutive_frame_ranges(tmp_path, monkeypatch):
    for index in range(6):
        save_image(tmp_path / f"{index}.png", np.full((4, 4), index, np.uint8))
    opened, read_frames = [], samples.read_frames
    monkeypatch.setattr(samples, "read_frames", lambda *arguments: opened.append(1) or read_frames(*arguments))
    pickled, values = pickle.dumps(SampleReader()), []
    for start, stop in ((0, 2), (1, 4), (5, 6)):
        frames = pickle.loads(pickled).read_samples(str(tmp_path), FrameRange(start, stop))
        values += [sample.get_image().gray[0, 0] for sample in frames]
    assert (values, len(opened)) == ([0, 1, 1, 2, 3, 5], 1)


def run_chunk(tasks, output_directory):
    chunk = [NamedTask(task, f"{index}.png") for index, task in enumerate(tasks)]
    return [record for output in TaskRunner(RunSettings(output_directory))(chunk) for record in output]


@pytest.fixture
def batch_widths(monkeypatch):
    """The image widths of each batch. The pipeline fails on an image that is 13 pixels wide."""
    batches, segment = [], IrisPipeline.segment

    def record_batch(pipeline, images):
        batches.append([image.gray.shape[1] for image in images])
        if 13 in batches[-1]:
            raise ZeroDivisionError
        return segment(pipeline, images)

    monkeypatch.setattr(IrisPipeline, "segment", record_batch)
    return batches


def test_large_image_is_processed_alone(save_eye, batch_widths, tmp_path):
    small, large = save_eye("small.png"), save_image(tmp_path / "large.bmp", np.zeros((2000, 3000), np.uint8))
    run_chunk([SegmentTask(str(path)) for path in (small, small, large, small)], tmp_path / "run")
    assert batch_widths == [[240, 240], [3000], [240]]


def test_failure_in_batch_affects_only_its_input(save_eye, batch_widths, tmp_path):
    valid, failing = save_eye("a.png"), save_image(tmp_path / "b.png", np.zeros((9, 13), np.uint8))
    records = run_chunk([SegmentTask(str(path)) for path in (valid, failing, tmp_path / "c.png", valid)], tmp_path)
    assert batch_widths[0] == [240, 13, 240]
    assert [record.reason or record.verdict for record in records] == [
        "accept",
        "internal_error",
        "file_missing",
        "accept",
    ]


def test_worker_in_another_directory_reports_paths_as_typed(save_eye, small_eye, tmp_path):
    save_eye("eyes/a.png"), save_eye("eyes/b.png")
    save_image(tmp_path / "masks" / "a.png", small_eye.region)
    (tmp_path / "masks" / "b.png").write_bytes(b"")
    with chdir(tmp_path):
        tasks = create_select_mask_tasks(["eyes/a.png", "eyes/b.png", "eyes/c.png"], [Path("masks")], "", MaskStyle())
    records = run_chunk(tasks, tmp_path / "run")
    assert [(record.name, Path(record.source), record.message.partition(":")[0]) for record in records] == [
        ("eyes/a.png", Path("masks/a.png"), ""),
        ("eyes/b.png", Path(), str(Path("masks/b.png"))),
        ("eyes/c.png", Path(), "eyes/c.png"),
    ]
