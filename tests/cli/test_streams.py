"""Output that goes somewhere other than a Unix terminal."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import fedfair

RUN = [sys.executable, "-m", "fedfair", "run", "--clients", "2", "--examples", "40", "--rounds", "1", "--out", "out"]


@pytest.mark.slow
def test_an_encoding_that_lacks_a_character_loses_only_that(cases):
    line = ["acquire", cases / "limits/cjk.csv", "--label", "approved", "--sensitive", "地域"]
    ended = subprocess.run([*RUN[:3], *line], env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert (ended.returncode, ended.stderr) == (0, b"")
    assert b"Report:" in ended.stdout


@pytest.mark.slow
def test_a_job_outlasts_the_reader_of_its_output():
    with subprocess.Popen(RUN, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
    assert (process.returncode, Path("out/summary.json").exists()) == (0, True)


def test_the_command_that_resumes_is_quoted_for_windows(monkeypatch):
    def stop(event):
        monkeypatch.setattr("platform.system", lambda: "Windows")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        fedfair.run(clients=2, examples=40, out="my runs", on_round=stop)
    assert caught.value.__notes__ == ['To go on: fedfair run --out "my runs" --resume']
