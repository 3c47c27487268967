"""An option that cannot apply to the inputs is refused before anything is written."""

import shutil

import pytest
from helpers import PROJECT_ROOT


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("segment eyes", "--best 2"),
        ("segment eyes", "--plots"),
        ("segment eyes", "--torsion"),
        ("segment eyes", "--start 1"),
        ("segment eyes", "--fps 30"),
        ("segment eyes", "--timeout nan"),
        ("segment eyes", "--as-clip inf"),
        ("segment video.mp4", "--as-clip 30"),
        ("check eyes --masks run", "--plots"),
        ("encode eyes", "--best 2"),
        ("encode eyes", "--image-root eyes"),
        ("encode run", "--model bundle"),
        ("encode templates", "--sheets sheets"),
        ("match templates", "--best 2"),
        ("match templates", "--model bundle"),
        ("export run --to coco", "--identities folders"),
        ("export run --to coco", "--side left"),
        ("export scores.csv --to bob", "--only accept"),
        ("evaluate run --truth run/masks", "--prediction-suffix _mask"),
        ("evaluate run/masks --truth run/masks", "--image-root eyes"),
    ],
)
def test_inapplicable_option_is_refused(run_cli, tmp_path, command, option):
    shutil.copytree(PROJECT_ROOT / "tests" / "data" / "v1", tmp_path, dirs_exist_ok=True)
    result = run_cli(*command.split(), *option.split(), "-o", "output", expected_status=2)
    assert option.split()[0] in result.stderr
    assert not (tmp_path / "output").exists()
