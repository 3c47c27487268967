"""The worker side of `irisure encode`."""

from pathlib import Path

from helpers import save_image

from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.runs.encode_task import EncodeItem, EncodeTask, EncodingSettings


def test_task_resolves_relative_paths_in_another_working_directory(tmp_path, save_eye, monkeypatch):
    save_eye("command/eye.png")
    monkeypatch.chdir(tmp_path / "command")
    task = EncodeTask(EncodingSettings(normalized_directory=Path("normalized")))
    monkeypatch.chdir(tmp_path)
    (template,), (missing,) = task([EncodeItem("eye.png", output_name="eye.png"), EncodeItem("missing.png")])
    assert template.verdict == "accept"
    assert (tmp_path / "command/normalized/eye.png").is_file()
    assert missing.reason == "file_missing"
    assert missing.message.startswith("missing.png: ")


def test_internal_error_affects_one_item_of_chunk(tmp_path, small_eye, save_eye, monkeypatch):
    segment = IrisPipeline.segment

    def segment_or_fail(pipeline, images):
        if any(image.gray.shape == (100, 100) for image in images):
            raise RuntimeError("injected")
        return segment(pipeline, images)

    monkeypatch.setattr(IrisPipeline, "segment", segment_or_fail)
    paths = [save_eye("a.png"), save_image(tmp_path / "b.png", small_eye.image[:100, :100]), save_eye("c.png")]
    outputs = EncodeTask(EncodingSettings())([EncodeItem(str(path)) for path in paths])
    assert [template.reason for (template,) in outputs] == ["", "internal_error", ""]
