import os
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

DATA = Path(os.environ["FEDFAIR_DATA"]).resolve() if os.environ.get("FEDFAIR_DATA") else None


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Each test runs in its own empty folder, and finds no data unless it asks for `real_data`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEDFAIR_DATA", str(tmp_path / "no-data"))


@pytest.fixture(autouse=True)
def no_figures(request, monkeypatch):
    """Drawing is most of a tiny run's time."""
    if "figures" not in request.keywords:
        monkeypatch.setattr("fedfair.reports.html.figure", lambda draw: "")


@pytest.fixture(autouse=True)
def no_helpers(request, monkeypatch):
    """On a busy machine they might start in any comparison, and they see nothing that a test has patched."""
    if "helpers" not in request.node.name:
        monkeypatch.setattr("fedfair.simulation.helpers._WORTH_SECONDS", float("inf"))


@pytest.fixture(scope="session")
def cases():
    """The folder of made-up inputs that once went wrong."""
    return Path(__file__).parent / "fixtures" / "cases"


@pytest.fixture(scope="session")
def contents():
    """`contents(folder)` is every file in it, without how long the run took."""

    def read(path):
        if path.name == "comparison.csv":
            return pd.read_csv(path).drop(columns="seconds").to_csv()
        return re.sub(rb'"seconds": ({[^}]*}|[\d.e-]+)', b"", path.read_bytes())

    return lambda folder: {
        path.relative_to(folder): read(path)
        for path in Path(folder).rglob("*")
        if path.is_file() and path.name != ".lock"
    }


@pytest.fixture(scope="session")
def real_data():
    """`real_data("adult")` is the data folder, or skips the test where that set is missing."""

    def folder_with(name):
        if DATA is None or not (DATA / name).exists():
            pytest.skip(f"needs the {name} data set in FEDFAIR_DATA")
        return DATA

    return folder_with


@pytest.fixture
def command(monkeypatch, capsys):
    """`command("run --rounds 1")` runs the command line, and gives its exit status, output and errors."""
    from fedfair.cli import main

    def run(line):
        monkeypatch.setattr("sys.argv", ["fedfair", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            main()
        return (ended.value.code, *capsys.readouterr())

    return run
