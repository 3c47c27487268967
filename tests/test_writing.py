"""The guard on output directories, and atomic writes."""

import pytest

from irisure import IrisureError
from irisure.io.writing import open_atomic, require_output_directory


def test_new_directory_is_accepted_and_not_created(tmp_path):
    require_output_directory(tmp_path / "a" / "b")
    assert not any(tmp_path.iterdir())


def test_only_visible_files_make_directory_non_empty(tmp_path):
    (tmp_path / ".DS_Store").touch()
    require_output_directory(tmp_path)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(IrisureError, match="exists and is not a run directory"):
        require_output_directory(tmp_path, expected="a run directory")
    require_output_directory(tmp_path, reusable=True)


@pytest.mark.parametrize(("path", "message"), [("file", "exists already"), ("file/output", "file is not a directory")])
def test_existing_file_is_rejected(tmp_path, path, message):
    (tmp_path / "file").touch()
    with pytest.raises(IrisureError, match=message):
        require_output_directory(tmp_path / path)


def test_failed_atomic_write_keeps_previous_file(tmp_path):
    path = tmp_path / "results.csv"
    path.write_text("previous")
    with pytest.raises(KeyboardInterrupt), open_atomic(path) as file:
        file.write("partial")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("previous", [path])
