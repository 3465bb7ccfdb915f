"""The wheel, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_wheel_runs_a_bare_comparison_from_an_empty_folder():
    left_out = shutil.ignore_patterns(".*", "build", "runs", "tests", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, "source", ignore=left_out)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "--target", "installed", "./source"], check=True)
    shutil.rmtree("source")
    Path("empty").mkdir()
    # With -S the checkout's editable install stays out of sight, while the libraries are found by their path.
    path = os.pathsep.join([str(Path("installed").resolve()), sysconfig.get_path("purelib")])
    ended = subprocess.run(
        [sys.executable, "-S", "-m", "fedfair", "compare", "--seeds", "1", "--json"],
        cwd="empty",
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        check=True,
    )
    cells = {cell["strategy"]: cell for cell in json.loads(ended.stdout)["cells"]}
    assert set(cells) == {"fedavg", "cgsv", "sync", "assured", "once"}
    assert cells["fedavg"]["pearson"]["mean"] is None
    assert cells["cgsv"]["pearson"]["mean"] > 0.5
    assert cells["once"]["pearson"]["mean"] > 0.9
    assert list(Path("empty").glob("runs/*/report.html"))
    assert len(list(Path("installed").glob("fedfair/experiments/*.toml"))) == 4
