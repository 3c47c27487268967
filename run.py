"""Runs irisure from a clone with nothing but Python, in a virtual environment that it creates in `.venv`.

python run.py demo        or any other irisure command
python run.py test        the tests; further arguments go to pytest
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def find_base_python() -> str:
    """Find the interpreter in `.python-version`, the newest version that ONNX Runtime supports."""
    version = (ROOT / ".python-version").read_text().strip()
    if sys.version.startswith(f"{version}."):
        return sys.executable
    return shutil.which(f"python{version}") or sys.exit(f"irisure needs Python {version}; run this file with it.")


def install_project() -> None:
    """Install once, and again whenever the project's requirements have changed."""
    requirements, snapshot = (ROOT / "pyproject.toml").read_bytes(), ENVIRONMENT / "installed-from.toml"
    if snapshot.exists() and snapshot.read_bytes() == requirements:
        return
    print(f"Installing irisure into {ENVIRONMENT}", flush=True)
    # Recreate the environment, because the Python version may have changed too.
    subprocess.check_call([find_base_python(), "-m", "venv", "--clear", ENVIRONMENT], cwd=ROOT)
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", ".[test]"], cwd=ROOT):
        sys.exit("The installation failed; pip's message is above.")
    snapshot.write_bytes(requirements)


def main(arguments: list[str]) -> int:
    install_project()
    if arguments[:1] == ["test"]:
        return subprocess.call([PYTHON, "-m", "pytest", "-n", "auto", "--dist", "loadfile", *arguments[1:]], cwd=ROOT)
    return subprocess.call([PYTHON, "-m", "irisure", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
