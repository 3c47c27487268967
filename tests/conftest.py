import os
from functools import partial

import pytest
from helpers import SHARED_DIRECTORY, invoke_cli, read_csv, save_image, spawn_cli
from hypothesis import settings

from irisure import EyeScene, render_eye

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# A sitecustomize module that makes the decoder abort or hang, depending on the file name.
FAULTY_DECODER = """
import os, time
from PIL import Image
open_image = Image.open
def open_or_fail(file, *arguments, **options):
    name = os.path.basename(str(file))
    if "crash" in name:
        os.abort()
    if "hang" in name:
        time.sleep(600)
    return open_image(file, *arguments, **options)
Image.open = open_or_fail
"""


def pytest_configure():
    # Inherited by the xdist workers, whose idle BLAS threads would otherwise compete for the cores.
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")


@pytest.fixture(scope="session")
def eye():
    return render_eye(EyeScene())


@pytest.fixture(scope="session")
def small_eye():
    return render_eye(EyeScene(identity=1, size=(240, 180), iris_radius=42, blur=0.5))


@pytest.fixture
def save_eye(tmp_path, small_eye):
    """`save_eye(name)` writes `small_eye` under `tmp_path` and returns the path."""
    return lambda name: save_image(tmp_path / name, small_eye.image)


@pytest.fixture
def run_cli(tmp_path):
    """`run_cli(*arguments, expected_status=0)` runs a command in-process, in `tmp_path`."""
    return partial(invoke_cli, tmp_path)


@pytest.fixture
def run_cli_process(tmp_path):
    """Like `run_cli`, in a subprocess: for tests of start-up, environment variables, tracebacks and training."""
    return partial(spawn_cli, tmp_path)


@pytest.fixture
def read_results(tmp_path):
    """`read_results(run_directory="run")` returns the rows of its results.csv."""
    return lambda run_directory="run": read_csv(tmp_path / run_directory / "results.csv")


@pytest.fixture(scope="session")
def shared_directory():
    if not (SHARED_DIRECTORY / "eyes" / "manifest.csv").exists():
        pytest.skip("../shared/eyes not found: the real images are licensed for research only and are not shipped")
    return SHARED_DIRECTORY


@pytest.fixture
def faulty_decoder(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(FAULTY_DECODER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
