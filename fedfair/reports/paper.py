"""A run's or a comparison's table as LaTeX, and its figures as PDF."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fedfair.config.run import DEFAULT_CLIENT
from fedfair.metrics.verdicts import group_trials
from fedfair.reports import plots, tables
from fedfair.reports.latex import latex_table
from fedfair.reports.page import draw_into
from fedfair.storage.files import distinct_names, file_name, write_text, writing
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
    groups = group_trials(runs)
    endings = ["-".join(word for word in key if word not in ("", DEFAULT_CLIENT)) for key in groups]
    for ending, strategies in zip(distinct_names(map(file_name, endings)), groups.values(), strict=True):
        for name, draw in figures.items():
            with writing(folder / f"{name}-{ending}.pdf") as stream:
                draw_into(stream, partial(draw, strategies=strategies), "pdf")
