"""The built wheel."""

import os
import subprocess
import sys
import zipfile

from helpers import PROJECT_ROOT

SCRIPT = """
import os, sys
sys.modules["torch"] = None  # makes `import torch` raise ImportError
import irisure
result = irisure.segment(irisure.render_eye().image)
print(irisure.__file__, result.verdict, os.environ["ORT_DISABLE_TELEMETRY"], sep="\\n")
"""


def test_wheel_runs_outside_checkout_without_pytorch_or_telemetry(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=PROJECT_ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        # test_synthetic_bundle.py limits the size of the second bundle.
        assert sum(member.file_size for member in wheel.infolist() if "/synthetic/" not in member.filename) < 5_000_000
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "ORT_DISABLE_TELEMETRY": "0"}
    stdout = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, text=True)
    assert stdout.splitlines() == [str(tmp_path / "site" / "irisure" / "__init__.py"), "accept", "1"]
