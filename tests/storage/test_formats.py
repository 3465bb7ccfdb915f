"""Folders that released versions wrote must go on opening, whole. Never rewrite the fixtures."""

import shutil
from pathlib import Path

import pytest

import fedfair

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.figures
def test_a_comparison_of_format_1_opens_and_its_reports_rebuild():
    shutil.copytree(FIXTURES / "format-1" / "comparison", "old")
    comparison = fedfair.report("old", paper=True)
    assert "assured & 73.3 &" in Path("old/paper/table.tex").read_text()
    assert Path("old/paper/fairness-column_housing.pdf").read_bytes().startswith(b"%PDF")
    [run] = comparison.runs
    assert comparison.table[["strategy", "partition", "seed"]].values.tolist() == [["assured", "column:housing", 0]]
    assert run.clients.score.mean() == pytest.approx(run.summary["mean"])
    assert (len(run.rounds), len(run.groups), len(run.leaving)) == (6, 6, 2)
    assert "How do my groups fare?" in Path("old/report.html").read_text()
    assert fedfair.encode(run.path, FIXTURES / "format-1" / "new-rows.csv").x.shape[0] == 3


def test_an_acquisition_of_format_1_opens_and_its_report_rebuilds():
    shutil.copytree(FIXTURES / "format-1" / "acquisition", "old")
    result = fedfair.report("old")
    assert len(result.rows) == result.summary["acquired"] == 10
    assert Path("old/report.html").exists()
