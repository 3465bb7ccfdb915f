import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fedfair.config.table import TableSettings
from fedfair.data.datasets.tables import SETS
from fedfair.data.tables import load_pool, load_table
from fedfair.errors import InputError
from fedfair.experiments.make_made_up_loans import make_loans

# Invented applicants, in the layout of the German data.
APPLICANTS = "".join(
    f"A1{1 + n % 4} {6 + 3 * n} A32 A4{n % 3} {900 + 70 * n} A61 A73 2 A93 A101 2 A121 {30 + 5 * n} "
    f"A143 A152 1 A173 1 A191 A201 {1 + n % 2}\n"
    for n in range(6)
)


@pytest.fixture
def served_german(monkeypatch):
    """The German set, coming from a server of our own. Yields the file that it serves."""
    Path("served").mkdir()
    file = Path("served", "german.data").resolve()
    file.write_text(APPLICANTS)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=file.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        checksums = {file.name: hashlib.sha256(file.read_bytes()).hexdigest()}
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setitem(SETS, "german", replace(SETS["german"], address=address, files=checksums))
        yield file
        server.shutdown()


def test_a_set_is_downloaded_once(served_german):
    load_table("german", TableSettings(), data_dir=Path("data"))
    served_german.unlink()
    table = load_table("german", TableSettings(favourable=2), data_dir=Path("data"))
    assert (table.classes, table.labels.tolist(), table.favourable) == (("bad", "good"), [1, 0] * 3, 0)
    assert table.groups.tolist() == [0, 0, 0, 1, 1, 1]
    assert (table.frame["purpose"][0], table.features["purpose"][0]) == ("A40", "new car")


@pytest.mark.parametrize(
    ("spoil", "message"), [(lambda file: file.write_text("other"), "wrong checksum"), (Path.unlink, "404")]
)
def test_a_failed_download_leaves_nothing(spoil, message, served_german):
    spoil(served_german)
    with pytest.raises(InputError, match=message):
        load_table("german", TableSettings(), data_dir=Path("data"))
    assert not [path for path in Path("data").rglob("*") if path.is_file()]


def test_a_named_sets_pool_may_be_raw_or_have_a_header(served_german):
    table = load_table("german", TableSettings(), data_dir=Path("data"))
    table.frame.to_csv("pool.csv", index=False)
    for source in (served_german, "pool.csv"):
        pool = load_pool(source, table, TableSettings())
        pd.testing.assert_frame_equal(pool.features, table.features)
        assert pool.labels.tolist() == table.labels.tolist()


def test_the_bundled_table_is_what_its_script_makes():
    bundled = files("fedfair.data.bundled").joinpath("made_up_loans.csv").read_text()
    assert bundled == make_loans().to_csv(index=False, lineterminator="\n")


def test_the_made_up_table_has_sites_and_a_bias():
    table = load_table("made-up-loans", TableSettings(), site_column="site")
    assert np.bincount(table.sites).tolist() == [1100, 800, 550, 350, 200]
    assert "applicant_id" not in table.features
    men = table.groups == table.privileged
    assert table.labels[~men].mean() - table.labels[men].mean() < -0.15


def test_other_groups_do_not_inherit_the_privileged_value():
    table = load_table("made-up-loans", TableSettings(sensitive="housing"))
    assert (table.group_names, table.privileged) == (("owns", "rents", "with family"), None)


@pytest.mark.parametrize(
    ("name", "rows", "favourable", "privileged", "features"),
    [("adult", 48_842, 11_687, 32_650, 13), ("german", 1_000, 700, 201, 20), ("compas", 7_214, 3_963, 2_454, 9)],
)
def test_the_real_sets(name, rows, favourable, privileged, features, real_data):
    table = load_table(name, TableSettings(), data_dir=real_data(name))
    assert table.features.shape == (rows, features)
    assert (table.labels == table.favourable).sum() == favourable
    assert (table.groups == table.privileged).sum() == privileged
    assert not {"event", "is_recid", "end", "decile_score", "fnlwgt"} & set(table.features)
    table.frame[-200:].to_csv("pool.csv", index=False)
    pool = load_pool("pool.csv", table, TableSettings())
    pd.testing.assert_frame_equal(pool.features, table.features[-200:].reset_index(drop=True))
    assert pool.labels.tolist() == table.labels[-200:].tolist()
