"""A run's or a comparison's table as LaTeX, and its figures as PDF."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fedfair.config.run import DEFAULT_CLIENT
from fedfair.metrics.verdicts import group_trials
from fedfair.reports import plots, tables
from fedfair.reports.latex import latex_table
from fedfair.reports.page import draw_into
from fedfair.storage.files import file_name, write_text, writing
from fedfair.storage.runs import RunRecord


def write_paper(folder: Path, runs: Sequence[RunRecord]) -> None:
    """Write table.tex, and each partition's figures, into `folder`."""
    folder.mkdir(exist_ok=True)
    table = latex_table(tables.overall(runs), tables.setting(runs), [tables.legend(runs)])
    write_text(folder / "table.tex", f"% Needs the packages booktabs and adjustbox.\n{table}\n")
    figures = {"curves": plots.mean_curves}
    if runs[0].clients["standalone"].notna().any():
        figures |= {"gains": plots.against_standalone, "fairness": plots.fairness_against_score}
        figures |= {"equality": plots.fairness_against_spread}
    for (partition, client), cells in group_trials(runs).items():
        for name, draw in figures.items():
            words = [name, partition] if client == DEFAULT_CLIENT else [name, partition, client]
            with writing(folder / f"{file_name('-'.join(words))}.pdf") as stream:
                draw_into(stream, partial(draw, cells=cells), "pdf")
