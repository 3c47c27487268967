"""`encode` resumes, encodes only what has changed, and never replaces a template by an error."""

import os
from itertools import islice

import pytest
from helpers import read_files, save_image

import irisure
from irisure.runs import encoding_checkpoints


@pytest.fixture(autouse=True)
def images(tmp_path, small_eye):
    return [save_image(tmp_path / f"eyes/{index % 2}/{index}.png", small_eye.image[index:]) for index in (0, 2, 1, 3)]


@pytest.fixture
def encode(run_cli, monkeypatch):
    """Run the command, interrupted after `limit` inputs, and return the number of inputs that it had to encode."""
    encode_items = encoding_checkpoints.encode_items

    def run_command(*arguments, limit=None, expected_status=0):
        counts = [0]

        def encode_until_limit(items, settings):
            counts.append(len(items))
            yield from islice(encode_items(items, settings), limit)
            if limit is not None:
                raise KeyboardInterrupt

        monkeypatch.setattr(encoding_checkpoints, "encode_items", encode_until_limit)
        run_cli("encode", *arguments, "--jobs", 1, expected_status=expected_status if limit is None else 130)
        return counts[-1]

    return run_command


def test_interrupted_command_resumes_with_identical_outputs(encode, tmp_path):
    command = ("eyes", "-o", "resumed/templates", "--sheets", "resumed/sheets", "--identities", "folders")
    encode(*command, limit=3)
    assert not read_files(tmp_path / "resumed")
    assert encode(*command) == 1
    encode(*(argument.replace("resumed", "whole") for argument in command))
    assert read_files(tmp_path / "resumed") == read_files(tmp_path / "whole")
    assert sorted(os.listdir(tmp_path / "resumed")) == ["sheets", "templates"]


def test_rerun_encodes_only_new_and_changed_inputs(encode, images, small_eye, tmp_path):
    command = ("eyes", "--identities", "folders", "-o")
    encode(*command, "templates")
    assert encode(*command, "templates") == 0
    save_image(images[0], small_eye.image[9:])
    save_image(tmp_path / "eyes/0/1.png", small_eye.image[7:])
    assert encode(*command, "templates") == 2
    encode(*command, "fresh")
    assert read_files(tmp_path / "templates") == read_files(tmp_path / "fresh")


def test_other_inputs_or_options_need_overwrite(encode):
    encode("eyes", "-o", "templates")
    encode("eyes/0", "-o", "templates", expected_status=2)
    encode("eyes", "-o", "templates", "--identities", "folders", expected_status=2)
    assert encode("eyes/0", "-o", "templates", "--overwrite") == 2


@pytest.mark.parametrize("offline_path", ["eyes", "eyes/1", "run/masks"])
def test_offline_files_keep_their_templates(encode, run_cli, tmp_path, offline_path):
    run_cli("segment", "eyes", "-o", "run", "--jobs", 1)
    encode("run", "-o", "templates")
    before = read_files(tmp_path / "templates")
    (tmp_path / offline_path).rename(tmp_path / "offline")
    encode("run", "-o", "templates", expected_status=1)
    assert read_files(tmp_path / "templates") == before


@pytest.mark.parametrize("failing_call", range(8))
def test_gallery_stays_readable_if_a_file_cannot_be_replaced(monkeypatch, tmp_path, failing_call):
    """Windows refuses to rename a memory-mapped file."""
    templates = [irisure.encode(path) for path in sorted(tmp_path.glob("eyes/0/*.png"))]
    irisure.save_templates(templates, tmp_path / "templates")
    before, calls, replace = read_files(tmp_path / "templates"), iter(range(99)), os.replace

    def replace_or_fail(source, target):
        if next(calls) == failing_call:
            raise PermissionError(13, "in use")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_or_fail)
    with pytest.raises(irisure.IrisureError, match="close what has it open"):
        irisure.save_templates(templates[:1], tmp_path / "templates", overwrite=True)
    assert read_files(tmp_path / "templates") == before
