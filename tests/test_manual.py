"""The manual's reference matches the code, and its examples run and pass a user's `mypy --strict`."""

import ast
import os
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest
from helpers import PROJECT_ROOT, read_csv, save_image
from typer.main import get_command

import irisure
from irisure import EyeScene, render_eye
from irisure.cli.app import create_app
from irisure.pipeline.columns import BASE_COLUMNS, QUALITY_COLUMNS, VIDEO_COLUMNS

EXAMPLES = PROJECT_ROOT / "examples"
PAGES = {
    path.stem: path.read_text(encoding="utf-8")
    for path in (PROJECT_ROOT / "README.md", *(PROJECT_ROOT / "docs").glob("*.md"))
}


def extract_code(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL))


def run_example(name, *arguments, directory):
    command = [sys.executable, EXAMPLES / f"{name}.py", *arguments]
    return subprocess.check_output(command, cwd=directory, text=True, timeout=300)


def test_reference_and_command_outputs_are_current():
    command = [sys.executable, PROJECT_ROOT / "docs" / "update.py", "--check"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def test_manual_describes_every_column_and_reason():
    assert all(column.description for column in (*BASE_COLUMNS, *VIDEO_COLUMNS))
    assert [column.name for column in QUALITY_COLUMNS if f"`{column.name}`" not in PAGES["quality"]] == []
    assert [reason for reason in irisure.Reason if f"`{reason}`" not in PAGES["columns"]] == []


def test_help_names_every_choice_and_has_valid_examples():
    for name, command in get_command(create_app()).commands.items():
        for parameter in command.params:
            assert all(choice in parameter.help for choice in parameter.type_descriptor.choices or ()), parameter.name
        examples = re.findall(rf"(?m)^ +irisure {name} (.*)", command.help)
        assert examples, name
        for example in examples:
            command.make_context(name, example.split())  # raises for an unknown or missing option


@pytest.mark.parametrize("page", ["README", "python"])
def test_code_blocks_print_their_commented_output(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "page.py").write_text(extract_code(page), encoding="utf-8")
    runpy.run_path("page.py")
    output = capsys.readouterr().out
    assert output.startswith("accept ")
    assert set(re.findall(r"(?m)^print\(.*  # (.*)", PAGES[page])) <= set(output.splitlines())


def test_code_blocks_and_examples_pass_strict_type_check(tmp_path):
    for page in filter(extract_code, PAGES):
        (tmp_path / f"page_{page.replace('-', '_')}.py").write_text(f"import irisure\n{extract_code(page)}", "utf-8")
    (tmp_path / "mistake.py").write_text("import irisure\nirisure.segment('a.png').segmentation.pupil.diametre\n")
    examples = [path for path in EXAMPLES.glob("*.py") if "torch" not in path.name]  # CI checks that one
    command = [sys.executable, "-m", "mypy", "--strict", "--no-error-summary", *os.listdir(tmp_path), *examples]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert [line.split(":")[0] for line in output.stdout.splitlines()] == ["mistake.py"], output.stdout + output.stderr


@pytest.fixture
def dataset(tmp_path):
    for index in range(6):
        eye = render_eye(EyeScene(identity=index // 2, seed=index, size=(240, 180), iris_radius=60))
        truth = np.roll(eye.usable, 20 * (index == 3), axis=1)
        for directory, pixels in (("images", eye.image), ("theirs", eye.opening), ("truth", truth)):
            save_image(tmp_path / directory / f"s{index // 2}" / f"{index}.png", pixels)
    return tmp_path


def test_segmenter_comparison_example(dataset):
    """It also has no main guard, and starts worker processes."""
    output = run_example("compare_segmenters", "images", "theirs", "truth", "out", directory=dataset)
    assert output.count("| theirs minus irisure | -0.") == 1
    assert ast.literal_eval(re.search(r"masks: (.*)", output)[1])[0].endswith("3.png")
    assert "EER 0.00%, and 0.00%" in output
    assert (dataset / "out" / "det.pdf").exists()
    assert np.load(dataset / "out" / "strips.npz")["masks"].shape[1:] == (64, 512)


def test_pytorch_example(dataset, run_cli):
    pytest.importorskip("torch", reason="needs the `train` extra")
    run_cli("segment", "images", "-o", "run", "--jobs", 1)
    assert re.fullmatch(
        r"\[6, 1, 64, 512\] [5-9]\d% usable, 3 classes\n", run_example("pytorch_dataset", "run", directory=dataset)
    )


def test_pupil_trace_example(tmp_path):
    eyes = [
        render_eye(EyeScene(size=(240, 180), iris_radius=60, dilation=0.5 - index / 200, seed=index))
        for index in range(15)
    ]
    for index, eye in enumerate(eyes):
        save_image(tmp_path / "video" / f"{index}.png", eye.image)
    run_example("pupil_trace", "video", "out", directory=tmp_path)
    diameters = np.array([row["diameter"] for row in read_csv(tmp_path / "out" / "trace.csv")], float)
    assert np.isfinite(diameters).mean() > 0.7
    assert np.nanmax(np.abs(diameters - [2 * eye.pupil.a for eye in eyes])) < 2
    assert (tmp_path / "out" / "trace.pdf").exists()
