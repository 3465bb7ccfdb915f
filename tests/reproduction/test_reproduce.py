from pathlib import Path

import pandas as pd
import pytest

import fedfair
from fedfair.reproduction.preset import preset_names, read_preset
from fedfair.simulation.plans import plan_run

PRESET = """
title = "Mine"
description = "A 100% small_test."
seeds = 2
settings = { model = "logistic", clients = 3, examples = 150, rounds = 2, eval_every = 0 }
rows = { fedavg.label = "FedAvg", kind = { label = "Kind", method = "cgsv", options.beta = 9.0 } }
columns.uni = { label = "Even", settings.partition = "uni", quick.rounds = 1 }
columns.gone = { label = "Gone", settings.dataset = "hft" }
[tables.score]
title = "Score"
caption = "Percent."
figures = [{ name = "mean", key = "mean", scale = 100 }]
rows = ["fedavg", "kind"]
published = [["", "uni"], ["kind", "12.5"]]
"""


@pytest.fixture(autouse=True)
def own_preset(scratch_folder):
    Path("mine.toml").write_text(PRESET)


@pytest.mark.slow
def test_a_cell_is_the_run_that_it_names_beside_the_published_figure_in_every_export(command):
    status, printed, _ = command("reproduce mine.toml --out out")
    settings = {"model": "logistic", "clients": 3, "examples": 150, "rounds": 2, "partition": "uni"}
    mean = 100 * fedfair.compare(**settings, strategy="cgsv", cgsv={"beta": 9}, seeds=2).table["mean"].mean()
    cell = pd.read_csv("out/results.csv").set_index("row").loc["kind"]
    assert (status, cell["mean"], cell.published, cell.seeds) == (0, pytest.approx(mean), 12.5, "0 1")
    for text in (printed, *(Path("out", name).read_text() for name in ("results.md", "results.tex", "report.html"))):
        assert f"{mean:.1f}" in text
        assert "12.5" in text
        assert "Skipped: gone. fedfair does not download hft" in " ".join(text.split())


def test_finished_cells_are_not_run_again():
    played = []
    fedfair.reproduce("mine.toml", rows="fedavg", columns="uni", out="out")
    with pytest.raises(fedfair.InputError, match="--resume"):
        fedfair.reproduce("mine.toml", out="out")
    result = fedfair.reproduce("mine.toml", columns="u*", out="out", resume=True, on_round=played.append)
    assert {event.config.strategy for event in played} == {"standalone", "cgsv"}
    assert result.table.row.tolist() == ["fedavg", "kind"]
    assert fedfair.load("out").summary == result.summary


def test_quick_says_what_it_shrank_and_skipped():
    text = (fedfair.reproduce("mine.toml", quick=True).path / "results.md").read_text()
    for words in ("This is a --quick run", "rounds = 1 (preset: 2)", "One seed (0)", "Skipped: gone"):
        assert words in text


def test_a_failed_cell_loses_no_other(command):
    Path("broken.py").write_text("import fedfair\nclass Broken(fedfair.Strategy):\n def decide(self, r): return 1 / 0")
    Path("mine.toml").write_text(PRESET.replace('"FedAvg"', '"Broken", fedavg.method = "broken.py:Broken"'))
    status, printed, _ = command("reproduce mine.toml --out out")
    assert status == 1
    assert "ZeroDivisionError" in printed
    assert pd.read_csv("out/results.csv").row.tolist() == ["kind"]


@pytest.mark.parametrize(
    ("line", "mend"),
    [
        ("neurips12", "Did you mean 'neurips21'"),
        ("icml23 --rows snyc", "Did you mean 'sync'"),
        ("qdb24 --seeds 0", "1"),
    ],
)
def test_a_wrong_choice_is_refused(command, line, mend):
    status, _, error = command(f"reproduce {line}")
    assert status == 2
    assert mend in error


def test_the_atari_settings_are_the_papers():
    pytest.importorskip("ale_py", reason="needs the extra rl")
    [config] = plan_run(read_preset("icml23-rl").settings_of("pong") | {"strategy": "sync"}).configs
    assert (config.lr, config.options["rl"]["steps"], config.options["rl"]["discount"]) == (2e-5, 2_000, 0.99)
    assert [config.options["sync"][key] for key in ("alpha", "window", "tested")] == [0.95, 20, 5]


@pytest.mark.slow
@pytest.mark.parametrize("name", preset_names())
@pytest.mark.figures
def test_every_preset_runs_with_no_data_at_hand(name):
    row = "one-shot" if name == "qdb24" else "sync"
    shorter = {} if name == "qdb24" else {"rounds": 2}
    result = fedfair.reproduce(name, quick=True, rows=row, seeds=1, **shorter)
    assert not result.summary["failed"]
    assert result.table["mean"].notna().any()
