"""Small files that would take far more than they seem to."""

import socket
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.format import write_array_header_1_0

import fedfair
from fedfair.config.run import RunConfig
from fedfair.data.dataset import Examples, Schema
from fedfair.training.tasks import Classification

CAPPED = """
import resource, sys, fedfair
fedfair.run  # the imports come before the cap
resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9,) * 2)
for path in sys.argv[1:]:
    try:
        fedfair.run(path) if path.endswith(".toml") else fedfair.run(dataset=path, label=None if "npz" in path else "y")
    except fedfair.InputError as error:
        print(error)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])  # getrusage would count the parent's
"""


@pytest.mark.slow
def test_each_is_refused_with_its_cause_before_it_takes_the_memory(cases):
    with zipfile.ZipFile("zeros.npz", "w", zipfile.ZIP_DEFLATED) as archive, archive.open("x_train.npy", "w") as file:
        write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (600_000, 1_000)})
    causes = {
        "deep-keys.toml": "too deeply",
        "deep.toml": "too deeply",
        "expands.parquet": "would expand to 8.0 GB",
        "header-100GB.npz": "would expand to 100.0 GB",
        "stray-GR1048576.xlsx": "reach out to GR1048576",
        "stray-Z1048576.xlsx": "reach out to Z1048576",
        Path("zeros.npz").resolve(): "would expand to 4.8 GB",
    }
    command = [sys.executable, "-c", CAPPED, *(cases / "limits" / name for name in causes)]
    *messages, kilobytes = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    for cause, message in zip(causes.values(), messages, strict=True):
        assert cause in message
    assert int(kilobytes) < 1_000_000


def test_scoring_does_work_in_proportion_to_the_classes(monkeypatch):
    from fedfair.metrics.scores import table_scores

    def numbers_made(classes):
        rng, made = np.random.default_rng(0), []

        class Counted(np.ndarray):
            def __array_finalize__(self, _):
                made.append(self.size)

        rows = Examples(np.zeros(1_000), rng.integers(classes, size=1_000), np.full(1_000, -1))
        table_scores(
            rng.normal(size=(1_000, classes)).view(Counted), rows, Classification(Schema(("",) * classes), RunConfig())
        )
        return sum(made)

    assert numbers_made(100) < 12 * numbers_made(10)


@pytest.mark.figures
def test_japanese_names_are_left_for_the_browser_to_draw(cases):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        run = fedfair.run(dataset=cases / "limits/cjk.csv", label="approved", partition="column:地域", rounds=2)
    assert "大阪" in (run.path / "report.html").read_text()


def test_a_download_that_stalls_ends(monkeypatch):
    from fedfair.data.datasets import download

    monkeypatch.setattr(download, "_SILENT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(fedfair.InputError, match="timed out"):
        download.Download(f"http://127.0.0.1:{silent.getsockname()[1]}/set.npz", "md5:0").fetch("set", Path("data"))
    assert socket.getdefaulttimeout() is None
